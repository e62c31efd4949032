"""Which counts a nested run may hold, and how it weighs them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from samplers.chain import rules_of
from samplers.draws import Draws, Integers
from samplers.replica import KindRules
from samplers.target import Floats, Target

Cell = tuple[int, ...]
"""A count for each of the `counted_kinds`."""


def counted_kinds(target: Target) -> list[int]:
    """The kinds whose counts the evidence is given for. Untempered ones vary within every run."""
    return [i for i, kind in enumerate(target.kinds) if kind.tempered and kind.fewest < kind.most]


def log_prior(target: Target, cell: Cell) -> float:
    priors = map(target.count_probabilities, counted_kinds(target))
    with np.errstate(divide="ignore"):
        return float(np.log([prior[n] for prior, n in zip(priors, cell, strict=True)]).sum())


class Scope(NamedTuple):
    """A run's counts. Each has a tilt, which is moved from its ln L to its ln prior.

    That changes no posterior. But with the typical ln L of each count as its tilt, all counts reach
    their posterior at the same floor. Without, a run passes one count's before the next has any
    live point, and must then find a new component that the floor does not reward.
    """

    tilts: Floats  # [kind, count]; -inf leaves a count out
    is_shared: bool  # False for the runs that measure one cell on its own
    peak: float = -np.inf  # a level that these counts may be able to reach
    rival: float = -np.inf  # a run need not look for that peak once it cannot add to this ln Z

    def allowed(self, kind: int) -> Integers:
        return np.flatnonzero(np.isfinite(self.tilts[kind]))

    def cell(self, target: Target) -> Cell | None:
        lowest = (int(self.allowed(kind)[0]) for kind in counted_kinds(target))
        return None if self.is_shared else tuple(lowest)

    def tilted(self, states: Draws) -> Floats:
        counts = states.counts[:, 0]
        return states.log_ratio[:, 0] - self.tilts[np.arange(counts.shape[1]), counts].sum(axis=1)

    def log_weights(self, target: Target, kind: int) -> Floats:
        prior = target.count_probabilities(kind)
        with np.errstate(divide="ignore"):
            return np.log(prior) + self.tilts[kind, : prior.size]

    def log_norm(self, target: Target) -> float:
        """What turns a run's ln Z into its counts' share of the model's."""
        return sum(special.logsumexp(self.log_weights(target, k)) for k in counted_kinds(target))

    def rules(self, target: Target, index: int) -> KindRules:
        kind = target.kinds[index]
        tilts = self.tilts[index, : kind.most + 1]
        weights = np.asarray(kind.count_prior, float)[: tilts.size] * np.exp(tilts - tilts.max())
        rules = rules_of(replace(kind, count_prior=weights))
        rules.floor_shift = np.nan_to_num(tilts, neginf=0.0)
        return rules


def tilt_table(target: Target, tilts: list[dict[int, float]]) -> Floats:
    """`Scope.tilts`, from the tilt of each allowed count of each of the `counted_kinds`."""
    table = np.zeros((len(target.kinds), max(len(kind.count_prior) for kind in target.kinds)))
    for kind, by_count in zip(counted_kinds(target), tilts, strict=True):
        table[kind] = -np.inf
        table[kind, list(by_count)] = list(by_count.values())
    return table
