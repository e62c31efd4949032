"""Greedy fits that clean the first spectrum, start the chains and suggest births."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from globalfit.burst.detectors import describe_sky, responses
from globalfit.burst.family import ANY_SKY, Family
from globalfit.burst.scan import Stream, find_peaks, pursue
from globalfit.burst.segment import Segment
from globalfit.burst.settings import BurstSettings
from globalfit.noise.estimate import periodogram, rough_spectrum
from samplers.target import Floats, Gaussians

Bins = NDArray[np.complex128]
CLEAR_SNR = 5.5
"""A wavelet this loud is seldom noise."""
_MOST_CLEANING_WAVELETS = 80
_MOST_CLEANING_PASSES = 8
_LINE_HEIGHT = 10.0
_TRIAL_SKIES, _CLIMBERS, _CLIMBING_STEPS, _TRIES_PER_STEP = 10_000, 100, 25, 16
_SKY_SCALES = (0.3, 0.3, 2.0, 2.0)  # delays fix the direction far better than the polarisation
_SUGGESTED_SNR, _MOST_SUGGESTIONS = 3.3, 24


def clean_spectrum(segment: Segment, settings: BurstSettings) -> Floats:
    """A rough spectrum [detector, bin] of the segment with its transients taken out.

    A loud glitch raises the first estimate, and so hides its own fainter parts. The search is
    repeated until the spectrum stops falling.
    """
    psd = _spectrum(segment, segment.data)
    for _ in range(_MOST_CLEANING_PASSES):
        transient, previous = find_transients(segment, settings, psd), psd
        psd = _spectrum(segment, segment.data - transient)
        if np.quantile(psd / previous, 0.1, axis=1).min() > 0.7:
            break
    return psd


def _spectrum(segment: Segment, bins: Bins) -> Floats:
    """Block medians, and the periodogram itself around whatever stands far above them."""
    psd = periodogram(bins, segment.duration, segment.duty)
    for row, first in zip(psd, segment.first_indices, strict=True):
        power = row[first:]
        smooth = rough_spectrum(segment.frequency[first:], power)
        near_line = ndimage.binary_dilation(power > _LINE_HEIGHT * smooth, iterations=2)
        row[first:] = np.maximum(smooth, near_line * ndimage.maximum_filter1d(power, 3))
        row[:first] = row[first]
    return psd


def find_transients(segment: Segment, settings: BurstSettings, psd: Floats) -> Bins:
    """[detector, bin]: the sum of the clear wavelets in each detector."""
    family = Family(segment, settings, psd, segment.detectors[:1], is_signal=False)
    streams = [family.single_stream(segment.data, channel) for channel in range(len(psd))]
    return np.array([pursue(stream, CLEAR_SNR, _MOST_CLEANING_WAVELETS)[1] for stream in streams])


def first_fit(family: Family, data: Bins, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Wavelets and a sky position in the unit cube, from the family's first detector."""
    most = max(family.settings.priors.max_wavelets * 3 // 4, 1)
    stream = family.single_stream(data, family.channels[0])
    shapes, waveform = pursue(stream, CLEAR_SNR, most, rng.random())
    sky = _best_sky(family, waveform, data, rng) if family.has_sky else ANY_SKY
    return family.fit_amplitudes(shapes, sky, data), sky


def _best_sky(family: Family, waveform: Bins, data: Bins, rng: np.random.Generator) -> Floats:
    """The sky that best carries the waveform to the other detectors.

    A loud signal's true peak is so narrow that random skies score better on a broad false one.
    So the leading ones each climb before they are compared.
    """
    gain = _sky_gain(family, waveform, data)
    skies = rng.random((_TRIAL_SKIES, 4))
    skies, each = skies[np.argsort(gain(skies))[-_CLIMBERS:]], np.arange(_CLIMBERS)
    for step in np.geomspace(0.1, 0.002, _CLIMBING_STEPS):
        offsets = step * rng.standard_normal((_CLIMBERS, _TRIES_PER_STEP, 4)) * _SKY_SCALES
        offsets[:, 0] = 0
        tries = (skies[:, None] + offsets) % 1
        skies = tries[each, gain(tries.reshape(-1, 4)).reshape(_CLIMBERS, -1).argmax(axis=1)]
    return skies[np.argmax(gain(skies))]


def _sky_gain(family: Family, waveform: Bins, data: Bins) -> Callable[[Floats], Floats]:
    """For rows of skies, the ln L that the other detectors gain from the first one's waveform."""
    segment, others = family.segment, family.channels[1:]
    weighted = np.zeros((others.size, 8 * segment.samples), complex)
    weighted[:, segment.bins] = (family.weights * data)[others] * waveform.conj()
    correlations = np.fft.fftshift(np.fft.ifft(weighted, norm="forward"), axes=1)
    lags = np.linspace(-0.5, 0.5, weighted.shape[1], endpoint=False) * segment.duration
    norms = family.weights[others] @ np.abs(waveform) ** 2

    def gain(skies: Floats) -> Floats:
        delays, response = describe_sky(family.network, skies)[1], responses(family.network, skies)
        ratios = response[:, 1:] / response[:, :1]
        found = [np.interp(delays[:, site], lags, row) for site, row in enumerate(correlations, 1)]
        return (
            np.sum((ratios.conj() * np.transpose(found)).real, 1) - np.abs(ratios) ** 2 @ norms / 2
        )

    return gain


def suggest_births(family: Family, streams: list[Stream], rng: np.random.Generator) -> Gaussians:
    """A kernel on each peak of the streams' maps, about as wide as a faint wavelet's posterior."""
    snr, time, frequency, quality = np.concatenate(
        [find_peaks(stream, _SUGGESTED_SNR, _MOST_SUGGESTIONS, rng.random()) for stream in streams]
    ).T
    decay_time, shapes = quality / (2 * np.pi * frequency), family.shape_dimension
    centres = np.column_stack([time, frequency, quality, 0 * time])[:, :shapes]
    time_spread = np.hypot(0.4 * decay_time, 0.002 * family.has_sky)
    spreads = np.column_stack([time_spread, 0.8 * frequency / quality, 0.5 * quality, 2 / quality])
    widths = np.minimum(spreads[:, :shapes] / family.prior.widths, 0.4)
    return Gaussians(
        weights=np.exp(0.25 * np.minimum(snr, 5) ** 2),
        means=(centres - family.prior.lowest) / family.prior.widths,
        precisions=np.eye(shapes) / widths[:, None] ** 2,
    )
