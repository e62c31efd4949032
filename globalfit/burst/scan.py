"""Where a data stream holds excess power: a time-frequency-Q map, and greedy wavelet fits."""

import math

import numpy as np
import rocket_fft  # noqa: F401  (lets compiled code call np.fft)

from globalfit.burst.wavelets import (
    FREQUENCY,
    QUALITY,
    TIME,
    Shape,
    WaveletPrior,
    span,
    squared_overlap,
    support,
    synthesise,
)
from samplers import vector_math
from samplers.compiled import entry_point, kernel
from samplers.structs import ComplexVector, Matrix, Struct, Vector

_QUALITY_STEP = 2.0
_SAME_PEAK = 0.3  # squared overlap
_REFINEMENTS = 12


class Stream(Struct):
    """One detector's data, or a network's combined, and the wavelets to look for in it."""

    weighted: ComplexVector  # the data times their weights
    weights: Vector
    first_frequency: float
    spacing: float
    prior: WaveletPrior


@entry_point
def _map_maxima(
    stream: Stream, least_snr: float, dither: float
) -> list[tuple[float, float, float, float]]:
    """(snr^2, t0, f0, Q) of each maximum in time, on a grid that `dither` in [0, 1) shifts."""
    lowest, widths = stream.prior.lowest, stream.prior.widths
    maxima = [(0.0, 0.0, 0.0, 0.0) for _ in range(0)]
    layers = math.ceil(math.log1p(widths[QUALITY] / lowest[QUALITY]) / math.log(_QUALITY_STEP))
    for layer in range(layers):
        quality = lowest[QUALITY] * (1 + widths[QUALITY] / lowest[QUALITY]) ** (
            (layer + dither) / layers
        )
        band = 1 + widths[FREQUENCY] / lowest[FREQUENCY]
        rows = math.ceil(quality * math.log(band))
        for row in range(rows):
            frequency = lowest[FREQUENCY] * band ** ((row + dither) / rows)
            shape = (0.0, frequency, quality, 0.0)
            first, last = support(
                shape, stream.first_frequency, stream.spacing, len(stream.weights)
            )
            length = 1 << math.ceil(math.log2(max(last - first, 8)))
            filtered, norm = np.zeros(length, np.complex128), 1e-300
            for index in range(first, last):
                offset = stream.first_frequency + index * stream.spacing - frequency
                envelope = vector_math.exp(-((0.5 * quality * offset / frequency) ** 2))
                filtered[index - first] = envelope * stream.weighted[index]
                norm += envelope * envelope * stream.weights[index]
            series = np.fft.ifft(filtered)
            step, scale = 1 / (length * stream.spacing), length * length / norm
            before = now = 0.0
            end = math.ceil((lowest[TIME] + widths[TIME]) / step)
            for index in range(math.ceil(lowest[TIME] / step), end + 1):
                value = series[index % length]
                after = scale * (value.real**2 + value.imag**2) if index < end else 0.0
                if now > least_snr**2 and now >= before and now > after:
                    maxima.append((now, (index - 1) * step, frequency, quality))
                before, now = now, after
    return maxima


@entry_point
def _distinct(maxima: Matrix, most: int) -> Matrix:
    kept, count = np.empty((most, 4)), 0
    for row in maxima:
        is_new = count < most
        for other in kept[: count if is_new else 0]:
            shapes = (row[1], row[2], row[3], 0.0), (other[1], other[2], other[3], 0.0)
            is_new &= squared_overlap(*shapes) < _SAME_PEAK
        if is_new:
            for column in range(4):
                kept[count, column] = row[column]
            count += 1
    return kept[:count]


def find_peaks(stream: Stream, least_snr: float, most: int, dither: float = 0.5) -> Matrix:
    """Rows of (snr, t0, f0, Q) for the loudest distinct peaks of the map, loudest first."""
    maxima = np.array(_map_maxima(stream, least_snr, dither)).reshape(-1, 4)
    peaks = _distinct(maxima[np.argsort(-maxima[:, 0])], most)
    peaks[:, 0] **= 0.5
    return peaks


@kernel
def _best_fit(stream: Stream, shape: Shape, basis: Matrix) -> tuple[float, complex, int, int]:
    """A shape's captured snr^2, best amplitude and support; `basis` has two rows to spare."""
    first, last = synthesise(basis, shape, 0.0, stream.first_frequency, stream.spacing, basis[4:])
    cosine = sine = 0.0
    cosine_norm = sine_norm = 1e-300
    for index in span(first, last):
        data, weight = stream.weighted[index], stream.weights[index]
        cosine += basis[0, index] * data.real + basis[1, index] * data.imag
        sine += basis[2, index] * data.real + basis[3, index] * data.imag
        cosine_norm += weight * (basis[0, index] ** 2 + basis[1, index] ** 2)
        sine_norm += weight * (basis[2, index] ** 2 + basis[3, index] ** 2)
    amplitude = complex(cosine / cosine_norm, sine / sine_norm)
    return cosine * amplitude.real + sine * amplitude.imag, amplitude, first, last


@entry_point
def _refine(stream: Stream, point: Vector) -> ComplexVector:
    """Climb (t0, f0, Q) in place by compass search, and return the best wavelet."""
    basis, lowest = np.empty((6, len(stream.weights))), stream.prior.lowest
    best = _best_fit(stream, (point[0], point[1], point[2], 0.0), basis)[0]
    size = 0.4
    for _ in range(_REFINEMENTS):
        steps = (point[2] / (2 * math.pi * point[1]), 2 * point[1] / point[2], point[2])
        before = best
        for trial in range(6):
            axis = trial // 2
            kept = point[axis]
            point[axis] += size * steps[axis] * (1 if trial % 2 else -1)
            captured = 0.0
            if 0 < point[axis] - lowest[axis] < stream.prior.widths[axis]:
                captured = _best_fit(stream, (point[0], point[1], point[2], 0.0), basis)[0]
            if captured > best:
                best = captured
            else:
                point[axis] = kept
        size *= 1.0 if best > before else 0.4
    _, amplitude, first, last = _best_fit(stream, (point[0], point[1], point[2], 0.0), basis)
    wavelet = np.zeros(len(stream.weights), np.complex128)
    for index in range(first, last):
        wavelet[index] = amplitude.real * complex(basis[0, index], basis[1, index])
        wavelet[index] += amplitude.imag * complex(basis[2, index], basis[3, index])
    return wavelet


def pursue(
    stream: Stream, least_snr: float, most: int, dither: float = 0.5
) -> tuple[Matrix, ComplexVector]:
    """Take wavelets out of the stream, loudest first; return their (t0, f0, Q) and their sum."""
    shapes: list[Vector] = []
    total = np.zeros(len(stream.weights), complex)
    while len(shapes) < most and len(peaks := find_peaks(stream, least_snr, 1, dither)):
        shapes.append(peaks[0, 1:].copy())
        wavelet = _refine(stream, shapes[-1])
        stream.weighted -= stream.weights * wavelet
        total += wavelet
    return np.reshape(shapes, (-1, 3)), total
