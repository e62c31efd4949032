"""From the dead points of nested runs to posterior weights and ln Z (Skilling 2006)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplers.draws import Integers
from samplers.target import Floats


class Record(NamedTuple):
    """What one run says about the volume of the prior above each likelihood."""

    levels: Floats  # of the dead points in order, and at the end of the live ones
    live_count: int
    replaced: int  # how many of those points had a replacement
    finite_draws: int  # of `prior_draws`, those with a likelihood above zero
    prior_draws: int


class Integral(NamedTuple):
    log_evidence: float
    weights: Floats  # of every point, in the order of the records; they sum to one
    order: Integers  # of the points by likelihood
    alive: Integers  # the number of live points at each death, in that order
    start_variance: float  # of ln X where the likelihood rises above zero

    def covariance(self, members: NDArray[np.bool_]) -> Floats:
        """Of the logarithms of parts of Z. `members` [part, point] says which points each holds."""
        weights = (members * self.weights)[:, self.order]
        weights /= weights.sum(axis=1, keepdims=True)
        # What a part gains if the volume inside a point grows by a factor e, at its shell's cost.
        leverage = 1 - np.cumsum(weights, axis=1) - weights / np.expm1(1 / self.alive)
        scaled = (leverage / self.alive)[:, :-1]
        return scaled @ scaled.T + self.start_variance

    @property
    def variance(self) -> float:
        return self.covariance(np.ones((1, 1), bool)).item() if self.weights.size else 0.0


def integrate(records: Sequence[Record]) -> Integral:
    """Merge runs over the same prior into one with all their live points (Higson et al. 2019).

    A death shrinks ln X by 1/n, with the variance 1/n^2.
    """
    levels = np.concatenate([record.levels for record in records])
    order = np.argsort(levels, kind="stable")
    if not levels.size:
        return Integral(-np.inf, levels, order, order, 0.0)
    rising = levels[order]
    births = np.sort(np.concatenate([record.levels[: record.replaced] for record in records]))
    alive = sum(record.live_count for record in records) + np.searchsorted(births, rising)
    alive -= np.arange(rising.size)
    log_inside = -np.cumsum(1 / alive)
    log_shells = log_inside + np.log(np.expm1(1 / alive))
    log_shells[-1] = log_inside[-1] + 1 / alive[-1]
    log_total = np.logaddexp.reduce(log_shells + rising)
    weights = np.exp(log_shells + rising - log_total)[np.argsort(order)]
    finite = sum(record.finite_draws for record in records)
    share = finite / sum(record.prior_draws for record in records)
    return Integral(float(log_total + np.log(share)), weights, order, alive, (1 - share) / finite)
