"""Repeated trials that survive an interruption, and the checks that their results make."""

import math
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from studies import Check
from studies._ranks import run_trials

Trials = dict[str, np.ndarray]
_MOST_SAVES = 20


def repeat(
    output: Path, name: str, trial: Callable[[np.random.Generator], Mapping[str, Any]], count: int
) -> Trials:
    """Each value of `count` trials, with the trial as first axis. `name` seeds them."""
    size = -(-count // _MOST_SAVES)

    def batch(number: int) -> dict[str, Any]:
        indices = range(number * size, min((number + 1) * size, count))
        done = [trial(np.random.default_rng([zlib.crc32(name.encode()), i])) for i in indices]
        return {key: [np.asarray(each[key], float).tolist() for each in done] for key in done[0]}

    (output / "trials").mkdir(exist_ok=True)
    batches = run_trials(batch, -(-count // size), output / "trials" / f"{name}-{count}.json")
    return {key: np.concatenate([np.array(each[key]) for each in batches]) for key in batches[0]}


def mean_check(
    quantity: str,
    values: np.ndarray,
    predicted: np.ndarray | float,
    printed: float | None = None,
    printed_margin: float = 0.0,
) -> Check:
    """The mean of independent `values`, against one prediction or one for each."""
    return Check(
        quantity=quantity,
        printed=printed,
        printed_margin=printed_margin,
        predicted=float(np.mean(predicted)),
        measured=float(np.mean(values)),
        error=float(stats.sem(np.subtract(values, predicted))),
    )


def statistic_check(
    quantity: str,
    statistic: Callable[..., Any],
    samples: tuple[np.ndarray, ...],
    predicted: float,
    printed: float | None = None,
) -> Check:
    """`statistic(*samples)`, with its error from resampling the trials."""

    def resampled(indices: np.ndarray) -> float:
        return float(statistic(*(values[indices] for values in samples)))

    everything = np.arange(len(samples[0]))
    options: dict[str, Any] = {"n_resamples": 200, "method": "basic", "vectorized": False, "rng": 0}
    return Check(
        quantity=quantity,
        printed=printed,
        predicted=float(predicted),
        measured=resampled(everything),
        error=float(stats.bootstrap((everything,), resampled, **options).standard_error),
    )


def slope(x: np.ndarray, y: np.ndarray) -> float:
    """Of the line through the origin that best predicts y."""
    return float(np.sum(x * y) / np.sum(x * x))


def root_mean(squares: np.ndarray) -> float:
    return math.sqrt(np.mean(squares))


def share_check(quantity: str, successes: np.ndarray) -> Check:
    """A count, which has no error: all but one in twenty must succeed."""
    return Check(
        quantity=f"Method: share of {successes.size} {quantity}",
        predicted=0.95,
        measured=float(successes.mean()),
        error=0,
        relation="at least",
    )


def converged_check(what: str, *trials: Trials) -> Check:
    """Trials that did not converge stay in every other check, and are counted here."""
    return share_check(f"{what} that converged", np.hstack([each["converged"] for each in trials]))
