"""A fit linearised about the true signal. Equations are numbered as in Robson & Cornish (2017)."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from globalfit.theory.derivatives import Template, gradients
from globalfit.theory.noise import Noise

Block = slice | np.ndarray
ALL = slice(None)
# Of a matrix scaled to a unit diagonal: smaller eigenvalues are rounding error.
LEAST_EIGENVALUE = 1e-12
_CHUNK = 4096


class Fisher:
    """The Fisher matrix of a signal, and what follows from it.

    Parameters
    ----------
    gradients
        The signal's derivatives [parameter, *data], or a sparse array [parameter, flat data].
    prior_widths
        The standard deviations of independent Gaussian priors; infinite where there is none.

    Combinations of parameters that neither data nor priors constrain are left out of the fit, and
    a parameter that takes part in one has an infinite width.
    """

    def __init__(self, gradients: Any, noise: Noise, prior_widths: ArrayLike = np.inf) -> None:
        self.noise, self.whitened = noise, noise.whiten(gradients)
        self.matrix = self.weighted()
        if not np.isfinite(self.matrix).all():
            raise ValueError("the derivatives of the signal are not finite")
        widths = np.asarray(prior_widths, float)
        if widths.shape not in ((), (len(self.matrix),)) or not np.all(widths > 0):
            raise ValueError(f"give one positive prior width, or {len(self.matrix)} of them")
        self.prior_precision = np.ones(len(self.matrix)) / widths**2
        self.augmented = self.matrix + np.diag(self.prior_precision)

    @classmethod
    def of(
        cls,
        template: Template,
        parameters: ArrayLike,
        noise: Noise,
        prior_widths: ArrayLike = np.inf,
    ) -> Fisher:
        """From a function `template(parameters)` that returns an array shaped like the data."""
        return cls(gradients(template, parameters, noise), noise, prior_widths)

    def weighted(self, weights: ArrayLike | None = None) -> np.ndarray:
        """(h_i|h_j) with each bin or sample weighted; without weights, eq 10."""
        left = self.whitened
        if weights is not None:
            left = left * np.tile(self.noise.flatten(weights), self.noise.parts)
        product = left @ self.whitened.T
        return product.toarray() if sparse.issparse(product) else product

    @cached_property
    def _inverse(self) -> tuple[np.ndarray, np.ndarray]:
        return inverse_root(self.augmented)

    @property
    def root(self) -> np.ndarray:
        """R, such that R R^T is the covariance. Long products lose far fewer digits through it."""
        return self._inverse[0]

    @cached_property
    def covariance(self) -> np.ndarray:
        """The inverse of the matrix with its priors (eqs 11, 35), where that exists."""
        return self.root @ self.root.T

    @property
    def widths(self) -> np.ndarray:
        return np.where(self._inverse[1], np.inf, np.sqrt(np.diag(self.covariance)))

    @property
    def effective_dimension(self) -> float:
        """How many parameters the data constrain, rather than the priors."""
        return float(np.sum(self.matrix * self.covariance))

    def shift(self, noise_draw: ArrayLike, offset: ArrayLike = 0.0) -> np.ndarray:
        """Fitted less true parameters (eq 9). `offset` is the truth less the priors' means."""
        pull = self.noise.whiten(noise_draw) @ self.whitened.T - self.prior_precision * offset
        return pull @ self.covariance

    def waveform_error(self, noise_draw: ArrayLike, offset: ArrayLike = 0.0) -> np.ndarray:
        """True less fitted waveform (eq 12)."""
        return self.noise.colour(-self.shift(noise_draw, offset) @ self.whitened)

    def error_spectrum(self) -> np.ndarray:
        """The mean power of the waveform error, in the units of `noise.level` (eq 17, corrected).

        The best fit's residual has this much less power than the noise.
        """
        starts = range(0, self.noise.samples, _CHUNK)
        chunks = (self.whitened[:, start : start + _CHUNK].T @ self.root for start in starts)
        shares = np.concatenate([np.vecdot(chunk, chunk) for chunk in chunks])
        return shares.reshape(-1, *self.noise.level.shape).mean(axis=0) * self.noise.level

    def error_law(self, block: Block = ALL, offset: ArrayLike | None = None) -> Any:
        """The squared SNR of the waveform error, as a frozen scipy distribution (eqs 13, 39).

        It has the exact mean, variance and skew, and is chi-squared if there is no prior. `block`
        picks one source's parameters. Sources are taken to be drawn from the priors, unless
        `offset` gives the truth less the priors' means.
        """
        from scipy.stats import pearson3

        scatter, bias = self.root, np.zeros(len(self.matrix))
        if offset is not None:
            shares, modes = np.linalg.eigh(self.root.T @ self.matrix @ self.root)
            scatter = self.root @ modes * np.sqrt(shares.clip(0))
            bias = self.covariance @ (self.prior_precision * offset)
        metric, bias = self.matrix[block][:, block], bias[block]
        factor = np.asarray(np.linalg.qr(scatter[block].T, mode="r"))
        spread, pull = factor @ metric @ factor.T, factor @ metric @ bias
        mean = np.trace(spread) + bias @ metric @ bias
        variance = 2 * np.sum(spread**2) + 4 * pull @ pull
        third = 8 * np.sum(spread @ spread * spread) + 24 * pull @ spread @ pull
        return pearson3(third / variance**1.5, loc=mean, scale=np.sqrt(variance))


def inverse_root(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R such that R R^T inverts a symmetric matrix, and the rows that its null space touches.

    The matrix is first scaled to a unit diagonal, so that the parameters' units do not matter.
    """
    scale = np.sqrt(np.diag(matrix))
    scale = np.where(scale > 0, scale, 1.0)
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    kept = values > LEAST_EIGENVALUE
    undetermined = np.sum(vectors[:, ~kept] ** 2, axis=1) > np.sqrt(LEAST_EIGENVALUE)
    return vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None], undetermined
