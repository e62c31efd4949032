"""Gaussian kernels at peaks of the F-statistic, for births and for jumps between modes.

The engine learns the binaries that every draw holds by itself. So the weight here goes to what is
in doubt: peaks near the threshold of detection, and rival accounts of the same stretch of data.
"""

import numpy as np

from globalfit.lisa.fstatistic import PRIOR_PRECISION, climb
from globalfit.lisa.prior import PARAMETERS, SHAPE_DIMENSION
from globalfit.lisa.search import LOCAL_BANK, Search
from samplers.target import Gaussians

_WIDENING = 1.3  # in variance
_MOST_PEAKS = 600
# A peak pays its way in the posterior at a score this much below the search's threshold.
_LENIENCY = 8.0
_FAINTEST_RIVAL = 20.0  # in score, below the best


def _kernels(weights: np.ndarray, groups: np.ndarray, fishers: np.ndarray) -> Gaussians:
    """A kernel for each member of each group, with the other members marginalised."""
    members, identity = groups.shape[1], np.eye(fishers.shape[1])
    # The last factor keeps rounding from robbing a loud binary's matrix of its Cholesky factor.
    joint = (fishers / _WIDENING + PRIOR_PRECISION * identity) * (1 + 1e-9 * identity)
    blocks = np.linalg.inv(joint).reshape(-1, members, SHAPE_DIMENSION, members, SHAPE_DIMENSION)
    precisions = np.linalg.inv(np.einsum("gmimj->gmij", blocks))
    precisions = precisions.reshape(-1, SHAPE_DIMENSION, SHAPE_DIMENSION)
    means = groups.reshape(-1, len(PARAMETERS))[:, :SHAPE_DIMENSION]
    usable = np.linalg.eigvalsh(precisions)[:, 0] > 1
    return Gaussians(np.repeat(weights, members)[usable], means[usable], precisions[usable])


def _distinct(scores: np.ndarray) -> np.ndarray:
    """The indices of some peaks by falling score, without those that were reached again."""
    order = np.argsort(-scores)
    return order[np.diff(scores[order], prepend=np.inf) < -0.15]


def likely_births(search: Search) -> Gaussians:
    """The residual's highest peaks, weighted towards those that a birth would be accepted at."""
    scores, shapes = search.scan(search.bank(LOCAL_BANK), search.bins[0], np.inf)
    best = np.argsort(-scores)[: min(scores.size // 5 + 1, _MOST_PEAKS)]
    scores, peaks, fishers = search.climb_each(shapes[best])
    # Peaks are told apart by their bin and score together.
    keys = np.column_stack([np.rint(2 * search.centres(peaks)), np.rint(2 * scores)])
    _, distinct = np.unique(keys, axis=0, return_index=True)
    shortfall = np.minimum(scores - min(search.threshold - _LENIENCY, scores[0]), 0)
    return _kernels(np.exp(shortfall / 4)[distinct], peaks[distinct, None], fishers[distinct])


def rivals(search: Search) -> list[Gaussians]:
    """For each binary, alone or with a neighbour, what else could explain the data there."""
    found = []
    for centre in search.centres(search.binaries):
        group = search.take(search.nearest(centre, int(search.rng.integers(1, 3))))
        price = search.threshold - _LENIENCY
        tries = [group[None].copy(), *(search.scatter(group, size) for size in (1, 2))]
        climbed = [climb(search.bench, starts) for starts in tries]
        search.put(group)
        gains = [
            scores - price * starts.shape[1]
            for starts, (scores, _) in zip(tries, climbed, strict=True)
        ]
        own, doubt = gains[0][0], np.exp(-max(gains[0][0], 0) / 4)
        for starts, gain, (_, fishers) in zip(tries[1:], gains[1:], climbed[1:], strict=True):
            kept = _distinct(gain)
            kept = kept[(gain[kept] > own - _FAINTEST_RIVAL) & (np.abs(gain[kept] - own) > 0.3)]
            weights = np.exp(np.minimum(gain[kept] - own, 0) / 4)
            doubt = max(doubt, weights.max(initial=0))
            found.append(_kernels(weights / max(weights.sum(), 1), starts[kept], fishers[kept]))
        found.append(_kernels(np.array([0.02 + doubt]), tries[0], climbed[0][1]))
    return found
