"""Simulation-based calibration: the truth's rank among posterior draws must be uniform."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from samplers.atomic import replacing
from samplers.result import Result
from samplers.target import Configuration
from studies import Check

DRAWS = 200
Trial = dict[str, float]


def ranks_of(
    truth: Configuration,
    result: Result,
    describe: Callable[[Configuration], Mapping[str, float]],
    rng: np.random.Generator,
) -> Trial:
    """The rank in [0, 1] of each label-free quantity, with ties broken at random."""
    shape = result.log_likelihood.shape
    chosen = np.linspace(0, math.prod(shape) - 1, DRAWS).astype(int)
    draws = [describe(result.configuration(*divmod(index, shape[1]))) for index in chosen]
    ranks = {"converged": float(result.converged)}
    for name, value in describe(truth).items():
        drawn = np.array([draw[name] for draw in draws])
        below, tied = np.sum(drawn < value), np.sum(drawn == value)
        ranks[name] = float((below + rng.random() * (tied + 1)) / (DRAWS + 1))
    return ranks


def run_trials(trial: Callable[[int], Trial], count: int, path: Path) -> list[Trial]:
    """`trial(seed)` for each seed below `count`, going on from those kept in `path`."""
    done = json.loads(path.read_text()) if path.exists() else []
    for seed in range(len(done), count):
        done.append(trial(seed))
        with replacing(path) as partial:
            partial.write_text(json.dumps(done))
    return done[:count]


def uniformity(label: str, trials: Sequence[Trial], figure_path: Path) -> list[Check]:
    """Checks for bias, width and tails. Unconverged trials stay in, and are counted."""
    count, names = len(trials), [name for name in trials[0] if name != "converged"]
    converged = float(np.mean([trial["converged"] for trial in trials]))
    checks = [
        Check(
            quantity=f"{label}: share of {count} fits that converged",
            predicted=0.95,
            measured=converged,
            error=0,
            relation="at least",
        )
    ]
    figure, grid = Figure(layout="constrained"), np.linspace(0, 1, 101)
    axes = figure.add_subplot(xlabel="rank", ylabel="excess of the cumulative share", title=label)
    low, high = stats.binom.interval(0.99, count, grid)
    axes.fill_between(grid, low / count - grid, high / count - grid, color="0.9")
    for name in names:
        ranks = np.array([trial[name] for trial in trials])
        axes.plot(grid, np.mean(ranks[:, None] <= grid, axis=0) - grid, label=name)
        off_centre = np.abs(ranks - 0.5)
        moments = {
            "mean rank": (ranks, 0.5, 1 / 12),
            "share in the 50% interval": (off_centre < 0.25, 0.5, 0.25),
            "share in the 90% interval": (off_centre < 0.45, 0.9, 0.09),
        }
        checks += [
            Check(
                quantity=f"{label}, {name}: {moment}",
                predicted=expected,
                measured=float(np.mean(values)),
                error=math.sqrt(variance / count),
            )
            for moment, (values, expected, variance) in moments.items()
        ]
    axes.legend(fontsize="x-small", ncols=2)
    figure.savefig(figure_path)
    return checks
