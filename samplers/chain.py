"""Advancing one chain: a pure function of its state, so any worker gives the same result."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from samplers.draws import Draws, Integers, Tally, pack
from samplers.mixture import Mixture, build_mixture
from samplers.moves import JOINT_MOVES, STANDARD_MOVES
from samplers.moves.proposer import Proposer
from samplers.replica import MAX_CHANGE, KindRules, Replica
from samplers.sweep import Ladder, Recording, advance
from samplers.target import Configuration, Floats, Kind, Target
from samplers.tuning import Tuning, schedule, tries_per_sweep


class ChainState(NamedTuple):
    counts: Integers  # [rung, kind]
    rows: Floats
    headings: Integers
    sweeps: int
    random_state: dict[str, Any]


class Progression(NamedTuple):
    state: ChainState
    draws: Draws
    tally: Tally
    likelihood_calls: int


def new_chain(
    states: Sequence[Configuration], kinds: Sequence[Kind], rng: np.random.Generator
) -> ChainState:
    """A chain with one state on each rung, which takes over the random stream."""
    counts, rows = pack(states, kinds)
    headings = np.zeros(len(states), np.int64)
    return ChainState(counts, rows, headings, 0, dict(rng.bit_generator.state))


def stream_of(chain: ChainState) -> np.random.Generator:
    rng = np.random.default_rng(0)
    rng.bit_generator.state = chain.random_state
    return rng


def rules_of(kind: Kind) -> KindRules:
    counts = range(kind.most + 1)
    with np.errstate(divide="ignore"):
        log_prior = np.log(np.asarray(kind.count_prior, float)[counts])
    reach = np.ones(max(kind.shape_dimension, 1)) * 1e3 if kind.reach is None else kind.reach
    if kind.amplitudes and kind.redraw is None:
        raise ValueError(f"{kind.name} has amplitudes, so it needs a redraw hook")
    return KindRules(
        dimension=kind.dimension,
        shape_dimension=kind.shape_dimension,
        periodic=_periodic(kind),
        reach=np.asarray(reach, float),
        fewest=kind.fewest,
        most=kind.most,
        log_count_weight=log_prior + [math.lgamma(count + 1) for count in counts],
        floor_shift=np.zeros(kind.most + 1),
        evaluate=kind.evaluate,
        commit=kind.commit,
        redraw=kind.redraw or kind.commit,
        information=kind.information or kind.commit,
        has_information=kind.information is not None,
    )


def _periodic(kind: Kind) -> np.ndarray:
    return np.array([name in kind.periodic for name in kind.parameters])


def new_replica(target: Target) -> Replica:
    kinds = target.kinds
    slots = sum(kind.most for kind in kinds) + MAX_CHANGE
    model, workspaces = target.workspaces(slots)
    group_size = max(min(kind.most, 2) * kind.shape_dimension for kind in kinds)
    return Replica(
        kinds=[rules_of(kind) for kind in kinds],
        model=model,
        workspaces=list(workspaces),
        values=np.zeros((slots, max(kind.dimension for kind in kinds))),
        kind_of=np.zeros(slots, np.int64),
        counts=np.zeros(len(kinds), np.int64),
        members=np.zeros((len(kinds), slots), np.int64),
        spare=np.arange(slots)[::-1],
        spare_count=slots,
        removed=np.zeros(MAX_CHANGE, np.int64),
        added=np.zeros(MAX_CHANGE, np.int64),
        group=np.zeros(2, np.int64),
        information=np.zeros((group_size, group_size)),
        observables=np.zeros(len(target.observables)),
    )


class Runner:
    """Runs any chain of one target under one tuning. Threads may share it."""

    def __init__(self, target: Target, tuning: Tuning, previous: Runner | None = None) -> None:
        self.target, self.tuning = target, tuning
        self._local: threading.local = previous._local if previous else threading.local()

    def __reduce__(self) -> tuple[type[Runner], tuple[Target, Tuning]]:
        return Runner, (self.target, self.tuning)

    @functools.cached_property
    def _mixtures(self) -> list[Mixture]:
        @functools.cache
        def mixture(index: int, kind: int) -> Mixture:
            described = self.target.kinds[kind]
            proposal = self.tuning.proposal(index, kind, defensive=described.joint)
            return build_mixture(*proposal, _periodic(described))

        rungs = self.tuning.learned_index.tolist()
        return [mixture(index, kind) for rung in rungs for kind, index in enumerate(rung)]

    @functools.cached_property
    def _joint(self) -> Any:
        return self.tuning.joint.compiled()

    def ladder(self) -> Ladder:
        """A ladder with empty tallies, on this thread's replicas."""
        target, tuning = self.target, self.tuning
        replicas = self._local.__dict__.setdefault("replicas", [])
        replicas += [new_replica(target) for _ in range(len(replicas), tuning.betas.size)]
        kinds, moves = zip(*schedule(target.kinds), strict=True)
        standard = {move.propose for move in (*STANDARD_MOVES.values(), *JOINT_MOVES)}
        scratch = np.zeros((2, MAX_CHANGE * max(kind.dimension for kind in target.kinds)))
        joint = replace(self._joint, old=self._joint.old.copy(), new=self._joint.new.copy())
        return Ladder(
            replicas=replicas[: tuning.betas.size],
            proposer=Proposer(
                mixtures=self._mixtures, joint=joint, offset=scratch[0], jump=scratch[1]
            ),
            reset=target.reset,
            betas=tuning.betas,
            headings=np.zeros(tuning.betas.size, np.int64),
            moves=[move.propose for move in moves],
            move_kinds=np.array(kinds),
            is_standard=np.array([move.propose in standard for move in moves]),
            tries=tries_per_sweep(target.kinds, tuning),
            steps=tuning.steps,
            attempts=np.zeros(tuning.steps.shape, np.int64),
            acceptances=np.zeros(tuning.steps.shape, np.int64),
            rejected_swaps=np.zeros(tuning.betas.size),
        )

    def advance(
        self, chain: ChainState, draws: int, sweeps_per_draw: int, full_rungs: int
    ) -> Progression:
        return advance_ladder(self.ladder(), chain, draws, sweeps_per_draw, full_rungs)


def advance_ladder(
    ladder: Ladder, chain: ChainState, draws: int, sweeps_per_draw: int, full_rungs: int
) -> Progression:
    """Record `draws` more draws, with the components of the coldest `full_rungs` rungs."""
    ladder.headings, ladder.sweeps = chain.headings.copy(), chain.sweeps
    rungs, kinds = chain.counts.shape
    slots, width = ladder.replicas[0].values.shape
    recording = Recording(
        counts=np.empty((draws, rungs, kinds), np.int64),
        log_ratio=np.empty((draws, rungs)),
        log_base=np.empty(draws),
        observables=np.empty((draws, ladder.replicas[0].observables.size)),
        full_rungs=full_rungs,
        rows=np.empty((draws * full_rungs * slots, width)),
    )
    counts, rows, rng = chain.counts.copy(), np.empty((rungs * slots, width)), stream_of(chain)
    rows[: len(chain.rows)] = chain.rows
    used = advance(ladder, counts, rows, sweeps_per_draw, recording, rng)
    return Progression(
        ChainState(
            counts,
            rows[:used].copy(),
            ladder.headings,
            ladder.sweeps,
            dict(rng.bit_generator.state),
        ),
        Draws(
            recording.counts,
            recording.log_ratio,
            recording.log_base,
            recording.observables,
            recording.rows[: recording.row_count].copy(),
            full_rungs,
        ),
        Tally(
            ladder.attempts,
            ladder.acceptances,
            ladder.rejected_swaps,
            draws * sweeps_per_draw,
            ladder.round_trips,
        ),
        ladder.likelihood_calls,
    )
