"""The predictions for a LISA run, and the measurements that they are held against."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, cast

import numpy as np

from globalfit.lisa.comparison import CONFIDENT, compare
from globalfit.lisa.data import read_data
from globalfit.lisa.grouping import PROBABLE
from globalfit.lisa.tables import PARAMETER_NAMES, parameter_rows, read_binaries
from globalfit.run_folder import Run
from globalfit.tables import Table
from globalfit.theory.binaries import catalogue_widths
from globalfit.theory.fisher import Fisher
from globalfit.theory.lisa_band import DIMENSION, FittedBand, thinned
from globalfit.theory.noise import Noise
from globalfit.theory.noise_fitting import noise_inflation
from globalfit.theory.prediction import Prediction, Total

# A width, or a scatter in squared SNR, that is off by more than this factor is a failure.
TOLERATED_FACTOR = 1.5
# The other four are far from Gaussian unless a binary is loud or edge-on, whatever its waveform.
DECISIVE = ("Frequency", "FrequencyDerivative", "EclipticLatitude", "EclipticLongitude")
COPIED = ("Name", "Frequency", "snr", "probability")
COLUMNS = (
    "fisher_fails",
    "reason",
    "poor_widths",
    "effective_dimension",
    "overlap_inflation",
    "noise_inflation",
    "scatter",
    "scatter_predicted",
    *(f"{name}_{part}" for name in PARAMETER_NAMES for part in ("width", "fisher", "inflation")),
)
TRUTH_COLUMNS = ("error_best", "error_mean", "error_p_value")


def predict(run: Run, truth: str | Path | Table | None) -> Prediction:
    catalog, band = run.table("catalog.csv"), FittedBand(run)
    rows, present = parameter_rows(catalog), catalog["presence"] > PROBABLE
    partners = {} if truth is None else _partners(run, truth)
    fitted = np.concatenate([rows[present], band.neighbours(rows[present])])
    joint = band.fisher(fitted) if len(fitted) else None
    widening, basis = np.ones(fitted.size), band.noise_basis()
    if joint is not None and basis is not None:
        widening = noise_inflation(joint, basis).posterior
    blocks = iter(np.arange(fitted.size).reshape(-1, DIMENSION))

    samples, records = run.dataset("sources.nc"), []
    summed_error, paired = np.zeros(band.noise.level.shape, complex), []
    for index, row in enumerate(rows):
        draws = np.column_stack([samples[name].values[index].ravel() for name in PARAMETER_NAMES])
        draws, window = draws[np.isfinite(draws[:, 0])], band.window(row)
        model, noise = band.model(window), Noise(band.noise.level[:, window], band.data.duration)
        waveforms, isolated = model.templates(thinned(draws)), band.fisher(row[None])
        mean = waveforms.mean(axis=0)
        # A source that most draws lack is no part of the joint fit, and is taken alone.
        if joint is not None and present[index]:
            fisher, block = joint, next(blocks)
            factor = widening[block].mean()
        else:
            fisher, block, factor = isolated, np.arange(DIMENSION), 1.0
        record = _widths(row, draws, isolated, fisher, block, factor)
        record["scatter"] = noise.inner(waveforms - mean).mean()
        if (candidates := partners.get(catalog["Name"][index])) is not None:
            true = min(model.templates(candidates), key=lambda each: noise.inner(each - mean))
            record["error_best"] = noise.inner(true - model.signal(row))
            record["error_mean"] = noise.inner(true - mean)
            record["error_p_value"] = fisher.error_law(block).sf(record["error_mean"])
            if present[index]:
                summed_error[:, window] += true - mean
                paired.append(block)
        records.append(record | _verdict(record, catalog["probability"][index]))

    sources = {name: catalog[name] for name in COPIED}
    for name in COLUMNS + TRUTH_COLUMNS * (truth is not None):
        kind = {"reason": object, "poor_widths": object, "fisher_fails": int}.get(name, float)
        sources[name] = np.array([record.get(name, np.nan) for record in records], kind)
    totals, spectrum = _residuals(run, band, joint)
    if joint is not None and paired:
        law = joint.error_law(np.concatenate(paired))
        totals["waveform_error"] = Total(band.noise.inner(summed_error), law.mean(), law.std())
    return Prediction(sources, totals, spectrum, run.converged)


def _partners(run: Run, truth: str | Path | Table) -> dict[str, np.ndarray]:
    """For each paired row's name, the true binaries at its partner's frequency."""
    table = truth if isinstance(truth, dict) else read_binaries(truth)
    matches, rows = compare(run, table).matches, parameter_rows(table)
    pairs = zip(matches["Name"], matches["true_frequency"], strict=True)
    return {name: rows[rows[:, 0] == true] for name, true in pairs if name and np.isfinite(true)}


def _widths(
    row: np.ndarray,
    draws: np.ndarray,
    isolated: Fisher,
    joint: Fisher,
    block: np.ndarray,
    widening: float,
) -> dict[str, Any]:
    duration, scatter = cast(float, joint.noise.duration), joint.error_law(block).mean()
    alone, together = (
        catalogue_widths(row, r, duration) for r in (isolated.root, joint.root[block])
    )
    record = {
        "effective_dimension": isolated.effective_dimension,
        "overlap_inflation": scatter / isolated.effective_dimension,
        "noise_inflation": widening,
        "scatter_predicted": scatter * widening,
    }
    parts = {
        "width": draws.std(axis=0),
        "fisher": alone,
        "inflation": widening * (together / alone) ** 2,
    }
    for part, values in parts.items():
        record |= {f"{n}_{part}": value for n, value in zip(PARAMETER_NAMES, values, strict=True)}
    return record


def _verdict(record: dict[str, Any], probability: float) -> dict[str, Any]:
    def agree(measured: float, predicted: float) -> bool:
        return predicted / TOLERATED_FACTOR < measured < predicted * TOLERATED_FACTOR

    poor = [
        name
        for name in PARAMETER_NAMES
        if not agree(
            record[f"{name}_width"], record[f"{name}_fisher"] * record[f"{name}_inflation"] ** 0.5
        )
    ]
    failures = {
        "not surely there": probability <= CONFIDENT,
        "waveform scatter": not agree(record["scatter"], record["scatter_predicted"]),
        "frequency or sky width": bool(set(poor) & set(DECISIVE)),
    }
    reasons = [reason for reason, failed in failures.items() if failed]
    return {
        "fisher_fails": bool(reasons),
        "reason": "; ".join(reasons),
        "poor_widths": ", ".join(poor),
    }


def _residuals(run: Run, band: FittedBand, joint: Fisher | None) -> tuple[dict[str, Total], Table]:
    """Within the band itself, where the run keeps its data."""
    noise, data, model = band.band_noise, band.data.channels, band.model(band.inside)
    draws, total, power = band.draws(), np.zeros_like(data), np.zeros(data.shape)
    for rows in draws:
        residual = data - model.signal(rows) if len(rows) else data
        total += residual
        power += noise.power(residual)
    power /= len(draws) * noise.level
    scatter = power - noise.power(total / len(draws)) / noise.level
    absorbed = np.zeros(data.shape)
    if joint is not None:
        absorbed = joint.error_spectrum()[:, band.inside] / noise.level
    samples, dimension = noise.samples, noise.parts * absorbed.sum()
    spread = math.sqrt(2 * (samples - dimension))
    best = noise.inner(read_data(run.path / "residual.h5").channels)
    totals = {
        "best_fit_residual": Total(best, samples - dimension, spread),
        "draw_residual": Total(noise.parts * power.sum(), samples, spread),
        "draw_scatter": Total(noise.parts * scatter.sum(), dimension, 0.0),
    }
    spectrum = {
        "frequency": band.data.frequency,
        "scatter": scatter.mean(axis=0),
        "scatter_predicted": absorbed.mean(axis=0),
    }
    return totals, spectrum
