"""Which runs come next. It is decided from finished runs alone, never from the clock."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from samplers.nested.combine import estimate, groups
from samplers.nested.counts import Cell, Scope, counted_kinds, log_prior, tilt_table
from samplers.nested.pilot import MAX_DIMENSION, Pilot
from samplers.nested.run import Run
from samplers.settings import Settings
from samplers.target import Target

NEGLIGIBLE = 0.003
"""The climb passes no count whose posterior, against the likeliest one's, is below this."""

_FIRST_CELLS, _MOST_CELLS = 8, 60
_FIXED_LIVE, _FEWEST_SHARED_LIVE, _MOST_SHARED_LIVE = 25, 64, 2000
_STREAM = 2  # the engine's chains and suggestions take 0 and 1


def _neighbours(target: Target, cell: Cell) -> Iterator[Cell]:
    """The nearest allowed counts above and below, in each kind."""
    for column, kind in enumerate(counted_kinds(target)):
        allowed = np.flatnonzero(target.count_probabilities(kind))
        place = np.searchsorted(allowed, cell[column])
        for count in allowed[max(place - 1, 0) : place + 2].tolist():
            yield (*cell[:column], count, *cell[column + 1 :])


def _fits(target: Target, cell: Cell) -> bool:
    counts = {i: kind.fewest for i, kind in enumerate(target.kinds) if kind.tempered}
    counts |= zip(counted_kinds(target), cell, strict=True)
    return sum(target.kinds[i].dimension * n for i, n in counts.items()) <= 2 * MAX_DIMENSION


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


def affordable(target: Target, cells: Sequence[Cell], runs: Sequence[Run]) -> list[Cell]:
    """Those of `cells` within the limits."""
    room = _MOST_CELLS - len(groups(target, runs))
    return [cell for cell in cells if _fits(target, cell)][: max(room, 0)]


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
    so_far, typical = estimate(target, runs), pilot.typical_counts[counted_kinds(target)]
    for cell in cells:
        scope = Scope(tilt_table(target, [{count: 0.0} for count in cell]), is_shared=False)
        if np.all(cell >= typical):
            rival = so_far.log_evidence - log_prior(target, cell) if so_far else -np.inf
            scope = scope._replace(peak=pilot.typical_log_ratio, rival=rival)
        runs += _runs(settings, scope, live, effort, len(runs))
    return runs


def _shared_scope(target: Target, pilot: Pilot, runs: Sequence[Run]) -> Scope:
    """The span of the counts that are not negligible, each tilted by its mean `log_ratio`."""
    so_far = estimate(target, [run for run in runs if not run.scope.is_shared])
    if so_far is None:
        tilts = [{int(pilot.typical_counts[kind]): 0.0} for kind in counted_kinds(target)]
        return Scope(tilt_table(target, tilts), True, pilot.typical_log_ratio)
    chances, means = so_far.probabilities + 1e-300, so_far.mean_log_ratios
    tilts, overall = [], chances @ means
    for counts in np.transpose(so_far.cells):
        likely = counts[chances > NEGLIGIBLE * chances.max()]
        span = np.unique(counts[(likely.min() <= counts) & (counts <= likely.max())]).tolist()
        tilts.append(
            {n: np.average(means, weights=chances * (counts == n)) - overall for n in span}
        )
    return Scope(tilt_table(target, tilts), True, overall)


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
