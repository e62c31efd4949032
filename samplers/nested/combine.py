"""From nested runs to the evidence at each count, the count posterior and equal-weight draws.

A run at fixed counts measures their evidence alone. Its components carry no labels, as its moves
pick them at random, so each of the k! orders is counted without a correction. Runs that share
several counts measure the odds between counts far better, but share one error in their total. Least
squares combines the two.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from samplers.draws import Draws, Integers
from samplers.nested.counts import Cell, counted_kinds
from samplers.nested.integral import Integral, integrate
from samplers.nested.run import Run, joined, taken
from samplers.target import Floats, Target

_UNMEASURED = 1e4  # the variance of ln Z at counts that had no run of their own
_FEWEST_POINTS = 5.0
_KINSHIP = 0.5  # the share by which walks' memory of their starts may add to the counting noise


def groups(target: Target, runs: Sequence[Run]) -> dict[Cell | None, list[Run]]:
    """Runs by their counts; None stands for shared ones."""
    found: dict[Cell | None, list[Run]] = {}
    for run in runs:
        found.setdefault(run.scope.cell(target), []).append(run)
    return found


class Merged(NamedTuple):
    """Runs over one prior, taken as one."""

    integral: Integral
    points: Draws  # those heavy enough to have been kept
    places: Integers  # theirs in the integral

    @property
    def weights(self) -> Floats:
        return self.integral.weights[self.places]

    def by_cell(self, cell_of: Integers, cells: Integers) -> tuple[Floats, Floats]:
        """The terms of ln Z from the points in each of `cells`, with their covariance."""
        members = np.zeros((cells.size, self.integral.weights.size), bool)
        members[:, self.places] = cell_of == cells[:, None]
        shares = members @ self.integral.weights
        counting = members @ self.integral.weights**2 / shares**2
        covariance = self.integral.covariance(members) + np.diag(
            _KINSHIP * counting * (1 - shares) + 1e-12
        )
        return self.integral.log_evidence + np.log(shares), covariance


def merge(target: Target, runs: Sequence[Run]) -> Merged:
    records = [run.record for run in runs if run.record]
    firsts = np.cumsum([0, *(record.levels.size for record in records)])
    places = [run.kept_places + first for run, first in zip(runs, firsts, strict=False)]
    points = joined([run.kept for run in runs if run.kept])
    integral = integrate(records)
    log_evidence = integral.log_evidence + runs[0].scope.log_norm(target)
    return Merged(integral._replace(log_evidence=log_evidence), points, np.concatenate(places))


def _effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / np.sum(weights**2))


class Estimate(NamedTuple):
    """For each cell, ln of its prior times its evidence; and all the weighted points."""

    cells: list[Cell]
    terms: Floats
    covariance: Floats
    mean_log_ratios: Floats
    fixed_terms: Floats  # from the cell's own runs alone, or NaN
    fixed_variances: Floats
    misfit: tuple[float, int]  # chi-square between fixed and free runs, and its degrees of freedom
    points: Draws
    weights: Floats

    @property
    def log_evidence(self) -> float:
        return float(special.logsumexp(self.terms))

    @property
    def probabilities(self) -> Floats:
        return special.softmax(self.terms)

    @property
    def variance(self) -> float:
        return float(self.probabilities @ self.covariance @ self.probabilities)

    def count_samples(self, column: int) -> float:
        """The number of independent draws that would fix a count's mean as well."""
        counts, chances = np.array(self.cells)[:, column], self.probabilities
        gradient = chances * (counts - chances @ counts)
        spread, variance = gradient @ counts, gradient @ self.covariance @ gradient
        return float(spread / variance) if variance > 1e-100 else np.inf


def estimate(target: Target, runs: Sequence[Run]) -> Estimate | None:
    """None if no run found a point of non-zero likelihood."""
    merged = {cell: merge(target, group) for cell, group in groups(target, runs).items()}
    merged = {cell: part for cell, part in merged.items() if part.points.length}
    if not merged:
        return None
    points = joined([part.points for part in merged.values()])
    unique, cell_of = np.unique(
        points.counts[:, 0, counted_kinds(target)], axis=0, return_inverse=True
    )
    cells: list[Cell] = [tuple(cell) for cell in unique.tolist()]
    ends = np.cumsum([part.points.length for part in merged.values()])
    cells_of = dict(zip(merged, np.split(cell_of, ends), strict=False))
    sizes = {key: _sizes(part.weights, cells_of[key], len(cells)) for key, part in merged.items()}

    fixed_terms, fixed_variances = np.full((2, len(cells)), np.nan)
    for index, cell in enumerate(cells):
        if cell in merged:
            fixed_terms[index] = merged[cell].integral.log_evidence
            fixed_variances[index] = merged[cell].integral.variance
    measured = np.isfinite(fixed_terms)
    terms, misfit = fixed_terms.copy(), (0.0, 0)
    covariance = np.diag(np.where(measured, fixed_variances, _UNMEASURED))
    if None in merged:
        seen = np.flatnonzero((sizes[None] >= _FEWEST_POINTS) | ~measured)
        free_terms, free_covariance = merged[None].by_cell(cells_of[None], seen)
        terms[seen] = np.where(measured[seen], terms[seen], free_terms)
        inverse = np.linalg.inv(covariance[np.ix_(seen, seen)] + free_covariance)
        gain, gap = covariance[:, seen] @ inverse, free_terms - terms[seen]
        terms, covariance = terms + gain @ gap, covariance - gain @ covariance[seen]
        misfit = float(gap @ inverse @ gap), int(measured[seen].sum())

    # Within a cell, each source of points counts for its effective number of them.
    shares = special.softmax(terms) / sum(sizes.values())
    weights = [
        part.weights * (shares * sizes[key])[own] / np.bincount(own, part.weights)[own]
        for key, part in merged.items()
        for own in [cells_of[key]]
    ]
    plain = np.concatenate([part.weights for part in merged.values()])
    means = np.bincount(cell_of, plain * points.log_ratio[:, 0]) / np.bincount(cell_of, plain)
    return Estimate(
        cells,
        terms,
        covariance,
        means,
        fixed_terms,
        fixed_variances,
        misfit,
        points,
        np.concatenate(weights),
    )


def _sizes(weights: Floats, cell_of: Integers, cells: int) -> Floats:
    """The effective number of points in each cell."""
    sums, squares = (np.bincount(cell_of, weights**power, cells) for power in (1, 2))
    return sums**2 / np.maximum(squares, 1e-300)


def equal_weight_draws(
    chains: Sequence[Estimate], fewest: int, rng: np.random.Generator
) -> list[Draws]:
    """As many draws from each chain as are nearly all distinct, in random order."""
    size = max(int(0.7 * np.mean([_effective_size(chain.weights) for chain in chains])), fewest)
    draws = []
    for chain in chains:
        marks = (np.arange(size) + rng.random()) / size * chain.weights.sum()
        chosen = np.searchsorted(np.cumsum(chain.weights), marks).clip(max=chain.weights.size - 1)
        draws.append(taken(chain.points, rng.permutation(chosen)))
    return draws
