"""Waveforms, spectra and their summaries, from the draws of a fit."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from globalfit.burst.detectors import describe_sky
from globalfit.burst.fit import BurstFit, Sampled
from globalfit.burst.search import Bins
from globalfit.burst.segment import Segment
from globalfit.burst.skymap import SkyMap, sky_map
from samplers.target import Floats

_FEWEST_DRAWS, _MOST_DRAWS, _BINS_IN_ALL_DRAWS = 100, 500, 2_000_000
_LINE_WIDTH = 8.0
"""Hertz. Narrower features of the spectrum ring for longer than a burst lasts."""


@dataclass(frozen=True)
class Reconstruction:
    """Draws [draw, detector, bin] of one model's spectrum, and of the waveforms that it has."""

    spectra: Floats
    waveforms: dict[str, Bins]  # "signal", "glitch" or both

    def residual(self, segment: Segment) -> Bins:
        return segment.data - sum(draws.mean(axis=0) for draws in self.waveforms.values())


def reconstruct(fit: BurstFit, model: str) -> Reconstruction:
    shape, waveforms = fit.segment.data.shape, {}
    count = int(np.clip(_BINS_IN_ALL_DRAWS // np.prod(shape), _FEWEST_DRAWS, _MOST_DRAWS))
    for run in fit.of(model):
        states, in_band = run.states(count), run.target.segment.in_band
        channels, first = fit.place_of(run)
        for index, family in enumerate(run.target.families):
            name = "signal" if family.is_signal else "glitch"
            if name not in waveforms:
                waveforms[name] = np.zeros((count, *shape), complex)
            for draw, strain in enumerate(run.target.waveforms(states, index)):
                waveforms[name][draw, channels, first:] += strain * in_band
    return Reconstruction(fit.spectra(model, count), waveforms)


def median_snrs(segment: Segment, draws: Bins, psd: Floats) -> dict[str, float]:
    squared = np.einsum("dcb,cb->dc", np.abs(draws) ** 2, segment.weights(psd))
    medians = np.sqrt(np.median([*squared.T, squared.sum(axis=1)], axis=1))
    return dict(zip([*segment.detectors, "network"], medians.tolist(), strict=True))


def moments(segment: Segment, draws: Bins, psd: Floats) -> dict[str, Floats]:
    """For each draw that is not empty, the moments of its whitened power in all detectors.

    `duration` and `bandwidth` are standard deviations. `energy` alone is not whitened: it is the
    integral of the squared strain over time, summed over the detectors.
    """
    width = 2 * round(_LINE_WIDTH * segment.duration / 2) + 1
    smooth = np.array([ndimage.median_filter(row, width, mode="nearest") for row in psd])
    frequency, weights, rows = segment.frequency, segment.weights(smooth), []
    for strain in draws[draws.any(axis=(1, 2))]:
        time, duration = _centre_and_width(
            segment.time - segment.trigger, np.sum(segment.whiten(strain, smooth) ** 2, axis=0)
        )
        power = np.abs(strain) ** 2
        centre, bandwidth = _centre_and_width(frequency, np.sum(weights * power, axis=0))
        energy = 2 * power.sum() / segment.duration
        rows.append((segment.trigger + time, duration, centre, bandwidth, energy))
    names = ("central_time", "duration", "central_frequency", "bandwidth", "energy")
    return dict(zip(names, np.transpose(rows), strict=True)) if rows else {}


def _centre_and_width(values: Floats, power: Floats) -> tuple[float, float]:
    centre = values @ power / power.sum()
    return centre, np.sqrt((values - centre) ** 2 @ power / power.sum())


def time_delays(run: Sampled) -> dict[str, Floats]:
    """Draws of "A-B": arrival at A minus arrival at B, in seconds."""
    family = run.target.families[0]
    delays = describe_sky(family.network, _skies(run))[1]
    arrival = dict(zip(family.detectors, delays.T, strict=True))
    pairs = itertools.combinations(run.target.segment.detectors, 2)
    return {f"{first}-{second}": arrival[first] - arrival[second] for first, second in pairs}


def locate(run: Sampled) -> SkyMap:
    ra, dec, _, _ = run.target.families[0].physical_sky(_skies(run)).T
    return sky_map(ra, dec)


def _skies(run: Sampled) -> Floats:
    count = int(np.count_nonzero(run.weights))
    kind = run.target.first_kinds[0] + 1
    return np.array([state[kind][0] for state in run.states(max(count, 20))])
