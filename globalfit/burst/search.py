"""Greedy fits that clean the first spectrum, start the chains and suggest births."""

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
_TRIAL_SKIES = 5000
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
    """Of many random skies, the one that best carries the waveform to the other detectors."""
    skies, segment = rng.random((_TRIAL_SKIES, 4)), family.segment
    delays, response = describe_sky(family.network, skies)[1], responses(family.network, skies)
    length, gain = 8 * segment.samples, np.zeros(len(skies))
    for site, channel in enumerate(family.channels[1:], 1):
        weighted = np.zeros(length, complex)
        weighted[segment.bins] = family.weights[channel] * data[channel] * waveform.conj()
        lags = np.rint(delays[:, site] / segment.duration * length).astype(int)
        correlation = np.fft.ifft(weighted, norm="forward")[lags]
        ratio = response[:, site] / response[:, 0]
        norm = family.weights[channel] @ np.abs(waveform) ** 2
        gain += (ratio.conj() * correlation).real - 0.5 * norm * np.abs(ratio) ** 2
    return skies[np.argmax(gain)]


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
