"""Non-linear maximum-likelihood fits of a signal, the noise, or both."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from globalfit.theory import derivatives
from globalfit.theory.derivatives import Template
from globalfit.theory.fisher import LEAST_EIGENVALUE, Fisher
from globalfit.theory.noise import Noise

_NOISE_STEPS = 300


@dataclass(frozen=True, eq=False)
class Fit:
    """A local maximum. `noise` is the fitted noise, or the given one if there was no basis."""

    parameters: np.ndarray
    signal: np.ndarray
    noise: Noise
    converged: bool


def maximum_likelihood(
    template: Template,
    start: ArrayLike,
    data: np.ndarray,
    noise: Noise,
    *,
    basis: np.ndarray | None = None,
    prior_widths: ArrayLike = np.inf,
    prior_means: ArrayLike = 0.0,
    gradients: Template | None = None,
    tolerance: float = 1e-6,
    max_steps: int = 200,
) -> Fit:
    """Climb from `start` to the nearest maximum of the likelihood times any Gaussian priors.

    With a `basis` the noise is fitted too. `gradients(parameters)` replaces numerical derivatives.
    The climb is Levenberg and Marquardt's, and ends when a step promises less than `tolerance` in
    chi-squared.
    """
    parameters = np.array(start, float)
    signal = template(parameters)
    if np.shape(data) != np.shape(signal) or not np.isfinite(data - signal).all():
        raise ValueError(
            f"data {np.shape(data)} and template {np.shape(signal)} must be finite and alike"
        )
    if gradients is None:
        steps = derivatives.difference_steps(template, parameters, noise)
        gradients = partial(derivatives.gradients, template, noise=noise, steps=steps)

    def cost(point: np.ndarray, model: np.ndarray) -> float:
        return noise.inner(data - model) + np.sum(((point - prior_means) / prior_widths) ** 2)

    damping = LEAST_EIGENVALUE
    for _ in range(max_steps):
        noise = noise if basis is None else fit_noise(data - signal, noise, basis)
        fisher, current = (
            Fisher(gradients(parameters), noise, prior_widths),
            cost(parameters, signal),
        )
        slope = fisher.whitened @ noise.whiten(data - signal)
        slope -= fisher.prior_precision * (parameters - prior_means)
        scale = np.sqrt(np.diag(fisher.augmented))
        scale[scale == 0] = 1.0
        curvature = fisher.augmented / scale / scale[:, None]
        while True:
            step = np.linalg.solve(curvature + damping * np.eye(scale.size), slope / scale) / scale
            if not (promised := slope @ step) > tolerance:
                return Fit(parameters, signal, noise, converged=True)
            trial = template(parameters + step)
            gained = current - cost(parameters + step, trial)
            good = gained > promised / 4
            damping = max(damping / 5, LEAST_EIGENVALUE) if good else max(4 * damping, 1e-7)
            if gained > 0:
                parameters, signal = parameters + step, trial
                break
    return Fit(parameters, signal, noise, converged=False)


def fit_noise(residual: np.ndarray, noise: Noise, basis: np.ndarray) -> Noise:
    """The most likely noise whose ln(level) differs from that of `noise` by a sum of `basis`."""
    flat = noise.flatten(basis)
    power = (noise.power(residual) / noise.level).ravel()
    coefficients = np.zeros(len(flat))
    for _ in range(_NOISE_STEPS):
        ratio = power * np.exp(-coefficients @ flat)
        slope = flat @ (ratio - 1)
        step = np.linalg.lstsq(flat * ratio @ flat.T, slope)[0]
        if np.abs(slope).max() < 1e-9 * np.abs(flat).sum(axis=1).max():
            return noise.rescaled(basis, coefficients)
        # Newton's method overshoots where the level starts far too high.
        coefficients += step / max(np.abs(step @ flat).max(), 1)
    raise ValueError("the noise has no most likely level: is the residual zero?")
