"""Turning scipy and bilby distributions into compiled maps from the unit cube.

A continuous prior's quantile function is tabulated against the logit of the probability and joined
by a monotone cubic, which follows the tails to a probability of 1e-15 and the density to about
1e-4. Uniform and discrete priors are exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from samplers.compiled import entry_point, kernel
from samplers.errors import ModelError
from samplers.mixture import first_above
from samplers.replica import MAX_CHANGE
from samplers.structs import Matrix, Struct, Vector
from samplers.target import Floats

MAX_COUNT = 10_000
MAX_DISCRETE_VALUES = 10_000_000
_LOGIT_RANGE, _INTERVALS = 35.0, 4096
_LINEAR, _TABULATED, _DISCRETE = range(3)


class Quantiles(Struct):
    """One parameter's quantile function."""

    form: int
    table: Matrix  # [[start, length]], cubics [interval, power], or [probabilities; values]


@kernel
def quantile(prior: Quantiles, probability: float) -> float:
    table = prior.table
    if prior.form == _LINEAR:
        return table[0, 0] + table[0, 1] * probability
    if prior.form == _DISCRETE:
        return table[1, min(first_above(table[0], probability), table.shape[1] - 1)]
    logit = min(max(math.log(probability / (1.0 - probability)), -_LOGIT_RANGE), _LOGIT_RANGE)
    position = (logit + _LOGIT_RANGE) * (_INTERVALS / (2 * _LOGIT_RANGE))
    row = min(int(position), _INTERVALS - 1)
    along = position - row
    return ((table[row, 0] * along + table[row, 1]) * along + table[row, 2]) * along + table[row, 3]


@entry_point
def _map_column(prior: Quantiles, column: Vector) -> None:
    for index in range(column.size):
        column[index] = quantile(prior, column[index])


def from_unit_cube(priors: Iterable[Quantiles], unit: Floats) -> Floats:
    columns = np.array(unit.T, float, order="C")
    for prior, column in zip(priors, columns, strict=True):
        _map_column(prior, column)
    return columns.T.copy()


def tabulate(name: str, prior: Any) -> Quantiles:
    """The quantile function of a distribution, or of a number that holds a parameter still."""
    if isinstance(prior, Real) and math.isfinite(prior):
        return Quantiles(form=_LINEAR, table=np.array([[prior, 0.0]]))
    if hasattr(prior, "required_variables") or type(prior).__module__.endswith("prior.joint"):
        raise ModelError(
            f"the prior of {name} depends on other parameters: give independent priors, and "
            "transform them in the likelihood"
        )
    method = next((m for m in ("ppf", "icdf", "rescale") if hasattr(prior, m)), None)
    if method is None:
        raise ModelError(f"the prior of {name} is {prior!r}, not a scipy or bilby distribution")
    grid = special.expit(np.linspace(-_LOGIT_RANGE, _LOGIT_RANGE, _INTERVALS + 1))
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(getattr(prior, method)(grid), float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"the prior of {name} has no quantiles: {error}") from error
    body = (grid > 1e-9) & (grid < 1 - 1e-9)
    if values.shape != grid.shape or not np.isfinite(values[body]).all():
        raise ModelError(
            f"the prior of {name} is improper or not one-dimensional: its quantiles are not "
            "finite numbers. Give it finite limits or a finite width"
        )
    values = np.interp(grid, grid[np.isfinite(values)], values[np.isfinite(values)])
    if values[0] > values[-1]:
        raise ModelError(f"the prior of {name} has its lower limit above its upper limit")
    if np.unique(values[body]).size < 0.2 * body.sum() or _is_integer_valued(values[body]):
        return _discrete(name, prior, values)
    start, length = values[0], values[-1] - values[0]
    if np.abs(start + length * grid - values).max() <= 1e-12 * (length + 1e-3 * abs(start)):
        return Quantiles(form=_LINEAR, table=np.array([[start, length]]))
    with np.errstate(all="ignore"):
        cubics = PchipInterpolator(np.arange(grid.size), np.maximum.accumulate(values)).c
    return Quantiles(form=_TABULATED, table=cubics.T)


def _is_integer_valued(values: Floats) -> bool:
    return bool(np.abs(values).max() < 1e15 and np.all(values == np.rint(values)))


def _discrete(name: str, prior: Any, values: Floats) -> Quantiles:
    levels = np.unique(values)
    if _is_integer_valued(levels):
        if np.ptp(levels) > MAX_DISCRETE_VALUES:
            raise ModelError(f"the prior of {name} spans over {MAX_DISCRETE_VALUES} whole numbers")
        levels = np.arange(levels[0], levels[-1] + 1)
    below = np.append(prior.cdf(levels[:-1]) if levels.size > 1 else [], 1.0)
    possible = np.diff(below, prepend=0) > 0
    return Quantiles(form=_DISCRETE, table=np.stack([below, levels])[:, possible])


def count_probabilities(name: str, count: Any) -> Floats:
    """The prior of each count from zero, from a number, a collection, a mapping or scipy."""
    if hasattr(count, "pmf"):
        if not (count.cdf(-1) == 0 and count.cdf(MAX_COUNT) > 1 - 1e-6):
            raise ModelError(f"the count of {name} must lie from 0 to {MAX_COUNT}")
        weights = np.asarray(count.pmf(np.arange(MAX_COUNT + 1)), float)
        weights[weights < 1e-100] = 0
    elif isinstance(count, Integral | Iterable):
        allowed = [count] if isinstance(count, Integral) else count
        weights = np.zeros(MAX_COUNT + 1)
        for value in allowed:
            if not (isinstance(value, Integral) and 0 <= int(value) <= MAX_COUNT):
                raise ModelError(
                    f"the count of {name} must be a whole number from 0 to {MAX_COUNT}, "
                    f"not {value!r}"
                )
            weights[int(value)] = count[value] if isinstance(count, Mapping) else 1
    else:
        raise ModelError(f"the count of {name} must be a range or a discrete distribution")
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise ModelError(f"the prior on the count of {name} is empty or improper")
    possible = np.flatnonzero(weights)
    if np.any(np.diff(possible) > MAX_CHANGE):
        raise ModelError(f"the counts of {name} may be at most {MAX_CHANGE} apart")
    return weights[: possible[-1] + 1] / weights.sum()
