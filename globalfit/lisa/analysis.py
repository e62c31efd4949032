"""From a LISA data file to a run's folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from globalfit.errors import InputError
from globalfit.lisa.data import LisaData, read_data
from globalfit.lisa.options import BinaryOptions, check_band
from globalfit.run_folder import Run, digest, fill_folder
from globalfit.spectrum_file import read_spectrum
from samplers.settings import Settings

if TYPE_CHECKING:
    from samplers.result import Result

# Transforms of fractional frequency lie far below this; those of phase or frequency far above.
LARGEST_POWER = 1e-25
LEAST_BINS = 4


def analyse(
    data: str | Path | LisaData,
    output: str | Path,
    fmin: float | None = None,
    fmax: float | None = None,
    *,
    noise: str | Path | None = None,
    settings: Settings | None = None,
    model: BinaryOptions | None = None,
    progress: Callable[[Any], None] | None = None,
    annotate: Callable[[Run], None] | None = None,
) -> Run:
    """Fit the galactic binaries in [fmin, fmax) hertz and the noise, and fill the folder `output`.

    The band defaults to all of the data. `noise` is a spectrum file to use in place of the
    sampled spectrum. The same call on the same folder resumes, or returns a converged run as it
    is. `annotate` may add files to the folder once it is claimed.
    """
    settings, model = settings or Settings(), model or BinaryOptions()
    whole = data if isinstance(data, LisaData) else read_data(data)
    frequency = whole.frequency
    low = float(frequency[0] if fmin is None else fmin)
    high = float(frequency[-1] if fmax is None else fmax)
    check_band(whole, low, high, model)
    _check_values(whole.band(low, high))
    psd = None if noise is None else read_spectrum(noise, "AE", low, high).at(frequency)

    def fit(run: Run) -> tuple[Result, dict[str, Any]]:
        from globalfit.lisa.fit import fit_binaries
        from globalfit.lisa.products import write_products

        if annotate is not None:
            annotate(run)
        fitted = fit_binaries(
            whole,
            low,
            high,
            settings,
            options=model,
            noise=psd,
            checkpoint=run.checkpoint,
            progress=progress,
        )
        return fitted.result, write_products(run, fitted)

    options = {
        "fmin": low,
        "fmax": high,
        "duration": whole.duration,
        "tdi_generation": whole.tdi_generation,
        "model": model,
        "input_digest": digest(whole.first_bin, whole.channels),
        "noise_digest": None if psd is None else digest(psd),
    }
    notes = {"data": None if isinstance(data, LisaData) else data, "noise": noise}
    return fill_folder(output, "lisa", fit, settings=settings, options=options, notes=notes)


def _check_values(band: LisaData) -> None:
    if band.bins < LEAST_BINS:
        raise InputError(f"the band holds {band.bins} frequency bins; widen it to {LEAST_BINS}")
    if not band.channels.any(axis=1).all():
        raise InputError("the data are zero throughout the band")
    typical = np.median(band.periodogram)
    if typical > LARGEST_POWER:
        raise InputError(
            f"the data's power, about {typical:.2g} per Hz, is far too large for fractional "
            "frequency; TDI in hertz must be divided by the laser frequency"
        )
