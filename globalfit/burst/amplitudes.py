"""The hooks that change wavelets: shapes come from the engine, amplitudes are drawn here.

The likelihood is Gaussian in the amplitudes snr * (cos phase, sin phase). They are proposed from
that Gaussian times a broad one that stands in for their prior, or now and then from the prior
itself. The same inner products then give the change in likelihood, with no further pass.
"""

import math

import numpy as np

from globalfit.burst import projection
from globalfit.burst.projection import IMAG, REAL, Scratch, Wavelets, amplitude_of
from globalfit.burst.wavelets import (
    log_amplitude_prior,
    shape_of,
    snr_to_unit,
    span,
    squared_overlap,
)
from samplers import linear_algebra
from samplers.compiled import hook, kernel
from samplers.replica import MAX_CHANGE, Replica, is_removed, random_member, replace
from samplers.structs import IntVector, Vector

_LEAST_SQUARED_OVERLAP = 0.02


@kernel
def _closest_bystander(wavelets: Wavelets, replica: Replica, removed: int, added: int) -> int:
    """The wavelet that most overlaps an old or a new shape, and so the same on the way back."""
    closest, best = -1, _LEAST_SQUARED_OVERLAP
    for member in range(replica.counts[wavelets.kind]):
        slot = replica.members[wavelets.kind, member]
        if is_removed(replica, slot):
            continue
        shape = shape_of(wavelets.prior, replica.values[slot])
        for index in range(removed + added):
            changed = replica.removed[index] if index < removed else replica.added[index - removed]
            overlap = squared_overlap(shape, shape_of(wavelets.prior, replica.values[changed]))
            if overlap > best:
                closest, best = slot, overlap
    return closest


@kernel
def _list_items(wavelets: Wavelets, replica: Replica) -> None:
    """Synthesise each distinct shape of the change once."""
    scratch, view = wavelets.scratch, wavelets.views[wavelets.current]
    scratch.items = replica.removed_count
    for item in range(replica.removed_count):
        scratch.old_slots[item], scratch.new_slots[item] = replica.removed[item], -1
    for index in range(replica.added_count):
        slot, item = replica.added[index], scratch.items
        shape = shape_of(wavelets.prior, replica.values[slot])
        for old in range(replica.removed_count):
            unchanged = shape == shape_of(wavelets.prior, replica.values[replica.removed[old]])
            if unchanged and scratch.new_slots[old] < 0:
                item = old
        if item == scratch.items:
            scratch.old_slots[item] = -1
            scratch.items += 1
        scratch.new_slots[item] = slot
    for item in range(scratch.items):
        slot = max(scratch.old_slots[item], scratch.new_slots[item])
        projection.prepare_item(wavelets, view, item, replica.values[slot])


@kernel
def _extent(scratch: Scratch) -> tuple[int, int]:
    first, last = scratch.first[0], scratch.last[0]
    for item in range(1, scratch.items):
        first, last = min(first, scratch.first[item]), max(last, scratch.last[item])
    return first, last


@kernel
def _combine_network(wavelets: Wavelets) -> None:
    """Given the sky, the network acts as one detector: form its weights and weighted residual."""
    scratch, whittle, view = wavelets.scratch, wavelets.whittle, wavelets.views[wavelets.current]
    first, last = _extent(scratch)
    for one in range(wavelets.polarizations):
        data = scratch.network_data[one]
        projection.clear(data[REAL, first:last])
        projection.clear(data[IMAG, first:last])
        for other in range(one + 1):
            projection.clear(scratch.network_weights[one, other, first:last])
        for site in range(len(wavelets.channels)):
            channel, transfer = wavelets.channels[site], view.transfer[one, site]
            weights = whittle.weights[channel]
            real, imag = whittle.residual_real[channel], whittle.residual_imag[channel]
            for index in span(first, last):
                back = complex(transfer[REAL, index], -transfer[IMAG, index])
                value = back * complex(real[index], imag[index])
                data[REAL, index] += weights[index] * value.real
                data[IMAG, index] += weights[index] * value.imag
            for other in range(one + 1):
                combined = scratch.network_weights[one, other]
                power = (view.response[one, site].conjugate() * view.response[other, site]).real
                for index in span(first, last):
                    combined[index] += power * weights[index]


@kernel
def _gram_block(scratch: Scratch, one: int, other: int, weights: Vector, at: int, to: int) -> None:
    """The inner products of two items' quadratures, into rows from `at` and columns from `to`."""
    left, right = scratch.bases[one], scratch.bases[other]
    cos_cos = cos_sin = sin_cos = sin_sin = 0.0
    first = max(scratch.first[one], scratch.first[other])
    for index in span(first, min(scratch.last[one], scratch.last[other])):
        weight = weights[index]
        cos_cos += weight * (left[0, index] * right[0, index] + left[1, index] * right[1, index])
        cos_sin += weight * (left[0, index] * right[2, index] + left[1, index] * right[3, index])
        sin_cos += weight * (left[2, index] * right[0, index] + left[3, index] * right[1, index])
        sin_sin += weight * (left[2, index] * right[2, index] + left[3, index] * right[3, index])
    scale, gram = scratch.scales[at] * scratch.scales[to], scratch.gram
    gram[at, to] = gram[to, at] = scale * cos_cos
    gram[at, to + 1] = gram[to + 1, at] = scale * cos_sin
    gram[at + 1, to] = gram[to, at + 1] = scale * sin_cos
    gram[at + 1, to + 1] = gram[to + 1, at + 1] = scale * sin_sin


@kernel
def _inner_products(wavelets: Wavelets, replica: Replica) -> None:
    """The items' Gram matrix, and their projections on the residual with the old ones put back."""
    scratch, count = wavelets.scratch, wavelets.polarizations
    _combine_network(wavelets)
    for row in range(scratch.items * count):
        item, polarization = divmod(row, count)
        basis, data = scratch.bases[item], scratch.network_data[polarization]
        cosine = sine = 0.0
        for index in span(scratch.first[item], scratch.last[item]):
            cosine += basis[0, index] * data[REAL, index] + basis[1, index] * data[IMAG, index]
            sine += basis[2, index] * data[REAL, index] + basis[3, index] * data[IMAG, index]
        scratch.projections[2 * row] = cosine * scratch.scales[2 * row]
        scratch.projections[2 * row + 1] = sine * scratch.scales[2 * row]
        for column in range(row + 1):
            other, its = divmod(column, count)
            weights = scratch.network_weights[max(polarization, its), min(polarization, its)]
            _gram_block(scratch, item, other, weights, 2 * row, 2 * column)
    _read_amplitudes(wavelets, replica, scratch.old_slots, scratch.old_amplitudes)
    size = 2 * count * scratch.items
    for row in range(size):
        for column in range(size):
            scratch.projections[row] += scratch.gram[row, column] * scratch.old_amplitudes[column]


@kernel
def _read_amplitudes(wavelets: Wavelets, replica: Replica, slots: IntVector, into: Vector) -> None:
    for row in range(wavelets.scratch.items * wavelets.polarizations):
        item, polarization = divmod(row, wavelets.polarizations)
        amplitude = 0j
        if slots[item] >= 0:
            amplitude = amplitude_of(wavelets.prior, replica.values[slots[item]], polarization)
        into[2 * row], into[2 * row + 1] = amplitude.real, amplitude.imag


@kernel
def _condition(wavelets: Wavelets, slots: IntVector, beta: float) -> int:
    """Set up the Gaussian for the items that have a slot; return its size, or -1 if it fails."""
    scratch, size = wavelets.scratch, 0
    for index in range(2 * wavelets.polarizations * scratch.items):
        if slots[index // (2 * wavelets.polarizations)] >= 0:
            scratch.chosen[size] = index
            size += 1
    chosen, typical = scratch.chosen, 2.0 * wavelets.prior.snr_peak**2
    for row in range(size):
        for column in range(row + 1):
            scratch.factor[row, column] = beta * scratch.gram[chosen[row], chosen[column]]
        scratch.mean[row] = beta * scratch.projections[chosen[row]]
    for row in range(0, size, 2):
        # The prior's tail is heavy, so its stand-in widens to hold a loud wavelet.
        precision = 0.5 * (scratch.factor[row, row] + scratch.factor[row + 1, row + 1])
        pull = scratch.mean[row] ** 2 + scratch.mean[row + 1] ** 2
        variance = typical + pull / (precision + 1.0 / typical) ** 2
        scratch.factor[row, row] += 1.0 / variance
        scratch.factor[row + 1, row + 1] += 1.0 / variance
    if not linear_algebra.factorise(scratch.factor, size):
        return -1
    linear_algebra.solve_lower(scratch.factor, scratch.mean, size)
    linear_algebra.solve_upper(scratch.factor, scratch.mean, size)
    return size


@kernel
def _prior_share(beta: float) -> float:
    return 0.002 + 0.5 / (1.0 + 500.0 * beta)


@kernel
def _log_proposal(wavelets: Wavelets, amplitudes: Vector, size: int, beta: float) -> float:
    """ln of the density on the unit cube with which these amplitudes would be drawn."""
    scratch, log_prior = wavelets.scratch, 0.0
    for row in range(size):
        scratch.offset[row] = amplitudes[scratch.chosen[row]] - scratch.mean[row]
    for row in range(0, size, 2):
        at = scratch.chosen[row]
        snr = math.sqrt(amplitudes[at] ** 2 + amplitudes[at + 1] ** 2)
        log_prior += log_amplitude_prior(wavelets.prior, snr)
    log_gaussian = linear_algebra.log_density(scratch.factor, scratch.offset, size) - log_prior
    share = _prior_share(beta)
    return np.logaddexp(math.log(share), math.log1p(-share) + log_gaussian)


@kernel
def _draw(wavelets: Wavelets, replica: Replica, size: int, rng: np.random.Generator) -> None:
    scratch = wavelets.scratch
    from_prior = rng.random() < _prior_share(replica.beta)
    linear_algebra.draw_offset(scratch.factor, scratch.offset, size, rng)
    projection.clear(scratch.new_amplitudes)
    for row in range(0, size, 2):
        index = scratch.chosen[row]
        item, polarization = divmod(index // 2, wavelets.polarizations)
        unit = replica.values[scratch.new_slots[item]]
        at = len(wavelets.prior.lowest) + 2 * polarization
        if from_prior:
            unit[at], unit[at + 1] = rng.random(), rng.random()
            amplitude = amplitude_of(wavelets.prior, unit, polarization)
            cosine, sine = amplitude.real, amplitude.imag
        else:
            cosine = scratch.mean[row] + scratch.offset[row]
            sine = scratch.mean[row + 1] + scratch.offset[row + 1]
            unit[at] = snr_to_unit(wavelets.prior, math.sqrt(cosine * cosine + sine * sine))
            unit[at + 1] = (math.atan2(sine, cosine) / (2.0 * math.pi)) % 1.0
        scratch.new_amplitudes[index], scratch.new_amplitudes[index + 1] = cosine, sine


@kernel
def _log_likelihood(scratch: Scratch, amplitudes: Vector, size: int) -> float:
    total = 0.0
    for row in range(size):
        one, overlap = scratch.chosen[row], 0.0
        for column in range(size):
            other = scratch.chosen[column]
            overlap += scratch.gram[one, other] * amplitudes[other]
        total += amplitudes[one] * (scratch.projections[one] - 0.5 * overlap)
    return total


@kernel
def refit(wavelets: Wavelets, replica: Replica, companions: int, rng: np.random.Generator) -> float:
    """Draw the added wavelets' amplitudes, and those of the `companions` that overlap most."""
    scratch, removed, added = wavelets.scratch, replica.removed_count, replica.added_count
    for _ in range(min(companions, MAX_CHANGE - max(removed, added))):
        bystander = _closest_bystander(wavelets, replica, removed, added)
        if bystander < 0:
            break
        replace(replica, bystander)
    _list_items(wavelets, replica)
    _inner_products(wavelets, replica)

    size = _condition(wavelets, scratch.old_slots, replica.beta)
    if size < 0:
        return -np.inf
    log_back = _log_proposal(wavelets, scratch.old_amplitudes, size, replica.beta)
    scratch.gain = -_log_likelihood(scratch, scratch.old_amplitudes, size)
    size = _condition(wavelets, scratch.new_slots, replica.beta)
    if size < 0:
        return -np.inf
    _draw(wavelets, replica, size, rng)
    scratch.gain += _log_likelihood(scratch, scratch.new_amplitudes, size)
    return log_back - _log_proposal(wavelets, scratch.new_amplitudes, size, replica.beta)


@hook
def redraw(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    return refit(wavelets, replica, wavelets.companions, rng)


@hook
def redraw_cluster(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    """Keep the shapes, and draw jointly the amplitudes of a wavelet and all that overlap it."""
    slot = random_member(replica, rng)
    if slot < 0:
        return -np.inf
    replace(replica, slot)
    return refit(wavelets, replica, int(MAX_CHANGE), rng)


@hook
def evaluate(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    """Every change of wavelets has just been through `refit`."""
    replica.new_log_ratio += wavelets.scratch.gain
    return 0.0


@hook
def commit(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    scratch, view = wavelets.scratch, wavelets.views[wavelets.current]
    first, last = _extent(scratch)
    for polarization in range(wavelets.polarizations):
        change, strain = scratch.change[polarization], view.strain[polarization]
        projection.clear(change[REAL, first:last])
        projection.clear(change[IMAG, first:last])
        for item in range(scratch.items):
            at = 2 * (item * wavelets.polarizations + polarization)
            new, old = scratch.new_amplitudes, scratch.old_amplitudes
            difference = complex(new[at] - old[at], new[at + 1] - old[at + 1])
            projection.add_item(scratch, item, difference * scratch.scales[at], change)
        for index in span(first, last):
            strain[REAL, index] += change[REAL, index]
            strain[IMAG, index] += change[IMAG, index]
    projection.subtract(wavelets, view, scratch.change, first, last)
    return 0.0
