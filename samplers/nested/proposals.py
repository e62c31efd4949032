"""Fitting the engine's moves, and the length of the walks, to a shrinking volume."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from samplers.chain import Runner, rules_of
from samplers.clustering import fit_kernels
from samplers.draws import Draws, Integers, Tally
from samplers.nested.pilot import Pilot
from samplers.sweep import Ladder
from samplers.target import Floats, Gaussians, Target
from samplers.tuning import Learned, schedule, tuned_steps

_FEWEST_SWEEPS, _FIRST_SWEEPS, _MOST_SWEEPS = 6.0, 8.0, 40.0
_WANTED_CORRELATION = 0.1
_STEEPEST = 8.0
_PRIOR_PRECISION = 12.0
_COUNT_MOVES = ("birth_or_death", "split_or_merge")


class Proposals(NamedTuple):
    shapes: list[Floats]  # [kind]: those that walks passed lately
    mean_counts: Floats  # [1, kind]
    steps: Floats  # [1, move]
    sweeps: float
    effort: float

    @property
    def walk_sweeps(self) -> int:
        return round(self.sweeps * self.effort)


def first_proposals(pilot: Pilot, effort: float) -> Proposals:
    tuning = pilot.tuning
    shapes = [learned.history.shapes[:0] for learned in tuning.learned]
    return Proposals(shapes, tuning.mean_counts, tuning.steps, _FIRST_SWEEPS, effort)


def _slope(log_ratios: Floats) -> float:
    """-d ln X / d ln L: the beta whose tempered posterior lies where the live points are."""
    rise = np.quantile(log_ratios, 1 - 1 / math.e) - log_ratios.min()
    return 1 / max(float(rise), 1 / _STEEPEST)


def _guides(peaks: Gaussians, suggested: Gaussians, cooling: list[float]) -> Gaussians:
    """The pilot's kernels, widened to each share of their precision, and the model's own."""
    prior = _PRIOR_PRECISION * np.eye(peaks.means.shape[1])
    parts = [peaks._replace(precisions=c * peaks.precisions + (1 - c) * prior) for c in cooling]
    parts = [
        part._replace(weights=part.weights / part.weights.sum()) for part in [*parts, suggested]
    ]
    return Gaussians(*map(np.concatenate, zip(*parts, strict=True)))


def ladder_for(
    runner: Runner, counts: Integers, proposals: Proposals, level: tuple[Draws, float] | None
) -> Ladder:
    """A ladder of one rung for a stage. A negative count is free.

    `level` is the live points and the pilot's typical `log_ratio`, or None at the prior.
    """
    target, tuning, beta = runner.target, runner.tuning, 0.0
    learned, suggested = list(tuning.learned), list(tuning.suggested)
    if level:
        beta, gap = _slope(level[0].log_ratio), level[1] - level[0].log_ratio.min()
    for index, kind in enumerate(target.kinds):
        if kind.tempered:
            learned[index] = Learned(*fit_kernels(proposals.shapes[index]))
            if level:
                # A peak that the live points have yet to meet clears the floor out to the second.
                cooling = [min(beta, 1.0), kind.dimension / (kind.dimension + 2 * max(gap, 0.0))]
                suggested[index] = _guides(tuning.learned[index].kernels, suggested[index], cooling)
    tuning = tuning._replace(
        betas=np.array([beta]),
        mean_counts=np.where(counts < 0, proposals.mean_counts, counts),
        steps=proposals.steps,
        learned=learned,
        suggested=suggested,
    )
    ladder = Runner(target, tuning, runner).ladder()
    _hold_counts(target, ladder, counts)
    _ration_untempered(target, ladder)
    return ladder


def _hold_counts(target: Target, ladder: Ladder, counts: Integers) -> None:
    ladder.replicas[0].kinds = [
        rules_of(kind if count < 0 else replace(kind, count_prior=np.arange(count + 1) == count))
        for kind, count in zip(target.kinds, counts, strict=True)
    ]
    for move, (kind, described) in enumerate(schedule(target.kinds)):
        if counts[kind] == 0 or (counts[kind] > 0 and described.name in _COUNT_MOVES):
            ladder.tries[0, move] = 0


def _ration_untempered(target: Target, ladder: Ladder) -> None:
    """The floor hardly binds these kinds, so together they get no more tries than the others."""
    tempered = np.array([kind.tempered for kind in target.kinds])[ladder.move_kinds]
    tries = ladder.tries[0]
    if not tempered.all():
        tries[~tempered] *= min(max(tries[tempered].sum(), 1.0) / tries[~tempered].sum(), 1.0)


def _summaries(target: Target, points: Draws) -> Floats:
    """Label-free numbers [point, number]: the rank of ln L, counts, and sums of parameters."""
    columns = [np.argsort(np.argsort(points.log_ratio[:, 0], kind="stable"))]
    for index, kind in enumerate(target.kinds):
        if kind.tempered:
            counts = points.counts[:, 0, index]
            rows = points.components(0, index)[:, : kind.dimension] - 0.5
            sums = np.zeros((points.length, kind.dimension))
            np.add.at(sums, np.repeat(np.arange(points.length), counts), rows)
            columns += [counts, *sums.T]
    return np.column_stack(columns)


def correlation(target: Target, starts: Draws, ends: Draws) -> float | None:
    """How much walks remember of where they began, if there are enough of them to tell."""
    before, after = (_summaries(target, points) for points in (starts, ends))
    varies = (np.ptp(before, axis=0) > 0) & (np.ptp(after, axis=0) > 0)
    if starts.length < 10:
        return None
    before, after = (side[:, varies] - side[:, varies].mean(axis=0) for side in (before, after))
    return float(np.mean((before * after).mean(axis=0) / (before.std(axis=0) * after.std(axis=0))))


def relearned(
    target: Target, proposals: Proposals, ladder: Ladder, visited: Draws, memory: float | None
) -> Proposals:
    """Adapt to a finished stage, whose walks passed `visited` and had the correlation `memory`.

    Kernels fitted to the live points themselves would favour exactly the points that walks start
    from, which biases ln Z. States from the middle of many walks do not.
    """
    mean_counts, shapes = visited.counts.mean(axis=0), list(proposals.shapes)
    for index, kind in enumerate(target.kinds):
        if kind.tempered and kind.shape_dimension:
            new = visited.components(0, index)[:, : kind.shape_dimension]
            new = new[np.sort(np.unique(new.sum(axis=1), return_index=True)[1])]
            wanted = int(max(mean_counts[0, index], 1) * max(150, 40 * kind.shape_dimension))
            shapes[index] = np.concatenate([shapes[index], new])[
                -np.clip(len(new), wanted, 4 * wanted) :
            ]
    tally = Tally(ladder.attempts, ladder.acceptances, ladder.rejected_swaps, ladder.sweeps, 0)
    sweeps = proposals.sweeps
    if memory is not None:
        wanted_memory = _WANTED_CORRELATION**proposals.effort
        sweeps = np.clip(sweeps * math.exp(memory - wanted_memory), _FEWEST_SWEEPS, _MOST_SWEEPS)
    steps = tuned_steps(target.kinds, proposals.steps, tally)
    return Proposals(shapes, mean_counts, steps, float(sweeps), proposals.effort)
