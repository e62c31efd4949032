"""Choosing components that are close enough to one another to interact."""

from __future__ import annotations

import math

import numpy as np

from samplers.compiled import kernel
from samplers.replica import Replica, is_removed, separation


@kernel
def closeness(replica: Replica, first: int, second: int) -> float:
    """1 / (1 + d^2)^2, for the distance d between two shapes in units of the kind's reach."""
    rules = replica.kinds[replica.kind]
    spread = 1.0
    for parameter in range(rules.shape_dimension):
        apart = separation(
            rules, parameter, replica.values[first, parameter], replica.values[second, parameter]
        )
        spread += (apart / rules.reach[parameter]) ** 2
    return 1.0 / (spread * spread)


@kernel
def _total_closeness(replica: Replica, slot: int, after_change: bool) -> float:
    total = 0.0
    for index in range(replica.counts[replica.kind]):
        other = replica.members[replica.kind, index]
        if other != slot and not (after_change and is_removed(replica, other)):
            total += closeness(replica, slot, other)
    for index in range(replica.added_count if after_change else 0):
        other = replica.added[index]
        if other != slot and replica.kind_of[other] == replica.kind:
            total += closeness(replica, slot, other)
    return total


@kernel
def choose_partner(replica: Replica, slot: int, rng: np.random.Generator) -> int:
    """Another component of the moving kind, in proportion to its closeness; -1 if there is none."""
    remaining = rng.random() * _total_closeness(replica, slot, False)
    for index in range(replica.counts[replica.kind]):
        other = replica.members[replica.kind, index]
        if other != slot:
            remaining -= closeness(replica, slot, other)
            if remaining <= 0.0:
                return other
    return -1


@kernel
def log_partner_chance(replica: Replica, slot: int, partner: int, after_change: bool) -> float:
    """ln of the chance that `choose_partner` picks `partner`, now or after the change."""
    total = _total_closeness(replica, slot, after_change)
    return math.log(closeness(replica, slot, partner) / total)


@kernel
def nearest_bystander(replica: Replica, slot: int) -> int:
    """The closest component within reach that the change leaves alone, or -1."""
    nearest, best = -1, 0.25
    for index in range(replica.counts[replica.kind]):
        other = replica.members[replica.kind, index]
        if other != slot and not is_removed(replica, other):
            candidate = closeness(replica, slot, other)
            if candidate > best:
                nearest, best = other, candidate
    return nearest
