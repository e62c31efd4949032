"""What is left of the data, and whether it looks like noise of the fitted spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from globalfit.lisa.data import LisaData
from globalfit.lisa.waveform import band_signal

# Each of the three tests fails on one in a thousand pure noise realisations.
LEAST_P_VALUE = 1e-3


@dataclass(frozen=True)
class ResidualCheck:
    """Tests of the residual's power in each bin, which should be exponential with mean one."""

    mean_power: float
    mean_power_p_value: float
    distribution_p_value: float
    largest_power: float
    largest_power_p_value: float
    consistent: bool


def subtract(data: LisaData, rows: np.ndarray) -> LisaData:
    """The data less the binaries in `rows`, tails included."""
    if not len(rows):
        return data
    signal = band_signal(
        rows, data.duration, data.first_bin, data.bins, tdi_generation=data.tdi_generation
    )
    return replace(data, channels=data.channels - signal)


def check_residuals(residuals: Sequence[LisaData], psd: np.ndarray) -> ResidualCheck:
    """The median, over the residuals of several posterior draws, of three tests against `psd`.

    A draw's residual is distributed like the noise itself, whereas a best fit has absorbed some
    of it. The tests are two-sided on the total power, Kolmogorov-Smirnov, and on the largest bin.
    """
    power = np.sort([(residual.periodogram / psd).ravel() for residual in residuals])
    count = power.shape[1]
    mean_power, largest = np.median(power.mean(axis=1)), np.median(power[:, -1])
    below = special.gammainc(count, count * mean_power)
    gaps = -np.expm1(-power) - (np.arange(count) + 0.5) / count
    distance = np.median(np.abs(gaps).max(axis=1)) + 0.5 / count
    p_values = (
        float(2 * min(below, 1 - below)),
        float(special.kolmogorov(np.sqrt(count) * distance)),
        float(1 - (-np.expm1(-largest)) ** count),
    )
    return ResidualCheck(
        mean_power=float(mean_power),
        mean_power_p_value=p_values[0],
        distribution_p_value=p_values[1],
        largest_power=float(largest),
        largest_power_p_value=p_values[2],
        consistent=min(p_values) > LEAST_P_VALUE,
    )
