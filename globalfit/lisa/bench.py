"""A few binaries side by side: their templates and derivatives, and the products of them all.

One Hermitian matrix holds the noise-weighted products of each member's two hands, optionally of
its derivatives, and lastly of the data. Sweeping out the hands leaves in it their best amplitudes
and covariance, the Fisher matrix of the shapes, and the likelihood's gradient and gain. Products
cover the templates' cores only, so they serve to propose; the exact likelihood decides.
"""

import numpy as np

from globalfit.lisa.lanes import WIDTH, combine, conjugate, load, load_complex, store, total
from globalfit.lisa.options import DRIFT_POWER
from globalfit.lisa.prior import (
    DRIFT,
    FREQUENCY,
    LATITUDE,
    PARAMETERS,
    SHAPE_DIMENSION,
    BinaryPrior,
    hands_of,
    look_up,
    shape_of,
)
from globalfit.lisa.response import CHANNELS, HANDS, LEFT_ROW
from globalfit.lisa.template import (
    Band,
    Template,
    amplitudes,
    combined_core,
    core_level,
    fill_template,
    make_band,
    make_series,
    make_template,
    set_amplitudes,
)
from samplers.compiled import inline_kernel, kernel
from samplers.structs import ComplexMatrix, IntVector, Matrix, Struct, Vector

MAX_GROUP = 4
_MAX_COLUMNS = MAX_GROUP * (HANDS + SHAPE_DIMENSION)


class Bench(Struct):
    prior: BinaryPrior
    band: Band  # the data that the group is fitted to
    templates: list[Template]  # one for each slot, then scratch for the derivatives
    held: Matrix  # [slot, parameter]: the point of the unit cube that its template stands for
    members: IntVector  # the slots of the group
    column_template: IntVector
    column_row: IntVector
    products: ComplexMatrix
    series: Matrix
    nudged: Vector


def make_bench(prior: BinaryPrior, first_bin: int, bins: int, slots: int) -> Bench:
    detector = prior.detector
    return Bench(
        prior=prior,
        band=make_band(detector, first_bin, bins),
        templates=[make_template(detector) for _ in range(slots + MAX_GROUP * SHAPE_DIMENSION)],
        held=np.full((slots, len(PARAMETERS)), np.nan),
        members=np.zeros(MAX_GROUP, np.int64),
        column_template=np.zeros(_MAX_COLUMNS, np.int64),
        column_row=np.zeros(_MAX_COLUMNS, np.int64),
        products=np.zeros((_MAX_COLUMNS + 1, _MAX_COLUMNS + 1), complex),
        series=make_series(detector),
        nudged=np.zeros(SHAPE_DIMENSION),
    )


@kernel
def _fill(bench: Bench, unit: Vector, template: Template, window: Template, own: bool) -> None:
    """Compute a shape's template over its `own` bins, or else over those of `window`."""
    prior = bench.prior
    shape = shape_of(prior, unit)
    level, carrier = window.level, window.carrier
    if own:
        mismatch = look_up(prior, prior.core_mismatch, shape.centre)
        level = core_level(prior.detector.duration, shape, mismatch)
        level, carrier = min(level, len(prior.detector.grids) - 1), int(shape.centre + 0.5)
    gain = look_up(prior, prior.unit_amplitude, shape.centre)
    fill_template(prior.detector, shape, level, carrier, gain, bench.series, template)


@kernel
def hold_shape(bench: Bench, slot: int, unit: Vector) -> None:
    """Make the slot's template that of the shape in `unit`, unless it already is."""
    stale = False
    for parameter in range(SHAPE_DIMENSION):
        stale |= bench.held[slot, parameter] != unit[parameter]
        bench.held[slot, parameter] = unit[parameter]
    if stale:
        bench.held[slot, SHAPE_DIMENSION] = np.nan
        _fill(bench, unit, bench.templates[slot], bench.templates[slot], bool(True))


@kernel
def slide_shape(bench: Bench, slot: int, unit: Vector, keep_window: bool) -> None:
    """Recompute the slot's template. Keeping its bins lets a search compare like with like."""
    bench.held[slot, FREQUENCY] = np.nan
    _fill(bench, unit, bench.templates[slot], bench.templates[slot], not keep_window)


@kernel
def hold(bench: Bench, slot: int, unit: Vector) -> None:
    """Make the slot's template that of the whole binary in `unit`, unless it already is."""
    hold_shape(bench, slot, unit)
    stale = False
    for parameter in range(SHAPE_DIMENSION, len(PARAMETERS)):
        stale |= bench.held[slot, parameter] != unit[parameter]
        bench.held[slot, parameter] = unit[parameter]
    if stale:
        prior, template = bench.prior, bench.templates[slot]
        right, left = hands_of(prior, unit)
        neglected = look_up(prior, prior.neglected_power, float(template.carrier))
        set_amplitudes(template, right, left, neglected)


@kernel
def differentiate(bench: Bench, member: int, unit: Vector) -> None:
    """Fill scratch templates with a member's derivatives by its shape, at its amplitudes."""
    prior, template = bench.prior, bench.templates[bench.members[member]]
    right, left = amplitudes(template)
    for parameter in range(SHAPE_DIMENSION):
        # Each step turns the phase by 1e-4 or less; the drift's range may be a tiny part of a bin.
        step = 1e-5 / prior.span if parameter == FREQUENCY else 1e-7
        if parameter == DRIFT:
            step = min(1e-4 / (prior.drift_span * float(template.carrier) ** DRIFT_POWER), 1.0)
        if parameter == LATITUDE and unit[LATITUDE] > 0.5:
            step = -step
        for other in range(SHAPE_DIMENSION):
            bench.nudged[other] = unit[other] + (step if other == parameter else 0.0)
        slope = bench.templates[len(bench.held) + SHAPE_DIMENSION * member + parameter]
        _fill(bench, bench.nudged, slope, template, bool(False))
        for channel in range(CHANNELS):
            for j in range(0, template.size, WIDTH):
                change = combined_core(slope, right, left, channel, j)
                change -= combined_core(template, right, left, channel, j)
                store(slope.core, 2 * channel, j, (1.0 / step) * change)


@inline_kernel
def first_bin(template: Template) -> int:
    return template.carrier - template.size // 2


@kernel
def _product(
    band: Band, template: Template, row: int, other: Matrix, other_row: int, origin: int, stop: int
) -> complex:
    """Sum of weight conj(a) b, for a in a template's core and b in rows that start at `origin`."""
    first = first_bin(template)
    stop = min(min(first + template.size, stop), band.stop)
    running = combine(0.0, 0.0)
    for channel in range(CHANNELS):
        for k in range(max(max(first, origin), band.start), stop, WIDTH):
            term = conjugate(load_complex(template.core, row + 2 * channel, k - first))
            term *= load_complex(other, other_row + 2 * channel, k - origin)
            running += load(band.weights, channel, k - band.origin) * term
    return complex(total(running.real), total(running.imag))


@kernel
def fill_products(bench: Bench, count: int, slopes: int) -> int:
    """Products of `count` members' hands, then of `slopes` derivatives, then of the data.

    Returns the index of the data's row and column.
    """
    columns, band, products = HANDS * count + slopes, bench.band, bench.products
    for column in range(columns):
        is_hand = column < HANDS * count
        scratch = len(bench.held) + column - HANDS * count
        bench.column_template[column] = bench.members[column // HANDS] if is_hand else scratch
        bench.column_row[column] = LEFT_ROW * (column % HANDS) if is_hand else 0
    for column in range(columns):
        template, row = bench.templates[bench.column_template[column]], bench.column_row[column]
        for other in range(column, columns + 1):
            values, other_row, origin, stop = band.values, 0, band.origin, band.stop
            if other < columns:
                second = bench.templates[bench.column_template[other]]
                values, other_row, origin = second.core, bench.column_row[other], first_bin(second)
                stop = origin + second.size
            product = _product(band, template, row, values, other_row, origin, stop)
            products[column, other], products[other, column] = product, product.conjugate()
    products[columns, columns] = 0.0
    return columns


@kernel
def sweep(matrix: ComplexMatrix, last: int, pivot: int) -> None:
    """A Gauss-Jordan step: invert on the pivot, and leave the rest its Schur complement."""
    inverse = 1.0 / matrix[pivot, pivot].real
    for row in range(last + 1):
        if row != pivot:
            factor = inverse * matrix[row, pivot]
            for column in range(last + 1):
                matrix[row, column] -= factor * matrix[pivot, column]
            matrix[row, pivot] = -factor
    for column in range(last + 1):
        matrix[pivot, column] *= inverse
    matrix[pivot, pivot] = inverse


@kernel
def sweep_hands(products: ComplexMatrix, count: int, last: int) -> None:
    for hand in range(HANDS * count):
        sweep(products, last, hand)
