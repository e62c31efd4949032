"""The F-statistic: 2 ln L maximised over a binary's amplitudes, mapped over shapes or climbed."""

import math

import numpy as np

from globalfit.lisa.amplitudes import squared, temper_and_regularise
from globalfit.lisa.bench import (
    Bench,
    differentiate,
    fill_products,
    hold,
    slide_shape,
    sweep_hands,
)
from globalfit.lisa.fourier import bit_reversal, split_complex, transform
from globalfit.lisa.lanes import WIDTH, aligned, combine, conjugate, load_complex, store, total
from globalfit.lisa.options import DRIFT_POWER
from globalfit.lisa.orbits import half_width
from globalfit.lisa.prior import (
    FREQUENCY,
    LONGITUDE,
    SHAPE_DIMENSION,
    log_sky_prior,
    set_hands,
    shape_of,
)
from globalfit.lisa.response import (
    CHANNELS,
    HANDS,
    LEFT_ROW,
    MIN_SIZE,
    SERIES_ROWS,
    Grid,
    fill_series,
)
from globalfit.lisa.template import add_template, amplitudes, inside, set_amplitudes
from samplers.compiled import entry_point, kernel
from samplers.linear_algebra import factorise, solve_lower, solve_upper
from samplers.structs import IntVector, Matrix, Vector

_EDGE = 1e-9
PRIOR_PRECISION = 12.0  # of a uniform distribution on [0, 1]
_MAX_STEPS = 40


def scan(bench: Bench, bank: Matrix, start: int, stop: int) -> tuple[Vector, Matrix]:
    """For each bin from `start` to `stop`, the largest 2F over a bank, and the shape that has it.

    A row of the bank is a shape in the unit cube, except that its frequency is a share of a bin.
    A template hardly changes from one bin to the next, so one FFT tries it at many of them.
    """
    prior, band = bench.prior, bench.band
    duration, bins = prior.detector.duration, stop - start
    drift = np.abs(prior.min_drift + prior.drift_span * bank[:, 1]).max() * stop**DRIFT_POWER
    width = math.ceil(half_width(duration, float(stop), drift, 1.0))
    wanted = max(min(2 * width + bins, 8 * width), MIN_SIZE)
    grids = prior.detector.grids
    grid = grids[min(math.ceil(math.log2(wanted / MIN_SIZE)), len(grids) - 1)]
    size, order = grid.size, bit_reversal(grid.size)
    chunks = math.ceil(bins / (size - 2 * width))
    edges = np.linspace(start, stop, chunks + 1).astype(int)

    scores, shapes = np.zeros(bins), np.empty((bins, SHAPE_DIMENSION))
    for low, high in zip(edges[:-1], edges[1:], strict=True):
        carrier = (low + high) // 2
        columns = slice(carrier - size // 2 - band.origin, carrier + size // 2 - band.origin)
        weights, values = band.weights[:, columns], band.values[:, columns]
        typical = band.weights[:, inside(band)][:, np.clip(carrier - band.start, 0, None)]
        weighted = np.sqrt(weights * typical[:, None]) * (values[0::2] + 1j * values[1::2])
        series = size * np.fft.ifft(np.fft.ifftshift(weighted, axes=1))[:, order]
        placed = bank.copy()
        placed[:, FREQUENCY] = (carrier + bank[:, FREQUENCY] - prior.lowest) / prior.span
        best, winners = scores[low - start : high - start], np.zeros(high - low, np.int64)
        first = low - carrier + size // 2
        data = aligned(split_complex(series))
        _scan(bench, grid, placed, carrier, data, typical * size, first, best, winners)
        placed = placed[winners]
        placed[:, FREQUENCY] += np.arange(low - carrier, high - carrier) / prior.span
        shapes[low - start : high - start] = np.clip(placed, _EDGE, 1 - _EDGE)
    return scores, shapes


@entry_point
def _scan(
    bench: Bench,
    grid: Grid,
    bank: Matrix,
    carrier: int,
    data: Matrix,
    weights: Vector,
    first: int,
    best: Vector,
    winners: IntVector,
) -> None:
    series, prior = bench.series, bench.prior
    for index in range(len(bank)):
        shape = shape_of(prior, bank[index])
        fill_series(prior.detector, grid, shape, carrier, prior.unit_amplitude[0], series)
        norms, overlap = combine(0.0, 0.0), combine(0.0, 0.0)
        for j in range(0, grid.size, WIDTH):
            with_right, with_left = combine(0.0, 0.0), combine(0.0, 0.0)
            for channel in range(CHANNELS):
                right = conjugate(load_complex(series, 2 * channel, j))
                left = load_complex(series, LEFT_ROW + 2 * channel, j)
                norms += weights[channel] * combine(squared(right), squared(left))
                overlap += weights[channel] * right * left
                with_right += right * load_complex(data, 2 * channel, j)
                with_left += conjugate(left) * load_complex(data, 2 * channel, j)
            store(series, 0, j, with_right)
            store(series, LEFT_ROW, j, with_left)
        right_norm, left_norm = total(norms.real), total(norms.imag)
        lean = complex(total(overlap.real), -total(overlap.imag)) / right_norm
        left_norm = 1.001 * left_norm - squared(lean) * right_norm
        right_row = transform(grid.twiddles, series, int(0), int(2))
        left_row = transform(grid.twiddles, series, int(LEFT_ROW), int(SERIES_ROWS))
        right_real, right_imag = series[right_row, first:], series[right_row + 1, first:]
        left_real, left_imag = series[left_row, first:], series[left_row + 1, first:]
        for lag in range(best.size):
            along = complex(right_real[lag], right_imag[lag])
            across = complex(left_real[lag], left_imag[lag]) - lean * along
            score = squared(along) / right_norm + squared(across) / left_norm
            winners[lag] = index if score > best[lag] else winners[lag]
            best[lag] = score if score > best[lag] else best[lag]


@kernel
def _fit_hands(bench: Bench, count: int, slopes: int) -> float:
    """Give the members their best amplitudes, and return 2F."""
    last, products = fill_products(bench, count, slopes), bench.products
    temper_and_regularise(products, count, last, 1.0)
    sweep_hands(products, count, last)
    for member in range(count):
        right, left = products[HANDS * member, last], products[HANDS * member + 1, last]
        set_amplitudes(bench.templates[member], right, left, np.inf)
    return -products[last, last].real


@kernel
def _place(bench: Bench, group: Matrix, keep_windows: bool) -> float:
    log_prior = 0.0
    for member in range(len(group)):
        bench.members[member] = member
        slide_shape(bench, member, group[member], keep_windows)
        log_prior += log_sky_prior(bench.prior, group[member])
    return _fit_hands(bench, len(group), int(0)) + 2 * log_prior


@kernel
def _log_prior_slope(bench: Bench, unit: Vector, parameter: int) -> float:
    for other in range(SHAPE_DIMENSION):
        bench.nudged[other] = unit[other] + 1e-6 * (other == parameter)
    return 1e6 * (log_sky_prior(bench.prior, bench.nudged) - log_sky_prior(bench.prior, unit))


@kernel
def _newton_step(bench: Bench, group: Matrix, fisher: Matrix, step: Vector) -> bool:
    """Leave the Gauss-Newton step in `step`, and the Fisher matrix in the bench's products."""
    count = len(group)
    size, first = SHAPE_DIMENSION * count, HANDS * count
    for member in range(count):
        differentiate(bench, member, group[member])
    _fit_hands(bench, count, size)
    for row in range(size):
        for column in range(row + 1):
            fisher[row, column] = bench.products[first + row, first + column].real
        step[row] = bench.products[first + row, first + size].real
        unit, parameter = group[row // SHAPE_DIMENSION], row % SHAPE_DIMENSION
        step[row] += _log_prior_slope(bench, unit, parameter)
        value = unit[parameter]
        blocked = value <= _EDGE if step[row] < 0 else value >= 1 - _EDGE
        fisher[row, row] += 1e30 if blocked else PRIOR_PRECISION
    if not factorise(fisher, size):
        return False
    solve_lower(fisher, step, size)
    solve_upper(fisher, step, size)
    return True


@kernel
def _climb(bench: Bench, group: Matrix, trial: Matrix, fisher: Matrix, step: Vector) -> float:
    count = len(group)
    score = _place(bench, group, bool(False))
    for _ in range(_MAX_STEPS):
        if not _newton_step(bench, group, fisher, step):
            break
        gain, length = 0.0, 1.0
        while not gain > 0.0 and length > 0.01:
            for member in range(count):
                for parameter in range(SHAPE_DIMENSION):
                    value = group[member, parameter]
                    value += length * step[SHAPE_DIMENSION * member + parameter]
                    value = value % 1.0 if parameter == LONGITUDE else value
                    trial[member, parameter] = min(max(value, _EDGE), 1 - _EDGE)
            gain, length = _place(bench, trial, bool(True)) - score, 0.35 * length
        for member in range(count if gain > 0.0 else 0):
            for parameter in range(SHAPE_DIMENSION):
                group[member, parameter] = trial[member, parameter]
        score = _place(bench, group, bool(False))
        if not gain > 0.05:
            break
    for member in range(count):
        right, left = amplitudes(bench.templates[member])
        set_hands(bench.prior, group[member], right, left)
    return score


@entry_point
def climb(bench: Bench, groups: np.ndarray) -> tuple[Vector, np.ndarray]:
    """Move each group [member, parameter] to a peak of its joint 2F, amplitudes included.

    The sky prior counts towards the score. Returns each group's score and its Fisher matrix.
    """
    size, first = SHAPE_DIMENSION * groups.shape[1], HANDS * groups.shape[1]
    scores, fishers = np.empty(len(groups)), np.empty((len(groups), size, size))
    trial, step = np.empty((groups.shape[1], SHAPE_DIMENSION)), np.empty(size)
    for index in range(len(groups)):
        scores[index] = _climb(bench, groups[index], trial, fishers[index], step)
        _newton_step(bench, groups[index], fishers[index], step)
        for row in range(size):
            for column in range(size):
                fishers[index, row, column] = bench.products[first + row, first + column].real
    return scores, fishers


@entry_point
def add_binaries(bench: Bench, binaries: Matrix, sign: float) -> None:
    """Add rows of the unit cube, with their whole tails, to the bench's band."""
    for index in range(len(binaries)):
        hold(bench, int(0), binaries[index])
        add_template(bench.templates[0], sign, bench.band)
