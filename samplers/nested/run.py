"""One nested run, in stages. Each is a pure function of the run, so any worker gives the same."""

from __future__ import annotations

import math
import time
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from samplers.chain import Runner
from samplers.draws import Draws, Integers
from samplers.errors import RunError
from samplers.nested.bridge import Layout, Points, replace_worst
from samplers.nested.counts import Scope
from samplers.nested.integral import Record
from samplers.nested.pilot import Pilot
from samplers.nested.proposals import Proposals, correlation, first_proposals, ladder_for, relearned
from samplers.nested.walk import draw_levels, walk
from samplers.sweep import Ladder
from samplers.target import Floats, Target

_LONGEST_STAGE = 200
_LOG_REMAINDER = math.log(0.05)  # of Z, which the last live points may hold
_LOG_NEGLIGIBLE = -10.0  # lighter dead points, against the heaviest, keep only their likelihood
_MOST_PRIOR_DRAWS = 100_000


class Run(NamedTuple):
    scope: Scope
    chain: int
    live_count: int
    effort: float  # lengthens the walks
    random_state: dict[str, Any]
    record: Record | None = None  # None until the run begins
    live: Points | None = None  # None again once it ends
    proposals: Proposals | None = None
    kept: Draws | None = None
    kept_places: Integers | None = None  # in the record
    sweeps: int = 0
    likelihood_calls: int = 0

    @property
    def is_finished(self) -> bool:
        return self.record is not None and self.live is None


class Stages:
    """Advances any run of one target. Threads may share it."""

    def __init__(self, target: Target, pilot: Pilot) -> None:
        self.target, self.pilot, self.runner = target, pilot, Runner(target, pilot.tuning)
        self.typical_log_ratio = pilot.typical_log_ratio

    def advance(self, run: Run, seconds: float) -> Run:
        deadline, rng = time.monotonic() + seconds, np.random.default_rng(0)
        rng.bit_generator.state = run.random_state
        while not run.is_finished:
            run = self._begin(run, rng) if run.record is None else self._stage(run, rng)
            if run.live is not None and self._remaining_depth(run) <= 0:
                run = _buried(run, run.live, replaced=False)._replace(live=None, proposals=None)
            if time.monotonic() > deadline:
                break
        return run._replace(random_state=dict(rng.bit_generator.state))

    def _prior_draws(
        self, run: Run, size: int, rng: np.random.Generator
    ) -> tuple[Integers, Floats]:
        """Counts and rows: tempered kinds from their priors, and the others from the pilot."""
        kinds, base = self.target.kinds, self.pilot.base[run.chain]
        sources = rng.permutation(max(size, base.length))[:size] % base.length
        borrowed = taken(base, sources)
        counts = borrowed.counts[:, 0].copy()
        for index, kind in enumerate(kinds):
            if kind.tempered:
                prior = special.softmax(run.scope.log_weights(self.target, index))
                counts[:, index] = rng.choice(prior.size, size, p=prior)
        kind_of_row = np.repeat(np.tile(np.arange(len(kinds)), size), counts.ravel())
        rows = np.zeros((kind_of_row.size, base.rows.shape[1]))
        for index, kind in enumerate(kinds):
            if kind.tempered:
                drawn = self.target.draw_allowed(index, int(counts[:, index].sum()), rng)
            else:
                drawn = borrowed.components(0, index)
            rows[kind_of_row == index, : drawn.shape[1]] = drawn
        return counts, rows

    def _begin(self, run: Run, rng: np.random.Generator) -> Run:
        """Draw from the prior until there are enough points of non-zero likelihood."""
        proposals = first_proposals(self.pilot, run.effort)
        ladder = ladder_for(self.runner, run.scope, proposals, None)
        live, drawn = None, 0
        while live is None or (live.length < run.live_count and drawn < _MOST_PRIOR_DRAWS):
            size = max(run.live_count, min(drawn, 2000))
            points = walk(ladder, *self._prior_draws(run, size, rng), -np.inf, 0, rng).ends
            if np.isinf(points.log_base).any():
                raise RunError("nested sampling needs draw_allowed to meet the model's constraints")
            points = points.selected(points.log_ratio[:, 0] > -np.inf)
            live, drawn = points if live is None else live.extended(points), drawn + size
        found = live.length
        run = run._replace(
            record=Record(np.empty(0), run.live_count * (found > 0), 0, found, drawn),
            kept=live.selected(np.zeros(found, bool)),
            kept_places=np.empty(0, np.int64),
        )
        if not found:
            return run._replace(likelihood_calls=drawn)
        live = taken(live, np.arange(run.live_count) % found)
        # This parts the points that began as copies, and gives the first states to learn from.
        live, visited = walk(
            ladder, live.counts[:, 0], live.rows, -np.inf, proposals.walk_sweeps, rng
        )
        proposals = relearned(self.target, proposals, ladder, visited, None)
        levels = draw_levels(run.scope.tilted(live), -np.inf, rng)
        return _charged(run, ladder)._replace(live=Points(live, levels), proposals=proposals)

    def _stage(self, run: Run, rng: np.random.Generator) -> Run:
        """Shrink the prior volume by up to a factor e, and then learn the proposals again."""
        assert run.live is not None and run.proposals is not None
        ladder = ladder_for(
            self.runner, run.scope, run.proposals, (run.live, self.typical_log_ratio)
        )
        sweeps, batches = run.proposals.walk_sweeps, []

        def walker(starts: Draws, floor: float) -> Points:
            ends, visited = walk(ladder, starts.counts[:, 0], starts.rows, floor, sweeps, rng)
            batches.append((starts, ends, visited))
            return Points(ends, draw_levels(run.scope.tilted(ends), floor, rng))

        iterations = min(run.live_count, _LONGEST_STAGE)
        dead, live = replace_worst(run.live, iterations, walker, _layout(ladder), rng)
        starts, ends, visited = map(joined, zip(*batches, strict=True))
        memory = correlation(self.target, starts, ends)
        proposals = relearned(self.target, run.proposals, ladder, visited, memory)
        run = _buried(_charged(run, ladder), dead, replaced=True)
        return run._replace(live=live, proposals=proposals)

    def _remaining_depth(self, run: Run) -> float:
        """How far ln X must still fall if the likelihood rises to the highest known, no further."""
        assert run.live is not None and run.record is not None
        scope, depth = run.scope, run.record.replaced / run.live_count
        tilted = scope.tilted(run.live.states)
        if max(tilted.max(), scope.peak) - tilted.min() < 1e-9 + 1e-14 * abs(tilted.max()):
            return 0.0
        if not depth:
            return np.inf
        log_evidence = np.logaddexp.reduce(_rough_log_weights(run.record))
        excess = max(tilted.max() - log_evidence, scope.peak - max(log_evidence, scope.rival))
        return excess - depth - _LOG_REMAINDER

    def fraction(self, run: Run) -> float:
        """A rough share of the run that is done."""
        if run.record is None or run.live is None:
            return float(run.is_finished)
        depth = run.record.replaced / run.live_count
        return depth / (depth + 3 * math.log1p(self._remaining_depth(run)))


def joined(parts: tuple[Draws, ...] | list[Draws]) -> Draws:
    arrays = zip(*(part[:-1] for part in parts), strict=True)
    return Draws._make([*map(np.concatenate, arrays), 1])


def taken(points: Draws, chosen: Integers) -> Draws:
    sizes = points.counts.sum(axis=(1, 2))
    shifts = np.cumsum(sizes)[chosen] - np.cumsum(sizes[chosen])
    rows = points.rows[np.arange(sizes[chosen].sum()) + np.repeat(shifts, sizes[chosen])]
    return Draws._make([*(array[chosen] for array in points[:-2]), rows, 1])


def _layout(ladder: Ladder) -> Layout:
    replica = ladder.replicas[0]
    capacity = sum(rules.most for rules in replica.kinds)
    return Layout(replica.counts.size, replica.observables.size, capacity, replica.values.shape[1])


def _charged(run: Run, ladder: Ladder) -> Run:
    calls = run.likelihood_calls + ladder.likelihood_calls
    return run._replace(sweeps=run.sweeps + ladder.sweeps, likelihood_calls=calls)


def _rough_log_weights(record: Record) -> Floats:
    deaths = np.minimum(np.arange(record.levels.size), record.replaced)
    return record.levels - deaths / record.live_count - math.log(record.live_count)


def _buried(run: Run, dead: Points, *, replaced: bool) -> Run:
    """Add points to the record, and forget the states that can no longer be drawn."""
    assert run.record is not None and run.kept is not None and run.kept_places is not None
    before = run.record.levels.size
    record = run.record._replace(
        levels=np.concatenate([run.record.levels, dead.levels]),
        replaced=run.record.replaced + replaced * dead.levels.size,
    )
    log_weights = _rough_log_weights(record)
    places = np.concatenate([run.kept_places, before + np.arange(dead.levels.size)])
    keep = log_weights[places] > log_weights.max() + _LOG_NEGLIGIBLE
    kept = run.kept.extended(dead.states).selected(keep)
    return run._replace(record=record, kept=kept, kept_places=places[keep])
