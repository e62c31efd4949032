"""Galactic-binary waveforms from the physical parameters of a catalogue.

`rows` has a row for each binary and the columns `tables.PARAMETER_NAMES`, optionally followed by
FrequencySecondDerivative. Units and the sign of the phase are the LISA Data Challenge's. Spectra
are untapered and scaled like the data. `mismatch`, one number or one for each row, is the share
of a binary's power that its template may get wrong or leave out.
"""

import numpy as np
from numpy.typing import ArrayLike

from globalfit.errors import InputError
from globalfit.lisa.lanes import WIDTH, total
from globalfit.lisa.orbits import half_width
from globalfit.lisa.response import CHANNELS, MIN_SIZE, Detector, Shape, make_detector
from globalfit.lisa.template import (
    Band,
    Template,
    add_template,
    combined_core,
    core_level,
    fill_template,
    make_band,
    make_series,
    make_template,
    set_amplitudes,
)
from samplers.compiled import entry_point, kernel
from samplers.structs import ComplexArray3, ComplexMatrix, IntVector, Matrix, Vector

MAX_HALF_WIDTH = 2**15


def to_shapes(rows: ArrayLike, duration: float) -> tuple[Matrix, ComplexMatrix]:
    """Each row as the fields of a `Shape`, and as its right and left amplitudes."""
    table = np.atleast_2d(np.asarray(rows, float))
    if table.ndim != 2 or table.shape[1] not in (8, 9):
        raise ValueError(f"rows must have 8 or 9 columns, not the shape {table.shape}")
    frequency, derivative, amplitude, latitude, longitude, tilt, polarisation, phase = table.T[:8]
    start, drift = frequency * duration, derivative * duration**2
    curvature = table[:, 8:].sum(axis=1) * duration**3
    shapes = np.column_stack(
        [
            start + drift / 2 + curvature / 8,
            drift + curvature / 2,
            curvature,
            longitude,
            np.sin(latitude),
        ]
    )
    middle_phase = 2 * np.pi * ((start / 2 + drift / 8 + curvature / 48) % 1) - phase
    hand = np.array([[1.0], [-1.0]])
    hands = -amplitude / 2 * (1 + hand * np.cos(tilt)) ** 2
    return shapes, (hands * np.exp(1j * (middle_phase + 2 * hand * polarisation))).T.copy()


def to_rows(shapes: Matrix, hands: ComplexMatrix, duration: float) -> Matrix:
    """The inverse of `to_shapes` without curvature. Polarization comes out in [0, pi/2)."""
    centre, drift, _, longitude, sin_latitude = shapes.T
    start = centre - drift / 2
    right, left = np.sqrt(2 * np.abs(hands)).T
    right_phase, left_phase = np.angle(-hands).T
    polarisation = (right_phase - left_phase) % (2 * np.pi) / 4
    phase = 2 * np.pi * ((start / 2 + drift / 8) % 1) - (right_phase - 2 * polarisation)
    return np.column_stack(
        [
            start / duration,
            drift / duration**2,
            (right + left) ** 2 / 4,
            np.arcsin(sin_latitude),
            longitude % (2 * np.pi),
            2 * np.arctan2(np.sqrt(left), np.sqrt(right)),
            polarisation,
            phase % (2 * np.pi),
        ]
    )


def occupied_bins(rows: ArrayLike, duration: float) -> tuple[IntVector, IntVector]:
    """For each row, the first bin and one past the last that hold more than its tail."""
    shapes, _ = to_shapes(rows, duration)
    width = _half_widths(shapes, duration)
    width += 2 * np.cbrt(width)  # the Doppler sidebands fade over this distance
    return np.floor(shapes[:, 0] - width).astype(int), np.ceil(shapes[:, 0] + width).astype(int) + 1


def band_signal(
    rows: ArrayLike,
    duration: float,
    first_bin: int,
    bins: int,
    *,
    tdi_generation: int = 1,
    channels: str = "AE",
    mismatch: ArrayLike = 1e-6,
) -> np.ndarray:
    """The sum of all rows over `bins` bins, with axes [channel, bin]. Channels are X, A or E."""
    return _render(rows, duration, [first_bin], bins, tdi_generation, channels, mismatch)[0]


def binary_templates(
    rows: ArrayLike,
    duration: float,
    first_bins: ArrayLike,
    bins: int,
    *,
    tdi_generation: int = 1,
    channels: str = "AE",
    mismatch: ArrayLike = 1e-6,
) -> np.ndarray:
    """Each row over `bins` bins from its own or a common first bin: [row, channel, bin]."""
    first_bins = np.broadcast_to(first_bins, len(np.atleast_2d(rows)))
    return _render(rows, duration, first_bins, bins, tdi_generation, channels, mismatch)


def _half_widths(shapes: Matrix, duration: float) -> Vector:
    centre, drift, curvature, _, sin_latitude = shapes.T
    return half_width(
        duration, centre, np.abs(drift) + np.abs(curvature) / 4, np.sqrt(1 - sin_latitude**2)
    )


def _render(
    rows: ArrayLike,
    duration: float,
    first_bins: ArrayLike,
    bins: int,
    tdi_generation: int,
    channels: str,
    mismatch: ArrayLike,
) -> np.ndarray:
    """Spectra [window, channel, bin]: the rows are shared evenly, in order, among the windows."""
    shapes, hands = to_shapes(rows, duration)
    if not (np.isfinite(shapes).all() and np.isfinite(hands).all() and (shapes[:, 0] > 0).all()):
        raise InputError("a binary needs finite parameters and a positive frequency")
    if _half_widths(shapes, duration).max(initial=0) > MAX_HALF_WIDTH:
        raise InputError(
            f"a binary spreads over more than {2 * MAX_HALF_WIDTH} frequency bins: "
            "check that Frequency is in Hz and FrequencyDerivative in Hz/s"
        )
    # Half of the error is allowed to the core and half to the tail; rounding sets a floor.
    share = np.maximum(np.broadcast_to(mismatch, len(shapes)), 1e-10) / 2
    levels = _levels(duration, shapes, share)
    starts = np.array(first_bins, np.int64)
    spectra = np.zeros((starts.size, len(channels) + len(channels) % CHANNELS, bins), complex)
    for first in range(0, len(channels), CHANNELS):
        pair = (channels[first:] * CHANNELS)[:CHANNELS]
        detector = make_detector(duration, tdi_generation, MIN_SIZE << levels.max(initial=0), pair)
        scratch = make_series(detector), make_template(detector), make_band(detector, 0, bins)
        _add_rows(detector, shapes, hands, levels, share, starts, *scratch, spectra, first)
    return spectra[:, : len(channels)]


@kernel
def _shape_of(shapes: Matrix, row: int) -> Shape:
    return Shape(shapes[row, 0], shapes[row, 1], shapes[row, 2], shapes[row, 3], shapes[row, 4])


@entry_point
def _levels(duration: float, shapes: Matrix, mismatch: Vector) -> IntVector:
    levels = np.empty(len(shapes), np.int64)
    for row in range(len(shapes)):
        levels[row] = core_level(duration, _shape_of(shapes, row), mismatch[row])
    return levels


@kernel
def _core_power(template: Template, right: complex, left: complex) -> float:
    power = 0.0
    for channel in range(CHANNELS):
        for j in range(0, template.size, WIDTH):
            signal = combined_core(template, right, left, channel, j)
            power += total(signal.real * signal.real + signal.imag * signal.imag)
    return power


@entry_point
def _add_rows(
    detector: Detector,
    shapes: Matrix,
    hands: ComplexMatrix,
    levels: IntVector,
    mismatch: Vector,
    starts: IntVector,
    series: Matrix,
    template: Template,
    band: Band,
    spectra: ComplexArray3,
    first_channel: int,
) -> None:
    margin, bins = band.start - band.origin, band.stop - band.start
    for window in range(starts.size):
        band.start = starts[window]
        band.origin, band.stop = band.start - margin, band.start + bins
        per_window = len(shapes) // starts.size
        for row in range(window * per_window, (window + 1) * per_window):
            shape, right, left = _shape_of(shapes, row), hands[row, 0], hands[row, 1]
            carrier, gain = int(shape.centre + 0.5), 1.0
            fill_template(detector, shape, levels[row], carrier, gain, series, template)
            set_amplitudes(
                template, right, left, mismatch[row] * _core_power(template, right, left)
            )
            add_template(template, 1.0, band)
        for channel in range(CHANNELS):
            real, imag = band.values[2 * channel], band.values[2 * channel + 1]
            for j in range(bins):
                value = complex(real[margin + j], imag[margin + j])
                spectra[window, first_channel + channel, j] = value
                real[margin + j] = imag[margin + j] = 0.0
