"""What a chain has recorded. Components are stored end to end, as their number varies."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplers.target import Configuration, Floats, Kind

Integers = NDArray[np.int64]


class Draws(NamedTuple):
    """One chain's draws. `rows` runs over draw, rung (the coldest `full_rungs`) and kind."""

    counts: Integers  # [draw, rung, kind]
    log_ratio: Floats  # [draw, rung]
    log_base: Floats  # [draw]
    observables: Floats  # [draw, observable]
    rows: Floats  # [component, parameter]
    full_rungs: int

    @property
    def length(self) -> int:
        return self.log_base.size

    def extended(self, later: Draws) -> Draws:
        arrays = (np.concatenate(pair) for pair in zip(self[:-1], later[:-1], strict=True))
        return Draws._make([*arrays, self.full_rungs])

    def selected(self, keep: NDArray[np.bool_]) -> Draws:
        sizes = self.counts[:, : self.full_rungs].sum(axis=(1, 2))
        arrays = (array[keep] for array in self[:-2])
        return Draws._make([*arrays, self.rows[np.repeat(keep, sizes)], self.full_rungs])

    def on_rung(self, rung: int) -> Draws:
        """One rung's counts and components, as if it were the only one."""
        sizes = self.counts[:, : self.full_rungs].sum(axis=2)
        is_wanted = np.broadcast_to(np.arange(self.full_rungs) == rung, sizes.shape)
        rows = self.rows[np.repeat(is_wanted.ravel(), sizes.ravel())]
        return self._replace(counts=self.counts[:, [rung]], rows=rows, full_rungs=1)

    def with_cold_rows(self) -> Draws:
        """As sampling records them: every rung's counts, but only the coldest one's components."""
        return self.on_rung(0)._replace(counts=self.counts)

    def components(self, rung: int, kind: int) -> Floats:
        """The rows of one rung and kind, from every draw in turn."""
        counts = self.counts[:, : self.full_rungs]
        sizes = counts[:, rung, kind]
        ends = np.cumsum(counts).reshape(counts.shape)[:, rung, kind]
        return self.rows[np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)]


class Tally(NamedTuple):
    """How moves and swaps fared, summed over chains."""

    attempts: Integers  # [rung, move]
    acceptances: Integers
    rejected_swaps: Floats  # [rung]
    sweeps: int
    round_trips: int

    def plus(self, other: Tally) -> Tally:
        return Tally._make(map(operator.add, self, other))

    @property
    def swap_rejection(self) -> Floats:
        """The share of swaps refused between each rung and the next."""
        return np.minimum(self.rejected_swaps[:-1] / max(self.sweeps / 2, 1), 1.0)


def pack(states: Sequence[Configuration], kinds: Sequence[Kind]) -> tuple[Integers, Floats]:
    """Counts [state, kind] and rows [component, parameter] of several states."""
    counts = np.array([[len(part) for part in state] for state in states], np.int64)
    rows = np.zeros((counts.sum(), max(kind.dimension for kind in kinds)))
    first = 0
    for state in states:
        for kind, part in zip(kinds, state, strict=True):
            if not kind.fewest <= len(part) <= kind.most:
                raise ValueError(f"a state has {len(part)} {kind.name}, which the prior forbids")
            if not np.all((part >= 0) & (part <= 1)):
                raise ValueError(f"a state has {kind.name} outside the unit cube")
            rows[first : first + len(part), : kind.dimension] = part.reshape(-1, kind.dimension)
            first += len(part)
    return counts, rows


def unpack(counts: Integers, rows: Floats, kinds: Sequence[Kind]) -> list[Configuration]:
    parts = iter(np.split(rows, np.cumsum(counts)))
    return [[next(parts)[:, : kind.dimension].copy() for kind in kinds] for _ in counts]
