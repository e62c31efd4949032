"""One source, such as a black hole, fitted together with many others, such as the Galaxy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from globalfit.theory.fisher import Block, Fisher, inverse_root


@dataclass(frozen=True, eq=False)
class Overlap:
    """One source's parameter covariance in the joint fit, and with the others known (`isolated`).

    `correlations` are the cosines of the principal angles between its derivatives and the others'.
    """

    covariance: np.ndarray
    isolated: np.ndarray
    correlations: np.ndarray

    @property
    def inflation(self) -> np.ndarray:
        """The factor on each parameter's variance (eq 48, to all orders)."""
        return np.diag(self.covariance) / np.diag(self.isolated)

    @property
    def excess(self) -> float:
        """What the joint fit adds to the squared SNR of the source's waveform error.

        It adds as much to the others', and the two errors' inner product is minus this (eqs 41-47).
        """
        squares = self.correlations**2
        return float(np.sum(squares / (1 - squares))) if np.all(squares < 1) else np.inf

    @property
    def leading_excess(self) -> float:
        """The same to leading order in the overlap, as in eq 41."""
        return float(np.sum(self.correlations**2))


def overlap(fisher: Fisher, block: Block) -> Overlap:
    """Split a joint fit into the source whose parameters `block` picks, and all the rest."""
    own = np.arange(len(fisher.matrix))[block]
    rest = np.delete(np.arange(len(fisher.matrix)), own)
    own_root, rest_root = (inverse_root(fisher.augmented[np.ix_(i, i)])[0] for i in (own, rest))
    mixed = own_root.T @ fisher.matrix[np.ix_(own, rest)] @ rest_root
    correlations = np.linalg.svd(mixed, compute_uv=False)
    return Overlap(fisher.covariance[np.ix_(own, own)], own_root @ own_root.T, correlations)


def absorbed_fraction(
    sources_per_bin: ArrayLike, dimension: ArrayLike, channels: int = 2
) -> np.ndarray:
    """x, the share of the noise power that a fitted population takes with it (eq 53, any channels).

    `dimension` is the effective one of each source. The population's waveform error has the
    spectrum x S, and the best fit's residual (1 - x) S.
    """
    return np.multiply(sources_per_bin, dimension) / (2 * channels)


def population_inflation(absorbed: ArrayLike) -> np.ndarray:
    """1 / (1 - x), the typical factor on the variances of a broadband source (eq 52, corrected)."""
    with np.errstate(divide="ignore"):
        return 1 / np.maximum(1 - np.asarray(absorbed), 0)
