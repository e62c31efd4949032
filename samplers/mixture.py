"""A fixed proposal density over shapes, made of Gaussian kernels.

Kernels are cut off at `REACH` widths along the first parameter and at half a turn along periodic
ones. A draw beyond a cut is given up, so the densities here are exact, and a look-up table along
the first parameter keeps their cost independent of the number of kernels.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplers.compiled import kernel
from samplers.linear_algebra import HALF_LOG_TWO_PI, draw_offset, squared_length
from samplers.structs import Array3, BoolVector, IntVector, Matrix, Struct, Vector
from samplers.target import Floats, Gaussians

REACH = 5.0
_TAILS = {1.0: 0.75, 2.5: 0.17, 10.0: 0.08}  # the share of each multiple of the covariance


class Mixture(Struct):
    """Kernels sorted by their first coordinate, with the past shapes that each one holds."""

    periodic: BoolVector
    cumulative: Vector  # [kernel + 1], from 0 to 1
    centres: Vector  # the first column of the means
    means: Matrix
    factors: Array3  # Cholesky factors of the precisions
    log_heights: Vector  # ln of weight times peak density
    cuts: Vector
    bucket_starts: IntVector
    bucket_members: IntVector
    history: Matrix  # sorted by kernel
    history_starts: IntVector


class History(NamedTuple):
    """Shapes from warm-up, and the index of the kernel that holds each."""

    shapes: Floats
    kernels: NDArray[np.int64]


def with_tails(kernels: Gaussians) -> Gaussians:
    """The kernels and then wider copies, as a chain sticks wherever its proposal is too thin."""
    weights, means, precisions = kernels
    return Gaussians(
        np.concatenate([share * weights for share in _TAILS.values()]),
        np.concatenate([means] * len(_TAILS)),
        np.concatenate([precisions / widening for widening in _TAILS]),
    )


def build_mixture(kernels: Gaussians, history: History, periodic: NDArray[np.bool_]) -> Mixture:
    order = np.argsort(kernels.means[:, 0], kind="stable")
    weights, means, precisions = (field[order] for field in kernels)
    weights = weights / weights.sum()
    factors = np.linalg.cholesky(precisions).astype(float)
    log_peaks = (np.log(np.diagonal(factors, axis1=1, axis2=2)) - HALF_LOG_TWO_PI).sum(axis=1)
    cuts = REACH * np.linalg.norm(np.linalg.inv(factors)[:, :, 0], axis=1)
    starts, members = _buckets(means[:, 0], cuts, periodic=bool(periodic[0]))
    holders = np.argsort(order)[history.kernels]
    return Mixture(
        periodic=periodic,
        cumulative=np.concatenate([[0.0], np.cumsum(weights)]),
        centres=means[:, 0],
        means=means,
        factors=factors,
        log_heights=np.log(weights) + log_peaks,
        cuts=cuts,
        bucket_starts=starts,
        bucket_members=members,
        history=history.shapes[np.argsort(holders, kind="stable")],
        history_starts=_starts(holders, weights.size),
    )


def _starts(labels: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=count))])


def _buckets(
    centres: Floats, cuts: Floats, *, periodic: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For equal stretches of the first parameter, the kernels that reach into each."""
    count = int(np.clip(centres.size, 1, 512))
    first, last = (np.floor((centres + cut) * count).astype(np.int64) for cut in (-cuts, cuts))
    if not periodic:
        first, last = first.clip(0, count - 1), last.clip(0, count - 1)
    spans = np.minimum(last - first + 1, count)
    owners = np.repeat(np.arange(centres.size), spans)
    buckets = (np.arange(owners.size) + (first - np.cumsum(spans) + spans)[owners]) % count
    return _starts(buckets, count), owners[np.argsort(buckets, kind="stable")]


@kernel
def first_above(ascending: Vector, value: float) -> int:
    """The index of the first entry above `value`, or the length if there is none."""
    low, high = 0, ascending.size
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def choose_kernel(mixture: Mixture, first: int, end: int, rng: np.random.Generator) -> int:
    """One of the kernels from `first` up to `end`, by weight."""
    low, high = mixture.cumulative[first], mixture.cumulative[end]
    return min(first_above(mixture.cumulative, low + rng.random() * (high - low)), end) - 1


@kernel
def measure_offset(mixture: Mixture, index: int, shape: Vector, offset: Vector) -> None:
    for parameter in range(mixture.means.shape[1]):
        apart = shape[parameter] - mixture.means[index, parameter]
        offset[parameter] = apart - np.rint(apart) if mixture.periodic[parameter] else apart


@kernel
def place(mixture: Mixture, index: int, offset: Vector, shape: Vector) -> bool:
    """Put `shape` at `offset` from a kernel's centre; False if that is beyond the kernel's cuts."""
    inside = abs(offset[0]) <= mixture.cuts[index]
    for parameter in range(mixture.means.shape[1]):
        value = mixture.means[index, parameter] + offset[parameter]
        if mixture.periodic[parameter]:
            inside &= abs(offset[parameter]) <= 0.5
            value -= np.floor(value)
        shape[parameter] = value
    return inside and 0.0 <= shape[0] <= 1.0


@kernel
def draw_from_kernel(
    mixture: Mixture, index: int, shape: Vector, offset: Vector, rng: np.random.Generator
) -> bool:
    draw_offset(mixture.factors[index], offset, mixture.means.shape[1], rng)
    return place(mixture, index, offset, shape)


@kernel
def kernel_density(mixture: Mixture, index: int, shape: Vector, offset: Vector) -> float:
    """One kernel's weight times its density at `shape`. `offset` is scratch space."""
    measure_offset(mixture, index, shape, offset)
    if abs(offset[0]) > mixture.cuts[index]:
        return 0.0
    length = squared_length(mixture.factors[index], offset, mixture.means.shape[1])
    return math.exp(min(mixture.log_heights[index] - 0.5 * length, 700.0))


@kernel
def nearby(mixture: Mixture, shape: Vector) -> tuple[int, int]:
    """The stretch of `bucket_members` that lists the kernels which may reach `shape`."""
    count = mixture.bucket_starts.size - 1
    bucket = min(max(int(shape[0] * count), 0), count - 1)
    return mixture.bucket_starts[bucket], mixture.bucket_starts[bucket + 1]


@kernel
def density(mixture: Mixture, first: int, end: int, shape: Vector, offset: Vector) -> float:
    """The weighted sum at `shape` of the kernels from `first` up to `end`."""
    total = 0.0
    start, stop = nearby(mixture, shape)
    for position in range(start, stop):
        index = mixture.bucket_members[position]
        if first <= index < end:
            total += kernel_density(mixture, index, shape, offset)
    return total


@kernel
def responsible_kernel(
    mixture: Mixture, shape: Vector, offset: Vector, rng: np.random.Generator
) -> tuple[int, float]:
    """A kernel in proportion to its density at `shape` (-1 if none), and the total density."""
    chosen, total = -1, 0.0
    start, stop = nearby(mixture, shape)
    for position in range(start, stop):
        index = mixture.bucket_members[position]
        share = kernel_density(mixture, index, shape, offset)
        total += share
        if share > 1e-16 * total and rng.random() * total <= share:
            chosen = index
    return chosen, total


@kernel
def densest_kernel(mixture: Mixture, shape: Vector, offset: Vector) -> int:
    """The kernel that is densest at `shape`, or -1 if none reaches it."""
    chosen, highest = -1, 0.0
    start, stop = nearby(mixture, shape)
    for position in range(start, stop):
        share = kernel_density(mixture, mixture.bucket_members[position], shape, offset)
        if share > highest:
            chosen, highest = mixture.bucket_members[position], share
    return chosen
