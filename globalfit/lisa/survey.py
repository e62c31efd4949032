"""Cutting a band out of the data, clear of what lies beyond its padding.

Binaries are sampled in the band and its padding, against data that reach one template further.
Beforehand, a search over a wider stretch finds the binaries outside, which are subtracted at their
best fit, and the smooth sum of the tails of all that are further out still.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from globalfit.errors import InputError
from globalfit.lisa.data import LisaData
from globalfit.lisa.instrument import confusion_psd, instrument_psd
from globalfit.lisa.options import MIN_BINS, BinaryOptions
from globalfit.lisa.prior import PARAMETERS, make_prior
from globalfit.lisa.search import Search
from globalfit.noise.estimate import periodogram

_BLOCK_BINS = 300
_QUIETEST = 1e-4  # of the design spectrum


@dataclass(frozen=True, eq=False)
class Window:
    """The data to sample, their reference spectrum, and the bins where binaries may be centred."""

    data: LisaData
    reference: np.ndarray
    lowest: float
    highest: float


def design_spectrum(data: LisaData) -> np.ndarray:
    """The Sangria instrument and the unresolved Galaxy, with axes [channel, bin]."""
    frequency, generation = data.frequency, data.tdi_generation
    spectrum = instrument_psd(frequency, tdi_generation=generation)
    spectrum += confusion_psd(frequency, data.duration, tdi_generation=generation)
    return np.array([spectrum, spectrum])


def smooth_spectrum(data: LisaData, residual: np.ndarray, binaries: int) -> np.ndarray:
    """The design spectrum, scaled by a residual's running median, which loud bins hardly move."""
    design = design_spectrum(data)
    ratio = periodogram(residual, data.duration) / design
    blocks = np.array_split(np.arange(data.bins), max(data.bins // _BLOCK_BINS, 1))
    levels = np.array([np.median(ratio[:, block], axis=1) for block in blocks]) / math.log(2)
    # Each fitted binary has taken some of the noise with it.
    levels /= max(1 - len(PARAMETERS) * binaries / (4 * data.bins), 0.5)
    if np.median(levels) < _QUIETEST:
        raise InputError(
            "the data seem to hold no noise, so no spectrum can be fitted: give one with --noise"
        )
    levels = np.maximum(levels, _QUIETEST)
    middles = [block.mean() for block in blocks]
    return design * [np.interp(np.arange(data.bins), middles, level) for level in levels.T]


def find_binaries(search: Search, after_pass: Callable[[], None], reworks: int) -> None:
    """Add peaks until none pays, rework every neighbourhood, and go round again."""
    for reworks_left in range(reworks, -1, -1):
        while search.add_peaks():
            after_pass()
        changed = reworks_left and search.rework_all()
        after_pass()
        if not changed:
            break


def cut_window(
    data: LisaData,
    fmin: float,
    fmax: float,
    options: BinaryOptions,
    noise: np.ndarray | None,
    rng: np.random.Generator,
) -> Window:
    """`noise` is None, or a fixed spectrum with the axes of `data.channels`."""
    duration = data.duration
    width = options.half_width(fmax, duration)
    first, last = max(data.first_bin, 1), data.first_bin + data.bins - 1
    lowest = max(fmin * duration - options.padding * width, first)
    highest = min(fmax * duration + options.padding * width, last)
    margin = max(width, (MIN_BINS - (highest - lowest)) / 2)
    start, stop = max(math.floor(lowest - margin), first), min(math.ceil(highest + margin), last)
    narrow = data.band(start / duration, stop / duration)

    def cut(values: np.ndarray, whole: LisaData, part: LisaData) -> np.ndarray:
        return values[:, part.first_bin - whole.first_bin :][:, : part.bins]

    reference = design_spectrum(narrow) if noise is None else cut(noise, data, narrow)
    if options.subtract_outside or (noise is None and options.reference == "data"):
        step = math.ceil(1.5 * width) + 32
        start = _quietest(data, start - 2 * step, start - step, width)
        stop = _quietest(data, stop + step, stop + 2 * step, width)
        wide = data.band(start / duration, stop / duration)
        fixed = None if noise is None else cut(noise, data, wide)
        cleaned, spectrum = _survey(wide, lowest, highest, options, fixed, rng)
        if options.subtract_outside:
            narrow = replace(narrow, channels=cut(cleaned, wide, narrow).copy())
        if options.reference == "data":
            reference = cut(spectrum, wide, narrow)
    return Window(narrow, reference.copy(), lowest, highest)


def _quietest(data: LisaData, start: int, stop: int, width: float) -> int:
    """The bin between these where a cut through the data is least likely to halve a binary."""
    first, last = max(data.first_bin, 1), data.first_bin + data.bins - 1
    if start <= first or stop >= last:
        return first if start <= first else last
    power = np.abs(data.channels[:, start - data.first_bin : stop - data.first_bin]) ** 2
    return start + int(uniform_filter1d(power.sum(axis=0), math.ceil(width)).argmin())


def _survey(
    data: LisaData,
    lowest: float,
    highest: float,
    options: BinaryOptions,
    fixed: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The data less what is centred outside `lowest` to `highest`, and the noise's spectrum."""
    spectrum = smooth_spectrum(data, data.channels, 0) if fixed is None else fixed
    # Loud tails can raise the first estimate a hundredfold; templates must suit the last one.
    quiet = np.minimum(spectrum, design_spectrum(data)) if fixed is None else fixed
    last = data.first_bin + data.bins - 1
    prior = make_prior(data, quiet, data.first_bin, last, options)
    search = Search(
        prior, data, spectrum, replace(options, max_binaries=None).log_count_prior(data.bins), rng
    )

    def after_pass() -> None:
        nonlocal spectrum
        if options.subtract_outside:
            search.subtract(_distant_tails(data, search.residual, spectrum, search.width))
        if fixed is None:
            spectrum = smooth_spectrum(data, search.residual, len(search.binaries))
            search.set_spectrum(spectrum)

    find_binaries(search, after_pass, reworks=1)
    centres = search.centres(search.binaries)
    search.take((lowest <= centres) & (centres <= highest))
    return search.residual, spectrum


def _distant_tails(
    data: LisaData, residual: np.ndarray, spectrum: np.ndarray, width: float
) -> np.ndarray:
    """A residual's fit by a parabola and a pole beyond each edge; zero if it is only noise."""
    position = np.arange(data.bins)
    poles = width / (position + width)
    line = 2 * position / data.bins - 1
    curves = np.column_stack([np.ones(data.bins), line, line**2, poles, poles[::-1]])
    weights = np.sqrt(4 / (data.duration * spectrum))
    tails = np.array(
        [
            curves @ np.linalg.lstsq(weight[:, None] * curves, weight * values)[0]
            for weight, values in zip(weights, residual, strict=True)
        ]
    )
    degrees_of_freedom = 4 * curves.shape[1]
    return tails * (np.sum(np.abs(weights * tails) ** 2) > 2.5 * degrees_of_freedom)
