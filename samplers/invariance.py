"""Tests that a move leaves its distribution alone, for anyone who writes one.

Both start every trial from an exact draw, so the trials are independent and the answer has a
known error. They return the largest deviation from the prior in standard errors, over a few dozen
statistics: below about 4 for a right move. Check that a wrong copy of the move goes far above it.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from samplers import rounds
from samplers.chain import Runner, advance_ladder, new_chain
from samplers.compiled import Hook
from samplers.draws import unpack
from samplers.parallel import Workers
from samplers.settings import Settings
from samplers.sweep import Ladder
from samplers.target import Configuration, Floats, Target
from samplers.tuning import Tuning, schedule


class Invariance(NamedTuple):
    deviation: float  # the largest, in standard errors
    statistic: str  # which one that was
    acceptances: int  # a move that is never accepted passes any test


def warm_tuning(target: Target, warm_up_rounds: int = 1, seed: int = 0) -> Tuning:
    """The proposals that a short untempered warm-up learns from the target's data."""
    target, settings = copy.copy(target), Settings(seed=seed, workers=1, chains=2)
    target.max_rungs = 1
    with Workers(settings, releases_gil=True) as workers:
        state = rounds.begin(target, settings, workers)
        for _ in range(warm_up_rounds):
            runner, sizes = Runner(target, state.tuning), (state.goal, state.sweeps_per_draw, 1)
            state = state.advanced([runner.advance(chain, *sizes) for chain in state.chains])
            verdict, _ = rounds.assess(target, settings, state)
            state = rounds.next_round(target, settings, state, verdict, workers)
    return state.tuning


@dataclasses.dataclass(frozen=True)
class MoveTest:
    """Trials of the move called `move` of the kind called `kind`.

    `replacement` stands in for the move, as a broken control; to break a `redraw` hook, give a
    target whose kind has the broken one. `draw_prior` must be given if `log_base` constrains the
    prior. `statistics` adds functions of a state that are sensitive to the move.
    """

    target: Target
    tuning: Tuning
    kind: str
    move: str
    replacement: Hook | None = None
    draw_prior: Callable[[np.random.Generator], Configuration] | None = None
    statistics: Callable[[Configuration], Sequence[float]] = lambda state: ()
    trials: int = 1500
    tries: int = 20
    beta: float = 1.0
    seed: int = 0

    def without_likelihood(self) -> Invariance:
        """With the likelihood off, but the data still informing proposals, the prior must stay."""
        return self._run(None)

    def with_simulated_data(
        self, simulate: Callable[[Configuration, Ladder, np.random.Generator], None]
    ) -> Invariance:
        """Draw a state from the prior and data from the state; steps must leave the prior alone.

        `simulate` writes the data into the workspaces of `ladder.replicas[0]`.
        """
        return self._run(simulate)

    def _ladder(self) -> Ladder:
        ladder = Runner(self.target, self.tuning._replace(betas=np.array([self.beta]))).ladder()
        names = [(self.target.kinds[k].name, move.name) for k, move in schedule(self.target.kinds)]
        chosen = names.index((self.kind, self.move))
        ladder.tries = self.tries * (np.arange(len(names)) == chosen)[None, :].astype(float)
        if self.replacement:
            ladder.moves = [self.replacement] * len(names)
        return ladder

    def _run(
        self, simulate: Callable[[Configuration, Ladder, np.random.Generator], None] | None
    ) -> Invariance:
        kinds, rng, ladder = self.target.kinds, np.random.default_rng(self.seed), self._ladder()
        ladder.likelihood_on = simulate is not None
        changes = []
        for _ in range(self.trials):
            start = self.draw_prior(rng) if self.draw_prior else [k.draw_prior(rng) for k in kinds]
            if simulate:
                simulate(start, ladder, rng)
            chain = new_chain([start], kinds, rng.spawn(1)[0])
            before = advance_ladder(ladder, chain, 1, 0, 0).draws.log_ratio[0, 0]
            after = advance_ladder(ladder, chain, 1, 1, 0)
            end = unpack(after.state.counts, after.state.rows, kinds)[0]
            fit = np.tanh((after.draws.log_ratio[0, 0] - before) / 3)
            changes.append([fit, *(self._summary(end) - self._summary(start))])
        # A reversible move's start and end are exchangeable, so each change is symmetric about 0.
        scale = np.sqrt(np.square(changes).sum(axis=0))
        deviations = np.abs(np.sum(changes, axis=0)) / np.maximum(scale, 1e-6)
        worst = int(np.argmax(deviations))
        names = self._names()
        name = names[worst] if worst < len(names) else f"statistic {worst - len(names)}"
        return Invariance(float(deviations[worst]), name, int(ladder.acceptances.sum()))

    @property
    def _index(self) -> int:
        return [kind.name for kind in self.target.kinds].index(self.kind)

    def _summary(self, state: Configuration) -> Floats:
        rows = state[self._index]
        waves = np.cos(np.pi * np.arange(1, 5) * rows[..., None]).sum(axis=0).ravel()
        distances = np.abs(rows[:, None] - rows[None, :])
        crowding = np.exp(-10 * distances).sum(axis=(0, 1)) - len(rows)
        return np.concatenate([[len(rows)], waves, crowding, self.statistics(state)])

    def _names(self) -> list[str]:
        parameters = self.target.kinds[self._index].parameters
        waves = [f"harmonic {order} of {name}" for name in parameters for order in range(1, 5)]
        return ["ln L", "count", *waves, *(f"crowding in {name}" for name in parameters)]
