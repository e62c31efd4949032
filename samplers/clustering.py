"""Fitting Gaussian kernels to the shapes seen in warm-up, without being told how many.

Widths in one posterior differ a thousandfold and modes number hundreds, which defeats k-means.
So a tree of axis-parallel cuts is grown to small leaves and pruned by the Bayesian information
criterion; a few rounds of expectation maximisation then round off the leaves' corners.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from samplers.compiled import entry_point, kernel
from samplers.linear_algebra import factorise, log_peak, solve_lower
from samplers.mixture import REACH, History
from samplers.structs import Array3, IntMatrix, IntVector, Matrix, Struct, Vector
from samplers.target import Floats, Gaussians

_BINS = 16
_REFINEMENTS = 4
_POINTS_TO_JUDGE_A_CUT = 400


class _Fit(Struct):
    points: Matrix  # reordered so that each node's are consecutive
    smallest_leaf: int
    redundancy: float
    nodes: IntMatrix  # [node] -> first point, end, first of two children or 0
    scores: Vector
    moments: Array3  # [count, sum or sum of squares; bin; parameter]
    labels: IntVector
    weights: Vector
    means: Matrix
    roots: Array3  # Cholesky factors of the covariances
    log_heights: Vector
    shares: Vector
    sums: Array3  # [kernel]: weighted products of (offset from the mean, 1) with itself
    offset: Vector


class Learned(NamedTuple):
    kernels: Gaussians
    history: History


def learn(shapes: Floats, enough: int = 3000, redundancy: float = 1.0) -> Learned:
    """`fit_kernels` on about `enough` of the shapes, each of which counts once however repeated."""
    _, distinct = np.unique(shapes.sum(axis=1), return_index=True)
    return fit_kernels(shapes[distinct[:: 1 + distinct.size // (2 * enough)]], redundancy)


def fit_kernels(shapes: Floats, redundancy: float = 1.0) -> Learned:
    """Kernels that cover `shapes` [point, parameter], and the kernel that holds each shape.

    `redundancy` is how many of the points are worth one independent draw.
    """
    count, dimension = shapes.shape
    smallest = max(3 * dimension + 6, count // 2000)
    if count < smallest:
        empty = Gaussians(np.empty(0), shapes[:0], np.empty((0, dimension, dimension)))
        return Learned(empty, History(shapes[:0], np.empty(0, np.int64)))
    most = count // smallest + 1
    fit = _Fit(
        points=shapes.copy(),
        smallest_leaf=int(smallest * redundancy),
        redundancy=redundancy,
        nodes=np.zeros((2 * most, 3), np.int64),
        scores=np.empty(2 * most),
        moments=np.empty((3, _BINS + 1, dimension)),
        labels=np.empty(count, np.int64),
        weights=np.empty(most),
        means=np.empty((most, dimension)),
        roots=np.zeros((most, dimension, dimension)),
        log_heights=np.empty(most),
        shares=np.empty(most),
        sums=np.empty((most, dimension + 1, dimension + 1)),
        offset=np.empty(dimension + 1),
    )
    kept = np.flatnonzero(fit.weights[: _fit(fit)] > 0)
    whiteners = np.linalg.inv(np.tril(fit.roots[kept]))
    # Slightly wide kernels cost little; narrow ones trap the chain in the tails.
    precisions = whiteners.transpose(0, 2, 1) @ whiteners / (1 + 0.8 / dimension)
    held = np.isin(fit.labels, kept)
    history = History(fit.points[held], np.searchsorted(kept, fit.labels[held]))
    return Learned(Gaussians(fit.weights[kept], fit.means[kept], precisions), history)


@kernel
def _accumulate(fit: _Fit, index: int, point: int, weight: float) -> None:
    dimension, offset = fit.points.shape[1], fit.offset
    for row in range(dimension):
        offset[row] = fit.points[point, row] - fit.means[index, row]
    offset[dimension] = 1.0
    for row in range(dimension + 1):
        scaled = weight * offset[row]
        for column in range(row + 1):
            fit.sums[index, row, column] += scaled * offset[column]


@kernel
def _clear_sums(fit: _Fit, index: int) -> None:
    for row in range(fit.sums.shape[1]):
        for column in range(row + 1):
            fit.sums[index, row, column] = 0.0


@kernel
def _estimate(fit: _Fit, index: int) -> None:
    """Turn a kernel's sums into its weight, mean and covariance; zero weight if too few."""
    dimension = fit.points.shape[1]
    sums, root = fit.sums[index], fit.roots[index]
    weight = sums[dimension, dimension]
    fit.weights[index] = 0.0
    if weight < dimension + 2:
        return
    for row in range(dimension):
        shift = sums[dimension, row] / weight
        fit.means[index, row] += shift
        for column in range(row + 1):
            root[row, column] = (sums[row, column] - shift * sums[dimension, column]) / weight
        root[row, row] = root[row, row] * (1.0 + 1e-9) + 1e-24
    if factorise(root, dimension):
        fit.weights[index] = weight
        volume = log_peak(root, dimension) + dimension * math.log(2 * math.pi)
        fit.log_heights[index] = math.log(weight / fit.labels.size) - volume


@kernel
def _fit_node(fit: _Fit, node: int, index: int) -> float:
    """Fit kernel `index` to a node's points, and return their penalised log likelihood."""
    first, end, dimension = fit.nodes[node, 0], fit.nodes[node, 1], fit.points.shape[1]
    _clear_sums(fit, index)
    for parameter in range(dimension):
        fit.means[index, parameter] = fit.points[first, parameter]
    for point in range(first, end):
        _accumulate(fit, index, point, 1.0)
    _estimate(fit, index)
    if fit.weights[index] == 0.0:
        return -np.inf
    free_parameters = dimension * (dimension + 3) / 2 + 1
    worth = (end - first) / fit.redundancy
    return worth * fit.log_heights[index] - 0.5 * free_parameters * math.log(worth)


@kernel
def _side_score(fit: _Fit, low_bin: int, high_bin: int) -> float:
    """The log likelihood of the points between two bin edges under an uncorrelated Gaussian."""
    moments = fit.moments
    count = moments[0, high_bin, 0] - moments[0, low_bin, 0]
    if count < fit.smallest_leaf:
        return -np.inf
    score = math.log(count)
    for parameter in range(moments.shape[2]):
        mean = (moments[1, high_bin, parameter] - moments[1, low_bin, parameter]) / count
        square = (moments[2, high_bin, parameter] - moments[2, low_bin, parameter]) / count
        score -= 0.5 * math.log(max(square - mean * mean, 0.0) + 1e-12 * square + 1e-24)
    return count * score


@kernel
def _best_cut(fit: _Fit, first: int, end: int, axis: int) -> tuple[float, float]:
    """The best score of a cut across `axis`, and where that cut is."""
    points, moments, dimension = fit.points, fit.moments, fit.points.shape[1]
    mean = square = 0.0
    for point in range(first, end):
        mean += (points[point, axis] - points[first, axis]) / (end - first)
        square += (points[point, axis] - points[first, axis]) ** 2 / (end - first)
    width = 4.0 * math.sqrt(max(square - mean * mean, 1e-30)) / _BINS
    low = points[first, axis] + mean - 0.5 * _BINS * width
    for edge in range(_BINS + 1):
        for parameter in range(dimension):
            moments[0, edge, parameter] = moments[1, edge, parameter] = 0.0
            moments[2, edge, parameter] = 0.0
    for point in range(first, end, 1 + (end - first) // (_POINTS_TO_JUDGE_A_CUT * dimension)):
        edge = 1 + min(max(int((points[point, axis] - low) / width), 0), _BINS - 1)
        moments[0, edge, 0] += 1.0
        for parameter in range(dimension):
            value = points[point, parameter] - points[first, parameter]
            moments[1, edge, parameter] += value
            moments[2, edge, parameter] += value * value
    for power in range(3):
        for edge in range(_BINS):
            for parameter in range(dimension):
                moments[power, edge + 1, parameter] += moments[power, edge, parameter]
    best, where = -np.inf, 0.0
    bottom, top = int(0), moments.shape[1] - 1
    for edge in range(1, _BINS):
        score = _side_score(fit, bottom, edge) + _side_score(fit, edge, top)
        if score > best:
            best, where = score, low + edge * width
    return best, where


@kernel
def _split(fit: _Fit, first: int, end: int) -> int:
    """Reorder a node's points about their best cut; return the first above it, or `end`."""
    points = fit.points
    best, best_axis, threshold = -np.inf, 0, np.inf
    for axis in range(points.shape[1]):
        score, where = _best_cut(fit, first, end, axis)
        if score > best:
            best, best_axis, threshold = score, axis, where
    middle = first
    for point in range(first, end):
        if points[point, best_axis] < threshold:
            for parameter in range(points.shape[1]):
                moved = points[point, parameter]
                points[point, parameter] = points[middle, parameter]
                points[middle, parameter] = moved
            middle += 1
    return middle


@kernel
def _grow_and_prune(fit: _Fit) -> int:
    """Make a kernel of each leaf of the pruned tree, and return how many there are."""
    nodes, node, count, kernels = fit.nodes, 0, 1, int(0)
    nodes[0, 1] = fit.labels.size
    while node < count:
        first, end = nodes[node, 0], nodes[node, 1]
        middle = _split(fit, first, end) if end - first >= 2 * fit.smallest_leaf else end
        if min(middle - first, end - middle) >= fit.smallest_leaf:
            nodes[node, 2], nodes[count, 0], nodes[count + 1, 1] = count, first, end
            nodes[count, 1] = nodes[count + 1, 0] = middle
            count += 2
        node += 1
    for node in range(count - 1, -1, -1):
        fit.scores[node], child = _fit_node(fit, node, kernels), nodes[node, 2]
        if child and fit.scores[child] + fit.scores[child + 1] > fit.scores[node]:
            fit.scores[node] = fit.scores[child] + fit.scores[child + 1]
        else:
            nodes[node, 2] = 0
    reached = fit.scores
    for node in range(count):
        reached[node] = node == 0
    for node in range(count):
        if reached[node] and nodes[node, 2]:
            reached[nodes[node, 2]] = reached[nodes[node, 2] + 1] = 1.0
        elif reached[node]:
            _fit_node(fit, node, kernels)
            kernels += 1
    return kernels


@kernel
def _share_out(fit: _Fit, kernels: int, point: int) -> None:
    """Add a point to every kernel's sums by its responsibility, and label it with the largest."""
    dimension, highest = fit.points.shape[1], -np.inf
    fit.labels[point] = -1
    for index in range(kernels):
        fit.shares[index] = -np.inf
        apart = abs(fit.points[point, 0] - fit.means[index, 0])
        if apart < REACH * fit.roots[index, 0, 0] and fit.weights[index] > 0.0:
            for parameter in range(dimension):
                fit.offset[parameter] = fit.points[point, parameter] - fit.means[index, parameter]
            solve_lower(fit.roots[index], fit.offset, dimension)
            share = fit.log_heights[index]
            for parameter in range(dimension):
                share -= 0.5 * fit.offset[parameter] ** 2
            fit.shares[index] = share
            if share > highest:
                highest, fit.labels[point] = share, index
    total = 0.0
    for index in range(kernels):
        relative = fit.shares[index] - highest
        fit.shares[index] = math.exp(relative) if relative > -8.0 else 0.0
        total += fit.shares[index]
    for index in range(kernels):
        if fit.shares[index] > 0.0:
            _accumulate(fit, index, point, fit.shares[index] / total)


@entry_point
def _fit(fit: _Fit) -> int:
    kernels = _grow_and_prune(fit)
    for _ in range(_REFINEMENTS if kernels > 1 else 1):
        for index in range(kernels):
            _clear_sums(fit, index)
        for point in range(fit.labels.size):
            _share_out(fit, kernels, point)
        for index in range(kernels):
            _estimate(fit, index)
    return kernels
