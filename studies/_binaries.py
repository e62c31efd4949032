"""Random galactic binaries in instrument noise, and non-linear fits of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from globalfit import theory
from globalfit.lisa.instrument import instrument_psd
from globalfit.lisa.waveform import occupied_bins
from globalfit.theory.binaries import Binaries, to_coordinates

SOLAR_MASS_SECONDS = 4.925491e-6
CHIRP_MASS = 0.25 * SOLAR_MASS_SECONDS


def inspiral_rate(frequency: Any) -> Any:
    """df/dt from gravitational radiation, at the population's commonest chirp mass."""
    return 96 / 5 * np.pi ** (8 / 3) * CHIRP_MASS ** (5 / 3) * frequency ** (11 / 3)


def isotropic_rows(frequency: ArrayLike, rng: np.random.Generator) -> np.ndarray:
    """Inspiralling binaries [binary, 9 parameters] of one amplitude."""
    frequency = np.atleast_1d(frequency)
    drift, count = inspiral_rate(frequency), frequency.size
    latitude, tilt = np.arcsin(rng.uniform(-1, 1, (2, count)))
    longitude, polarisation, phase = rng.uniform(0, 2 * np.pi, (3, count))
    angles = latitude, longitude, tilt + np.pi / 2, polarisation, phase
    curvature = 11 / 3 * drift**2 / frequency
    return np.column_stack([frequency, drift, np.full(count, 1e-22), *angles, curvature])


def band_around(rows: np.ndarray, duration: float, margin: int) -> tuple[Binaries, theory.Noise]:
    """The template and instrument noise over the binaries' bins, and `margin` more each side."""
    first, stop = occupied_bins(rows, duration)
    bins = np.arange(first.min() - margin, stop.max() + margin)
    noise = theory.Noise(np.tile(instrument_psd(bins / duration), (2, 1)), duration)
    return Binaries(duration, bins[0], bins.size, rows.shape[1]), noise


def at_snr(rows: np.ndarray, snr: ArrayLike, model: Binaries, noise: theory.Noise) -> np.ndarray:
    """The rows with amplitudes that give each that SNR."""
    scaled = rows.copy()
    scaled[:, 2] *= snr / np.sqrt(noise.inner(model.templates(rows)))
    return scaled


def parameters_of(
    rows: np.ndarray, snr: ArrayLike, model: Binaries, noise: theory.Noise
) -> np.ndarray:
    return to_coordinates(at_snr(rows, snr, model, noise), model.duration).ravel()


def nearest_peak(
    model: Any, start: np.ndarray, data: np.ndarray, noise: theory.Noise, **options: Any
) -> theory.Fit:
    """The maximum that a climb from `start` reaches, to a hundredth of a width or so."""
    return theory.maximum_likelihood(
        model, start, data, noise, gradients=model.gradients, tolerance=1e-4, **options
    )
