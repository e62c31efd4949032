"""Tests of whether a residual looks like the Gaussian noise of its fitted spectrum."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from globalfit.burst.scan import Stream, find_peaks
from globalfit.burst.segment import Segment
from globalfit.burst.wavelets import FREQUENCY, QUALITY, TIME, WaveletPrior

SIGNIFICANCE = 0.001


def residual_tests(
    segment: Segment,
    residual: NDArray[np.complex128],
    psd: NDArray[np.float64],
    prior: WaveletPrior,
) -> dict[str, dict[str, float | bool]]:
    """For each detector: three p-values, and whether all are above `SIGNIFICANCE`.

    The spectrum was fitted to the same data, which makes the first two conservative.
    """
    results: dict[str, dict[str, float | bool]] = {}
    for name, in_band, bins, weights in zip(
        segment.detectors, segment.in_band, residual, segment.weights(psd), strict=True
    ):
        whitened = (bins * np.sqrt(weights / segment.duty))[in_band]
        parts = np.concatenate([whitened.real, whitened.imag])
        stream = Stream(
            weighted=bins * weights,
            weights=weights,
            first_frequency=segment.frequency[0],
            spacing=1 / segment.duration,
            prior=prior,
        )
        loudest = float(find_peaks(stream, 2.0, 1)[:, 0].max(initial=2.0))
        p_values = {
            "anderson_darling_p": anderson_darling(parts),
            "kolmogorov_smirnov_p": float(stats.kstest(parts, "norm").pvalue),
            "loudest_wavelet_p": -math.expm1(-_trials(prior) * math.exp(-0.5 * loudest**2)),
        }
        results[name] = {
            **p_values,
            "loudest_wavelet_snr": loudest,
            "variance": float(np.mean(parts**2)),
            "consistent": min(p_values.values()) > SIGNIFICANCE,
        }
    return results


def anderson_darling(values: NDArray[np.float64]) -> float:
    """The p-value against a unit normal, which scipy's test, as it fits the scale, cannot give.

    For many values the statistic is the sum of chi-squared variables over j (j + 1).
    """
    ordered, count = np.sort(values), values.size
    tails = stats.norm.logcdf(ordered) + stats.norm.logsf(ordered[::-1])
    statistic = -count - np.mean((2 * np.arange(count) + 1) * tails)
    if statistic > 4:  # where the first term alone shapes the tail
        return float(math.sqrt(3) * stats.chi2.sf(2 * statistic, 1))
    order = np.arange(1, 101)[:, None]
    argument = (np.arange(4000) + 0.5) * 0.05
    log_characteristic = -0.5 * np.log(1 - 2j * argument / (order * (order + 1))).sum(axis=0)
    integrand = np.exp(log_characteristic + 1j * argument * (1 / 101 - statistic)).imag / argument
    return float(np.clip(0.5 + 0.05 * integrand.sum() / np.pi, 0, 1))


def _trials(prior: WaveletPrior) -> float:
    """About how many independent tiles the map has: 2.5 for each second, hertz and octave of Q."""
    octaves = math.log2(1 + prior.widths[QUALITY] / prior.lowest[QUALITY])
    return 2.5 * max(octaves, 1) * prior.widths[TIME] * prior.widths[FREQUENCY]
