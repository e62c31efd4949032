"""Moves of a whole state at once, for models whose components overlap.

When three pulses can do the work of two, no change to one or two of them is accepted. Warm-up
therefore also fits a mixture to entire states, one for each set of counts (as in Hastie's AutoMix).
A state is a vector of its components in ascending order of one parameter, stretched so that the
uniform prior looks Gaussian. A draw that comes out of order is given up, so densities are exact.
"""

from __future__ import annotations

import math

import numpy as np

from samplers.compiled import entry_point, hook, kernel
from samplers.mixture import choose_kernel, density, draw_from_kernel, first_above
from samplers.moves.proposer import Proposer
from samplers.moves.steps import renew_within_kernel
from samplers.replica import Replica, add, is_removed, redraw_amplitudes, remove
from samplers.structs import Vector

_SPAN = 16.0  # the stretched cube, in standard deviations of the prior


@kernel
def _stretch(unit: float) -> float:
    """Polya's approximation to the normal quantile, which has an exact inverse."""
    signed = 2.0 * unit - 1.0
    size = math.sqrt(-0.5 * math.pi * math.log1p(-min(signed * signed, 1.0 - 1e-16)))
    return 0.5 + math.copysign(size, signed) / _SPAN


@kernel
def _unstretch(value: float) -> tuple[float, float]:
    """The point of the unit interval, and d value / d unit there."""
    normal = (value - 0.5) * _SPAN
    exponent = 2.0 / math.pi * normal * normal + 1e-300
    signed_square = -math.expm1(-exponent)
    slope = math.sqrt(2.0 * math.pi * signed_square / exponent) * math.exp(exponent) / _SPAN
    return 0.5 + 0.5 * math.copysign(math.sqrt(signed_square), normal), slope


@entry_point
def stretch_all(values: Vector) -> None:
    for index in range(values.size):
        values[index] = _stretch(values[index])


@kernel
def _present_model(proposer: Proposer, replica: Replica) -> int:
    """The index of the replica's counts among those that were learned, or -1."""
    joint = proposer.joint
    for model in range(joint.counts.shape[0]):
        same = True
        for kind in range(replica.counts.size):
            same &= joint.sort_by[kind] < 0 or joint.counts[model, kind] == replica.counts[kind]
        if same:
            return model
    return -1


@kernel
def _remove_state(proposer: Proposer, replica: Replica) -> float:
    """Remove every component into `joint.old`; return ln of the Jacobian of the stretch."""
    joint, filled, log_slopes = proposer.joint, 0, 0.0
    for kind in range(replica.counts.size):
        key = joint.sort_by[kind]
        for _ in range(replica.counts[kind] if key >= 0 else 0):
            lowest = -1
            for index in range(replica.counts[kind]):
                slot = replica.members[kind, index]
                is_lower = lowest < 0 or replica.values[slot, key] < replica.values[lowest, key]
                if is_lower and not is_removed(replica, slot):
                    lowest = slot
            remove(replica, lowest)
            for parameter in range(replica.kinds[kind].shape_dimension):
                joint.old[filled] = _stretch(replica.values[lowest, parameter])
                log_slopes += math.log(_unstretch(joint.old[filled])[1])
                filled += 1
    return log_slopes


@kernel
def _add_state(proposer: Proposer, replica: Replica, model: int) -> float:
    """Add the components in `joint.new`; return ln of the Jacobian, or inf if out of order."""
    joint, filled, log_slopes = proposer.joint, 0, 0.0
    for kind in range(replica.counts.size):
        previous = -1.0
        for _ in range(joint.counts[model, kind]):
            slot = add(replica, kind)
            for parameter in range(replica.kinds[kind].shape_dimension):
                replica.values[slot, parameter], slope = _unstretch(joint.new[filled])
                log_slopes += math.log(slope)
                filled += 1
            if replica.values[slot, joint.sort_by[kind]] <= previous:
                return np.inf
            previous = replica.values[slot, joint.sort_by[kind]]
    return log_slopes


@kernel
def _model_density(proposer: Proposer, model: int, state: Vector) -> float:
    joint, mixture = proposer.joint, proposer.joint.mixtures[model]
    chance = joint.cumulative[model + 1] - joint.cumulative[model]
    return chance * density(mixture, 0, mixture.centres.size, state, proposer.offset)


@hook
def joint_jump(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Draw new counts and a new state, without regard to the old ones."""
    joint, old_model = proposer.joint, _present_model(proposer, replica)
    if old_model < 0:
        return -np.inf
    log_back = _remove_state(proposer, replica)
    back = _model_density(proposer, old_model, joint.old)
    model = min(first_above(joint.cumulative, rng.random()), joint.counts.shape[0]) - 1
    mixture = joint.mixtures[model]
    index = choose_kernel(mixture, 0, mixture.centres.size, rng)
    if back == 0.0 or not draw_from_kernel(mixture, index, joint.new, proposer.offset, rng):
        return -np.inf
    log_forth = _add_state(proposer, replica, model)
    if log_forth == np.inf:
        return -np.inf
    log_forth += math.log(_model_density(proposer, model, joint.new) / back)
    return log_back - log_forth + redraw_amplitudes(replica, rng)


@hook
def joint_step(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """`kernel_step` for a whole state, at the same counts."""
    joint, model = proposer.joint, _present_model(proposer, replica)
    if model < 0:
        return -np.inf
    log_back = _remove_state(proposer, replica)
    mixture = joint.mixtures[model]
    log_ratio = renew_within_kernel(proposer, mixture, joint.old, joint.new, replica.step, rng)
    if log_ratio == -np.inf:
        return log_ratio
    log_forth = _add_state(proposer, replica, model)
    if log_forth == np.inf:
        return -np.inf
    return log_ratio + log_back - log_forth + redraw_amplitudes(replica, rng)
