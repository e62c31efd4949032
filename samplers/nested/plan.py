"""Which runs come next. It is decided from finished runs alone, never from the clock."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from samplers.nested.combine import Estimate, estimate, groups
from samplers.nested.counts import Cell, Scope, counted_kinds, log_prior, tilt_table
from samplers.nested.pilot import Pilot
from samplers.nested.run import Run
from samplers.settings import Settings
from samplers.target import Target

NEGLIGIBLE = 0.003
"""The climb passes no count whose posterior, against the likeliest one's, is below this."""

_TILTED = 0.05  # the same share, for the highest count that gets a tilt of its own
_FIRST_CELLS, _MOST_CELLS = 8, 24
_CLIMBING_CALLS = 500_000  # for each chain
_FIXED_LIVE, _FEWEST_SHARED_LIVE, _MOST_SHARED_LIVE = 25, 64, 2000
_STREAM = 2  # the engine's chains and suggestions take 0 and 1


def _neighbours(target: Target, cell: Cell) -> Iterator[Cell]:
    """The nearest allowed counts above and below, in each kind."""
    for column, kind in enumerate(counted_kinds(target)):
        allowed = np.flatnonzero(target.count_probabilities(kind))
        place = np.searchsorted(allowed, cell[column])
        for count in allowed[max(place - 1, 0) : place + 2].tolist():
            yield (*cell[:column], count, *cell[column + 1 :])


def cells_wanted(target: Target, pilot: Pilot, runs: Sequence[Run]) -> list[Cell]:
    """Counts yet to be run: up to the pilot's, and then next to any that is not negligible."""
    kinds, fixed = counted_kinds(target), [run for run in runs if not run.scope.is_shared]
    if not kinds:
        return []
    done, so_far = groups(target, fixed), estimate(target, fixed)
    if not done:
        ranges = [
            range(target.kinds[kind].fewest, pilot.typical_counts[kind] + 1) for kind in kinds
        ]
        cells = [cell for cell in itertools.product(*ranges) if log_prior(target, cell) > -np.inf]
        return sorted(cells, key=sum)[-_FIRST_CELLS:]
    if so_far is None:
        return []
    likely = so_far.probabilities > NEGLIGIBLE * so_far.probabilities.max()
    near = (_neighbours(target, cell) for cell in itertools.compress(so_far.cells, likely))
    return sorted(set(itertools.chain(*near)) - set(done))


def affordable(settings: Settings, cells: Sequence[Cell], runs: Sequence[Run]) -> list[Cell]:
    """Those of `cells` that the climb has the means for. Shared runs must cover the rest."""
    fixed = [run for run in runs if not run.scope.is_shared]
    if sum(run.likelihood_calls for run in fixed) > _CLIMBING_CALLS * settings.chains:
        return []
    return list(cells[: _MOST_CELLS - len(fixed) // settings.chains])


def _fewest_live(target: Target) -> int:
    return 2 * max((kind.dimension for kind in target.kinds if kind.tempered), default=0)


def _runs(settings: Settings, scope: Scope, live: int, effort: float, first: int) -> list[Run]:
    seeds = (
        np.random.SeedSequence(settings.seed, spawn_key=(_STREAM, round(effort), first + chain))
        for chain in range(settings.chains)
    )
    states = (dict(np.random.default_rng(seed).bit_generator.state) for seed in seeds)
    return [Run(scope, chain, live, effort, state) for chain, state in enumerate(states)]


def with_fixed_runs(
    target: Target,
    settings: Settings,
    pilot: Pilot,
    runs: Sequence[Run],
    cells: Sequence[Cell],
    effort: float,
) -> list[Run]:
    runs, live = list(runs), max(_FIXED_LIVE, _fewest_live(target))
    so_far, kinds = estimate(target, runs), counted_kinds(target)
    for cell in cells:
        scope = Scope(tilt_table(target, [{count: 0.0} for count in cell]), is_shared=False)
        peak = pilot.typical_log_ratio_at(kinds, cell)
        if np.all(cell >= pilot.typical_counts[kinds]):
            peak = max(peak, pilot.typical_log_ratio)
        rival = so_far.log_evidence - log_prior(target, cell) if so_far else -np.inf
        scope = scope._replace(peak=peak, rival=rival)
        runs += _runs(settings, scope, live, effort, len(runs))
    return runs


def _shared_scope(target: Target, pilot: Pilot, runs: Sequence[Run]) -> Scope:
    """From the lowest count that is not negligible to well above the highest that was seen.

    Likely counts are tilted by their mean `log_ratio`. Tilting the rest as well would keep a run
    at its highest and dearest count until its end.
    """
    so_far = estimate(target, [run for run in runs if not run.scope.is_shared])
    kinds = counted_kinds(target)
    if so_far is None:
        tilts = [{int(pilot.typical_counts[kind]): 0.0} for kind in kinds]
        return Scope(tilt_table(target, tilts), True, pilot.typical_log_ratio)
    chances, means = so_far.probabilities + 1e-300, so_far.mean_log_ratios
    tilts, overall = [], float(chances @ means)
    for kind, counts in zip(kinds, np.transpose(so_far.cells), strict=True):
        lowest = counts[chances > NEGLIGIBLE * chances.max()].min()
        highest = max(counts.max(), *(draws.counts[:, 0, kind].max() for draws in pilot.posterior))
        known = np.unique(counts[counts <= counts[chances > _TILTED * chances.max()].max()])
        typical = [np.average(means, weights=chances * (counts == n)) - overall for n in known]
        allowed = np.flatnonzero(target.count_probabilities(kind))
        span = allowed[(lowest <= allowed) & (allowed <= 1.5 * highest + 3)]
        tilts.append(dict(zip(span.tolist(), np.interp(span, known, typical), strict=True)))
    return Scope(tilt_table(target, tilts), True, overall)


def uncovered(target: Target, pilot: Pilot, runs: Sequence[Run], found: Estimate) -> list[Cell]:
    """Counts that no run allowed, although they are next to ones that matter."""
    if not runs[-1].scope.is_shared:
        return cells_wanted(target, pilot, runs)
    tilts, kinds = runs[-1].scope.tilts, counted_kinds(target)
    likely = found.probabilities > _TILTED * found.probabilities.max()
    near = (_neighbours(target, cell) for cell in itertools.compress(found.cells, likely))
    missing = set(itertools.chain(*near)) - set(groups(target, runs))
    return sorted(cell for cell in missing if np.isinf(tilts[kinds, cell]).any())


def with_shared_runs(
    target: Target,
    settings: Settings,
    pilot: Pilot,
    runs: Sequence[Run],
    growth: float,
    effort: float,
) -> list[Run]:
    """Add runs over all the likely counts, enough to multiply the precision by `growth`."""
    held = sum(run.live_count for run in runs if run.scope.is_shared) / settings.chains
    live = held * (np.clip(1.2 * growth, 1.5, 4.0) - 1)
    if not held:
        live = 0.6 * settings.effective_samples / settings.chains
    live = min(max(math.ceil(live), _FEWEST_SHARED_LIVE, _fewest_live(target)), _MOST_SHARED_LIVE)
    return [*runs, *_runs(settings, _shared_scope(target, pilot, runs), live, effort, len(runs))]
