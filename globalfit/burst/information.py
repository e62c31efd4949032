"""The Fisher matrix of the shapes of one or two wavelets, from a few points across their band.

Each derivative of a wavelet is the wavelet times a quadratic in frequency, so five moments of a
pair's product give all their inner products.
"""

import cmath
import math

import numpy as np

from globalfit.burst.projection import Wavelets, amplitude_of
from globalfit.burst.wavelets import (
    CHIRP,
    FREQUENCY,
    QUALITY,
    TIME,
    Shape,
    kappa_of,
    shape_of,
    squared_overlap,
)
from samplers import linear_algebra
from samplers.compiled import hook, kernel
from samplers.replica import Replica
from samplers.structs import ComplexMatrix, Vector

_POINTS = 20
_REACH = 6.0  # the grid ends where the product has fallen to exp(-_REACH)
_LEAST_SQUARED_OVERLAP = 1e-3

Moments = tuple[complex, complex, complex, complex, complex]


@kernel
def _moments(wavelets: Wavelets, one: Shape, other: Shape, origin: float) -> Moments:
    """The weighted sums of P1* P2 (f - origin)^n, for n from 0 to 4."""
    weights = wavelets.views[wavelets.current].snr_weights[0]
    left, right = kappa_of(one).conjugate(), kappa_of(other)
    sharpness = left.real + right.real
    centre = (left.real * one[FREQUENCY] + right.real * other[FREQUENCY]) / sharpness
    reach, lowest = math.sqrt(_REACH / sharpness), wavelets.first_frequency
    low = max(centre - reach, lowest)
    high = min(centre + reach, lowest + (weights.size - 1) * wavelets.spacing)
    if high <= low:  # the wavelets lie wholly outside this detector's band
        return 0j, 0j, 0j, 0j, 0j
    step = (high - low) / _POINTS
    frequency = low + 0.5 * step
    from_one, from_other = frequency - one[FREQUENCY], frequency - other[FREQUENCY]
    winding = -2j * math.pi * (other[TIME] - one[TIME])
    value = step * cmath.exp(winding * frequency - left * from_one**2 - right * from_other**2)
    growth = cmath.exp(-2.0 * (left + right) * step * step)
    ratio = cmath.exp(
        step * (winding - left * (2.0 * from_one + step) - right * (2.0 * from_other + step))
    )
    zeroth = first = second = third = fourth = 0j
    for _ in range(_POINTS):
        term = value * weights[int((frequency - lowest) / wavelets.spacing)]
        offset = frequency - origin
        zeroth += term
        first += term * offset
        second += term * offset**2
        third += term * offset**3
        fourth += term * offset**4
        frequency, value, ratio = frequency + step, value * ratio, ratio * growth
    return zeroth, first, second, third, fourth


@kernel
def _set_derivatives(
    wavelets: Wavelets, unit: Vector, origin: float, norm: float, rows: ComplexMatrix
) -> None:
    """Coefficients in f - origin for the two amplitudes, then for each shape parameter."""
    prior = wavelets.prior
    shape = shape_of(prior, unit)
    kappa, shift = kappa_of(shape), origin - shape[FREQUENCY]
    amplitude = amplitude_of(prior, unit, int(0))
    if wavelets.polarizations > 1:
        amplitude = complex(abs(amplitude), abs(amplitude_of(prior, unit, int(1))))
    per_sweep = 1j * kappa / complex(1.0, -0.5 * shape[QUALITY] * shape[CHIRP])
    for row in range(2):
        rows[row, 0], rows[row, 1], rows[row, 2] = (1j if row else 1.0 + 0j) / norm, 0j, 0j
    for parameter in range(len(prior.widths)):
        linear = square = 0j
        if parameter == TIME:
            linear = -2j * math.pi
        elif parameter == FREQUENCY:
            linear, square = 2.0 * kappa, 2.0 * kappa / shape[FREQUENCY]
        elif parameter == QUALITY:
            square = -2.0 * kappa / shape[QUALITY] - 0.5 * shape[CHIRP] * per_sweep
        else:
            square = -0.5 * shape[QUALITY] * per_sweep
        scale = amplitude * (prior.widths[parameter] / norm)
        rows[2 + parameter, 0] = scale * shift * (linear + square * shift)
        rows[2 + parameter, 1] = scale * (linear + 2.0 * square * shift)
        rows[2 + parameter, 2] = scale * square


@kernel
def _position(member: int, row: int, members: int, dimension: int) -> int:
    """Amplitudes come first in the joint matrix, so that factorising it marginalises them."""
    return 2 * member + row if row < 2 else 2 * members + member * dimension + row - 2


@hook
def information(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    members, dimension = replica.group_count, len(wavelets.prior.widths)
    rows, matrix, polynomials = 2 + dimension, wavelets.scratch.factor, wavelets.scratch.polynomials
    origin = shape_of(wavelets.prior, replica.values[replica.group[0]])[FREQUENCY]
    for one in range(members):
        unit = replica.values[replica.group[one]]
        shape = shape_of(wavelets.prior, unit)
        for other in range(one, -1, -1):
            its_shape = shape_of(wavelets.prior, replica.values[replica.group[other]])
            moments = (0j, 0j, 0j, 0j, 0j)
            if other == one or squared_overlap(shape, its_shape) > _LEAST_SQUARED_OVERLAP:
                moments = _moments(wavelets, shape, its_shape, origin)
            if other == one:
                norm = math.sqrt(moments[0].real) + 1e-100
                _set_derivatives(wavelets, unit, origin, norm, polynomials[one * rows :])
            for row in range(rows):
                left = polynomials[one * rows + row]
                zeroth = first = second = 0j
                for power in range(3):
                    zeroth += left[power].conjugate() * moments[power]
                    first += left[power].conjugate() * moments[power + 1]
                    second += left[power].conjugate() * moments[power + 2]
                at = _position(one, row, members, dimension)
                for column in range(rows):
                    right = polynomials[other * rows + column]
                    to = _position(other, column, members, dimension)
                    product = (zeroth * right[0] + first * right[1] + second * right[2]).real
                    matrix[at, to] = matrix[to, at] = product

    size, amplitudes = members * rows, 2 * members
    for row in range(size):
        matrix[row, row] += 0.25 / wavelets.prior.snr_peak**2 if row < amplitudes else 1.0
    usable = linear_algebra.factorise(matrix, size)
    for row in range(amplitudes, size):
        for column in range(amplitudes, row + 1):
            total = 0.0
            for inner in range(amplitudes, column + 1):
                total += matrix[row, inner] * matrix[column, inner]
            total = total if usable else 1e4 * (row == column)
            replica.information[row - amplitudes, column - amplitudes] = total
            replica.information[column - amplitudes, row - amplitudes] = total
    return 0.0
