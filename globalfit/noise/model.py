"""The noise as a part of a `samplers` target: its kinds, workspaces, start and spectra."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from globalfit.noise.prior import ChannelModel, NoisePrior
from globalfit.noise.rebuild import LEVEL_POSITIONS, NoiseWorkspace, fill_variance
from globalfit.noise.whittle import new_whittle
from samplers.result import Result
from samplers.structs import Struct
from samplers.target import Configuration, Floats, Gaussians

_SPECTRUM_DRAWS = 400


class NoiseModel:
    """Each channel's sampled spectrum, or a `fixed` one. A target puts these kinds first.

    `data` (dt * DFT), the smooth one-sided `reference` that scales the priors, `fixed` and every
    `power` (a periodogram, see `estimate`) are [channel, bin]. Bins below a channel's entry in
    `first_bins` are left out.
    """

    def __init__(
        self,
        frequency: Floats,
        data: NDArray[np.complex128],
        duration: float,
        names: Sequence[str],
        reference: Floats,
        *,
        prior: NoisePrior | None = None,
        fixed: Floats | None = None,
        first_bins: Sequence[int] | NDArray[np.int64] | None = None,
        duty: float = 1.0,
    ) -> None:
        self.frequency, self.data, self.duration, self.duty = frequency, data, duration, duty
        self.names, self.reference, self.fixed = tuple(names), reference, fixed
        self.prior = prior or NoisePrior()
        self.first_bins = np.array([0] * len(names) if first_bins is None else first_bins)
        self.channels = [
            ChannelModel(name, frequency[first:], duration, spectrum[first:], self.prior)
            for name, spectrum, first in zip(names, reference, self.first_bins, strict=True)
            if fixed is None
        ]
        self.kinds = [kind for channel in self.channels for kind in channel.kinds]
        self._kinds_per_channel = len(self.kinds) // len(names)
        self.observables = [
            f"log_psd_{name}_{place}"
            for name in names
            for place in LEVEL_POSITIONS
            if fixed is None
        ]

    def workspaces(self) -> tuple[NoiseWorkspace, list[Struct]]:
        """The workspace of `reset_noise`, and that of each kind."""
        spectrum = self.reference if self.fixed is None else self.fixed
        whittle = new_whittle(self.data, self._weights_of(spectrum), self.first_bins, self.duty)
        channels = [
            channel.workspace(whittle, index, index * self._kinds_per_channel)
            for index, channel in enumerate(self.channels)
        ]
        noise = NoiseWorkspace(whittle=whittle, channels=channels, duration=self.duration)
        return noise, [channel for channel in channels for _ in range(self._kinds_per_channel)]

    def physical(self, kind: int, unit: Floats) -> Floats:
        channel, own_kind = divmod(kind, self._kinds_per_channel)
        return self.channels[channel].physical(own_kind, unit)

    def draw_prior(self, rng: np.random.Generator) -> Configuration:
        return [part for channel in self.channels for part in channel.draw_prior(rng)]

    def start(self, power: Floats, rng: np.random.Generator) -> Configuration:
        """A first fit to the periodogram of a residual."""
        return [
            part
            for index, channel in enumerate(self.channels)
            for part in channel.start(power[index, self.first_bins[index] :], rng)
        ]

    def suggest(self, power: Floats) -> dict[str, Gaussians]:
        """Births of lines on the peaks of a periodogram."""
        return {
            channel.kinds[2].name: channel.line_suggestions(power[index, self.first_bins[index] :])
            for index, channel in enumerate(self.channels)
            if self.prior.max_lines
        }

    def spectra(self, states: Sequence[Configuration]) -> Floats:
        """S [state, channel, bin]; bins that are left out hold the reference."""
        spectrum = self.reference if self.fixed is None else self.fixed
        spectra = np.tile(spectrum, (len(states), 1, 1))
        for index, work in enumerate(self.workspaces()[0].channels):
            for state, spectrum in zip(states, spectra, strict=True):
                edges, interior = state[work.edges_kind][0], state[work.knots_kind]
                peaks = state[work.lines_kind] if self.prior.max_lines else np.empty((0, 3))
                fill_variance(
                    work, *(np.array(part, order="C") for part in (edges, interior, peaks))
                )
                spectrum[index, -work.weights.size :] = 4 / (self.duration * work.weights)
        return spectra

    def spectrum(self, state: Configuration) -> Floats:
        return self.spectra([state])[0]

    def weights(self, state: Configuration) -> Floats:
        return self._weights_of(self.spectrum(state))

    def _weights_of(self, spectrum: Floats) -> Floats:
        used = np.arange(self.frequency.size) >= self.first_bins[:, None]
        return np.divide(4 / self.duration, spectrum, out=np.zeros(spectrum.shape), where=used)

    def credible_spectrum(self, result: Result) -> Floats:
        """The 5%, 50% and 95% points of S, as [3, channel, bin]."""
        shape = result.log_likelihood.shape
        chosen = np.linspace(0, math.prod(shape) - 1, _SPECTRUM_DRAWS).astype(int)
        states = [result.configuration(*divmod(index, shape[1])) for index in chosen]
        return np.quantile(self.spectra(states), [0.05, 0.5, 0.95], axis=0, overwrite_input=True)
