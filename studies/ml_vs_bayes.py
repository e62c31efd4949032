"""Blind reversible-jump fits of ever more crowded bands, against the maximum-likelihood theory.

The theory is told the true number of binaries and where they are; the sampler is not. Each band is
also fitted by maximum likelihood, from the truth. A disagreement marks a limit of the theory.
"""

import textwrap
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from globalfit import lisa, theory
from globalfit.lisa.instrument import YEAR, instrument_psd
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.report.figures import BLUE, GREY, ORANGE, panels
from globalfit.theory.binaries import Binaries, to_coordinates
from globalfit.theory.lisa_band import FittedBand
from globalfit.theory.lisa_run import predict
from samplers import Settings
from studies import Check
from studies._binaries import at_snr, isotropic_rows, nearest_peak
from studies._estimates import converged_check, mean_check, repeat

FIRST_BIN, CROWDED_BINS, MARGIN, SIMULATED_MARGIN = round(3e-3 * YEAR), 100, 16, 400
BAND = Binaries(YEAR, FIRST_BIN - MARGIN, CROWDED_BINS + 2 * MARGIN)
NOISE = theory.Noise(
    np.tile(instrument_psd((BAND.first_bin + np.arange(BAND.bins)) / YEAR), (2, 1)), YEAR
)
COUNTS, SNR_RANGE = (2, 10, 20), (12, 60)
MODEL = lisa.BinaryOptions(galactic_share=0)
SETTINGS = Settings(workers=1, effective_samples=100, r_hat=1.05, max_sweeps=8000)
# What is measured, as a multiple of the theory's value or as a share of the binaries.
QUANTITIES = {
    "ml error": "error of the best fit over D (eq 45)",
    "ml level": "best-fit noise level over 1 - D/N (eq 24)",
    "mean error": "error of the posterior mean over D (eq 45)",
    "absorbed": "noise absorbed by the posterior mean over D (eq 14)",
    "scatter": "scatter of the posterior's waveforms over D (eq 53)",
    "level": "posterior noise level over the noise's own (eq 24)",
    "width": "width of a frequency over the predicted (eqs 33, 48)",
    "found": "share of the binaries found",
    "holds": "share of the rows for which Fisher holds",
}


def trial(output: Path, count: int, rng: np.random.Generator) -> dict[str, Any]:
    frequency = (FIRST_BIN + rng.uniform(0, CROWDED_BINS, count)) / YEAR
    snr = stats.loguniform.rvs(*SNR_RANGE, size=count, random_state=rng)
    seed = int(rng.integers(2**31))
    rows = at_snr(isotropic_rows(frequency, rng)[:, :8], snr, BAND, NOISE)
    low, high = BAND.first_bin / YEAR, (BAND.first_bin + BAND.bins - 1) / YEAR
    reach, table = SIMULATED_MARGIN / YEAR, dict(zip(PARAMETER_NAMES, rows.T, strict=True))
    simulation = lisa.simulate(table, fmin=low - reach, fmax=high + reach, seed=seed)
    folder = output / "runs" / f"{count}-{seed}"
    fitted = lisa.analyse(simulation.data, folder, low, high, settings=SETTINGS, model=MODEL)
    sources, band = predict(fitted, None).sources, FittedBand(fitted)
    draws = np.array(
        [BAND.signal(draw) if len(draw) else 0j * NOISE.level for draw in band.draws()]
    )

    data, signal = simulation.data.band(low, high).channels, BAND.signal(rows)
    level, mean = NOISE.inner(data - signal) / NOISE.samples, draws.mean(axis=0)
    truth, basis = to_coordinates(rows, YEAR).ravel(), theory.spline_basis(NOISE.level.shape, 1)
    best = nearest_peak(BAND, truth, data, NOISE, basis=basis)
    lowered, dimension = 1 - truth.size / NOISE.samples, band.fisher(rows).effective_dimension
    ratios = (
        sources["Frequency_width"]
        / sources["Frequency_fisher"]
        / sources["Frequency_inflation"] ** 0.5
    )
    return {
        "ml error": NOISE.inner(best.signal - signal) / truth.size,
        "ml level": np.mean(best.noise.level / NOISE.level) / level / lowered,
        "mean error": NOISE.inner(mean - signal) / dimension,
        "absorbed": (NOISE.inner(data - signal) - NOISE.inner(data - mean)) / dimension,
        "scatter": NOISE.inner(draws - mean).mean() / dimension,
        "level": np.mean(band.band_noise.level / NOISE.level) / level,
        "width": np.nanmedian(ratios),
        "found": lisa.compare(fitted, simulation.binaries).scores.completeness,
        "holds": 1 - sources["fisher_fails"].mean(),
        "lowered": lowered,
        "cpu_seconds": fitted.summary["cpu_seconds"],
        "converged": fitted.converged,
    }


def run(output: Path, quick: bool) -> list[Check]:
    checks, grid = [], {}
    for count in COUNTS[:1] if quick else COUNTS:
        trials = repeat(
            output, f"binaries{count}", partial(trial, output, count), 2 if quick else 6
        )
        for name, words in QUANTITIES.items():
            printed = float(trials["lowered"].mean()) if name == "level" else None
            quantity = f"{count / CROWDED_BINS:g} binaries per bin: {words}"
            grid[count, name] = mean_check(quantity, trials[name], 1, printed)
            checks.append(grid[count, name])
        checks.append(converged_check(f"runs with {count} binaries", trials))
    draw_figure(output, grid)
    return checks


def draw_figure(output: Path, grid: dict[tuple[int, str], Check]) -> None:
    figure, axes = panels(rows=3, columns=3, height=2.1)
    counts = sorted({count for count, _ in grid})
    density = np.divide(counts, CROWDED_BINS)
    for panel, (name, words) in zip(axes, QUANTITIES.items(), strict=True):
        checks = [grid[count, name] for count in counts]
        panel.axhline(1, color=GREY)
        panel.errorbar(
            density, [c.measured for c in checks], [c.error for c in checks], fmt="o-", color=BLUE
        )
        if name == "level":
            panel.plot(
                density, np.array([c.printed for c in checks]), "--", color=ORANGE, label="eq 24"
            )
            panel.legend(frameon=False, fontsize="small")
        panel.set_title(textwrap.fill(words, 36), fontsize="small")
    figure.supxlabel("Binaries per frequency bin", fontsize="medium")
    figure.savefig(output / "density.png")
