"""One-sided noise spectra of the TDI channels, in fractional frequency squared per hertz."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from globalfit.lisa.orbits import ARM_TIME, LIGHT_SPEED, YEAR

__all__ = [
    "ARM_TIME",
    "INSTRUMENTS",
    "ROBSON_CORNISH",
    "SANGRIA",
    "SCIRD",
    "YEAR",
    "NoiseLevels",
    "confusion_psd",
    "instrument_psd",
    "michelson_response",
    "strain_response",
]


@dataclass(frozen=True)
class NoiseLevels:
    """Amplitude spectral densities of the metrology (m) and of the test masses (m/s^2).

    The other fields are the frequencies (Hz) at which their powers start to rise: the metrology's
    as f^-4, and the test masses' as f^-2, f^4 and f^-10.
    """

    metrology: float
    acceleration: float
    metrology_knee: float = 2e-3
    low_knee: float = 0.4e-3
    high_knee: float = 8e-3
    wall: float = 0.0


SCIRD = NoiseLevels(15e-12, 3e-15)
SANGRIA = NoiseLevels(7.9e-12, 2.4e-15)
# Equation 1 of Robson & Cornish (2017).
ROBSON_CORNISH = NoiseLevels(8.9e-23**0.5, 3e-15, 0.0, 1e-4, np.inf, 2e-5 * 16**0.1)
INSTRUMENTS = {"sangria": SANGRIA, "scird": SCIRD, "robson-cornish": ROBSON_CORNISH}

_POWER_RELATIVE_TO_A = {"A": 1.0, "E": 1.0, "X": 2 / 3}


def instrument_psd(
    frequency: ArrayLike,
    levels: NoiseLevels = SANGRIA,
    *,
    channel: str = "A",
    tdi_generation: int = 1,
) -> np.ndarray:
    """The instrument noise of channel X, A or E, for equal arms."""
    f = np.asarray(frequency, float)
    x = 2 * np.pi * f * ARM_TIME
    metrology = (levels.metrology * 2 * np.pi * f / LIGHT_SPEED) ** 2
    metrology = metrology * (1 + (levels.metrology_knee / f) ** 4)
    acceleration = (levels.acceleration / (2 * np.pi * f * LIGHT_SPEED)) ** 2
    acceleration = acceleration * (1 + (levels.low_knee / f) ** 2 + (levels.wall / f) ** 10)
    acceleration = acceleration * (1 + (f / levels.high_knee) ** 4)
    michelson = 2 * (metrology + (3 + np.cos(2 * x)) * acceleration)
    orthogonal = (2 + np.cos(x)) * metrology
    orthogonal += 2 * (3 + 2 * np.cos(x) + np.cos(2 * x)) * acceleration
    links = {"X": michelson, "A": orthogonal, "E": orthogonal}[channel]
    return 8 * np.sin(x) ** 2 * links * _generation_factor(x, tdi_generation)


def strain_response(frequency: ArrayLike, tdi_generation: int = 1) -> np.ndarray:
    """What turns a strain spectrum into one of A or E, averaged over the sky, for long waves."""
    x = 2 * np.pi * np.asarray(frequency, float) * ARM_TIME
    return 6 * (x * np.sin(x)) ** 2 * _generation_factor(x, tdi_generation)


def michelson_response(
    frequency: ArrayLike, channel: str = "A", tdi_generation: int = 1
) -> np.ndarray:
    """What turns a spectrum of Michelson-equivalent strain into one of X, A or E."""
    return 4 * _POWER_RELATIVE_TO_A[channel] * strain_response(frequency, tdi_generation)


def confusion_psd(
    frequency: ArrayLike, duration: float, *, channel: str = "A", tdi_generation: int = 1
) -> np.ndarray:
    """The LISA Data Challenge's fit to the Galaxy left when binaries above SNR 7 are removed.

    The fit was made for durations (here in seconds) from a quarter of a year to ten years.
    """
    f = np.asarray(frequency, float)
    years = duration / YEAR
    cutoff, knee = 10**-2.70408 * years**-0.22350, 10**-2.37822 * years**-0.36098
    strain = 1.28266e-44 * f ** (-7 / 3) * np.exp(-((f / cutoff) ** 1.62967))
    strain *= 0.5 * (1 + np.tanh((knee - f) / 4.8108e-4))
    return _POWER_RELATIVE_TO_A[channel] * strain_response(f, tdi_generation) * strain


def _generation_factor(x: np.ndarray, tdi_generation: int) -> np.ndarray | float:
    return {1: 1.0, 2: 4 * np.sin(2 * x) ** 2}[tdi_generation]
