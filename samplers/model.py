"""A user's model: a likelihood, kinds of component, and fixed parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from samplers.compiled import Hook
from samplers.errors import ModelError
from samplers.priors import count_probabilities, from_unit_cube, tabulate
from samplers.target import Floats, Kind, Target

FIXED = "parameters"
"""The name of the kind that holds a model's fixed parameters."""

MAX_PARAMETERS = 500
_CONSTRAINT_DRAWS = 1_000_000
_HOT_EFFORT = 0.15  # the many hot rungs together should not cost far more than the cold one


class Component:
    """One kind of component, of which the data hold an unknown number.

    Parameters
    ----------
    priors
        A scipy or bilby distribution for each parameter, or a number to hold it still. A bilby
        `PriorDict` may hold `Constraint`s.
    count
        A range or other collection of equally likely counts, a mapping from count to weight, a
        discrete scipy distribution, or a single number.
    periodic
        Parameters whose two limits are the same point. bilby's `boundary="periodic"` counts too.
    constraint
        Takes a dictionary of the parameters, as numbers or arrays, and says which are allowed.
        The count keeps the prior given for it.
    """

    def __init__(
        self,
        priors: Mapping[str, Any],
        count: Any,
        *,
        periodic: Sequence[str] = (),
        constraint: Callable[[dict[str, Any]], Any] | None = None,
    ) -> None:
        if not isinstance(priors, Mapping):
            raise ModelError("priors must map each parameter's name to its distribution")
        limits = {n: p for n, p in priors.items() if type(p).__name__ == "Constraint"}
        self.priors = {name: prior for name, prior in priors.items() if name not in limits}
        self.names = tuple(self.priors)
        if not 0 < len(self.names) <= MAX_PARAMETERS:
            raise ModelError(f"give 1 to {MAX_PARAMETERS} priors, not {len(self.names)}")
        for name in self.names:
            check_name(name)
        periodic = [periodic] if isinstance(periodic, str) else periodic
        if unknown := set(periodic) - set(self.names):
            raise ModelError(f"{', '.join(sorted(unknown))} is called periodic but has no prior")
        self.periodic = tuple(
            name
            for name, prior in self.priors.items()
            if name in periodic or getattr(prior, "boundary", None) == "periodic"
        )
        self.quantiles = [tabulate(name, prior) for name, prior in self.priors.items()]
        self.count_prior = count_probabilities(f"({', '.join(self.names)})", count)
        self.constraints = [constraint] if constraint else []
        if limits:
            self.constraints.append(_bilby_constraint(priors, limits))
        self.allowed_share = self._allowed_share() if self.constraints else 1.0

    def physical(self, unit: Floats) -> Floats:
        return from_unit_cube(self.quantiles, unit)

    def allows(self, values: Floats) -> np.ndarray:
        """For rows [component, parameter], whether each meets the constraints."""
        allowed = np.ones(len(values), bool)
        for constraint in self.constraints if len(values) else ():
            allowed &= np.asarray(constraint(dict(zip(self.names, values.T, strict=True))), bool)
        return allowed

    def draw_allowed(self, count: int, rng: np.random.Generator) -> Floats:
        """Rows in the unit cube from the constrained prior."""
        unit = rng.random((count, len(self.names)))
        while self.constraints and not (allowed := self.allows(self.physical(unit))).all():
            unit[~allowed] = rng.random((np.sum(~allowed), len(self.names)))
        return unit

    def _allowed_share(self) -> float:
        draws = _CONSTRAINT_DRAWS // max(1, len(self.names) // 10)
        unit = np.random.default_rng(0).random((draws, len(self.names)))
        share = float(self.allows(self.physical(unit)).mean())
        if share * draws < 100:
            raise ModelError(f"the constraints on {', '.join(self.names)} allow almost nothing")
        return share

    def kind(self, name: str, evaluate: Hook, commit: Hook) -> Kind:
        """This component as the engine takes it."""
        # Forbidding a share of each component's prior must not make large counts rarer.
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.count_prior)
        log_weights -= np.arange(log_weights.size) * np.log(self.allowed_share)
        if np.ptp(log_weights[self.count_prior > 0]) > 700:
            raise ModelError(f"the constraints on {name} allow too little for so many components")
        return Kind(
            name=name,
            parameters=self.names,
            periodic=self.periodic,
            count_prior=np.exp(log_weights - log_weights.max()),
            evaluate=evaluate,
            commit=commit,
            joint=True,
            hot_effort=_HOT_EFFORT,
        )


def _bilby_constraint(priors: Any, limits: Mapping[str, Any]) -> Callable[[dict[str, Any]], Any]:
    def allows(values: dict[str, Any]) -> Any:
        derived = getattr(priors, "conversion_function", dict)(values)
        if missing := set(limits) - set(derived):
            raise ModelError(
                f"{', '.join(sorted(missing))} is constrained, but the PriorDict's "
                "conversion_function does not compute it"
            )
        return np.all([limit.prob(derived[name]) > 0 for name, limit in limits.items()], axis=0)

    return allows


def check_name(name: Any) -> None:
    """Refuse a name that a saved result could not hold."""
    if not isinstance(name, str) or name in ("", "chain", "draw") or "/" in name:
        raise ModelError(f"{name!r} cannot be a name: use text without '/', not 'chain' or 'draw'")


class Model:
    """A likelihood with its priors.

    Parameters
    ----------
    log_likelihood
        Gets an array [component, parameter] for each kind, in the order given, and then the fixed
        parameters as one array. It must not depend on the order of the components. It returns a
        number, which may be -inf. If it is compiled by `numba.njit`, Python is never entered.
    components
        The kinds of component, by name.
    parameters
        The priors of the fixed parameters; `periodic` and `constraint` are as for a `Component`.
    """

    def __init__(
        self,
        log_likelihood: Callable[..., float],
        components: Mapping[str, Component] | None = None,
        parameters: Mapping[str, Any] | None = None,
        *,
        periodic: Sequence[str] = (),
        constraint: Callable[[dict[str, Any]], Any] | None = None,
    ) -> None:
        if not callable(log_likelihood):
            raise ModelError(f"log_likelihood must be a function, not {log_likelihood!r}")
        self.log_likelihood = log_likelihood
        self.components = checked_components(components or {})
        if parameters:
            self.components[FIXED] = Component(
                parameters, 1, periodic=periodic, constraint=constraint
            )
        elif periodic or constraint:
            raise ModelError("periodic and constraint apply to fixed parameters; there are none")
        if not self.components:
            raise ModelError("a model needs components, parameters or both")

    def target(self) -> Target:
        from samplers.model_target import ModelTarget

        return ModelTarget(self)


def checked_components(components: Mapping[str, Component]) -> dict[str, Component]:
    for name, component in components.items():
        check_name(name)
        if name == FIXED:
            raise ModelError(f"a kind of component cannot be called {FIXED!r}")
        if not isinstance(component, Component):
            raise ModelError(f"{name} must be a samplers.Component, not {component!r}")
    return dict(components)
