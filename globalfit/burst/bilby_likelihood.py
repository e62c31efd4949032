"""A fixed number of wavelets as a `bilby.Likelihood`, with the priors of a fit."""

import math

import numpy as np
from bilby.core.prior import Cosine, DeltaFunction, Prior, PriorDict, Uniform

from globalfit.bilby_base import Parameters, SnrPrior, WhittleLikelihood, angle, suffixes
from globalfit.burst.detectors import direction_of
from globalfit.burst.family import ANY_SKY, Family, render
from globalfit.burst.segment import Segment
from globalfit.burst.settings import BurstSettings
from samplers.target import Floats


class WaveletLikelihood(WhittleLikelihood):
    """`count` wavelets of a signal, or of a glitch in the detector `glitch_in`.

    The spectrum is held at `psd` [detector, bin]. Each wavelet has `time` (from the trigger, at
    the first detector), `frequency`, `quality`, `snr` and `phase`, and what `settings` adds; the
    names end in `_0`, `_1`... if there are several. A signal in two or more detectors also has
    `ra`, `dec`, `psi` and `ellipticity`.
    """

    def __init__(
        self,
        segment: Segment,
        psd: Floats,
        settings: BurstSettings | None = None,
        *,
        count: int = 1,
        glitch_in: str | None = None,
    ) -> None:
        if glitch_in not in (None, *segment.detectors):
            raise ValueError(f"the segment holds {', '.join(segment.detectors)}, not {glitch_in}")
        super().__init__(segment.data, segment.weights(psd), segment.duty)
        self.suffixes, settings = suffixes(count), settings or BurstSettings()
        detectors = [glitch_in] if glitch_in else segment.detectors
        self.family = Family(segment, settings, psd, detectors, is_signal=not glitch_in)
        self._workspace, self._names = self.family.workspace(), list(self._wavelet_priors())
        self.priors = PriorDict(
            {name + end: p for end in self.suffixes for name, p in self._wavelet_priors().items()}
            | self._sky_priors(settings)
        )
        self._to_unit = [prior.cdf for prior in self._wavelet_priors().values()]

    def _wavelet_priors(self) -> dict[str, Prior]:
        family, prior = self.family, self.family.prior
        names = family.kinds(np.ones(2), True)[0].parameters
        lowest = family.physical(np.zeros((1, len(names))))[0]
        priors = [
            Uniform(low, low + width) for low, width in zip(lowest, prior.widths, strict=False)
        ]
        for _ in range(family.polarizations):
            scale = (prior.snr_tail - 1) * prior.snr_peak
            priors += [SnrPrior(scale, prior.snr_tail), angle(2 * math.pi)]
        return dict(zip(names, priors, strict=True))

    def _sky_priors(self, settings: BurstSettings) -> dict[str, Prior]:
        if not self.family.has_sky:
            return {}
        ra, dec = (
            map(DeltaFunction, settings.sky) if settings.sky else (angle(2 * math.pi), Cosine())
        )
        ellipticity = Uniform(*settings.priors.ellipticity)
        return {"ra": ra, "dec": dec, "psi": angle(math.pi / 2), "ellipticity": ellipticity}

    def _unit_sky(self, parameters: Parameters) -> Floats:
        if not self.family.has_sky:
            return ANY_SKY
        network = self.family.network
        source = direction_of(parameters["ra"], parameters["dec"], network.sidereal_time)
        along, in_plane, normal = network.axes @ source
        return np.array(
            [
                math.atan2(normal, in_plane) / (2 * math.pi) % 1,
                min(max((1 + along) / 2, 0), 1),
                parameters["psi"] / (math.pi / 2),
                (parameters["ellipticity"] - network.lowest_ellipticity)
                / network.ellipticity_range,
            ]
        )

    def signal(self, parameters: Parameters) -> np.ndarray:
        columns = [
            to_unit(np.array([parameters[name + end] for end in self.suffixes], float))
            for name, to_unit in zip(self._names, self._to_unit, strict=True)
        ]
        return render(self._workspace, np.column_stack(columns), self._unit_sky(parameters))
