"""The compiled inner sampler: the engine's sweep, held above a floor on the likelihood."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from samplers.compiled import call, entry_point, kernel
from samplers.draws import Draws, Integers
from samplers.replica import Replica
from samplers.structs import IntMatrix, Matrix
from samplers.sweep import Ladder, Recording, load_state, record_draw, store_state, sweep
from samplers.target import Floats

VISITS = 3
"""How many states on the way each walk reports, for proposals to be learned from."""

BLUR = 1e-4
"""A point's level is its `log_ratio`, less its tilt, plus this much of an exponential variate.

Levels never tie, so a plateau, such as the empty model, shrinks like any other volume until what
lies above it shows (Skilling 2006). It changes ln Z by the same small amount.
"""


class Walks(NamedTuple):
    ends: Draws
    visited: Draws  # only the counts and rows are filled


@kernel
def _tilted(replica: Replica) -> float:
    value = replica.log_ratio
    for kind in range(replica.counts.size):
        value -= replica.kinds[kind].floor_shift[replica.counts[kind]]
    return value


@entry_point
def _walk(
    ladder: Ladder,
    counts: IntMatrix,
    rows: Matrix,
    floor: float,
    sweeps: int,
    ends: Recording,
    visited: Recording,
    rng: np.random.Generator,
) -> None:
    replica, row, visits = ladder.replicas[0], int(0), 0
    replica.rung, replica.beta = 0, ladder.betas[0]
    for point in range(counts.shape[0]):
        row = load_state(replica, counts[point], rows, row)
        if sweeps:
            call(ladder.reset, replica.model, replica, rng)
        for leg in range(VISITS + 1 if sweeps else 0):
            for _ in range((leg + 1) * sweeps // (VISITS + 1) - leg * sweeps // (VISITS + 1)):
                # A Gibbs step of the variate, given that the level is above the floor.
                ladder.floor = min(_tilted(replica), floor) - BLUR * rng.standard_exponential()
                sweep(ladder, rng)
            if leg < VISITS:
                visited.row_count = store_state(replica, visited.rows, visited.row_count)
                for kind in range(counts.shape[1]):
                    visited.counts[visits, 0, kind] = replica.counts[kind]
                visits += 1
        record_draw(ladder, ends, point, rng)


def draw_levels(tilted: Floats, floor: float, rng: np.random.Generator) -> Floats:
    """The levels of points that are known to be above `floor`."""
    return np.maximum(tilted, floor) + BLUR * rng.standard_exponential(tilted.size)


def _recording(ladder: Ladder, length: int) -> Recording:
    replica = ladder.replicas[0]
    slots, width = replica.values.shape
    return Recording(
        counts=np.zeros((length, 1, replica.counts.size), np.int64),
        log_ratio=np.zeros((length, 1)),
        log_base=np.zeros(length),
        observables=np.zeros((length, replica.observables.size)),
        full_rungs=1,
        rows=np.empty((length * slots, width)),
    )


def _draws(recording: Recording) -> Draws:
    rows = recording.rows[: recording.row_count].copy()
    traces = recording.counts, recording.log_ratio, recording.log_base, recording.observables
    return Draws(*traces, rows, 1)


def walk(
    ladder: Ladder,
    counts: Integers,
    rows: Floats,
    floor: float,
    sweeps: int,
    rng: np.random.Generator,
) -> Walks:
    """Walk from each of the states in `counts` [state, kind] and `rows`, in one compiled call.

    With no sweeps, it only evaluates them.
    """
    ladder.has_floor = True
    ends = _recording(ladder, len(counts))
    visited = _recording(ladder, len(counts) * VISITS * (sweeps > 0))
    counts, rows = np.ascontiguousarray(counts), np.ascontiguousarray(rows)
    _walk(ladder, counts, rows, float(floor), sweeps, ends, visited, rng)
    ladder.likelihood_calls += len(counts) * (1 + (sweeps > 0))
    return Walks(_draws(ends), _draws(visited))
