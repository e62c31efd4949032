"""Galactic binaries as a kind of component: the hooks that the engine calls."""

import numpy as np

from globalfit.lisa.amplitudes import propose_amplitudes
from globalfit.lisa.bench import (
    MAX_GROUP,
    Bench,
    differentiate,
    fill_products,
    first_bin,
    hold,
    hold_shape,
    make_bench,
    sweep_hands,
)
from globalfit.lisa.prior import SHAPE_DIMENSION, BinaryPrior, log_sky_prior
from globalfit.lisa.response import CHANNELS, HANDS
from globalfit.lisa.template import Template, add_between, add_template
from globalfit.noise.whittle import Whittle
from samplers.compiled import hook, kernel
from samplers.replica import Replica
from samplers.structs import ComplexVector, IntVector, Struct


class BinaryWorkspace(Struct):
    whittle: Whittle
    bench: Bench
    hands: ComplexVector
    # The bins of the bench's band in use: after `evaluate`, where it holds the residual's change.
    start: int = 0
    stop: int = 0


def make_workspace(
    prior: BinaryPrior, whittle: Whittle, first_bin: int, slots: int
) -> BinaryWorkspace:
    return BinaryWorkspace(
        whittle=whittle,
        bench=make_bench(prior, first_bin, whittle.weights.shape[1], slots),
        hands=np.zeros(HANDS * MAX_GROUP, complex),
    )


@kernel
def _load_core(workspace: BinaryWorkspace, template: Template) -> None:
    """Copy the residual and the weights under a template's core onto the bench."""
    band, whittle = workspace.bench.band, workspace.whittle
    start = max(first_bin(template), band.start)
    bins = min(first_bin(template) + template.size, band.stop) - start
    workspace.start, workspace.stop = min(workspace.start, start), max(workspace.stop, start + bins)
    source, target = start - band.start, start - band.origin
    for channel in range(CHANNELS):
        _copy(whittle.residual_real[channel, source:], band.values[2 * channel, target:], bins)
        _copy(whittle.residual_imag[channel, source:], band.values[2 * channel + 1, target:], bins)
        _copy(whittle.weights[channel, source:], band.weights[channel, target:], bins)


@kernel
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@kernel
def _gather(workspace: BinaryWorkspace, replica: Replica, slots: IntVector, count: int) -> None:
    """Make `slots` the bench's group, with their shapes held and the residual under them."""
    bench = workspace.bench
    for member in range(count):
        slot = bench.members[member] = slots[member]
        hold_shape(bench, slot, replica.values[slot])
        _load_core(workspace, bench.templates[slot])


@hook
def redraw(workspace: BinaryWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    bench, log_ratio = workspace.bench, 0.0
    workspace.start, workspace.stop = bench.band.stop, bench.band.start
    _gather(workspace, replica, replica.added, replica.added_count)
    _gather(workspace, replica, replica.removed, replica.removed_count)
    for index in range(replica.removed_count):
        template = bench.templates[replica.removed[index]]
        add_between(template, 1.0, bench.band, workspace.start, workspace.stop)
    for draw in (bool(False), bool(True)):
        slots = replica.added if draw else replica.removed
        count = replica.added_count if draw else replica.removed_count
        for member in range(count):
            bench.members[member] = slots[member]
        log_density = propose_amplitudes(
            bench, count, replica.beta, replica.values, workspace.hands, draw, rng
        )
        log_ratio += -log_density if draw else log_density
    return log_ratio


@kernel
def _clear_change(workspace: BinaryWorkspace, start: int, stop: int) -> None:
    band = workspace.bench.band
    workspace.start, workspace.stop = max(start, band.start), min(stop, band.stop)
    for row in range(2 * CHANNELS):
        values = band.values[row, workspace.start - band.origin :]
        for index in range(workspace.stop - workspace.start):
            values[index] = 0.0


@hook
def evaluate(workspace: BinaryWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    bench, whittle = workspace.bench, workspace.whittle
    band, removed = bench.band, replica.removed_count
    start, stop = band.stop, band.start
    for index in range(removed + replica.added_count):
        slot = replica.removed[index] if index < removed else replica.added[index - removed]
        hold(bench, slot, replica.values[slot])
        log_sky = log_sky_prior(bench.prior, replica.values[slot])
        replica.new_log_base += -log_sky if index < removed else log_sky
        template = bench.templates[slot]
        start = min(start, template.carrier - template.reach)
        stop = max(stop, template.carrier + template.reach)
    _clear_change(workspace, start, stop)
    for index in range(removed):
        add_template(bench.templates[replica.removed[index]], 1.0, band)
    for index in range(replica.added_count):
        add_template(bench.templates[replica.added[index]], -1.0, band)

    loss, source = 0.0, workspace.start - band.start
    for row in range(2 * CHANNELS):
        residuals = whittle.residual_imag if row % 2 else whittle.residual_real
        residual, weights = residuals[row // 2, source:], whittle.weights[row // 2, source:]
        change = band.values[row, workspace.start - band.origin :]
        for index in range(workspace.stop - workspace.start):
            loss += weights[index] * change[index] * (residual[index] + 0.5 * change[index])
    replica.new_log_ratio -= loss
    return 0.0


@kernel
def _apply_change(workspace: BinaryWorkspace) -> None:
    band, whittle = workspace.bench.band, workspace.whittle
    for row in range(2 * CHANNELS):
        residuals = whittle.residual_imag if row % 2 else whittle.residual_real
        residual = residuals[row // 2, workspace.start - band.start :]
        change = band.values[row, workspace.start - band.origin :]
        for index in range(workspace.stop - workspace.start):
            residual[index] += change[index]


@hook
def commit(workspace: BinaryWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    _apply_change(workspace)
    return 0.0


@kernel
def subtract_binaries(workspace: BinaryWorkspace, replica: Replica, kind: int) -> None:
    """Take all of a replica's binaries out of the residual, and add their sky prior to its base."""
    bench = workspace.bench
    _clear_change(workspace, bench.band.start, bench.band.stop)
    for index in range(replica.counts[kind]):
        slot = replica.members[kind, index]
        hold(bench, slot, replica.values[slot])
        add_template(bench.templates[slot], -1.0, bench.band)
        replica.log_base += log_sky_prior(bench.prior, replica.values[slot])
    _apply_change(workspace)


@hook
def information(workspace: BinaryWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    bench, count = workspace.bench, replica.group_count
    _gather(workspace, replica, replica.group, count)
    for member in range(count):
        slot = replica.group[member]
        hold(bench, slot, replica.values[slot])
        differentiate(bench, member, replica.values[slot])
    size, first = SHAPE_DIMENSION * count, HANDS * count
    last = fill_products(bench, count, size)
    for hand in range(first):
        bench.products[hand, hand] += 0.01
    sweep_hands(bench.products, count, last - 1)
    for row in range(size):
        for column in range(size):
            replica.information[row, column] = bench.products[first + row, first + column].real
    return 0.0
