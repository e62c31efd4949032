"""A binary's spectrum: a short transformed core, and an analytic tail as long as is needed.

The data are not tapered, so a signal stops abruptly at both ends and its spectrum falls only as
1/k at k bins from the carrier. The series in 1/k that the two ends fix gives the tail outside the
core, and also removes from the core what the coarse sampling folded into it.
"""

import math

import numpy as np

from globalfit.lisa.fourier import join_complex, transform
from globalfit.lisa.lanes import (
    WIDTH,
    Lanes,
    aligned,
    aligned_zeros,
    load,
    load_complex,
    store,
)
from globalfit.lisa.orbits import half_width
from globalfit.lisa.response import (
    CHANNELS,
    END_ORDERS,
    END_SAMPLES,
    LEFT_ROW,
    MIN_SIZE,
    SERIES_ROWS,
    Detector,
    Shape,
    fill_series,
)
from samplers.compiled import inline_kernel, kernel
from samplers.structs import ComplexMatrix, Matrix, Struct

_LANE_OFFSETS = aligned(np.arange(WIDTH)[None])


class Template(Struct):
    """Both hands' spectra for one shape, and the amplitudes that combine them."""

    carrier: int = 0  # the bin at the middle of the core
    level: int = 0
    size: int = 0
    core: Matrix  # [SERIES_ROWS, bin from carrier - size / 2]
    tail: ComplexMatrix  # [hand and channel, n]: coefficients of 1/k^(n+1)
    reach: int = 0  # bins kept on each side of the carrier
    right_real: float = 0.0
    right_imag: float = 0.0
    left_real: float = 0.0
    left_imag: float = 0.0


class Band(Struct):
    """Both channels over consecutive bins, between margins that hold any overhanging core."""

    origin: int  # the bin of column zero
    start: int  # the first bin
    stop: int
    values: Matrix  # [real then imaginary part within channel, column]
    weights: Matrix  # [channel, column]; zero in the margins


def make_template(detector: Detector) -> Template:
    return Template(
        core=aligned_zeros(SERIES_ROWS, detector.grids[-1].size + WIDTH),
        tail=np.zeros((SERIES_ROWS // 2, END_ORDERS), complex),
    )


def make_series(detector: Detector) -> Matrix:
    """Scratch for `fill_template`."""
    return aligned_zeros(SERIES_ROWS + 2, detector.grids[-1].size + END_SAMPLES)


def make_band(detector: Detector, first_bin: int, bins: int) -> Band:
    margin = detector.grids[-1].size + WIDTH
    return Band(
        origin=first_bin - margin,
        start=first_bin,
        stop=first_bin + bins,
        values=aligned_zeros(2 * CHANNELS, bins + 2 * margin),
        weights=aligned_zeros(CHANNELS, bins + 2 * margin),
    )


def inside(band: Band) -> slice:
    """The columns between the margins."""
    return slice(band.start - band.origin, band.stop - band.origin)


def band_values(band: Band) -> np.ndarray:
    """A complex copy, with axes [channel, bin]."""
    return join_complex(band.values[:, inside(band)])


_half_width = inline_kernel(half_width)


@kernel
def core_level(duration: float, shape: Shape, mismatch: float) -> int:
    """The doublings of MIN_SIZE after which the template errs by less than `mismatch` in power."""
    cos_latitude = math.sqrt(max(1.0 - shape.sin_latitude**2, 0.0))
    drift = abs(shape.drift) + abs(shape.curvature) / 4
    width = _half_width(duration, shape.centre, drift, cos_latitude)
    level, half = 0, MIN_SIZE / 2
    while True:
        # The first omitted term of the tail's series; its factor is a measured envelope.
        ratio = width / half
        if ratio < 1.0 and 0.01 * ratio ** (2 * END_ORDERS) < mismatch * half * (1.0 - ratio) ** 2:
            return level
        level, half = level + 1, 2 * half


@kernel
def fill_template(
    detector: Detector,
    shape: Shape,
    level: int,
    carrier: int,
    gain: float,
    series: Matrix,
    template: Template,
) -> None:
    """Compute both hands' cores and tails about `carrier`, the bin nearest the shape's centre."""
    grid = detector.grids[level]
    size, aliases, tail = grid.size, grid.aliases, template.tail
    template.carrier, template.level, template.size = carrier, level, size
    fill_series(detector, grid, shape, carrier, gain, series)
    for pair in range(SERIES_ROWS // 2):
        for order in range(END_ORDERS):
            coefficient = 0j
            for j in range(END_SAMPLES):
                sample = complex(series[2 * pair, size + j], series[2 * pair + 1, size + j])
                coefficient += grid.tail_weights[order, j] * sample
            tail[pair, order] = size * coefficient
        first, second, third, fourth = tail[pair, 0], tail[pair, 1], tail[pair, 2], tail[pair, 3]
        # The samples include the start and not the end; the trapezium rule wants half of each.
        trapezium = first * (1j * math.pi / size)
        row = transform(grid.twiddles, series, 2 * pair, SERIES_ROWS)
        for j in range(0, size, WIDTH):
            folded = first * load(aliases, 0, j) + second * load(aliases, 1, j)
            folded += third * load(aliases, 2, j) + fourth * load(aliases, 3, j)
            store(template.core, 2 * pair, j, load_complex(series, row, j) - folded - trapezium)
        store(template.core, 2 * pair, size, 0j)  # products of offset cores read past the end


@inline_kernel
def amplitudes(template: Template) -> tuple[complex, complex]:
    return (
        complex(template.right_real, template.right_imag),
        complex(template.left_real, template.left_imag),
    )


@inline_kernel
def _tail_term(template: Template, channel: int, order: int) -> complex:
    right, left = amplitudes(template)
    return right * template.tail[channel, order] + left * template.tail[CHANNELS + channel, order]


@kernel
def set_amplitudes(template: Template, right: complex, left: complex, neglected: float) -> None:
    """Also makes the tail so long that the sum of |h|^2 beyond it is about `neglected`."""
    template.right_real, template.right_imag = right.real, right.imag
    template.left_real, template.left_imag = left.real, left.imag
    half = template.size // 2
    strength = 0.0
    for channel in range(CHANNELS):
        first, second = _tail_term(template, channel, 0), _tail_term(template, channel, 1)
        strength += first.real**2 + first.imag**2 + (second.real**2 + second.imag**2) / half**2
    wanted = 2.0 * strength / neglected
    template.reach = int(min(wanted, 2.0**40) / WIDTH + 1) * WIDTH if wanted > half else half


@inline_kernel
def combined_core(template: Template, right: complex, left: complex, channel: int, j: int) -> Lanes:
    row = 2 * channel
    core = template.core
    return right * load_complex(core, row, j) + left * load_complex(core, LEFT_ROW + row, j)


@inline_kernel
def overlaps(template: Template, band: Band) -> bool:
    """Whether the core touches the band; it then lies within the margins."""
    half = template.size // 2
    return template.carrier + half > band.start and template.carrier - half < band.stop


@kernel
def add_template(template: Template, sign: float, band: Band) -> None:
    """Add the binary, times `sign`, to the band. The margins are left holding nonsense."""
    add_between(template, sign, band, band.start, band.stop)


@kernel
def add_between(template: Template, sign: float, band: Band, start: int, stop: int) -> None:
    """Like `add_template`, but only the bins from `start` to `stop` need come out right."""
    values, half = band.values, template.size // 2
    middle = template.carrier - band.origin
    right, left = amplitudes(template)
    lowest = max(start, band.start) - template.carrier
    highest = min(stop, band.stop) - template.carrier
    for channel in range(CHANNELS):
        row = 2 * channel
        for j in range(0, template.size if overlaps(template, band) else 0, WIDTH):
            column = middle - half + j
            signal = combined_core(template, sign * right, sign * left, channel, j)
            store(values, row, column, load_complex(values, row, column) + signal)
        if template.reach == half:
            continue
        first, second = _tail_term(template, channel, 0), _tail_term(template, channel, 1)
        third, fourth = _tail_term(template, channel, 2), _tail_term(template, channel, 3)
        for low, high in ((-template.reach, -half), (half, template.reach)):
            for k in range(max(low, lowest // WIDTH * WIDTH), min(high, highest), WIDTH):
                inverse = 1.0 / (float(k) + load(_LANE_OFFSETS, 0, 0))
                signal = first + inverse * (second + inverse * (third + inverse * fourth))
                signal = load_complex(values, row, middle + k) + sign * inverse * signal
                store(values, row, middle + k, signal)
