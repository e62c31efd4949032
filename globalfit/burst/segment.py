"""From strain to the Fourier bins that the likelihood sees."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from globalfit.burst.settings import BurstSettings
from globalfit.errors import InputError

if TYPE_CHECKING:
    from gwpy.timeseries import TimeSeries

_FILTER_PADDING = 2.0
_FILTER_ORDER = 8
_FILTER_CORNER = 0.8
"""As a fraction of the low cutoff."""


@dataclass(frozen=True)
class Segment:
    """Consecutive Fourier bins of each detector, from the lowest cutoff to just below Nyquist."""

    detectors: tuple[str, ...]
    trigger: float
    start: float
    duration: float
    sample_rate: float
    first_bins: tuple[int, ...]
    """Each detector's first bin, counted from zero frequency. Its data are zero below."""
    data: NDArray[np.complex128]
    """[detector, bin]: the sampling interval times the discrete Fourier transform."""
    duty: float = 1.0
    """The mean square of the window. Noise has E|n|^2 = duty * duration * S / 2."""

    @property
    def samples(self) -> int:
        return round(self.duration * self.sample_rate)

    @property
    def bins(self) -> NDArray[np.int64]:
        return np.arange(min(self.first_bins), self.samples // 2)

    @property
    def frequency(self) -> NDArray[np.float64]:
        return self.bins / self.duration

    @property
    def time(self) -> NDArray[np.float64]:
        return self.start + np.arange(self.samples) / self.sample_rate

    @property
    def in_band(self) -> NDArray[np.bool_]:
        """[detector, bin]"""
        return self.bins >= np.array(self.first_bins)[:, None]

    @property
    def first_indices(self) -> NDArray[np.int64]:
        """Where each detector's band begins in `data`."""
        return np.array(self.first_bins) - min(self.first_bins)

    def weights(self, psd: NDArray[np.float64]) -> NDArray[np.float64]:
        """[detector, bin], such that (a|b) is the sum of weights * Re(a b*)."""
        return self.in_band * 4 / (self.duration * psd)

    def to_time(self, bins: NDArray[np.complex128]) -> NDArray[np.float64]:
        """The time series whose transform, along the last axis, is `bins`."""
        full = np.zeros((*bins.shape[:-1], self.samples // 2 + 1), complex)
        full[..., min(self.first_bins) : -1] = bins
        return np.fft.irfft(full) * self.sample_rate

    def whiten(self, bins: NDArray[np.complex128], psd: NDArray[np.float64]) -> NDArray[np.float64]:
        """The whitened time series, whose sum of squares is the squared SNR."""
        return self.to_time(bins * self.in_band * np.sqrt(2 / (self.sample_rate * psd)))

    def only(self, index: int) -> "Segment":
        """One detector's data, from its own low cutoff."""
        return replace(
            self,
            detectors=self.detectors[index : index + 1],
            first_bins=self.first_bins[index : index + 1],
            data=self.data[index : index + 1, self.first_indices[index] :],
        )


def condition(strain: "dict[str, TimeSeries]", gps: float, settings: BurstSettings) -> Segment:
    """Cut, high-pass, taper and transform the strain around a trigger.

    Dropping the bins above the new Nyquist frequency resamples exactly, and the high-pass filter
    is divided out again, so a signal between the tapers comes through unchanged.
    """
    for detector in settings.detector_fmin.keys() - strain.keys():
        raise InputError(f"there is a low cutoff for {detector}, but no {detector} strain")
    start = _place_segment(strain, gps, settings)
    first_bins = tuple(settings.first_bin(name) for name in strain)
    samples = round(settings.duration * settings.sample_rate)
    data = np.zeros((len(strain), samples // 2), complex)
    for row, first_bin, (detector, series) in zip(data, first_bins, strain.items(), strict=True):
        row[first_bin:] = _transform(detector, series, start, first_bin, settings)
    return Segment(
        detectors=tuple(strain),
        trigger=gps,
        start=start,
        duration=settings.duration,
        sample_rate=settings.sample_rate,
        first_bins=first_bins,
        data=data[:, min(first_bins) :],
        duty=float(np.mean(_window(samples, settings) ** 2)),
    )


def _window(samples: int, settings: BurstSettings) -> NDArray[np.float64]:
    return signal.windows.tukey(samples, 2 * settings.taper / settings.duration, sym=False)


def _place_segment(strain: "dict[str, TimeSeries]", gps: float, settings: BurstSettings) -> float:
    """Centre the segment on the trigger, or as nearly as the ends of the data allow."""
    clearance = settings.priors.window / 2 + settings.taper
    for detector, series in strain.items():
        first, last = series.span
        span = f"the {detector} data, {first:.12g} to {last:.12g}"
        if not first <= gps <= last:
            raise InputError(f"GPS {gps} is outside {span}")
        if not first + clearance <= gps <= last - clearance:
            raise InputError(f"GPS {gps} must be at least {clearance:g} s inside {span}")
    first = max(series.span[0] for series in strain.values())
    last = min(series.span[1] for series in strain.values())
    if last - first < settings.duration:
        raise InputError(
            f"the duration is {settings.duration:g} s, but only {last - first:g} s of data "
            "cover every detector"
        )
    centred = round((gps - settings.duration / 2) * settings.sample_rate) / settings.sample_rate
    return float(np.clip(centred, first, last - settings.duration))


def _transform(
    detector: str, series: "TimeSeries", start: float, first_bin: int, settings: BurstSettings
) -> NDArray[np.complex128]:
    rate, origin, values = series.sample_rate.value, series.t0.value, series.value
    if rate < settings.sample_rate:
        raise InputError(
            f"{detector} is sampled at {rate:g} Hz, below the {settings.sample_rate:g} Hz asked for"
        )
    length = round(settings.duration * rate)
    if abs(length - settings.duration * rate) > 1e-6:
        raise InputError(f"the duration is not a whole number of {detector} samples")
    begin = round((start - origin) * rate)
    end = begin + length
    missing = np.flatnonzero(~np.isfinite(values))
    if (inside := missing[(missing >= begin) & (missing < end)]).size:
        raise InputError(
            f"{detector} has a gap (NaN) from GPS {origin + inside[0] / rate:.4f} to "
            f"{origin + (inside[-1] + 1) / rate:.4f}, inside the segment {start:.4f} to "
            f"{start + settings.duration:.4f}"
        )
    if np.ptp(values[begin:end]) == 0:
        raise InputError(f"the {detector} strain is constant in the segment: it holds no data")

    padding = round(_FILTER_PADDING * rate)
    lead = max(begin - padding, missing[missing < begin].max(initial=-1) + 1)
    tail = min(end + padding, missing[missing >= end].min(initial=values.size))
    corner = _FILTER_CORNER * first_bin / settings.duration
    high_pass = signal.butter(_FILTER_ORDER, corner, "highpass", fs=rate, output="sos")
    filtered = signal.sosfiltfilt(high_pass, values[lead:tail], padlen=min(padding, length - 1))
    spectrum = np.fft.rfft(filtered[begin - lead : end - lead] * _window(length, settings)) / rate

    bins = np.arange(first_bin, round(settings.duration * settings.sample_rate) // 2)
    frequency = bins / settings.duration
    gain = np.abs(signal.freqz_sos(high_pass, frequency, fs=rate)[1]) ** 2
    offset = (origin - start) + begin / rate
    return spectrum[bins] / gain * np.exp(-2j * np.pi * frequency * offset)
