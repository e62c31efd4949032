"""One tempered copy of a model's state, and the change to it that is being proposed.

Components are points of the unit cube and sit in slots that never move, so a model can keep a
template for each slot. A change removes some slots and adds others; a step removes one component
and adds its replacement in a fresh slot. Results must not depend on slot numbers.
"""

from __future__ import annotations

import numpy as np

from samplers.compiled import Hook, call, inline_kernel, kernel
from samplers.structs import BoolVector, IntMatrix, IntVector, Matrix, Struct, Vector

MAX_CHANGE = 8
"""The most components that one change may remove, and the most that it may add."""


class KindRules(Struct):
    """What compiled code knows of a `samplers.target.Kind`."""

    dimension: int
    shape_dimension: int
    periodic: BoolVector
    reach: Vector
    fewest: int
    most: int
    log_count_weight: Vector  # ln p(n) + ln n!, as the components carry no labels
    floor_shift: Vector  # [count]: what nested sampling adds to the floor
    evaluate: Hook
    commit: Hook
    redraw: Hook
    information: Hook
    has_information: bool


class Replica(Struct):
    """The components, the likelihood they give, and the proposed change."""

    kinds: list[KindRules]
    model: Struct  # the workspace of the target's own hooks
    workspaces: list[Struct]  # the workspace of each kind's hooks

    values: Matrix  # [slot, parameter], in the unit cube
    kind_of: IntVector  # [slot]
    counts: IntVector  # [kind]
    members: IntMatrix  # [kind, index below the kind's count] -> slot
    spare: IntVector  # the first `spare_count` are free slots
    spare_count: int = 0
    rung: int = 0
    beta: float = 1.0
    log_base: float = 0.0  # the part of ln L that is never tempered; -inf forbids a state
    log_ratio: float = 0.0  # the part that is multiplied by beta

    kind: int = 0  # the kind whose move is running
    step: float = 1.0  # that move's tuned scale
    removed: IntVector
    removed_count: int = 0
    added: IntVector
    added_count: int = 0
    new_log_base: float = 0.0
    new_log_ratio: float = 0.0

    group: IntVector  # the slots whose Fisher matrix is wanted
    group_count: int = 0
    information: Matrix  # [member of the group * shape dimension + parameter, the same]
    observables: Vector


@inline_kernel
def random_index(count: int, rng: np.random.Generator) -> int:
    return int(rng.random() * count)


@kernel
def random_member(replica: Replica, rng: np.random.Generator) -> int:
    """The slot of a uniformly chosen component of the moving kind, or -1 if there is none."""
    count = replica.counts[replica.kind]
    return replica.members[replica.kind, random_index(count, rng)] if count else -1


@kernel
def remove(replica: Replica, slot: int) -> None:
    """Propose to remove the component in `slot`."""
    replica.removed[replica.removed_count] = slot
    replica.removed_count += 1


@kernel
def add(replica: Replica, kind: int) -> int:
    """Propose a new component, and return the slot whose values the caller must fill."""
    slot = replica.spare[replica.spare_count - 1 - replica.added_count]
    replica.kind_of[slot] = kind
    replica.added[replica.added_count] = slot
    replica.added_count += 1
    return slot


@kernel
def add_copy(replica: Replica, original: int) -> int:
    """Propose a new component that starts as a copy of another, and return its slot."""
    slot = add(replica, replica.kind_of[original])
    for parameter in range(replica.values.shape[1]):
        replica.values[slot, parameter] = replica.values[original, parameter]
    return slot


@kernel
def replace(replica: Replica, old: int) -> int:
    """Propose to replace a component by a copy that the caller then alters; return its slot."""
    remove(replica, old)
    return add_copy(replica, old)


@kernel
def is_removed(replica: Replica, slot: int) -> bool:
    found = False
    for index in range(replica.removed_count):
        found |= replica.removed[index] == slot
    return found


@kernel
def wrap_added(replica: Replica, shape_only: bool) -> bool:
    """Wrap the added components' periodic parameters; say whether all lie in the unit cube."""
    for index in range(replica.added_count):
        slot = replica.added[index]
        rules = replica.kinds[replica.kind_of[slot]]
        for parameter in range(rules.shape_dimension if shape_only else rules.dimension):
            value = replica.values[slot, parameter]
            if rules.periodic[parameter]:
                value -= np.floor(value)
                replica.values[slot, parameter] = value
            if not 0.0 <= value <= 1.0:
                return False
    return True


@kernel
def redraw_amplitudes(replica: Replica, rng: np.random.Generator) -> float:
    """Finish a change of shapes with the kind's `redraw`; return ln q(old) - ln q(new), or -inf."""
    if not wrap_added(replica, True):
        return -np.inf
    rules = replica.kinds[replica.kind]
    if rules.shape_dimension == rules.dimension:
        return 0.0
    return call(rules.redraw, replica.workspaces[replica.kind], replica, rng)


@inline_kernel
def separation(rules: KindRules, parameter: int, value: float, origin: float) -> float:
    """`value - origin`, the short way round if the parameter is periodic."""
    difference = value - origin
    return difference - np.rint(difference) if rules.periodic[parameter] else difference
