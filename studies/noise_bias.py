"""Fitting signals lowers the fitted noise: one white level, and a spline spectrum.

Robson & Cornish's eqs 20 to 24 and 28 to 32, from non-linear fits of signal and noise together.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from globalfit import theory
from globalfit.lisa.instrument import YEAR
from globalfit.report.figures import BLUE, GREY, ORANGE, panels
from studies import Check
from studies._binaries import band_around, isotropic_rows, nearest_peak, parameters_of
from studies._estimates import Trials, converged_check, mean_check, repeat, slope, statistic_check

TIMES = np.linspace(-3, 3, 40)
PULSE = np.array([30.0, 0.2, 1.0, 4.0])
NODES, SNR, MARGIN = 4, 200, 150
# In bins from the first: close together, so that the bias has a shape.
FREQUENCIES = 3e-3 + np.array([0, 25, 60]) / YEAR


def pulse(parameters: np.ndarray) -> np.ndarray:
    amplitude, centre, width, rate = parameters
    return (
        amplitude * np.exp(-0.5 * ((TIMES - centre) / width) ** 2) * np.cos(rate * (TIMES - centre))
    )


def white_checks(output: Path, count: int) -> tuple[list[Check], Trials]:
    noise, basis = theory.Noise(np.ones(TIMES.size)), theory.spline_basis(TIMES.shape, 1)
    fisher, guess = theory.Fisher.of(pulse, PULSE, noise), noise.rescaled(basis, np.ones(1))
    steps = 1e-5 * np.ones(PULSE.size)

    def trial(rng: np.random.Generator) -> dict[str, Any]:
        drawn = noise.draw(rng)
        fit = theory.maximum_likelihood(
            pulse,
            PULSE,
            pulse(PULSE) + drawn,
            guess,
            basis=basis,
            gradients=lambda point: theory.gradients(pulse, point, noise, steps),
        )
        return {
            "ratio": fit.noise.level[0] / np.mean(drawn**2),
            "linear ratio": 1 + theory.spectrum_shift(fisher, basis, drawn)[0],
            "shift": (fit.parameters - PULSE) / fisher.widths,
            "linear shift": fisher.shift(drawn) / fisher.widths,
            "converged": fit.converged,
        }

    fits, share = repeat(output, "white", trial, count), 1 + theory.spectrum_bias(fisher, basis)[0]
    shifts, drops = (
        (fits["linear shift"], fits["shift"]),
        (fits["linear ratio"] - 1, fits["ratio"] - 1),
    )
    return [
        statistic_check(
            "Eqs 20-23: fitted over predicted shift of the signal's parameters", slope, shifts, 1, 1
        ),
        statistic_check(
            "Eq 23: fitted over predicted shift of the noise variance", slope, drops, 1, 1
        ),
        mean_check(
            "Eq 24: fitted over sample variance, N = 40, D = 4",
            fits["ratio"],
            share,
            1 - PULSE.size / TIMES.size,
        ),
    ], fits


def spline_checks(output: Path, count: int) -> tuple[list[Check], Trials]:
    rows = isotropic_rows(FREQUENCIES, np.random.default_rng(0))[:, :8]
    model, guess = band_around(rows, YEAR, MARGIN)
    basis = theory.spline_basis(guess.level.shape, NODES)
    noise = guess.rescaled(basis, np.array([0.3, -0.4, 0.5, 0.0]))
    truth = parameters_of(rows, SNR, model, noise)
    signal, gradients = model(truth), model.gradients(truth)
    fisher = theory.Fisher(gradients, noise)
    nodes = np.linspace(0, model.bins - 1, NODES).round().astype(int)

    def trial(rng: np.random.Generator) -> dict[str, Any]:
        drawn = noise.draw(rng)
        alone = theory.fit_noise(drawn, guess, basis)
        fit = nearest_peak(model, truth, signal + drawn, guess, basis=basis)
        linear = theory.spectrum_shift(theory.Fisher(gradients, alone), basis, drawn)
        return {
            "level": np.mean(alone.level / noise.level),
            "nodes": np.log(alone.level / noise.level)[0, nodes],
            "change": (fit.noise.level / alone.level - 1)[0, nodes],
            "linear": linear[0, nodes],
            "mean change": np.mean(fit.noise.level / alone.level - 1),
            "converged": fit.converged,
        }

    fits, bias = repeat(output, "spline", trial, count), theory.spectrum_bias(fisher, basis)
    draw_figure(output, fisher, bias[0], nodes, fits)
    # Eq 6 prints half of the logarithmic term, which doubles the level at the maximum.
    normalisation = mean_check(
        "Eqs 3, 6, 54-55: fitted over true spectrum, with no signal", fits["level"], 1, 2
    )
    each = fits["linear"], fits["change"]
    flat = noise.flatten(basis)
    squares = np.mean(fits["nodes"] ** 2 / np.diag(np.linalg.inv(flat @ flat.T)), axis=1)
    return [
        normalisation,
        mean_check("Eq 60: variance of the fitted spline over the inverse of W", squares, 1, 2),
        statistic_check(
            "Eqs 28-30, 56-59: fitted over predicted shift of the spline", slope, each, 1, 2
        ),
        *(
            mean_check(
                f"Eq 31: relative change of the spectrum at node {number}",
                change,
                predicted,
                2 * predicted,
            )
            for number, (change, predicted) in enumerate(
                zip(fits["change"].T, bias[0, nodes], strict=True), 1
            )
        ),
        mean_check(
            "Eq 32: relative change over the band",
            fits["mean change"],
            bias.mean(),
            2 * bias.mean(),
        ),
    ], fits


def run(output: Path, quick: bool) -> list[Check]:
    white, white_fits = white_checks(output, 200 if quick else 4000)
    spline, spline_fits = spline_checks(output, 60 if quick else 1000)
    return [*white, *spline, converged_check("fits", white_fits, spline_fits)]


def draw_figure(
    output: Path, fisher: theory.Fisher, bias: np.ndarray, nodes: np.ndarray, fits: Trials
) -> None:
    figure, (panel,) = panels(height=3.0)
    absorbed = (fisher.error_spectrum() / fisher.noise.level).mean(axis=0)
    panel.plot(-absorbed, color=GREY, label="noise absorbed by three binaries")
    panel.plot(bias, color=ORANGE, label="eq 32, corrected")
    panel.plot(2 * bias, "--", color=BLUE, label="eq 32, printed")
    change = fits["change"]
    panel.errorbar(
        nodes, change.mean(axis=0), stats.sem(change), fmt="o", color="black", label="fits"
    )
    panel.set(xlabel="Frequency bin", ylabel="Relative change of the spectrum")
    panel.legend(frameon=False, fontsize="small")
    figure.savefig(output / "eq32_spectrum_bias.png")
