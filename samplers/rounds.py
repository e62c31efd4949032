"""The course of a run: rounds of warm-up that double, then sampling until the chains agree.

Each decision is made at the end of a round, from the draws alone, so neither the clock nor the
number of workers can change a result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samplers.chain import ChainState, Progression, new_chain, stream_of
from samplers.clustering import Learned
from samplers.diagnostics import FEWEST_DRAWS, Diagnostics, diagnose
from samplers.draws import Draws, Integers, Tally, unpack
from samplers.evidence import Evidence, LadderDraws
from samplers.joint_learning import JointModels
from samplers.ladder import tuned_betas
from samplers.mixture import History
from samplers.parallel import Workers
from samplers.settings import Settings
from samplers.target import Configuration, Gaussians, Target
from samplers.tuning import Tuning, adapt, first_tuning, with_suggestions

_FIRST_DRAWS = 32
_FEWEST_WARM_UP_ROUNDS = 3
_SETTLED_R_HAT, _SETTLED_ESS = 1.2, 25
_WELL_LEARNED_ESS = 1000
_STEADY_LADDER = 1.3  # the most that a settled ladder still wants to grow
_KEPT_SHARE = 0.4  # of the effective samples; past it, finishing costs less than tuning again
_STUCK_R_HAT = 1.1
_PATIENCE = 6  # stuck chains warm up again after sampling this many times their last round
_FIRST_SAMPLES = 200
_HOT_R_HAT = 1.1
_EXPLORING_CALLS = 1_000_000


class RunState(NamedTuple):
    """All that a run needs to go on."""

    tuning: Tuning
    chains: list[ChainState]
    warm_up_round: int
    is_sampling: bool
    is_finished: bool
    sweeps_per_draw: int
    goal: int  # the draws per chain at which this round ends
    draws: list[Draws]  # empty at the start of a round
    tally: Tally | None
    likelihood_calls: int = 0
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0

    @property
    def length(self) -> int:
        return self.draws[0].length if self.draws else 0

    @property
    def ladder_draws(self) -> LadderDraws:
        return LadderDraws(
            self.tuning.betas,
            np.stack([draws.log_ratio for draws in self.draws]),
            np.stack([draws.counts for draws in self.draws]),
        )

    def advanced(self, steps: list[Progression]) -> RunState:
        draws, tally = [step.draws for step in steps], self.tally
        if self.draws:
            draws = [old.extended(new) for old, new in zip(self.draws, draws, strict=True)]
        for step in steps:
            tally = step.tally if tally is None else tally.plus(step.tally)
        calls = self.likelihood_calls + sum(step.likelihood_calls for step in steps)
        chains = [step.state for step in steps]
        return self._replace(chains=chains, draws=draws, tally=tally, likelihood_calls=calls)


RECORDS = (RunState, Tuning, JointModels, Learned, Gaussians, History, ChainState, Draws, Tally)


def _stream(settings: Settings, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=key))


def _start_chain(target: Target, rng: np.random.Generator) -> ChainState:
    return new_chain([target.start(rng)], target.kinds, rng)


def begin(target: Target, settings: Settings, workers: Workers) -> RunState:
    tasks = [(target, _stream(settings, 0, chain)) for chain in range(settings.chains)]
    chains = workers.map(_start_chain, tasks)
    tuning = first_tuning(target, np.mean([chain.counts[0] for chain in chains], axis=0))
    parents = np.zeros(tuning.betas.size, np.int64)
    chains = [_regrown(target, chain, parents) for chain in chains]
    state = _warm_up(target, settings, RunState(tuning, chains, 0, False, False, 1, 0, [], None))
    return state._replace(likelihood_calls=target.search_calls)


def _states(target: Target, chain: ChainState) -> list[Configuration]:
    return unpack(chain.counts, chain.rows, target.kinds)


def _regrown(target: Target, chain: ChainState, parents: Integers) -> ChainState:
    """The chain on a new ladder, each rung starting from its parent's state."""
    if parents.size == len(chain.counts):
        return chain
    states = _states(target, chain)
    grown = new_chain([states[parent] for parent in parents], target.kinds, stream_of(chain))
    return grown._replace(sweeps=chain.sweeps)


def _improved(target: Target, chains: list[ChainState], index: int, stage: int) -> ChainState:
    chain, rng = chains[index], stream_of(chains[index])
    states = _states(target, chain)
    others = [_states(target, other)[0] for other in chains if other is not chain]
    states[0] = target.improve(states[0], others, stage, rng)
    improved = new_chain(states, target.kinds, rng)
    return improved._replace(sweeps=chain.sweeps, headings=chain.headings)


def _warm_up_size(target: Target, warm_up_round: int) -> tuple[int, int]:
    """The draws of a round of warm-up, and the sweeps between them."""
    enough = max(128, 12 * max(kind.shape_dimension for kind in target.kinds))
    if any(kind.joint for kind in target.kinds):
        enough = max(enough, 1024)  # a draw is then a single point to learn from
    sweeps = _FIRST_DRAWS * 2**warm_up_round
    draws = min(sweeps, 2 ** int(np.log2(enough)))
    return draws, target.sweeps_per_draw * sweeps // draws


def _warm_up(target: Target, settings: Settings, state: RunState) -> RunState:
    """Set up the round of warm-up that `state` has reached."""
    cold = [_states(target, chain)[0] for chain in state.chains]
    rng = _stream(settings, 1, state.warm_up_round)
    suggestions = target.suggest(cold, state.warm_up_round, rng)
    goal, sweeps_per_draw = _warm_up_size(target, state.warm_up_round)
    return state._replace(
        tuning=with_suggestions(state.tuning, target.kinds, suggestions),
        is_sampling=False,
        sweeps_per_draw=sweeps_per_draw,
        goal=goal,
        draws=[],
        tally=None,
    )


def traces(target: Target, chains: Sequence[Draws]) -> dict[str, np.ndarray]:
    """The cold chains' label-free quantities [chain, draw], which must converge."""
    counts = np.stack([draws.counts[:, 0] for draws in chains])
    observables = np.stack([draws.observables for draws in chains])
    return {
        "log_likelihood_total": np.stack([d.log_base + d.log_ratio[:, 0] for d in chains]),
        **{
            f"n_{kind.name}": counts[..., index]
            for index, kind in enumerate(target.kinds)
            if kind.fewest < kind.most
        },
        **{name: observables[..., index] for index, name in enumerate(target.observables)},
    }


def assess(
    target: Target, settings: Settings, state: RunState
) -> tuple[Diagnostics, Evidence | None]:
    """Judge the draws of the present round."""
    cold = diagnose(traces(target, state.draws), settings.effective_samples, settings.r_hat)
    if not state.is_sampling:
        return Diagnostics(cold.ess, cold.r_hat, ("warm-up has not ended", *cold.shortfalls)), None
    if state.length < FEWEST_DRAWS or state.tally is None:
        return cold, None
    ladder, shortfalls = state.ladder_draws, list(cold.shortfalls)
    evidence = target.evidence(ladder)
    if evidence is not None and not evidence.error <= settings.evidence_error:
        shortfalls.append(
            f"the error of ln Z is {evidence.error:.2f}, above {settings.evidence_error:g}"
        )
    if ladder.betas.size > 1:
        exploring = target.exploring_trips if state.likelihood_calls < _EXPLORING_CALLS else 0
        if target.needs_round_trips and state.tally.round_trips < max(settings.chains, exploring):
            shortfalls.append(f"the ladders made only {state.tally.round_trips} round trips")
        if not shortfalls:
            finite = np.nan_to_num(ladder.log_ratio, neginf=-1e300)
            hot = {f"ln L at beta {b:.3g}": finite[..., i] for i, b in enumerate(ladder.betas)}
            shortfalls += diagnose(hot, 0, _HOT_R_HAT).shortfalls
    return Diagnostics(cold.ess, cold.r_hat, tuple(shortfalls)), evidence


def next_round(
    target: Target, settings: Settings, state: RunState, verdict: Diagnostics, workers: Workers
) -> RunState:
    """What follows a finished round, given `assess`'s verdict on it."""
    if verdict.converged:
        return state._replace(is_finished=True)
    worst_r_hat, fewest_samples = max(verdict.r_hat.values()), min(verdict.ess.values())
    if not state.is_sampling:
        enough = _SETTLED_ESS
        if state.tuning.joint.learned:  # whole states have many more dimensions to learn
            enough = np.clip(settings.effective_samples / 4, _SETTLED_ESS, _WELL_LEARNED_ESS)
        settled = worst_r_hat < _SETTLED_R_HAT and fewest_samples > enough
        if settled and _is_worth_keeping(target, settings, state, verdict):
            kept = [draws.with_cold_rows() for draws in state.draws]
            return state._replace(
                is_sampling=True, draws=kept, warm_up_round=state.warm_up_round + 1
            )
        return _after_warm_up(target, settings, state, workers, settled=settled)
    warm_up_sweeps = np.prod(_warm_up_size(target, state.warm_up_round - 1))
    if worst_r_hat > _STUCK_R_HAT and state.length * state.sweeps_per_draw > (
        _PATIENCE * warm_up_sweeps
    ):
        return _warm_up(target, settings, state)
    if state.length >= max(1000, 4 * settings.effective_samples / settings.chains):
        odd = np.arange(state.length) % 2 == 1
        halved = [draws.selected(odd) for draws in state.draws]
        state = state._replace(draws=halved, sweeps_per_draw=2 * state.sweeps_per_draw)
    growth = np.clip(1.05 * settings.effective_samples / fewest_samples, 1.2, 2.0)
    return state._replace(goal=2 * round(state.length * growth / 2))


def _is_worth_keeping(
    target: Target, settings: Settings, state: RunState, verdict: Diagnostics
) -> bool:
    """Whether a round of warm-up may stand as the start of sampling: its tuning was fixed, too."""
    assert state.tally is not None
    betas, _ = tuned_betas(state.tuning.betas, state.tally.swap_rejection, target.max_rungs)
    return (
        not _improves(target)
        and state.warm_up_round >= _FEWEST_WARM_UP_ROUNDS
        and betas.size <= _STEADY_LADDER * state.tuning.betas.size
        and min(verdict.ess.values()) > _KEPT_SHARE * settings.effective_samples
    )


def _improves(target: Target) -> bool:
    return type(target).improve is not Target.improve


def _after_warm_up(
    target: Target, settings: Settings, state: RunState, workers: Workers, *, settled: bool
) -> RunState:
    assert state.tally is not None
    tuning, parents = adapt(target, state.tuning, state.draws, state.tally)
    chains = [_regrown(target, chain, parents) for chain in state.chains]
    settled &= tuning.betas.size <= _STEADY_LADDER * state.tuning.betas.size
    state = state._replace(tuning=tuning, chains=chains, warm_up_round=state.warm_up_round + 1)
    if settled and state.warm_up_round >= _FEWEST_WARM_UP_ROUNDS:
        thinning = state.goal * state.sweeps_per_draw // (2 * _FIRST_SAMPLES)
        return state._replace(
            is_sampling=True,
            sweeps_per_draw=max(thinning, target.sweeps_per_draw),
            goal=_FIRST_SAMPLES,
            draws=[],
            tally=None,
        )
    tasks = [(target, chains, index, state.warm_up_round) for index in range(len(chains))]
    if _improves(target):
        state = state._replace(chains=workers.map(_improved, tasks))
    return _warm_up(target, settings, state)
