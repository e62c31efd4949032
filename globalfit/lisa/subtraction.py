"""Subtracting a Galaxy's loud binaries, pass by pass, as the noise that hides them falls."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from globalfit.lisa.foreground import listed_signal
from globalfit.lisa.linear_fit import fit_separately
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.tables import parameter_rows, select
from globalfit.noise.estimate import periodogram, rough_spectrum
from globalfit.tables import Table
from samplers.engine import Progress

# The spectrum is smoothed over this share of an octave, or over this many bins if that is more.
OCTAVE_SHARE, FEWEST_BINS = 0.05, 512
# The passes end with one that adds at most this share to the resolved binaries.
SETTLED_SHARE = 1e-3
MAX_PASSES = 30


@dataclass(frozen=True, eq=False)
class Subtraction:
    """What is left when the passes end. Arrays have axes [channel, bin].

    Attributes
    ----------
    resolved
        The true parameters, the `snr` against the last residual, the `pass` that found each and,
        after imperfect subtraction, the columns of `LinearFit.sources`.
    background
        The instrument's noise and the binaries that were not resolved.
    residual
        The data less the subtracted waveforms: `background`, less what the fits absorbed.
    spectra
        The smoothed spectrum of the residual over the instrument's, at `frequency`, before the
        first pass and after each.
    """

    resolved: Table
    background: np.ndarray
    residual: np.ndarray
    frequency: np.ndarray
    spectra: np.ndarray
    converged: bool


def smoothed(values: np.ndarray, instrument: InnerProduct) -> InnerProduct:
    """The noise whose spectrum is a running median of the power in `values`, over all channels."""
    ratio = periodogram(values, instrument.duration) / instrument.psd
    frequency = instrument.first_bin + np.arange(values.shape[1], dtype=float)
    smooth = rough_spectrum(frequency, ratio, fewest_bins=FEWEST_BINS, octave_share=OCTAVE_SHARE)
    psd = smooth.mean(axis=0) * instrument.psd[0]
    return replace(instrument, psd=np.broadcast_to(psd, values.shape))


def subtract_resolved(
    data: np.ndarray,
    candidates: Table,
    instrument: InnerProduct,
    threshold: float,
    *,
    perfect: bool,
    workers: int | None = None,
    progress: Callable[[Any], None] | None = None,
) -> Subtraction:
    """Remove from `data` the candidates whose SNR against the residual exceeds `threshold`.

    The candidates' `snr` is against `instrument`. Perfect subtraction removes their true signals.
    Otherwise each pass fits all the resolved binaries afresh, since the noise in which the first
    were found was mostly binaries that have been removed since.
    """
    last = data.shape[1] - 1
    own_bins = np.rint(candidates["Frequency"] * instrument.duration) - instrument.first_bin
    own_bins = own_bins.astype(int).clip(0, last)
    shown = np.geomspace(instrument.first_bin, instrument.first_bin + last, 400)
    shown = np.unique(np.rint(shown).astype(int)) - instrument.first_bin
    background = residual = data.copy()
    found_in, spectra, fitted, converged = np.zeros(own_bins.size, int), [], {}, False
    for number in range(1, MAX_PASSES + 2):
        level = smoothed(residual, instrument).psd[0] / instrument.psd[0]
        spectra.append(level[shown])
        snr = candidates["snr"] / np.sqrt(level[own_bins])
        if converged or number > MAX_PASSES:
            break
        new = (snr > threshold) & (found_in == 0)
        found_in[new] = number
        count = np.count_nonzero(found_in)
        converged = bool(new.sum() <= SETTLED_SHARE * count)
        if progress is not None:
            stage, message = "perfect" if perfect else "fitted", f"{count:,} binaries resolved"
            progress(Progress(stage, 1 - new.sum() / max(count, 1), f"pass {number}: {message}"))
        background -= listed_signal(select(candidates, new), instrument)
        if not perfect:
            rows = parameter_rows(select(candidates, found_in > 0))
            fit = fit_separately(rows, background, smoothed(background, instrument), workers)
            residual, fitted = np.subtract(background, fit.absorbed, out=fit.absorbed), fit.sources
    resolved = select({**candidates, "snr": snr, "pass": found_in}, found_in > 0) | fitted
    frequency = (instrument.first_bin + shown) / instrument.duration
    return Subtraction(resolved, background, residual, frequency, np.array(spectra), converged)
