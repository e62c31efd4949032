"""All that warm-up adapts. It changes only between rounds, and never once sampling has begun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from samplers.clustering import fit_kernels
from samplers.draws import Draws, Integers, Tally
from samplers.ladder import first_betas, tuned_betas
from samplers.mixture import History
from samplers.moves import moves_for
from samplers.target import Floats, Gaussians, Kind, Move, Target

_SUGGESTED_SHARE = 0.35
_LARGEST_STEP = 4.0


class Learned(NamedTuple):
    kernels: Gaussians
    history: History


class Tuning(NamedTuple):
    betas: Floats
    mean_counts: Floats  # [rung, kind]
    steps: Floats  # [rung, move]
    learned: list[Learned]
    learned_index: Integers  # [rung, kind]
    suggested: list[Gaussians]  # [kind]

    def proposal(self, index: int, kind: int) -> Learned:
        """Learned kernels followed by the suggested ones."""
        (learned, history), suggested = self.learned[index], self.suggested[kind]
        shares = ((learned, 1 - _SUGGESTED_SHARE), (suggested, _SUGGESTED_SHARE))
        parts = [
            part._replace(weights=share * part.weights / part.weights.sum())
            for part, share in shares
        ]
        return Learned(Gaussians(*map(np.concatenate, zip(*parts, strict=True))), history)


def schedule(kinds: Sequence[Kind]) -> list[tuple[int, Move]]:
    """Every move of a sweep, with the index of its kind."""
    return [(index, move) for index, kind in enumerate(kinds) for move in moves_for(kind)]


def tries_per_sweep(kinds: Sequence[Kind], mean_counts: Floats) -> Floats:
    """[rung, move]. Fixed in advance: a number that followed the count would bias it."""
    spare = [kind.fewest < kind.most for kind in kinds]
    effort = (mean_counts + spare) * [max(1, kind.shape_dimension / 5) for kind in kinds]
    effort[1:] *= [kind.hot_effort for kind in kinds]
    return np.stack([move.rate * effort[:, index] for index, move in schedule(kinds)], axis=1)


def first_tuning(target: Target, mean_counts: Floats) -> Tuning:
    betas = first_betas(target.max_rungs, target.hottest_beta)
    nothing = [_learn(np.empty((0, max(kind.shape_dimension, 1)))) for kind in target.kinds]
    return Tuning(
        betas=betas,
        mean_counts=np.tile(mean_counts, (betas.size, 1)),
        steps=np.ones((betas.size, len(schedule(target.kinds)))),
        learned=nothing,
        learned_index=np.tile(np.arange(len(nothing)), (betas.size, 1)),
        suggested=[learned.kernels for learned in nothing],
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
        _learn(_shapes(settled, rung, index, target.kinds[index], mean_counts[rung, index]))
        for rung, index in sources
    ]
    steps = tuned_steps(target.kinds, tuning.steps, tally)
    adapted = Tuning(
        betas, mean_counts[parents], steps[parents], learned, learned_index, tuning.suggested
    )
    return adapted, parents


def _shapes(chains: Sequence[Draws], rung: int, index: int, kind: Kind, count: float) -> Floats:
    if kind.shape_dimension == 0:
        return np.empty((0, 1))
    rows = np.concatenate([draws.components(rung, index) for draws in chains])
    shapes = rows[:, : kind.shape_dimension]
    # A component that has not moved is one point, however many draws hold it.
    _, distinct = np.unique(shapes.sum(axis=1), return_index=True)
    enough = int(max(count, 4) * 100 * kind.shape_dimension)
    return shapes[distinct[:: 1 + distinct.size // (2 * enough)]]


def _learn(shapes: Floats) -> Learned:
    return Learned(*fit_kernels(shapes))


def tuned_steps(kinds: Sequence[Kind], steps: Floats, tally: Tally) -> Floats:
    moves = [move for _, move in schedule(kinds)]
    wanted = np.array([move.target_acceptance or 0.5 for move in moves])
    rate = (tally.acceptances + 4 * wanted) / (tally.attempts + 4)
    # A random walk of length s on a unit Gaussian is accepted at the rate (2 / pi) atan(2 / s).
    factor = np.clip(np.tan(np.pi / 2 * rate) / np.tan(np.pi / 2 * wanted), 0.05, 4.0) ** 0.7
    tuned = np.clip(steps * factor, [move.smallest_step for move in moves], _LARGEST_STEP)
    return np.where([move.target_acceptance is None for move in moves], 1.0, tuned)
