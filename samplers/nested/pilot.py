"""Short chains before any nested run. They shape proposals, and never enter the evidence.

One set, on the posterior, finds peaks that live points would take long to meet. Another, at
beta = 0, draws the untempered kinds from `log_base`, which nested sampling counts as prior.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from samplers import rounds
from samplers.chain import ChainState, Progression, Runner, advance_ladder
from samplers.draws import Draws, Integers
from samplers.errors import RunError
from samplers.parallel import Workers
from samplers.settings import Settings
from samplers.target import Kind, Target
from samplers.tuning import Tuning, adapt, schedule

MAX_DIMENSION = 64
"""The most parameters of tempered kinds that a fit may need. The cost grows as their cube."""

_ROUNDS = 4
_BASE_DRAWS, _BASE_THINNING = 48, (2, 4, 8)


class Pilot(NamedTuple):
    tuning: Tuning
    posterior: list[Draws]  # [chain]
    base: list[Draws]  # [chain]; only the untempered kinds mean anything
    likelihood_calls: int
    is_complete: bool  # False if time ran out, and then only `posterior` is of use

    @property
    def best(self) -> Draws:
        return max(self.posterior, key=lambda draws: np.median(draws.log_ratio))

    @property
    def typical_log_ratio(self) -> float:
        return float(np.median(self.best.log_ratio))

    @property
    def typical_counts(self) -> Integers:
        return np.quantile(self.best.counts[:, 0], 0.5, axis=0, method="lower")

    def typical_log_ratio_at(self, kinds: Sequence[int], counts: Sequence[int]) -> float:
        """Of the chain that did best while these kinds had these counts; -inf if none did."""
        visits = (
            d.log_ratio[(d.counts[:, 0, kinds] == counts).all(axis=1)] for d in self.posterior
        )
        return max((float(np.median(values)) for values in visits if values.size), default=-np.inf)


def check_size(kinds: Sequence[Kind], counts: Sequence[int] | Integers) -> None:
    """Refuse a model that holds too many parameters at these counts."""
    held = [(kind, n) for kind, n in zip(kinds, counts, strict=True) if kind.tempered and n]
    dimension = sum(kind.dimension * count for kind, count in held)
    if dimension > MAX_DIMENSION:
        listed = ", ".join(f"{n} {kind.name}" for kind, n in held if not kind.is_fixed)
        raise RunError(
            f"too large for nested sampling: the fit needs {dimension} parameters"
            f"{f' ({listed})' if listed else ''} and the limit is {MAX_DIMENSION}. Use rjmcmc"
        )


def run_pilot(
    target: Target, settings: Settings, workers: Workers, must_stop: Callable[[], bool]
) -> Pilot:
    check_size(target.kinds, [kind.fewest for kind in target.kinds])
    cold = copy.copy(target)
    cold.max_rungs = 1
    state = rounds.begin(cold, settings, workers)
    for finished in range(1, _ROUNDS + 1):
        tasks = [(chain, state.goal, state.sweeps_per_draw, 1) for chain in state.chains]
        state = state.advanced(workers.map(Runner(cold, state.tuning).advance, tasks))
        # A chain may start with spare components, but soon sheds them.
        totals = [draws.counts[-1, 0] for draws in state.draws]
        check_size(target.kinds, np.min(totals, axis=0) // (2 if finished == 1 else 1))
        is_complete = finished == _ROUNDS or state.is_sampling
        if is_complete or must_stop():
            break
        state = rounds.next_round(
            cold, settings, state, rounds.assess(cold, settings, state)[0], workers
        )
    posterior = [
        draws.selected(np.arange(draws.length) >= draws.length // 4) for draws in state.draws
    ]
    tally = state.tally
    assert tally is not None
    tuning, _ = adapt(cold, state.tuning, state.draws, tally)
    if all(kind.tempered for kind in target.kinds):
        return Pilot(tuning, posterior, posterior, state.likelihood_calls, is_complete)

    tempered = np.array([kind.tempered for kind in target.kinds])
    for thinning in _BASE_THINNING:
        if must_stop():
            return Pilot(tuning, posterior, posterior, state.likelihood_calls, False)
        runner = Runner(cold, tuning._replace(betas=np.zeros(1)))
        steps = workers.map(_sample_base, [(runner, chain, thinning) for chain in state.chains])
        state = state._replace(draws=[], tally=None).advanced(steps)
        assert state.tally is not None
        both, _ = adapt(cold, tuning, [*posterior, *state.draws], state.tally)
        learned = [
            old if keep else new
            for old, new, keep in zip(tuning.learned, both.learned, tempered, strict=True)
        ]
        tuning = both._replace(learned=learned)
    return Pilot(tuning, posterior, state.draws, state.likelihood_calls, is_complete)


def _sample_base(runner: Runner, chain: ChainState, thinning: int) -> Progression:
    ladder, kinds = runner.ladder(), runner.target.kinds
    ladder.tries[:, [kinds[kind].tempered for kind, _ in schedule(kinds)]] = 0
    return advance_ladder(ladder, chain, _BASE_DRAWS, thinning, 1)
