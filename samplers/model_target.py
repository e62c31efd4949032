"""A user's whole-model likelihood behind the engine's hooks."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from samplers.callbacks import Callback, call_python
from samplers.compiled import Hook, call, hook, kernel
from samplers.errors import LikelihoodError, ModelError
from samplers.model import FIXED, Model
from samplers.replica import Replica, is_removed
from samplers.scouts import MOST_PARAMETERS, scout
from samplers.structs import IntVector, Matrix, Struct
from samplers.target import Configuration, Floats, Gaussians, Target
from samplers.user_parameters import (
    UserParameters,
    convert,
    convert_all,
    new_user_parameters,
    observable_names,
)

MAX_RUNGS, EXPLORING_TRIPS = 100, 100
_STARTING_TRIES = 20_000


class Rows(Struct):
    values: Matrix


class Arguments(Struct):
    """The arrays that the likelihood is given, and the ways of calling it."""

    user: UserParameters
    rows: list[Rows]  # [kind]
    counts: IntVector
    compiled: Hook  # NaN if the likelihood is not compiled, or failed
    in_python: Callback  # raises if it fails; NaN where a constraint is broken


@kernel
def _append(arguments: Arguments, kind: int, slot: int) -> None:
    rows = arguments.rows[kind].values
    for parameter in range(rows.shape[1]):
        rows[arguments.counts[kind], parameter] = arguments.user.physical[slot, parameter]
    arguments.counts[kind] += 1


@kernel
def _score(arguments: Arguments, replica: Replica, rng: np.random.Generator) -> None:
    for kind in range(replica.counts.size):
        arguments.counts[kind] = 0
        for index in range(replica.counts[kind]):
            if not is_removed(replica, replica.members[kind, index]):
                _append(arguments, kind, replica.members[kind, index])
    for index in range(replica.added_count):
        _append(arguments, replica.kind_of[replica.added[index]], replica.added[index])
    value = call(arguments.compiled, arguments, replica, rng)
    if not value < np.inf:
        value = call_python(arguments.in_python)
    replica.new_log_base = -np.inf if math.isnan(value) else 0.0
    replica.new_log_ratio = -np.inf if math.isnan(value) else value


@hook
def evaluate(arguments: Arguments, replica: Replica, rng: np.random.Generator) -> float:
    for index in range(replica.added_count):
        convert(arguments.user, replica, replica.added[index])
    _score(arguments, replica, rng)
    return 0.0


@hook
def reset(arguments: Arguments, replica: Replica, rng: np.random.Generator) -> float:
    convert_all(arguments.user, replica)
    _score(arguments, replica, rng)
    replica.log_base, replica.log_ratio = replica.new_log_base, replica.new_log_ratio
    return 0.0


@hook
def nothing(arguments: Arguments, replica: Replica, rng: np.random.Generator) -> float:
    return np.nan


@functools.lru_cache(maxsize=32)
def _compiled_caller(likelihood: Any, kinds: int, fixed: str) -> Hook:
    # Written as text because compiled code cannot spread a list of arrays into arguments.
    given = [f"arguments.rows[{k}].values[: arguments.counts[{k}]]" for k in range(kinds)]
    given += {"row": [f"arguments.rows[{kinds}].values[0]"], "empty": ["np.empty(0)"]}.get(
        fixed, []
    )
    source = f"""
def caller(arguments: Arguments, replica: Replica, rng):
    try:
        return float(likelihood({", ".join(given)}))
    except Exception:
        return np.nan
"""
    names = {"likelihood": likelihood, "np": np, "Arguments": Arguments, "Replica": Replica}
    exec(source, names)
    return Hook(names["caller"], allocates=True, cache=False)


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(getattr(function, "py_func", function)).bind(*[None] * count)
    except TypeError:
        return False
    return True


class ModelTarget(Target):
    max_rungs, exploring_trips = MAX_RUNGS, EXPLORING_TRIPS

    def __init__(self, model: Model) -> None:
        self.model, self.reset = model, reset
        self.components = list(model.components.values())
        self.kinds = [part.kind(name, evaluate, nothing) for name, part in model.components.items()]
        self.observables = observable_names(model.components)
        self.has_constraints = any(component.constraints for component in self.components)
        self.releases_gil = is_jitted(model.log_likelihood) and not self.has_constraints
        self.varying_kinds = len(self.kinds) - (FIXED in model.components)
        self.fixed = "row" if FIXED in model.components else "none"
        if self.fixed == "none" and not _takes(model.log_likelihood, self.varying_kinds):
            self.fixed = "empty"
        if not _takes(model.log_likelihood, self.varying_kinds + (self.fixed != "none")):
            raise ModelError(f"log_likelihood must take ({', '.join(model.components)})")
        self.start(np.random.default_rng(0))

    def log_likelihood(self, rows: Sequence[Floats]) -> float:
        """The user's likelihood of each kind's physical rows, checked."""
        given = list(rows[: self.varying_kinds])
        if self.fixed != "none":
            given.append(rows[-1][0] if self.fixed == "row" else np.empty(0))
        try:
            value = self.model.log_likelihood(*given)
        except NumbaError:
            raise
        except Exception as error:
            raise self._failure(f"raised {type(error).__name__}: {error}", rows) from error
        if not isinstance(value, float):
            if np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "fiu":
                got = f"shape {np.shape(value)}" if np.ndim(value) else repr(value)
                raise ModelError(f"log_likelihood must return one real number, but gave {got}")
            value = float(value)
        if not value < math.inf:
            raise self._failure(f"returned {value}", rows)
        return value

    def _failure(self, what: str, rows: Sequence[Floats]) -> LikelihoodError:
        parameters: dict[str, Any] = {}
        for kind, part in zip(self.kinds, rows, strict=True):
            named = [dict(zip(kind.parameters, row, strict=True)) for row in part.tolist()]
            parameters |= named[0] if kind.name == FIXED else {kind.name: named}
        return LikelihoodError(f"log_likelihood {what}, at {parameters}", parameters)

    def workspaces(self, slots: int) -> tuple[Struct, Sequence[Struct]]:
        buffers = [np.zeros((kind.most + 1, kind.dimension)) for kind in self.kinds]
        counts = np.zeros(len(buffers), np.int64)

        def in_python() -> float:
            rows = [
                part[:count].copy() for part, count in zip(buffers, counts.tolist(), strict=True)
            ]
            if self.has_constraints and not all(
                component.allows(part).all()
                for component, part in zip(self.components, rows, strict=True)
            ):
                return math.nan
            return self.log_likelihood(rows)

        compiled = nothing
        if self.releases_gil:
            compiled = _compiled_caller(self.model.log_likelihood, self.varying_kinds, self.fixed)
        arguments = Arguments(
            user=new_user_parameters(self.model.components, slots),
            rows=[Rows(values=buffer) for buffer in buffers],
            counts=counts,
            compiled=compiled,
            in_python=Callback(in_python),
        )
        return arguments, [arguments] * len(self.kinds)

    def physical(self, kind: int, unit: Floats) -> Floats:
        return self.components[kind].physical(unit)

    def draw_allowed(self, kind: int, count: int, rng: np.random.Generator) -> Floats:
        return self.components[kind].draw_allowed(count, rng)

    def count_probabilities(self, kind: int) -> Floats:
        return self.components[kind].count_prior

    def _draw(self, rng: np.random.Generator) -> tuple[Configuration, float]:
        state = [
            component.draw_allowed(rng.choice(len(prior), p=prior), rng)
            for component in self.components
            for prior in [component.count_prior]
        ]
        return state, self.log_likelihood([self.physical(*part) for part in enumerate(state)])

    def start(self, rng: np.random.Generator) -> Configuration:
        for _ in range(_STARTING_TRIES):
            state, log_likelihood = self._draw(rng)
            if log_likelihood > -np.inf:
                return state
        raise ModelError(
            f"log_likelihood is -inf at each of {_STARTING_TRIES} draws from the prior: "
            "narrow the priors to where it is finite"
        )

    def suggest(
        self, states: Sequence[Configuration], warm_up_round: int, rng: np.random.Generator
    ) -> Mapping[str, Gaussians]:
        # Components need no scouts, as every birth from the prior is one.
        if warm_up_round or self.varying_kinds or self.kinds[0].dimension > MOST_PARAMETERS:
            return {}
        modes, self.search_calls = scout(self, rng)
        return {FIXED: modes}

    def fingerprint(self) -> str:
        rng = np.random.default_rng(0)
        states = [self.start(rng) for _ in range(8)]
        rows = [[self.physical(*part) for part in enumerate(state)] for state in states]
        return fingerprint_of([self.log_likelihood(part) for part in rows])


def fingerprint_of(numbers: Sequence[float] | Floats) -> str:
    """A digest that ignores the last few digits, which differ between machines."""
    return hashlib.sha256(" ".join(f"{n:.9e}" for n in numbers).encode()).hexdigest()
