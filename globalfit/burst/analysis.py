"""From strain to a run's folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from globalfit.burst.segment import Segment, condition
from globalfit.burst.settings import BurstSettings
from globalfit.burst.strain import download_event, load_strain
from globalfit.errors import InputError
from globalfit.run_folder import Run, digest, fill_folder
from globalfit.spectrum_file import read_spectrum
from samplers.settings import Settings

if TYPE_CHECKING:
    from samplers.result import Result
    from samplers.target import Floats

Spectra = str | PathLike[str] | dict[str, Any] | None


def analyse(
    strain: Any,
    gps: float | None,
    output: str | PathLike[str],
    *,
    event: str | None = None,
    channels: Iterable[str] = (),
    noise: Spectra = None,
    model: BurstSettings | None = None,
    settings: Settings | None = None,
    progress: Callable[[Any], None] | None = None,
) -> Run:
    """Fit the data around GPS time `gps`, write the run's folder, and return it.

    `strain` is a list of files, gwpy series or bilby interferometers, or a mapping from detector
    to series; give `event` instead to download it. `noise` is a spectrum to use in place of the
    sampled one: a table with a column for each detector, or a mapping from detector to file.
    """
    model, settings = model or BurstSettings(), settings or Settings()
    if event is not None:
        strain, published = download_event(event, model.duration, model.sample_rate)
        gps = published if gps is None else gps
    elif gps is None:
        raise InputError("give the GPS time of the trigger")
    else:
        strain = load_strain(strain, [gps], channels)
    segment = condition(strain, gps, model)
    psd = _given_spectrum(noise, segment)
    _require_possible(segment, model, settings, psd)

    def fit(run: Run) -> tuple[Result, dict[str, Any]]:
        from globalfit.burst.fit import fit_burst
        from globalfit.burst.outputs import write_outputs

        fitted = fit_burst(
            segment, model, settings, psd=psd, checkpoint=run.checkpoint, progress=progress
        )
        return fitted.result, write_outputs(run, fitted, strain)

    options = {
        "gps": gps,
        "detectors": segment.detectors,
        "model": model,
        "input_digest": digest(segment.data),
        "noise_digest": None if psd is None else digest(psd),
    }
    notes = {"event": event, "channels": [series.name for series in strain.values()]}
    return fill_folder(Path(output), "burst", fit, settings=settings, options=options, notes=notes)


def _given_spectrum(noise: Spectra, segment: Segment) -> Floats | None:
    if noise is None:
        return None
    files = noise if isinstance(noise, dict) else dict.fromkeys(segment.detectors, noise)
    if set(files) != set(segment.detectors):
        wanted = ", ".join(segment.detectors)
        raise InputError(f"there are spectra for {', '.join(files)}, but strain for {wanted}")
    frequency, spectra = segment.frequency, []
    for name, first in zip(segment.detectors, segment.first_indices, strict=True):
        given = read_spectrum(Path(files[name]), [name], frequency[first], frequency[-1])
        spectra.append(given.at(frequency)[0])
    return np.array(spectra)


def _require_possible(
    segment: Segment, model: BurstSettings, settings: Settings, psd: Floats | None
) -> None:
    if len(segment.detectors) == 1:
        options = {
            "the joint model": "joint" in model.models,
            "general polarisation": model.general_polarization,
            "a fixed sky position": model.sky,
        }
        for option in filter(options.get, options):
            raise InputError(f"{option} needs two or more detectors")
    if settings.method == "nested" and "joint" in model.models:
        raise InputError("the joint model needs the rjmcmc sampler")
    if psd is not None and set(model.models) == {"noise"}:
        raise InputError("with a given spectrum, the noise model alone has nothing to fit")
