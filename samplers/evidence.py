"""The evidence from a ladder of tempered chains."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import special

from samplers.diagnostics import error_of_mean

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class LadderDraws:
    """What was recorded on every rung, coldest first."""

    betas: Floats  # [rung]
    log_ratio: Floats  # [chain, draw, rung]
    counts: NDArray[np.int64]  # [chain, draw, rung, kind]


@dataclass(frozen=True)
class Evidence:
    """ln Z with its error, each independent run's own value, and any cross-check."""

    value: float
    error: float
    by_chain: tuple[float, ...]
    thermodynamic: float | None = None
    by_count: dict[str, list[float]] = field(default_factory=dict)  # nested sampling's table


def stepping_stone(draws: LadderDraws) -> Evidence:
    """ln Z(coldest) - ln Z(hottest), each ratio of neighbours a mean over the hotter rung.

    The error is the larger of two: the scatter of the independent chains, which sees what a chain
    is stuck in, and the autocorrelation of the estimate's linear term, which a few chains that
    agree by luck cannot hide.
    """
    chains, count, _ = draws.log_ratio.shape
    log_stones = -np.diff(draws.betas) * draws.log_ratio[..., 1:]
    log_means = special.logsumexp(log_stones, axis=1) - np.log(count)
    pooled = special.logsumexp(log_means, axis=0) - np.log(chains)
    by_chain = log_means.sum(axis=1)
    error = np.inf
    if np.isfinite(by_chain).all():
        linear_term = np.exp(log_stones - pooled).sum(axis=-1)
        error = max(by_chain.std(ddof=1) / np.sqrt(chains), error_of_mean(linear_term))
    return Evidence(
        float(pooled.sum()), float(error), tuple(by_chain.tolist()), thermodynamic_integral(draws)
    )


def thermodynamic_integral(draws: LadderDraws) -> float | None:
    """The integral of the mean of ln L over beta, or None if a rung saw no finite value.

    Between rungs the mean is taken as a - b / (beta + c), which is exact for a Gaussian; the ratio
    of the standard deviations at the two ends fixes c.
    """
    allowed = np.isfinite(draws.log_ratio)
    if not allowed.any(axis=(0, 1)).all():
        return None
    mean = np.mean(draws.log_ratio, axis=(0, 1), where=allowed)
    spread = np.std(draws.log_ratio, axis=(0, 1), where=allowed) + 1e-100
    bend = np.log(spread[1:] / spread[:-1])
    bend = np.where(np.abs(bend) < 1e-4, 1e-4, bend)
    cold_share = (1 - bend / np.expm1(bend)) / -np.expm1(-bend)
    heights = mean[1:] + cold_share * (mean[:-1] - mean[1:])
    return float(-np.diff(draws.betas) @ heights + np.log(allowed[..., -1].mean()))
