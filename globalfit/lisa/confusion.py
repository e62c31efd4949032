"""The confusion noise that a Galaxy leaves, by the subtraction of Robson & Cornish (2017)."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from globalfit.errors import InputError
from globalfit.lisa.foreground import Foreground, load_foreground, save_foreground, sum_population
from globalfit.lisa.galaxy import Catalogue, Galaxy
from globalfit.lisa.instrument import INSTRUMENTS, michelson_response
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.simulation import draw_noise, instrument_noise, load_binaries
from globalfit.lisa.subtraction import FEWEST_BINS, Subtraction, subtract_resolved
from globalfit.lisa.tables import parameter_rows
from globalfit.noise.estimate import periodogram
from globalfit.run_folder import FORMAT_VERSION, Run, digest, working_in, write_json
from globalfit.tables import Table
from globalfit.theory import absorbed_fraction

# The residual would have to fall to half the instrument's noise to lift a fainter binary.
CANDIDATE_SHARE = 0.7
LEAST_THRESHOLD = 4.0
ROWS_PER_OCTAVE, FEWEST_ROW_BINS = 24, 64


@dataclass(frozen=True, eq=False)
class Confusion:
    """Both subtractions of the same data, which held `count` binaries, and their `spectrum`."""

    instrument: InnerProduct
    count: int
    perfect: Subtraction
    imperfect: Subtraction
    spectrum: Table

    @property
    def subtractions(self) -> dict[str, Subtraction]:
        return {"perfect": self.perfect, "imperfect": self.imperfect}


def estimate_confusion(
    catalog: str | Path | Table | None = None,
    output: str | Path | None = None,
    *,
    years: float = 4.0,
    channels: str = "AE",
    instrument: str = "sangria",
    threshold: float = 7.0,
    fmin: float = 1e-4,
    fmax: float = 3e-2,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[Any], None] | None = None,
) -> Confusion:
    """Simulate a population in noise, and subtract what rises above an SNR of `threshold`.

    The population is the binaries of `catalog`, or else of `Galaxy(seed)`, between `fmin` and
    `fmax` hertz. `channels` is "X" or "AE", and `instrument` one of `instrument.INSTRUMENTS`.
    The folder `output` gets the results, and the summed population, from which a repeat resumes.
    """
    if channels not in ("X", "AE"):
        raise InputError(f"channels must be X or AE, not {channels}")
    if instrument not in INSTRUMENTS:
        raise InputError(f"instrument must be one of {', '.join(INSTRUMENTS)}, not {instrument}")
    if not LEAST_THRESHOLD <= threshold < np.inf:
        raise InputError(f"the threshold must be an SNR of {LEAST_THRESHOLD:g} or more")
    design = instrument_noise(years, fmin, fmax, INSTRUMENTS[instrument], channels=channels)
    if (bins := design.psd.shape[1]) < FEWEST_BINS:
        raise InputError(f"the band holds {bins} bins; a spectrum needs {FEWEST_BINS} or more")
    table = None if catalog is None else load_binaries(catalog)
    population = Galaxy(seed) if table is None else Catalogue(table)
    if not (batches := population.batches(fmin, fmax, design.duration)):
        raise InputError(f"the population has no binary between {fmin:g} and {fmax:g} Hz")
    settings = {
        "years": years,
        "channels": channels,
        "instrument": instrument,
        "threshold": threshold,
        "fmin": fmin,
        "fmax": fmax,
        "seed": seed,
        "input_digest": None if table is None else digest(parameter_rows(table)),
    }

    run = None if output is None else Run(Path(output))
    with working_in(run.path, {"kind": "confusion", **settings}) if run else nullcontext():
        if run and run.checkpoint.exists():
            foreground = load_foreground(run.checkpoint)
        else:
            least_snr = CANDIDATE_SHARE * threshold
            foreground = sum_population(
                batches, design, least_snr, workers=workers, progress=progress
            )
            if run:
                save_foreground(run.checkpoint, foreground)
        confusion = _subtract_twice(
            foreground, design, seed, threshold=threshold, workers=workers, progress=progress
        )
        if run:
            _write(run, confusion, settings)
    return confusion


def _subtract_twice(
    foreground: Foreground, design: InnerProduct, seed: int, **options: Any
) -> Confusion:
    edges = _row_edges(design.first_bin, design.psd.shape[1])
    bins, frequency = np.diff(edges), (design.first_bin + edges - 0.5) / design.duration

    def average(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, edges[:-1], axis=1).mean(axis=0) / bins

    def power(values: np.ndarray) -> np.ndarray:
        return average(periodogram(values, design.duration))

    def per_bin(resolved: Table, weights: np.ndarray | None = None) -> np.ndarray:
        return np.histogram(resolved["Frequency"], frequency, weights=weights)[0] / bins

    data = draw_noise(design, np.random.default_rng(seed))
    data += foreground.signal
    subtract = partial(subtract_resolved, data, foreground.bright, design, **options)
    perfect, imperfect = subtract(perfect=True), subtract(perfect=False)

    middle = (frequency[1:] + frequency[:-1]) / 2
    spectrum = {
        "frequency": middle,
        "bins": bins,
        "michelson_response": michelson_response(middle, design.channels[0]),
        "instrument": average(design.psd),
        "data": power(data),
    }
    for name, result in (("perfect", perfect), ("imperfect", imperfect)):
        spectrum[f"{name}_total"] = power(result.residual)
        # On average this is the total less the instrument, but it lacks the noise's scatter.
        unresolved = power(result.background - data + foreground.signal)
        taken = power(result.background) - spectrum[f"{name}_total"]
        spectrum[f"{name}_confusion"] = unresolved - taken
        spectrum[f"{name}_density"] = per_bin(result.resolved)
    dimensions = per_bin(imperfect.resolved, imperfect.resolved["error_power_predicted"])
    spectrum["fit_error"] = power(imperfect.background - imperfect.residual)
    absorbed = absorbed_fraction(dimensions, 1, len(design.channels))
    spectrum["fit_error_predicted"] = absorbed * power(imperfect.background)
    return Confusion(design, foreground.count, perfect, imperfect, spectrum)


def _row_edges(first_bin: int, bins: int) -> np.ndarray:
    edges = [0]
    while edges[-1] < bins:
        width = max(int((first_bin + edges[-1]) * np.log(2) / ROWS_PER_OCTAVE), FEWEST_ROW_BINS)
        edges.append(edges[-1] + width if edges[-1] + 1.5 * width < bins else bins)
    return np.array(edges)


def _write(run: Run, confusion: Confusion, settings: dict[str, Any]) -> None:
    from globalfit.lisa.confusion_figure import confusion_figure
    from samplers.atomic import replacing

    run.write_table("confusion.csv", confusion.spectrum)
    summary = {"format_version": FORMAT_VERSION, "kind": "confusion", "binaries": confusion.count}
    for name, result in confusion.subtractions.items():
        run.write_table(f"resolved_{name}.csv", result.resolved)
        found = np.bincount(result.resolved["pass"], minlength=len(result.spectra))[1:]
        summary[name] = {
            "resolved": found.sum(),
            "resolved_by_pass": found.cumsum(),
            "converged": result.converged,
        }
    with replacing(run.path / "confusion.png") as temporary:
        confusion_figure({settings["channels"]: confusion.spectrum}).savefig(temporary, dpi=120)
    write_json(run.path / "summary.json", {**summary, "settings": settings})
