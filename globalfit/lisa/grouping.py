"""Which binary of each posterior draw is which source.

A draw lists its binaries in no order. A source is the set of binaries, at most one from each
draw, whose waveforms match the set's mean waveform.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.waveform import occupied_bins

SAME_SOURCE_MATCH = 0.5
LEAST_PRESENCE = 0.1
PROBABLE = 0.5
# At this match two waveforms count as the same binary, here and in scoring against a truth.
IDENTIFYING_MATCH = 0.8
# A source in a tenth of the draws is in one of this many with probability 0.999.
SEED_DRAWS = 64
MAX_REFINEMENTS = 5
MARGIN_BINS = 2


class Source(NamedTuple):
    """Indices of a source's binaries, and their whitened waveforms at unit norm."""

    members: np.ndarray
    vectors: sparse.csr_array

    def central(self, share: float) -> np.ndarray:
        """Positions in `members` of the `share` of them that best match their mean waveform."""
        match = (self.vectors @ self.vectors.sum(axis=0).conj()).real
        return np.argsort(-match, kind="stable")[: math.ceil(share * match.size)]

    def matches(self, position: int) -> np.ndarray:
        """The match of every member with one of them."""
        return (self.vectors @ self.vectors[[position]].toarray()[0].conj()).real


def group_binaries(
    rows: np.ndarray, draw: np.ndarray, draws: int, product: InnerProduct
) -> list[Source]:
    """The sources that are in a tenth of the `draws` or more.

    `rows` has axes [binary, parameter]; `draw` says which draw, from 0, each came from.
    """
    if not len(rows):
        return []
    order = np.argsort(rows[:, 0])
    rows, draw = rows[order], draw[order]
    vectors, snr = product.unit_vectors(rows, MARGIN_BINS)
    first, stop = occupied_bins(rows, product.duration)
    # Monotonic bounds, so that bisection finds every binary that can overlap another.
    stop_so_far = np.maximum.accumulate(stop)
    first_from_here = np.minimum.accumulate(first[::-1])[::-1]

    seeds = np.flatnonzero(np.isin(draw, np.linspace(0, draws - 1, SEED_DRAWS).astype(int)))
    free = np.ones(len(rows), bool)
    groups, means = [], []
    for seed in seeds[np.argsort(-snr[seeds], kind="stable")]:
        if not free[seed]:
            continue
        low = np.searchsorted(stop_so_far, first[seed])
        high = np.searchsorted(first_from_here, stop[seed])
        near = low + np.flatnonzero(free[low:high])
        members, mean = _gather(vectors[near], draw[near], vectors[[seed]].toarray()[0])
        if members.size >= LEAST_PRESENCE * draws:
            free[near[members]] = False
            groups.append(near[members])
            means.append(mean)
    groups = _without_twins(groups, np.array(means), draw, draws)
    return [Source(order[members], vectors[members]) for members in groups]


def _gather(
    vectors: sparse.csr_array, draw: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take each draw's best match to the reference, and move the reference to their mean."""
    members = np.empty(0, int)
    for _ in range(MAX_REFINEMENTS):
        match = (vectors @ reference.conj()).real
        matching = np.flatnonzero(match > SAME_SOURCE_MATCH)
        best_first = matching[np.argsort(-match[matching], kind="stable")]
        _, first_of_draw = np.unique(draw[best_first], return_index=True)
        previous, members = members, best_first[first_of_draw]
        if np.array_equal(members, previous):
            break
        total = vectors[members].sum(axis=0)
        reference = total / np.linalg.norm(total)
    return members, reference


def _without_twins(
    groups: list[np.ndarray], means: np.ndarray, draw: np.ndarray, draws: int
) -> list[np.ndarray]:
    """Fold each group into a larger one that it resembles, unless most draws hold both.

    A twin is a second mode of a source, which adds its draws, or the other half of a source that
    some draws split in two, which adds nothing.
    """
    kept: dict[int, np.ndarray] = {}
    match = (means @ means.conj().T).real
    for index in np.argsort([-members.size for members in groups], kind="stable").tolist():
        members = groups[index]
        twin = max(kept, key=lambda other: match[index, other], default=None)
        if twin is not None and match[index, twin] > SAME_SOURCE_MATCH:
            in_both = np.isin(draw[members], draw[kept[twin]])
            if in_both.sum() <= PROBABLE * draws:
                kept[twin] = np.concatenate([kept[twin], members[~in_both]])
                continue
        kept[index] = members
    return list(kept.values())
