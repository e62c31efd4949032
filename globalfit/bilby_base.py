"""What the LISA and burst likelihoods for bilby share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import bilby
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Parameters = Mapping[str, float]


class SnrPrior(bilby.core.prior.Prior):
    """A density proportional to snr / (1 + snr / scale)^tail, from `minimum` upwards."""

    def __init__(
        self,
        scale: float,
        tail: float,
        minimum: float = 0.0,
        name: str | None = None,
        latex_label: str | None = None,
    ) -> None:
        super().__init__(name=name, latex_label=latex_label, minimum=minimum)
        self.scale, self.tail = scale, tail

    def _above(self, snr: ArrayLike) -> Any:
        # scale / (snr + scale) follows a beta distribution.
        return special.betainc(self.tail - 2, 2, self.scale / (np.maximum(snr, 0) + self.scale))

    def rescale(self, val: ArrayLike) -> Any:
        above = np.subtract(1, val) * self._above(self.minimum)
        return self.scale / special.betaincinv(self.tail - 2, 2, above) - self.scale

    def cdf(self, val: ArrayLike) -> Any:
        return np.maximum(1 - self._above(val) / self._above(self.minimum), 0)

    def prob(self, val: ArrayLike) -> Any:
        x = np.maximum(val, 0) / self.scale
        density = (self.tail - 1) * (self.tail - 2) * x / (1 + x) ** self.tail / self.scale
        return density / self._above(self.minimum) * self.is_in_prior_range(val)


def angle(period: float) -> bilby.core.prior.Uniform:
    return bilby.core.prior.Uniform(0, period, boundary="periodic")


def suffixes(count: int) -> list[str]:
    """What follows the names of each component's parameters: nothing for a single one."""
    if count < 1:
        raise ValueError(f"a bilby likelihood needs at least one component, not {count}")
    return [""] if count == 1 else [f"_{index}" for index in range(count)]


class WhittleLikelihood(bilby.Likelihood):
    """Gaussian noise of a fixed spectrum. `data` and `weights`, 4 / (T S), are [channel, bin]."""

    priors: bilby.core.prior.PriorDict

    def __init__(
        self, data: NDArray[np.complex128], weights: NDArray[np.float64], duty: float = 1.0
    ) -> None:
        super().__init__()
        self.data, self.weights = data, weights
        log_norm = duty * np.log(weights[weights > 0] / (2 * np.pi)).sum()
        self._noise = float(log_norm - 0.5 * np.sum(weights * np.abs(data) ** 2))

    @abstractmethod
    def signal(self, parameters: Parameters) -> NDArray[np.complex128]:
        """The model [channel, bin]."""

    def noise_log_likelihood(self) -> float:
        return self._noise

    def log_likelihood_ratio(self, parameters: Parameters | None = None) -> float:
        signal = self.signal(self.parameters if parameters is None else parameters)
        return float(np.vdot(self.weights * signal, self.data - 0.5 * signal).real)

    def log_likelihood(self, parameters: Parameters | None = None) -> float:
        return self.log_likelihood_ratio(parameters) + self._noise
