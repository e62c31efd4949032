"""Whether independent chains agree, by the rank statistics of Vehtari et al. (2021).

The values are arviz's. They are computed here for all quantities at once, because a run asks
many times and importing arviz alone takes longer than a small run.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

Floats = NDArray[np.float64]
FEWEST_DRAWS = 8
_DISJOINT = 1e3  # the R-hat of chains that sit still at different values


@dataclass(frozen=True)
class Diagnostics:
    """Effective sample sizes and R-hats by quantity, and in words whatever fell short."""

    ess: dict[str, float]
    r_hat: dict[str, float]
    shortfalls: tuple[str, ...]

    @property
    def converged(self) -> bool:
        return not self.shortfalls


def diagnose(
    traces: Mapping[str, NDArray[np.number]],
    effective_samples: float,
    r_hat: float,
    with_tails: Collection[str] = (),
) -> Diagnostics:
    """Hold each trace [chain, draw] against the wanted effective sample size and R-hat.

    For those `with_tails`, the size is the lower of the bulk's and that of the 5% tails.
    """
    stacked = np.stack(list(traces.values())).astype(float)
    if stacked.shape[-1] < FEWEST_DRAWS:
        return Diagnostics({}, {}, (f"each chain has only {stacked.shape[-1]} draws",))
    if broken := [name for name, trace in traces.items() if not np.isfinite(trace).all()]:
        reasons = tuple(f"{name} is not finite" for name in broken)
        return Diagnostics(dict.fromkeys(traces, 1.0), dict.fromkeys(traces, _DISJOINT), reasons)
    halves = _split(stacked)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(stacked, axis=(1, 2), keepdims=True)))
    sizes = dict(zip(traces, _effective_size(scores).tolist(), strict=True))
    for name in with_tails:
        limits = np.quantile(traces[name], [0.05, 0.95])[:, None, None]
        tails = _effective_size(_split((traces[name] <= limits).astype(float)))
        sizes[name] = min(sizes[name], float(tails.min()))
    r_hats = dict(zip(traces, np.maximum(_r_hat(scores), _r_hat(folded)).tolist(), strict=True))
    shortfalls = [
        f"R-hat of {name} is {value:.3f}, above {r_hat:g}"
        for name, value in r_hats.items()
        if not value <= r_hat
    ] + [
        f"{name} has {value:.0f} effective samples, fewer than {effective_samples:g}"
        for name, value in sizes.items()
        if not value >= effective_samples
    ]
    return Diagnostics(sizes, r_hats, tuple(shortfalls))


def error_of_mean(trace: Floats) -> float:
    """The Monte Carlo error of the mean of a trace [chain, draw]."""
    return float(trace.std(ddof=1) / np.sqrt(_effective_size(_split(trace[None]))[0]))


def _split(traces: Floats) -> Floats:
    half = traces.shape[-1] // 2
    return np.concatenate([traces[..., :half], traces[..., -half:]], axis=1)


def _normal_scores(traces: Floats) -> Floats:
    scores = np.empty_like(traces)
    for trace, score in zip(traces, scores, strict=True):
        _, level, ties = np.unique(trace, return_inverse=True, return_counts=True)
        mean_ranks = np.cumsum(ties) - (ties - 1) / 2
        score[:] = special.ndtri((mean_ranks - 3 / 8) / (trace.size + 1 / 4))[level]
    return scores


def _r_hat(traces: Floats) -> Floats:
    draws = traces.shape[-1]
    within = traces.var(axis=-1, ddof=1).mean(axis=-1)
    between = traces.mean(axis=-1).var(axis=-1, ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        value = np.minimum(np.sqrt((draws - 1) / draws + between / within), _DISJOINT)
    return np.where(np.ptp(traces, axis=(1, 2)) > 0, value, 1.0)


def _effective_size(traces: Floats) -> Floats:
    """Geyer's initial monotone sequence estimate, for traces [quantity, chain, draw]."""
    _, chains, draws = traces.shape
    length = fft.next_fast_len(2 * draws, real=True)
    power = np.abs(fft.rfft(traces - traces.mean(axis=-1, keepdims=True), length)) ** 2
    covariance = fft.irfft(power.mean(axis=1), length)[:, :draws] / draws
    within = covariance[:, :1] * draws / (draws - 1)
    total = covariance[:, :1] + traces.mean(axis=-1).var(axis=-1, ddof=1)[:, None]
    varies = np.ptp(traces, axis=(1, 2)) > 0
    correlation = 1 - (within - covariance) / np.where(varies[:, None], total, 1.0)
    correlation[:, 0] = 1
    pairs = correlation[:, 0 : draws - 1 : 2] + correlation[:, 1:draws:2]
    time = 2 * np.minimum.accumulate(pairs, axis=1).clip(0).sum(axis=1) - 1
    size = chains * draws
    return np.where(varies, size / np.maximum(time, 1 / np.log10(size)), size)
