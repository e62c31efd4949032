"""A search for the modes of a fixed-dimension model, before it is sampled.

A narrow mode holds almost no mass on the warm rungs, so a ladder may take thousands of round
trips to find it, while chains that have all missed it agree. A greedy climb finds it whenever it
starts in the mode's basin. What the climbers find is only a proposal: it cannot bias the result.
"""

from __future__ import annotations

import numpy as np

from samplers.chain import Progression, Runner, advance_ladder, new_chain
from samplers.clustering import learn
from samplers.draws import unpack
from samplers.target import Configuration, Floats, Gaussians, Target
from samplers.tuning import first_tuning, schedule

MOST_PARAMETERS = 20
_PARTY = 50  # climbers that go together, as the rungs of a ladder that is cold throughout
_CALLS = 200_000
_MOST_PARTIES = 16
_STEPS = (3.0, 1.0, 0.2, 0.03, 0.003)
_TRIES = 12  # for each parameter and size of step
_DRAWS = 64


def scout(target: Target, rng: np.random.Generator) -> tuple[Gaussians, int]:
    """Kernels on the modes of a target that has one fixed kind, and the likelihood calls spent."""
    (kind,) = target.kinds
    tuning = first_tuning(target, np.ones(1))
    same = np.zeros(_PARTY, np.int64)
    ladder = Runner(
        target,
        tuning._replace(
            betas=np.ones(_PARTY),
            mean_counts=tuning.mean_counts[same],
            steps=tuning.steps[same],
            learned_index=tuning.learned_index[same],
        ),
    ).ladder()
    is_climb = np.array([move.name == "coordinate_step" for _, move in schedule(target.kinds)])
    ladder.tries = np.tile(is_climb * float(kind.dimension), (_PARTY, 1))

    def walk(states: list[Configuration], step: float, draws: int, sweeps: int) -> Progression:
        ladder.steps = np.full(ladder.tries.shape, step)
        chain = new_chain(states, target.kinds, rng.spawn(1)[0])
        return advance_ladder(ladder, chain, draws, sweeps, _PARTY)

    calls_per_party = _PARTY * len(_STEPS) * _TRIES * kind.dimension
    summits, heights = [], []
    for _ in range(min(_CALLS // calls_per_party, _MOST_PARTIES)):
        states = [[rows[None]] for rows in target.draw_allowed(0, _PARTY, rng)]
        for step in _STEPS:
            climbed = walk(states, step, 1, _TRIES)
            states = unpack(climbed.state.counts, climbed.state.rows, target.kinds)
        summits.append(climbed.draws.rows)
        heights.append(climbed.draws.log_ratio[0])
    height = np.concatenate(heights)
    high = np.concatenate(summits)[height >= height.max() - 30 - 3 * kind.dimension]
    states = [[point[None]] for point in _far_apart(high)]
    shapes = [walk(states, step, _DRAWS // len(_STEPS), 2).draws.rows for step in _STEPS]
    return learn(np.concatenate(shapes)).kernels, ladder.likelihood_calls


def _far_apart(points: Floats) -> list[Floats]:
    """A party of points, each as far as can be from those before it, so every mode gets one."""
    chosen, distance = [points[0]], np.full(len(points), np.inf)
    while len(chosen) < _PARTY:
        distance = np.minimum(distance, np.square(points - chosen[-1]).sum(axis=1))
        chosen.append(points[np.argmax(distance)])
    return chosen
