"""A fixed number of galactic binaries as a `bilby.Likelihood`, with the priors of a fit."""

import math

import numpy as np
from bilby.core.prior import Cosine, Prior, PriorDict, Sine, Uniform

from globalfit.bilby_base import Parameters, SnrPrior, WhittleLikelihood, angle, suffixes
from globalfit.lisa.data import LisaData
from globalfit.lisa.fit import band_target
from globalfit.lisa.options import DRIFT_POWER, BinaryOptions
from globalfit.lisa.sky import log_sky_density
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.lisa.waveform import band_signal

_SNR_TAIL = 5
_MISMATCH = 1e-5


class BinaryLikelihood(WhittleLikelihood):
    """`count` binaries in a band and its padding; the other arguments are `fit_binaries`'s.

    The spectrum is held at `noise`, or else at the fit's smooth reference. Parameters have the
    catalogue's names, followed by `_0`, `_1`... if there are several binaries. In `priors`, three
    give way to those in which the fit's prior is separable, and either set is accepted:

    - `MidFrequency`, the frequency half-way through the observation;
    - `Drift`, FrequencyDerivative / MidFrequency^(11/3);
    - `snr`, averaged over the sky.

    The sky's prior is isotropic. The Galaxy's shape, whose mean over the sky is one, multiplies
    the likelihood instead, unless `options.galactic_share` is zero.
    """

    def __init__(
        self,
        data: LisaData,
        fmin: float,
        fmax: float,
        *,
        count: int = 1,
        noise: np.ndarray | None = None,
        options: BinaryOptions | None = None,
    ) -> None:
        self.suffixes, self.options = suffixes(count), options or BinaryOptions()
        target = band_target(data, fmin, fmax, options=self.options, noise=noise)
        self.window, self._unit_amplitude = target.window, target.prior.unit_amplitude
        super().__init__(self.window.data.channels, 4 / (data.duration * self.window.reference))
        self.priors = PriorDict(
            {name + end: prior for end in self.suffixes for name, prior in self._priors().items()}
        )

    def _priors(self) -> dict[str, Prior]:
        options, window, duration = self.options, self.window, self.window.data.duration
        return {
            "MidFrequency": Uniform(window.lowest / duration, window.highest / duration),
            "Drift": Uniform(options.min_drift, options.max_drift),
            "snr": SnrPrior(4 * options.snr_peak, _SNR_TAIL),
            "EclipticLatitude": Cosine(),
            "EclipticLongitude": angle(2 * math.pi),
            "Inclination": Sine(),
            # A quarter turn flips the sign, which the phase absorbs.
            "Polarization": Uniform(0, math.pi / 2),
            "InitialPhase": angle(2 * math.pi),
        }

    def rows(self, parameters: Parameters) -> np.ndarray:
        """The binaries as catalogue rows [binary, parameter]."""
        return np.array([self._row(parameters, end) for end in self.suffixes])

    def _row(self, parameters: Parameters, end: str) -> list[float]:
        if f"MidFrequency{end}" not in parameters:
            return [parameters[name + end] for name in PARAMETER_NAMES]
        middle, duration = parameters[f"MidFrequency{end}"], self.window.data.duration
        derivative = parameters[f"Drift{end}"] * middle**DRIFT_POWER
        place = middle * duration - math.floor(self.window.lowest)
        gain = np.interp(place, np.arange(self._unit_amplitude.size), self._unit_amplitude)
        cosine = math.cos(parameters[f"Inclination{end}"])
        amplitude = (
            2 * gain * parameters[f"snr{end}"] / math.hypot((1 + cosine) ** 2, (1 - cosine) ** 2)
        )
        angles = [parameters[name + end] for name in PARAMETER_NAMES[3:]]
        return [middle - derivative * duration / 2, derivative, amplitude, *angles]

    def signal(self, parameters: Parameters) -> np.ndarray:
        data = self.window.data
        return band_signal(
            self.rows(parameters),
            data.duration,
            data.first_bin,
            data.bins,
            tdi_generation=data.tdi_generation,
            mismatch=_MISMATCH,
        )

    def log_likelihood_ratio(self, parameters: Parameters | None = None) -> float:
        parameters = self.parameters if parameters is None else parameters
        return super().log_likelihood_ratio(parameters) + sum(
            log_sky_density(
                self.options.galactic_share,
                parameters[f"EclipticLongitude{end}"] / (2 * math.pi) % 1,
                (1 + math.sin(parameters[f"EclipticLatitude{end}"])) / 2,
            )
            for end in self.suffixes
        )
