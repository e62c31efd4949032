"""All that warm-up adapts. It changes only between rounds, and never once sampling has begun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from samplers.clustering import Learned, learn
from samplers.draws import Draws, Integers, Tally
from samplers.joint_learning import JointModels, learn_joint, no_joint_models
from samplers.ladder import first_betas, tuned_betas
from samplers.mixture import with_tails
from samplers.moves import JOINT_MOVES, moves_for
from samplers.target import Floats, Gaussians, Kind, Move, Target

_SUGGESTED_SHARE = 0.35
_LARGEST_STEP = 4.0
_WARM_BETA = 0.4
_HOTTEST_RUNGS = 4
_MOST_FREED, _FREED_SHARE = 6, 0.5


class Tuning(NamedTuple):
    betas: Floats
    mean_counts: Floats  # [rung, kind]
    steps: Floats  # [rung, move]
    learned: list[Learned]
    learned_index: Integers  # [rung, kind]
    suggested: list[Gaussians]  # [kind]
    joint: JointModels
    joint_share: float  # of the cold rung's tries

    def proposal(self, index: int, kind: int, *, defensive: bool = False) -> Learned:
        """Learned kernels followed by the suggested ones."""
        (learned, history), suggested = self.learned[index], self.suggested[kind]
        if defensive:
            learned = _defensive(learned)
        shares = ((learned, 1 - _SUGGESTED_SHARE), (suggested, _SUGGESTED_SHARE))
        parts = [
            part._replace(weights=share * part.weights / part.weights.sum())
            for part, share in shares
        ]
        return Learned(_joined(parts), history)


def _defensive(kernels: Gaussians) -> Gaussians:
    """Favour rare kernels, and add copies that reach where warm-up has not been.

    Besides wider ones, there are copies with one parameter drawn as from its prior: a faint
    component seen in one place can often turn up, much the same, in any other.
    """
    kernels = kernels._replace(weights=np.sqrt(kernels.weights))
    parts, dimension = [with_tails(kernels)], kernels.means.shape[1]
    for free in range(dimension if 1 < dimension <= _MOST_FREED else 0):
        means, covariances = kernels.means.copy(), 2 * np.linalg.inv(kernels.precisions)
        means[:, free] = 0.5
        covariances[:, free] = covariances[:, :, free] = 0.15 * np.eye(dimension)[free]
        weights = _FREED_SHARE / dimension * kernels.weights
        parts.append(Gaussians(weights, means, np.linalg.inv(covariances)))
    return _joined(parts)


def _joined(parts: Sequence[Gaussians]) -> Gaussians:
    return Gaussians(*map(np.concatenate, zip(*parts, strict=True)))


def schedule(kinds: Sequence[Kind]) -> list[tuple[int, Move]]:
    """Every move of a sweep, with the index of its kind."""
    own = [(index, move) for index, kind in enumerate(kinds) for move in moves_for(kind)]
    joint = [index for index, kind in enumerate(kinds) if kind.joint]
    return own + [(index, move) for index in joint[:1] for move in JOINT_MOVES]


def tries_per_sweep(kinds: Sequence[Kind], tuning: Tuning) -> Floats:
    """[rung, move]. Fixed in advance: a number that followed the count would bias it."""
    spare = [kind.fewest < kind.most for kind in kinds]
    effort = (tuning.mean_counts + spare) * [max(1, kind.shape_dimension / 5) for kind in kinds]
    effort[1:] *= [kind.hot_effort for kind in kinds]
    effort[1:][-_HOTTEST_RUNGS:] *= [kind.hottest_effort for kind in kinds]
    moves = schedule(kinds)
    tries = np.stack([move.rate * effort[:, index] for index, move in moves], axis=1)
    is_joint = np.array([move in JOINT_MOVES for _, move in moves])
    if is_joint.any():
        tries[:, is_joint] = 0
        shared = [kinds[index].joint for index, _ in moves]
        given = tuning.joint_share * tries[0, shared].sum()
        tries[0, shared] *= 1 - tuning.joint_share
        tries[0, is_joint] = [given * move.rate for move in JOINT_MOVES]
    return tries


def first_tuning(target: Target, mean_counts: Floats) -> Tuning:
    betas = first_betas(target.max_rungs, target.hottest_beta)
    nothing = [learn(np.empty((0, max(kind.shape_dimension, 1)))) for kind in target.kinds]
    return Tuning(
        betas=betas,
        mean_counts=np.tile(mean_counts, (betas.size, 1)),
        steps=np.ones((betas.size, len(schedule(target.kinds)))),
        learned=nothing,
        learned_index=np.tile(np.arange(len(nothing)), (betas.size, 1)),
        suggested=[learned.kernels for learned in nothing],
        joint=no_joint_models(target.kinds),
        joint_share=0.0,
    )


def with_suggestions(
    tuning: Tuning, kinds: Sequence[Kind], suggestions: Mapping[str, Gaussians]
) -> Tuning:
    suggested = list(tuning.suggested)
    for name, kernels in suggestions.items():
        index = [kind.name for kind in kinds].index(name)
        suggested[index] = Gaussians(*(field[kernels.weights > 0] for field in kernels))
    return tuning._replace(suggested=suggested)


def adapt(
    target: Target, tuning: Tuning, chains: Sequence[Draws], tally: Tally
) -> tuple[Tuning, Integers]:
    """Tune to a finished round. Also returns the old rung that each new one takes after."""
    betas, parents = tuned_betas(tuning.betas, tally.swap_rejection, target.max_rungs)
    # The start of a round still remembers the tuning, or the search, before it.
    settled = [draws.selected(np.arange(draws.length) >= draws.length // 4) for draws in chains]
    sources: dict[tuple[int, int], int] = {}
    learned_index = np.array(
        [
            [
                sources.setdefault((rung if kind.tempered else 0, index), len(sources))
                for index, kind in enumerate(target.kinds)
            ]
            for rung in parents
        ]
    )
    mean_counts = np.mean([draws.counts.mean(axis=0) for draws in settled], axis=0)
    learned = [
        _learn_shapes(settled, rung, index, target.kinds[index], tuning.learned[past])
        for rung, index in sources
        for past in [tuning.learned_index[rung, index]]
    ]
    # The next rung up shows more often the rare states in which a cold chain would stick.
    is_plain = all(not kind.amplitudes for kind in target.kinds if kind.joint)
    is_warm = is_plain and tuning.betas.size > 1 and tuning.betas[1] > _WARM_BETA
    warm = [draws.on_rung(1) for draws in settled if is_warm]
    joint = learn_joint(target.kinds, [*settled, *warm], tuning.joint)
    adapted = tuning._replace(
        betas=betas,
        mean_counts=mean_counts[parents],
        steps=tuned_steps(target.kinds, tuning.steps, tally)[parents],
        learned=learned,
        learned_index=learned_index,
        joint=joint,
        joint_share=_joint_share(target.kinds, joint, tally),
    )
    return adapted, parents


def _learn_shapes(
    chains: Sequence[Draws], rung: int, index: int, kind: Kind, past: Learned
) -> Learned:
    if kind.shape_dimension == 0:
        return past
    rows = np.concatenate([draws.components(rung, index) for draws in chains])
    count = len(rows) / sum(draws.length for draws in chains)
    # A share of the past keeps a mode in mind through a round in which no chain was there.
    shapes = np.vstack([rows[:, : kind.shape_dimension], past.history.shapes[::4]])
    enough = int(max(count, 4) * 100 * kind.shape_dimension)
    return learn(shapes, enough, redundancy=2.0 if kind.joint else 1.0)


def _joint_share(kinds: Sequence[Kind], joint: JointModels, tally: Tally) -> float:
    """Whole states get most of the cold rung's tries if more than a few in a hundred succeed."""
    if not joint.learned:
        return 0.0
    jump = [move for _, move in schedule(kinds)].index(JOINT_MOVES[0])
    rate = (tally.acceptances[0, jump] + 0.1) / (tally.attempts[0, jump] + 5)
    return float(np.clip(rate / (rate + 0.02), 0.05, 0.6))


def tuned_steps(kinds: Sequence[Kind], steps: Floats, tally: Tally) -> Floats:
    moves = [move for _, move in schedule(kinds)]
    wanted = np.array([move.target_acceptance or 0.5 for move in moves])
    rate = (tally.acceptances + 4 * wanted) / (tally.attempts + 4)
    # A random walk of length s on a unit Gaussian is accepted at the rate (2 / pi) atan(2 / s).
    factor = np.clip(np.tan(np.pi / 2 * rate) / np.tan(np.pi / 2 * wanted), 0.05, 4.0) ** 0.7
    tuned = np.clip(steps * factor, [move.smallest_step for move in moves], _LARGEST_STEP)
    return np.where([move.target_acceptance is None for move in moves], 1.0, tuned)
