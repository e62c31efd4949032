"""Moves that change the number of components (Green 1995)."""

from __future__ import annotations

import math

import numpy as np

from samplers.compiled import hook, kernel
from samplers.linear_algebra import draw_offset, log_density
from samplers.mixture import Mixture, choose_kernel, density, draw_from_kernel, first_above
from samplers.moves.proposer import Proposer, factorise_local_precision, mixture_of
from samplers.neighbours import choose_partner, log_partner_chance, nearest_bystander
from samplers.replica import (
    Replica,
    add,
    add_copy,
    is_removed,
    random_index,
    random_member,
    redraw_amplitudes,
    remove,
    replace,
    separation,
)
from samplers.structs import Vector

PRIOR_SHARE = 0.2
"""The share of births from the prior, which gives every death a way back."""

Window = tuple[float, float, int, int]
"""A range of the first parameter, and the range of the kernels that are centred in it."""


@kernel
def _window(mixture: Mixture, low: float, high: float) -> Window:
    first = first_above(mixture.centres, low) if low > 0.0 else 0
    end = first_above(mixture.centres, high) if high < 1.0 else mixture.centres.size
    return max(low, 0.0), min(high, 1.0), first, end


@kernel
def _draw_shape(
    mixture: Mixture, window: Window, shape: Vector, scratch: Vector, rng: np.random.Generator
) -> bool:
    low, high, first, end = window
    if first < end and rng.random() > PRIOR_SHARE:
        index = choose_kernel(mixture, first, end, rng)
        return draw_from_kernel(mixture, index, shape, scratch, rng) and low <= shape[0] <= high
    for parameter in range(mixture.means.shape[1]):
        shape[parameter] = rng.random()
    shape[0] = low + shape[0] * (high - low)
    return True


@kernel
def _log_birth_density(mixture: Mixture, window: Window, shape: Vector, scratch: Vector) -> float:
    low, high, first, end = window
    if first >= end:
        return -math.log(high - low)
    weight = mixture.cumulative[end] - mixture.cumulative[first]
    kernels = density(mixture, first, end, shape, scratch) / weight
    return math.log(PRIOR_SHARE / (high - low) + (1 - PRIOR_SHARE) * kernels)


@hook
def birth_or_death(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Add a component from the mixture g, or remove one at random.

    A birth has the ratio 1 / ((n + 1) g). Several come or go at once where the prior skips counts.
    Half the time the nearest neighbour's amplitudes are redrawn too, so that it can make room or
    fill the gap.
    """
    rules, count = replica.kinds[replica.kind], replica.counts[replica.kind]
    mixture = mixture_of(proposer, replica)
    window = _window(mixture, 0.0, 1.0)
    is_birth = rng.random() < 0.5
    if count == (rules.most if is_birth else rules.fewest):
        return -np.inf
    log_odds, slot = 0.0, -1
    while slot < 0 or rules.log_count_weight[count] == -np.inf:
        slot = add(replica, replica.kind) if is_birth else random_member(replica, rng)
        if is_birth:
            if not _draw_shape(mixture, window, replica.values[slot], proposer.offset, rng):
                return -np.inf
        else:
            while is_removed(replica, slot):
                slot = random_member(replica, rng)
            remove(replica, slot)
        log_odds += _log_birth_density(mixture, window, replica.values[slot], proposer.offset)
        log_odds += math.log(count + is_birth)
        count += 1 if is_birth else -1
    is_single = replica.added_count + replica.removed_count == 1
    if is_single and rules.shape_dimension < rules.dimension and rng.random() < 0.5:
        neighbour = nearest_bystander(replica, slot)
        if neighbour >= 0:
            replace(replica, neighbour)
    return (-log_odds if is_birth else log_odds) + redraw_amplitudes(replica, rng)


@hook
def regroup(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Replace one or two components in a window by one or two from the mixture in that window.

    It crosses between accounts of the same data that any chain has met in warm-up. The window is
    drawn without regard to the state. Both the removed and the added come in any order.
    """
    rules, mixture = replica.kinds[replica.kind], mixture_of(proposer, replica)
    kernels, count = mixture.centres.size, replica.counts[replica.kind]
    centre = mixture.centres[choose_kernel(mixture, 0, kernels, rng)] if kernels else rng.random()
    half_width = rules.reach[0] * math.exp(0.7 * rng.standard_normal())
    window = _window(mixture, centre - half_width, centre + half_width)
    going = 1 + (rules.most > 1 and rng.random() < 0.4)
    coming = going if rules.fewest == rules.most else 1 + (rules.most > 1 and rng.random() < 0.4)
    inside = 0
    for index in range(count):
        inside += window[0] <= replica.values[replica.members[replica.kind, index], 0] <= window[1]
    if inside < going or not rules.fewest <= count - going + coming <= rules.most:
        return -np.inf
    log_ratio = 0.0
    for _ in range(going):
        passes, slot = random_index(inside, rng), -1
        for index in range(count):
            slot = replica.members[replica.kind, index]
            passes -= window[0] <= replica.values[slot, 0] <= window[1] and not is_removed(
                replica, slot
            )
            if passes < 0:
                break
        remove(replica, slot)
        log_ratio += _log_birth_density(mixture, window, replica.values[slot], proposer.offset)
        log_ratio += math.log(inside)
        inside -= 1
    for _ in range(coming):
        shape = replica.values[add(replica, replica.kind)]
        if not _draw_shape(mixture, window, shape, proposer.offset, rng):
            return -np.inf
        inside += 1
        log_ratio -= _log_birth_density(mixture, window, shape, proposer.offset) + math.log(inside)
    return log_ratio + redraw_amplitudes(replica, rng)


@kernel
def _log_split_density(proposer: Proposer, replica: Replica, scale: float) -> float:
    size = replica.kinds[replica.kind].shape_dimension
    return log_density(replica.information, proposer.jump, size) - size * math.log(scale)


@kernel
def _split(
    proposer: Proposer, replica: Replica, share: float, scale: float, rng: np.random.Generator
) -> float:
    rules, parent = replica.kinds[replica.kind], random_member(replica, rng)
    replica.group[0], replica.group_count = parent, 1
    if not factorise_local_precision(proposer, replica, rng):
        return -np.inf
    draw_offset(replica.information, proposer.jump, rules.shape_dimension, rng)
    log_forth = _log_split_density(proposer, replica, scale)
    first = replace(replica, parent)
    second = add_copy(replica, parent)
    for parameter in range(rules.shape_dimension):
        apart = scale * proposer.jump[parameter]
        if rules.periodic[parameter] and abs(apart) > 0.5:
            return -np.inf
        replica.values[first, parameter] -= share * apart
        replica.values[second, parameter] += (1 - share) * apart
    log_amplitudes = redraw_amplitudes(replica, rng)
    if log_amplitudes == -np.inf:
        return log_amplitudes
    return log_amplitudes + log_partner_chance(replica, first, second, True) - log_forth


@kernel
def _merge(
    proposer: Proposer, replica: Replica, share: float, scale: float, rng: np.random.Generator
) -> float:
    rules, first = replica.kinds[replica.kind], random_member(replica, rng)
    second = choose_partner(replica, first, rng)
    if second < 0:
        return -np.inf
    log_forth = log_partner_chance(replica, first, second, False)
    parent = replace(replica, first)
    remove(replica, second)
    for parameter in range(rules.shape_dimension):
        apart = separation(
            rules, parameter, replica.values[second, parameter], replica.values[first, parameter]
        )
        replica.values[parent, parameter] += share * apart
        proposer.jump[parameter] = apart / scale
    log_amplitudes = redraw_amplitudes(replica, rng)
    replica.group[0], replica.group_count = parent, 1
    if log_amplitudes == -np.inf or not factorise_local_precision(proposer, replica, rng):
        return -np.inf
    return log_amplitudes + _log_split_density(proposer, replica, scale) - log_forth


@hook
def split_or_merge(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Split a shape x into x - a d and x + (1 - a) d, or merge two neighbours the same way back.

    The Jacobian is one. The gap d comes from the parent's local Gaussian, widened. The share a is
    zero half the time, as a loud component must stay where it is when it sheds a faint one.
    """
    rules, count = replica.kinds[replica.kind], replica.counts[replica.kind]
    share, scale = max(2.0 * rng.random() - 1.0, 0.0), 20.0 ** rng.random()
    if rng.random() < 0.5:
        if not 0 < count < rules.most:
            return -np.inf
        return _split(proposer, replica, share, scale, rng) + math.log(count / (count + 1))
    if count <= max(rules.fewest, 1):
        return -np.inf
    return _merge(proposer, replica, share, scale, rng) + math.log(count / (count - 1))
