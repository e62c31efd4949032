"""The compiled loop: the one accept/reject step, sweeps of moves, swaps, and recording."""

from __future__ import annotations

import math

import numpy as np

from samplers.compiled import Hook, call, entry_point, kernel
from samplers.moves.proposer import Proposer
from samplers.replica import Replica, add, wrap_added
from samplers.structs import BoolVector, IntArray3, IntMatrix, IntVector, Matrix, Struct, Vector

RISING, FALLING = 1, -1
"""A replica's heading since it last touched the cold or the hot end of the ladder."""


class Ladder(Struct):
    """One chain's replicas, coldest first, with the schedule of moves and their tallies."""

    replicas: list[Replica]
    proposer: Proposer
    reset: Hook
    betas: Vector
    headings: IntVector  # [rung]
    sweeps: int = 0
    # False in the tests of moves, which must then return the prior while still seeing the data.
    likelihood_on: bool = True
    # In nested sampling `log_ratio` need only exceed the floor, and beta just guides proposals.
    has_floor: bool = False
    floor: float = 0.0

    moves: list[Hook]
    move_kinds: IntVector
    is_standard: BoolVector
    tries: Matrix  # [rung, move], per sweep
    steps: Matrix  # [rung, move]

    attempts: IntMatrix  # [rung, move]
    acceptances: IntMatrix
    rejected_swaps: Vector  # [rung], the summed chances of failing to swap with the next
    round_trips: int = 0
    likelihood_calls: int = 0


class Recording(Struct):
    """Where draws go. `rows` gets the components of the coldest `full_rungs` rungs, in order."""

    counts: IntArray3  # [draw, rung, kind]
    log_ratio: Matrix  # [draw, rung]
    log_base: Vector  # [draw]
    observables: Matrix  # [draw, observable]
    full_rungs: int
    rows: Matrix
    row_count: int = 0


@kernel
def _new_count(replica: Replica, kind: int) -> int:
    count = replica.counts[kind]
    for index in range(replica.added_count):
        count += replica.kind_of[replica.added[index]] == kind
    for index in range(replica.removed_count):
        count -= replica.kind_of[replica.removed[index]] == kind
    return count


@kernel
def _floor_shift(replica: Replica) -> float:
    total = 0.0
    for kind in range(replica.counts.size):
        total += replica.kinds[kind].floor_shift[_new_count(replica, kind)]
    return total


@kernel
def _log_count_ratio(replica: Replica) -> float:
    """The change in the prior weight of the counts; -inf beyond their limits."""
    total = 0.0
    for kind in range(replica.counts.size):
        new, old = _new_count(replica, kind), replica.counts[kind]
        if new != old:
            rules = replica.kinds[kind]
            if new > rules.most:
                return -np.inf
            total += rules.log_count_weight[new] - rules.log_count_weight[old]
    return total


@kernel
def _apply(replica: Replica) -> None:
    """Move the change's slots between the members and the spare ones."""
    replica.spare_count -= replica.added_count
    for index in range(replica.removed_count):
        slot = replica.removed[index]
        kind, position = replica.kind_of[slot], 0
        while replica.members[kind, position] != slot:
            position += 1
        replica.counts[kind] -= 1
        replica.members[kind, position] = replica.members[kind, replica.counts[kind]]
        replica.spare[replica.spare_count] = slot
        replica.spare_count += 1
    for index in range(replica.added_count):
        kind = replica.kind_of[replica.added[index]]
        replica.members[kind, replica.counts[kind]] = replica.added[index]
        replica.counts[kind] += 1
    replica.added_count = replica.removed_count = 0


@kernel
def _attempt(ladder: Ladder, replica: Replica, move: int, rng: np.random.Generator) -> None:
    """Propose one change, and accept or reject it by the Metropolis-Hastings-Green rule."""
    rules, workspace = replica.kinds[replica.kind], replica.workspaces[replica.kind]
    replica.added_count = replica.removed_count = 0
    if ladder.is_standard[move]:
        log_odds = call(ladder.moves[move], ladder.proposer, replica, rng)
    else:
        log_odds = call(ladder.moves[move], workspace, replica, rng)
    ladder.attempts[replica.rung, move] += replica.added_count + replica.removed_count > 0
    if not log_odds > -np.inf:
        return
    log_odds += _log_count_ratio(replica)
    if log_odds == -np.inf or not wrap_added(replica, False):
        return
    replica.new_log_base, replica.new_log_ratio = replica.log_base, replica.log_ratio
    call(rules.evaluate, workspace, replica, rng)
    ladder.likelihood_calls += 1
    if replica.new_log_base == -np.inf:
        return
    if ladder.has_floor and not replica.new_log_ratio > ladder.floor + _floor_shift(replica):
        return
    if ladder.likelihood_on:
        log_odds += replica.new_log_base - replica.log_base
        if replica.beta > 0.0 and not ladder.has_floor:
            log_odds += replica.beta * (replica.new_log_ratio - replica.log_ratio)
    if log_odds >= 0.0 or rng.random() < math.exp(log_odds):
        call(rules.commit, workspace, replica, rng)
        _apply(replica)
        replica.log_base, replica.log_ratio = replica.new_log_base, replica.new_log_ratio
        ladder.acceptances[replica.rung, move] += 1


@kernel
def _swap(ladder: Ladder, rng: np.random.Generator) -> None:
    """Offer swaps to even and odd pairs in turn, which is non-reversible (Syed et al. 2022)."""
    replicas, headings, hottest = ladder.replicas, ladder.headings, ladder.betas.size - 1
    for rung in range(ladder.sweeps % 2, hottest, 2):
        colder, hotter = replicas[rung], replicas[rung + 1]
        gain = (ladder.betas[rung] - ladder.betas[rung + 1]) * (hotter.log_ratio - colder.log_ratio)
        chance = math.exp(gain) if gain < 0.0 else 1.0
        # Rounded, so that the sum is exact however the run is cut into slices.
        ladder.rejected_swaps[rung] += np.rint((1.0 - chance) * 2.0**20) / 2.0**20
        if rng.random() < chance:
            replicas[rung], replicas[rung + 1] = hotter, colder
            headings[rung], headings[rung + 1] = headings[rung + 1], headings[rung]
    if hottest:
        ladder.round_trips += headings[0] == FALLING
        headings[0], headings[hottest] = RISING, FALLING if headings[hottest] else 0


@kernel
def sweep(ladder: Ladder, rng: np.random.Generator) -> None:
    for rung in range(ladder.betas.size):
        replica = ladder.replicas[rung]
        replica.rung, replica.beta = rung, ladder.betas[rung]
        for move in range(ladder.move_kinds.size):
            replica.kind, replica.step = ladder.move_kinds[move], ladder.steps[rung, move]
            for _ in range(int(ladder.tries[rung, move] + rng.random())):
                _attempt(ladder, replica, move, rng)
        replica.added_count = replica.removed_count = 0
    _swap(ladder, rng)
    ladder.sweeps += 1


@kernel
def load_state(replica: Replica, counts: IntVector, rows: Matrix, row: int) -> int:
    """Give a replica the components from `row` on, and return the row after them."""
    replica.added_count = replica.removed_count = 0
    replica.spare_count = replica.spare.size
    for slot in range(replica.spare.size):
        replica.spare[slot] = replica.spare.size - 1 - slot
    for kind in range(counts.size):
        replica.counts[kind] = counts[kind]
        for index in range(counts[kind]):
            slot = replica.members[kind, index] = add(replica, kind)
            replica.spare_count -= 1
            replica.added_count = 0
            for parameter in range(rows.shape[1]):
                replica.values[slot, parameter] = rows[row, parameter]
            row += 1
    return row


@kernel
def store_state(replica: Replica, rows: Matrix, row: int) -> int:
    for kind in range(replica.counts.size):
        dimension = replica.kinds[kind].dimension
        for index in range(replica.counts[kind]):
            for parameter in range(rows.shape[1]):
                value = replica.values[replica.members[kind, index], parameter]
                rows[row, parameter] = value if parameter < dimension else 0.0
            row += 1
    return row


@kernel
def record_draw(ladder: Ladder, recording: Recording, draw: int, rng: np.random.Generator) -> None:
    for rung in range(ladder.betas.size):
        replica = ladder.replicas[rung]
        call(ladder.reset, replica.model, replica, rng)
        recording.log_ratio[draw, rung] = replica.log_ratio
        for kind in range(replica.counts.size):
            recording.counts[draw, rung, kind] = replica.counts[kind]
        if rung < recording.full_rungs:
            recording.row_count = store_state(replica, recording.rows, recording.row_count)
    recording.log_base[draw] = ladder.replicas[0].log_base
    for index in range(recording.observables.shape[1]):
        recording.observables[draw, index] = ladder.replicas[0].observables[index]


@entry_point
def advance(
    ladder: Ladder,
    counts: IntMatrix,
    rows: Matrix,
    sweeps_per_draw: int,
    recording: Recording,
    rng: np.random.Generator,
) -> int:
    """Run from the state in `counts` [rung, kind] and `rows` until `recording` is full.

    Both arrays are overwritten with the final state; the number of rows it needs is returned.
    """
    row = int(0)
    for rung in range(ladder.betas.size):
        replica = ladder.replicas[rung]
        replica.rung, replica.beta = rung, ladder.betas[rung]
        row = load_state(replica, counts[rung], rows, row)
        call(ladder.reset, replica.model, replica, rng)
    for draw in range(recording.log_base.size):
        for _ in range(sweeps_per_draw):
            sweep(ladder, rng)
        record_draw(ladder, recording, draw, rng)
    row = int(0)
    for rung in range(ladder.betas.size):
        row = store_state(ladder.replicas[rung], rows, row)
        for kind in range(counts.shape[1]):
            counts[rung, kind] = ladder.replicas[rung].counts[kind]
    return row
