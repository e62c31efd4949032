"""Moves that keep the number of components."""

from __future__ import annotations

import math

import numpy as np

from samplers.compiled import hook, kernel
from samplers.linear_algebra import draw_offset, log_density
from samplers.mixture import (
    Mixture,
    density,
    kernel_density,
    measure_offset,
    place,
    responsible_kernel,
)
from samplers.moves.proposer import Proposer, factorise_local_precision, mixture_of
from samplers.neighbours import choose_partner, log_partner_chance, nearest_bystander
from samplers.replica import Replica, random_index, random_member, redraw_amplitudes, replace
from samplers.structs import Vector


@hook
def coordinate_step(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """A symmetric step in one parameter, of any size; it works before anything is learned."""
    old = random_member(replica, rng)
    if old < 0:
        return -np.inf
    parameter = random_index(replica.kinds[replica.kind].shape_dimension, rng)
    size = min(replica.step * 0.03 * math.exp(1.5 * rng.standard_normal()), 1.0)
    replica.values[replace(replica, old), parameter] += size * rng.standard_normal()
    return redraw_amplitudes(replica, rng)


@kernel
def _step_group(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Step the group's shapes by its local Gaussian; the way back uses the one where it lands."""
    shape_dimension, jump = replica.kinds[replica.kind].shape_dimension, proposer.jump
    size = replica.group_count * shape_dimension
    if not factorise_local_precision(proposer, replica, rng):
        return -np.inf
    draw_offset(replica.information, jump, size, rng)
    log_forth = log_density(replica.information, jump, size)
    scale = replica.step * 2.38 / math.sqrt(size) * math.exp(0.5 * rng.standard_normal())
    for member in range(replica.group_count):
        new = replica.group[member] = replace(replica, replica.group[member])
        for parameter in range(shape_dimension):
            replica.values[new, parameter] += scale * jump[member * shape_dimension + parameter]
    log_amplitudes = redraw_amplitudes(replica, rng)
    if log_amplitudes == -np.inf or not factorise_local_precision(proposer, replica, rng):
        return -np.inf
    return log_amplitudes + log_density(replica.information, jump, size) - log_forth


@hook
def fisher_step(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """A Gaussian step of one component, shaped by its Fisher matrix."""
    replica.group[0], replica.group_count = random_member(replica, rng), 1
    return _step_group(proposer, replica, rng) if replica.group[0] >= 0 else -np.inf


@hook
def pair_step(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """A Gaussian step of two neighbours together, shaped by their joint Fisher matrix."""
    first = random_member(replica, rng)
    second = choose_partner(replica, first, rng) if first >= 0 else -1
    if second < 0:
        return -np.inf
    log_forth = log_partner_chance(replica, first, second, False)
    replica.group[0], replica.group[1], replica.group_count = first, second, 2
    log_ratio = _step_group(proposer, replica, rng)
    if log_ratio == -np.inf:
        return log_ratio
    log_back = log_partner_chance(replica, replica.group[0], replica.group[1], True)
    return log_ratio + log_back - log_forth


@kernel
def renew_within_kernel(
    proposer: Proposer,
    mixture: Mixture,
    old: Vector,
    new: Vector,
    step: float,
    rng: np.random.Generator,
) -> float:
    """Renew part or all of a point's offset within a kernel that holds it.

    This is the Crank-Nicolson step of Cotter et al. (2013). With the kernel chosen by its
    responsibility it is reversible under the mixture g, so the ratio is g(old) / g(new).
    """
    offset, jump, size = proposer.offset, proposer.jump, mixture.means.shape[1]
    index, old_density = responsible_kernel(mixture, old, offset, rng)
    if index < 0:
        return -np.inf
    renewed = min(step * math.exp(0.5 * rng.standard_normal()), 1.0)
    measure_offset(mixture, index, old, offset)
    draw_offset(mixture.factors[index], jump, size, rng)
    for parameter in range(size):
        jump[parameter] = renewed * jump[parameter] + math.sqrt(1 - renewed**2) * offset[parameter]
    if not place(mixture, index, jump, new):
        return -np.inf
    new_density = density(mixture, 0, mixture.cuts.size, new, offset)
    return math.log(old_density / new_density) if new_density > 0.0 else -np.inf


@hook
def kernel_step(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Renew a component's shape within a learned kernel."""
    old, mixture = random_member(replica, rng), mixture_of(proposer, replica)
    if old < 0:
        return -np.inf
    shape, renewed = replica.values[old], replica.values[replace(replica, old)]
    log_ratio = renew_within_kernel(proposer, mixture, shape, renewed, replica.step, rng)
    return log_ratio + redraw_amplitudes(replica, rng) if log_ratio > -np.inf else log_ratio


@hook
def differential_evolution(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Add the difference of two past shapes (ter Braak and Vrugt 2008).

    Mostly both come from one kernel, chosen by its responsibility r, and the ratio is
    r(new) / r(old). Otherwise they are any two and the whole difference is added, to change mode.
    """
    old, mixture = random_member(replica, rng), mixture_of(proposer, replica)
    if old < 0:
        return -np.inf
    offset, size = proposer.offset, mixture.means.shape[1]
    index, start, count, scale, old_share = -1, 0, mixture.history.shape[0], 1.0, 1.0
    if rng.random() > 0.15:
        index, total = responsible_kernel(mixture, replica.values[old], offset, rng)
        if index < 0:
            return -np.inf
        old_share = kernel_density(mixture, index, replica.values[old], offset) / total
        start = mixture.history_starts[index]
        count = mixture.history_starts[index + 1] - start
        scale = replica.step * 2.38 / math.sqrt(2 * size) * math.exp(0.3 * rng.standard_normal())
    first, second = start + random_index(count, rng), start + random_index(count, rng)
    if first == second:
        return -np.inf
    shape = replica.values[replace(replica, old)]
    for parameter in range(size):
        difference = mixture.history[first, parameter] - mixture.history[second, parameter]
        shape[parameter] += scale * difference
    log_amplitudes = redraw_amplitudes(replica, rng)
    if index < 0 or log_amplitudes == -np.inf:
        return log_amplitudes
    new_share = kernel_density(mixture, index, shape, offset)
    if new_share == 0.0:
        return -np.inf
    new_share /= density(mixture, 0, mixture.cuts.size, shape, offset)
    return log_amplitudes + math.log(new_share / old_share)


@hook
def amplitude_step(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Redraw the amplitudes of a component and of up to two of its nearest neighbours."""
    chosen = random_member(replica, rng)
    if chosen < 0:
        return -np.inf
    replace(replica, chosen)
    for _ in range(random_index(3, rng)):
        neighbour = nearest_bystander(replica, chosen)
        if neighbour >= 0:
            replace(replica, neighbour)
    return redraw_amplitudes(replica, rng)
