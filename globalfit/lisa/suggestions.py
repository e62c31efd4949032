"""Gaussian kernels at peaks of the F-statistic, for births and for jumps between modes."""

import numpy as np

from globalfit.lisa.prior import SHAPE_DIMENSION
from globalfit.lisa.search import LOCAL_BANK, Search
from samplers.target import Gaussians

_PRIOR_PRECISION = 12.0  # of a uniform distribution on [0, 1]
_WIDENING = 1.5  # in variance
_MOST_PEAKS = 200
_MODES_TRIED = 8


def _kernels(weights: np.ndarray, peaks: np.ndarray, fishers: np.ndarray) -> Gaussians:
    precisions = fishers / _WIDENING + _PRIOR_PRECISION * np.eye(SHAPE_DIMENSION)
    # Rounding can leave the matrix of a loud binary without a Cholesky factor.
    precisions *= 1 + 1e-9 * np.eye(SHAPE_DIMENSION)
    return Gaussians(weights, peaks[:, :SHAPE_DIMENSION], precisions)


def _distinct(scores: np.ndarray) -> np.ndarray:
    """Which of some peaks, sorted by falling 2F, are not the one before them again."""
    return np.diff(scores, prepend=np.inf) < -0.02


def likely_births(search: Search) -> Gaussians:
    """The residual's highest peaks, weighted towards those that a birth would be accepted at."""
    scores, shapes = search.scan(search.bank(LOCAL_BANK), search.bins[0], np.inf)
    best = np.argsort(-scores)[: min(scores.size // 4 + 1, _MOST_PEAKS)]
    scores, peaks, fishers = search.climb_each(shapes[best])
    weights = np.exp(np.minimum(scores - min(search.threshold, scores[0]) + 8, 0) / 4)
    return _kernels(0.3 * weights, peaks, fishers)


def other_modes(search: Search) -> Gaussians:
    """For each binary in turn, the peaks that could stand in for it, its own among them."""
    found = [(np.empty(0), search.binaries[:0], np.empty((0, SHAPE_DIMENSION, SHAPE_DIMENSION)))]
    for _ in range(len(search.binaries)):
        binary = search.take(np.array([0]))
        scores, shapes = search.scan(search.bank(LOCAL_BANK), search.centres(binary[0]), 4)
        starts = np.vstack(
            [shapes[np.argsort(-scores)[:_MODES_TRIED]], binary[:, :SHAPE_DIMENSION]]
        )
        scores, peaks, fishers = search.climb_each(starts)
        near = _distinct(scores) & (scores > scores[0] - 16)
        found.append((np.exp((scores[near] - scores[0]) / 4), peaks[near], fishers[near]))
        search.put(binary)
    return _kernels(*map(np.concatenate, zip(*found, strict=True)))
