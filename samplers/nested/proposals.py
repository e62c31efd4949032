"""Fitting the engine's moves, and the length of the walks, to a shrinking volume."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from samplers.chain import Runner
from samplers.clustering import learn
from samplers.draws import Draws, Tally
from samplers.joint_learning import learn_joint, no_joint_models
from samplers.nested.bridge import Points
from samplers.nested.counts import Scope, counted_kinds
from samplers.nested.pilot import Pilot
from samplers.nested.relocate import birth_or_relocate
from samplers.nested.walk import BLUR
from samplers.sweep import Ladder
from samplers.target import Floats, Gaussians, Target
from samplers.tuning import schedule, tuned_steps

_FEWEST_SWEEPS, _FIRST_SWEEPS, _MOST_SWEEPS = 6.0, 8.0, 12.0
_WANTED_CORRELATION = 0.2
_STEEPEST = 8.0
_PRIOR_PRECISION = 12.0
_JOINT_SHARE = 0.5
_UNTEMPERED_SHARE = 0.4
_FEWEST_STATES, _STATES_PER_PARAMETER = 150, 40


class Proposals(NamedTuple):
    recent: Draws  # states that walks passed
    mean_counts: Floats  # [1, kind]
    steps: Floats  # [1, move]
    sweeps: float
    effort: float

    @property
    def walk_sweeps(self) -> int:
        return round(self.sweeps * self.effort)


def first_proposals(pilot: Pilot, effort: float) -> Proposals:
    tuning = pilot.tuning
    nothing = pilot.best.selected(np.zeros(pilot.best.length, bool))
    return Proposals(nothing, tuning.mean_counts, tuning.steps, _FIRST_SWEEPS, effort)


def _slope(levels: Floats) -> float:
    """-d ln X / d ln L: the beta whose tempered posterior lies where the live points are."""
    rise = float(np.quantile(levels, 1 - 1 / math.e) - levels.min())
    return min(1 / rise, _STEEPEST) if rise > 100 * BLUR else 1.0


def _guides(peaks: Gaussians, suggested: Gaussians, cooling: list[float]) -> Gaussians:
    """The pilot's kernels, widened to each share of their precision, and the model's own."""
    prior = _PRIOR_PRECISION * np.eye(peaks.means.shape[1])
    parts = [peaks._replace(precisions=c * peaks.precisions + (1 - c) * prior) for c in cooling]
    parts = [
        part._replace(weights=part.weights / part.weights.sum()) for part in [*parts, suggested]
    ]
    return Gaussians(*map(np.concatenate, zip(*parts, strict=True)))


def ladder_for(
    runner: Runner, scope: Scope, proposals: Proposals, reached: tuple[Points, float] | None
) -> Ladder:
    """A ladder of one rung for a stage.

    `reached` is the live points and the pilot's typical `log_ratio`, or None at the prior.
    """
    target, tuning, beta = runner.target, runner.tuning, 0.0
    learned, suggested = list(tuning.learned), list(tuning.suggested)
    if reached:
        beta, gap = _slope(reached[0].levels), reached[1] - reached[0].states.log_ratio.min()
    for index, kind in enumerate(target.kinds):
        if kind.tempered and kind.shape_dimension:
            learned[index] = learn(proposals.recent.components(0, index)[:, : kind.shape_dimension])
            if reached:
                # A peak that the live points have yet to meet clears the floor out to the second.
                cooling = [min(beta, 1.0), kind.dimension / (kind.dimension + 2 * max(gap, 0.0))]
                suggested[index] = _guides(tuning.learned[index].kernels, suggested[index], cooling)
    joint = no_joint_models(target.kinds)
    if proposals.recent.length:
        joint = learn_joint(target.kinds, [proposals.recent], joint)
    tuning = tuning._replace(
        joint=joint,
        joint_share=_JOINT_SHARE * bool(joint.learned),
        betas=np.array([beta]),
        mean_counts=proposals.mean_counts,
        steps=proposals.steps,
        learned=learned,
        suggested=suggested,
    )
    ladder = Runner(target, tuning, runner).ladder()
    _confine(target, ladder, scope)
    _ration_untempered(target, ladder)
    return ladder


def _confine(target: Target, ladder: Ladder, scope: Scope) -> None:
    """Impose the scope's counts and tilts."""
    rules, moves = list(ladder.replicas[0].kinds), list(ladder.moves)
    for kind in counted_kinds(target):
        rules[kind] = scope.rules(target, kind)
    for index, (kind, move) in enumerate(schedule(target.kinds)):
        if rules[kind].fewest == rules[kind].most and move.name == "split_or_merge":
            ladder.tries[0, index] = 0
        if move.name == "birth_or_death" and target.kinds[kind].tempered:
            moves[index] = birth_or_relocate
    ladder.replicas[0].kinds, ladder.moves = rules, moves


def _ration_untempered(target: Target, ladder: Ladder) -> None:
    """The floor hardly binds these kinds, so together they get fewer tries than the others."""
    tempered = np.array([kind.tempered for kind in target.kinds])[ladder.move_kinds]
    tries = ladder.tries[0]
    if not tempered.all():
        tries[~tempered] *= min(
            max(_UNTEMPERED_SHARE * tries[tempered].sum(), 2.0) / tries[~tempered].sum(), 1.0
        )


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
    mean_counts, kinds = visited.counts.mean(axis=0), target.kinds
    whole = sum(
        n * kind.dimension for n, kind in zip(mean_counts[0], kinds, strict=True) if kind.joint
    )
    largest = max([whole, *(kind.shape_dimension for kind in kinds if kind.tempered)])
    wanted = max(_FEWEST_STATES, _STATES_PER_PARAMETER * largest)
    recent = proposals.recent.extended(visited)
    age = np.arange(recent.length)[::-1]
    recent = recent.selected(age < np.clip(visited.length, wanted, 4 * wanted))
    tally = Tally(ladder.attempts, ladder.acceptances, ladder.rejected_swaps, ladder.sweeps, 0)
    sweeps = proposals.sweeps
    if memory is not None:
        wanted_memory = _WANTED_CORRELATION**proposals.effort
        sweeps = np.clip(sweeps * math.exp(memory - wanted_memory), _FEWEST_SWEEPS, _MOST_SWEEPS)
    steps = tuned_steps(target.kinds, proposals.steps, tally)
    return Proposals(recent, mean_counts, steps, float(sweeps), proposals.effort)
