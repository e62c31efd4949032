"""Simulated Gaussian noise and binary signals, for tests and studies."""

from collections.abc import Sequence
from dataclasses import replace

import lal
import lalsimulation
import numpy as np
from numpy.typing import NDArray
from scipy import signal

from globalfit.burst.segment import Segment
from globalfit.burst.settings import BurstSettings

TRIGGER = 1_200_000_000.0
_LONG_DURATION = 128


def empty_segment(detectors: Sequence[str], settings: BurstSettings) -> Segment:
    """A periodic segment, which needs no window, centred on `TRIGGER`."""
    first_bins = tuple(settings.first_bin(name) for name in detectors)
    bins = round(settings.duration * settings.sample_rate) // 2 - min(first_bins)
    return Segment(
        detectors=tuple(detectors),
        trigger=TRIGGER,
        start=TRIGGER - settings.duration / 2,
        duration=settings.duration,
        sample_rate=settings.sample_rate,
        first_bins=first_bins,
        data=np.zeros((len(detectors), bins), complex),
    )


def design_spectrum(segment: Segment, stage: str = "DesignSensitivity") -> NDArray[np.float64]:
    """LAL's P1200087 curves: Advanced Virgo's for V1, and Advanced LIGO's for the others."""
    spectra = []
    for name in segment.detectors:
        series = lal.CreateREAL8FrequencySeries(
            name, 0, 0, 1 / segment.duration, lal.DimensionlessUnit, segment.samples // 2 + 1
        )
        instrument = "AdV" if name == "V1" else "aLIGO"
        getattr(lalsimulation, f"SimNoisePSD{instrument}{stage}P1200087")(series, 9.0)
        spectra.append(series.data.data[segment.bins])
    return np.array(spectra)


def with_noise(
    segment: Segment,
    psd: NDArray[np.float64],
    rng: np.random.Generator,
    injection: NDArray[np.complex128] | float = 0.0,
) -> Segment:
    """The segment holding Gaussian noise of this spectrum, plus an injection [detector, bin]."""
    white = rng.standard_normal((*psd.shape, 2)) @ [1, 1j]
    data = white * np.sqrt(segment.duration * psd / 4) + injection
    return replace(segment, data=data * segment.in_band)


def binary_signal(
    segment: Segment,
    psd: NDArray[np.float64],
    masses: tuple[float, float],
    snr: float,
    sky: tuple[float, float],
    polarization: float = 0.0,
    inclination: float = 0.0,
) -> NDArray[np.complex128]:
    """[detector, bin]: a non-spinning IMRPhenomB binary that peaks at the trigger.

    It is built on a long grid, so that the inspiral does not wrap, then cut to the segment and
    scaled to the network SNR.
    """
    polarizations = lalsimulation.SimInspiralChooseFDWaveform(
        *(mass * lal.MSUN_SI for mass in masses),
        *[0.0] * 6,
        1e8 * lal.PC_SI,
        inclination,
        *[0.0] * 4,
        1 / _LONG_DURATION,
        11.0,
        4096.0,
        11.0,
        None,
        lalsimulation.IMRPhenomB,
    )
    plus, cross = (series.data.data for series in polarizations)
    frequency = np.arange(plus.size) / _LONG_DURATION
    onset = np.sin(np.pi / 2 * np.clip((frequency - 11) / 4, 0, 1)) ** 2
    envelope = np.abs(np.fft.ifft((plus * onset)[:-1]))
    peak = np.argmax(envelope) * _LONG_DURATION / envelope.size

    sidereal_time = lal.GreenwichMeanSiderealTime(segment.trigger)
    window = signal.windows.tukey(segment.samples, 0.5 / segment.duration)
    seen = []
    for name in segment.detectors:
        site = lal.cached_detector_by_prefix[name]
        patterns = lal.ComputeDetAMResponse(site.response, *sky, polarization, sidereal_time)
        delay = lal.TimeDelayFromEarthCenter(site.location, *sky, segment.trigger)
        shift = segment.trigger - segment.start + delay - peak
        bins = (patterns[0] * plus + patterns[1] * cross) * onset
        bins *= np.exp(-2j * np.pi * frequency * shift)
        series = np.fft.irfft(bins, round(_LONG_DURATION * segment.sample_rate))
        seen.append(np.fft.rfft(series[: segment.samples] * window)[segment.bins])
    strain = np.array(seen) * segment.in_band
    return strain * snr / np.sqrt(np.sum(segment.weights(psd) * np.abs(strain) ** 2))
