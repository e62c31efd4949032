"""What fitting the noise together with a signal does to each, to leading order in D / N.

A noise model is given by its `basis` [parameter, *data], the derivatives of ln(level).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from globalfit.theory.fisher import Fisher, inverse_root


@dataclass(frozen=True, eq=False)
class NoiseInflation:
    """Factors on the variance of each signal parameter, averaged over the noise.

    `posterior` is for a prior flat in the noise model's parameters, and `scatter` is that of the
    maximum-likelihood estimate. `hessian` is eq 33, corrected; its excess is the sum of theirs.
    """

    posterior: np.ndarray
    scatter: np.ndarray
    hessian: np.ndarray


def spectrum_bias(fisher: Fisher, basis: np.ndarray) -> np.ndarray:
    """The mean change in the fitted level, as a share of it, from fitting the signal (eqs 24, 32).

    It is minus the share of the noise that the signal absorbs, smoothed by the noise model.
    """
    level = fisher.noise.level
    return -_smoothed(fisher, basis, fisher.error_spectrum() / level, np.ones(level.shape))


def spectrum_shift(fisher: Fisher, basis: np.ndarray, noise_draw: np.ndarray) -> np.ndarray:
    """That change for one draw of the noise (eqs 23, 29), from the fit to the noise alone."""
    noise = fisher.noise
    before = noise.power(noise_draw) / noise.level
    after = noise.power(noise_draw + fisher.waveform_error(noise_draw)) / noise.level
    return _smoothed(fisher, basis, after - before, before)


def noise_inflation(fisher: Fisher, basis: np.ndarray) -> NoiseInflation:
    """How much wider the signal's parameters get when the noise is unknown."""
    noise, root = fisher.noise, fisher.root
    flat = noise.flatten(basis)
    # Combinations of the basis that the data fix independently, each to unit variance.
    modes = inverse_root(flat @ flat.T * noise.parts / 2)[0].T @ flat
    variance = np.diag(fisher.covariance)
    posterior = np.zeros(variance.size)
    for mode in modes.reshape(-1, *noise.level.shape):
        response = root @ (root.T @ fisher.weighted(mode) @ root)
        posterior += np.vecdot(response, response)
    level_variance = np.sum(modes**2, axis=0).reshape(noise.level.shape)
    hessian = np.vecdot(root @ (root.T @ fisher.weighted(level_variance) @ root), root)
    excess = np.array([posterior, hessian - posterior, hessian])
    return NoiseInflation(*(1 + excess / np.where(variance > 0, variance, np.inf)))


def level_inflation(
    samples: int, dimension: int, prior: Literal["jeffreys", "flat"] = "jeffreys"
) -> float:
    """The exact mean factor on a linear model's posterior variance if one noise level is sampled.

    It replaces eqs 27 and 34. `samples` counts real numbers, and `prior` is that of the variance.
    """
    freedom = samples - dimension
    remaining = freedom - {"jeffreys": 2, "flat": 4}[prior]
    return freedom / remaining if remaining > 0 else np.inf


def _smoothed(
    fisher: Fisher, basis: np.ndarray, values: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    flat = fisher.noise.flatten(basis)
    coefficients = np.linalg.lstsq(flat * curvature.ravel() @ flat.T, flat @ values.ravel())[0]
    return np.tensordot(coefficients, basis, 1)
