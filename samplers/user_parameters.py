"""A user's components in physical values, as compiled code keeps and watches them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from samplers.compiled import kernel
from samplers.model import FIXED, Component
from samplers.priors import Quantiles, quantile
from samplers.replica import Replica
from samplers.structs import IntVector, Matrix, Struct


class UserParameters(Struct):
    first_kind: int  # the user's kinds come last
    priors: list[Quantiles]
    first_priors: IntVector  # [user's kind]
    physical: Matrix  # [slot, parameter]


def new_user_parameters(
    components: Mapping[str, Component], slots: int, first_kind: int = 0
) -> UserParameters:
    sizes = [len(component.names) for component in components.values()]
    return UserParameters(
        first_kind=first_kind,
        priors=[prior for component in components.values() for prior in component.quantiles],
        first_priors=np.cumsum([0, *sizes]),
        physical=np.zeros((slots, max(sizes))),
    )


def observable_names(components: Mapping[str, Component]) -> list[str]:
    """Fixed parameters, and each parameter's sum over a kind, which no relabelling changes."""
    return [
        parameter if name == FIXED else f"{name}_{parameter}_sum"
        for name, component in components.items()
        for parameter in component.names
    ]


@kernel
def convert(user: UserParameters, replica: Replica, slot: int) -> None:
    """Fill a slot's physical values."""
    kind = replica.kind_of[slot]
    first = user.first_priors[kind - user.first_kind]
    for parameter in range(replica.kinds[kind].dimension):
        prior = user.priors[first + parameter]
        user.physical[slot, parameter] = quantile(prior, replica.values[slot, parameter])


@kernel
def convert_all(user: UserParameters, replica: Replica) -> None:
    """Fill every component's physical values, and the last of the replica's observables."""
    first_sum = replica.observables.size - len(user.priors)
    for index in range(first_sum, replica.observables.size):
        replica.observables[index] = 0.0
    for kind in range(user.first_kind, replica.counts.size):
        first = first_sum + user.first_priors[kind - user.first_kind]
        for index in range(replica.counts[kind]):
            slot = replica.members[kind, index]
            convert(user, replica, slot)
            for parameter in range(replica.kinds[kind].dimension):
                replica.observables[first + parameter] += user.physical[slot, parameter]
