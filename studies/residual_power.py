"""The waveform error of one loud binary: its size, its spectrum, and the noise that it takes away.

Robson & Cornish's Fig 2 and eqs 7 to 18, from non-linear fits of all nine parameters.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from globalfit import theory
from globalfit.lisa.instrument import YEAR
from globalfit.report.figures import BLUE, GREEN, GREY, ORANGE, panels
from studies import Check
from studies._binaries import band_around, inspiral_rate, nearest_peak, parameters_of
from studies._estimates import (
    Trials,
    converged_check,
    mean_check,
    repeat,
    share_check,
    slope,
    statistic_check,
)

DURATION, SNR, FREQUENCY, DIMENSION = YEAR / 2, 110, 8e-3, 9
# The paper does not give its binary. This one lies towards the Galactic centre.
ROW = np.array([[FREQUENCY, inspiral_rate(FREQUENCY), 1e-22, -0.4, 4.6, 1.1, 0.5, 1.0, 0.0]])
PRINTED_RESIDUAL_SNR = 5


def run(output: Path, quick: bool) -> list[Check]:
    model, noise = band_around(ROW, DURATION, margin=8)
    truth = parameters_of(ROW, SNR, model, noise)
    signal, fisher = model(truth), theory.Fisher(model.gradients(truth), noise)
    share = fisher.error_spectrum() / noise.level
    peak = int(share[0].argmax())

    def trial(rng: np.random.Generator) -> dict[str, Any]:
        drawn = noise.draw(rng)
        fit = nearest_peak(model, truth, signal + drawn, noise)
        error = signal - fit.signal
        # Another climb starts two widths away, in a direction that owes nothing to the data.
        elsewhere = truth + 2 * fisher.shift(noise.draw(rng))
        other = nearest_peak(model, elsewhere, signal + drawn, noise)
        left, right = error[0, peak : peak + 2] / np.sqrt(noise.level[0, peak] * DURATION / 2)
        return {
            "size": noise.inner(error),
            "overlap": noise.inner(error, drawn),
            "change": noise.inner(drawn + error) - noise.inner(drawn),
            "error": (noise.power(error) / noise.level).mean(axis=0),
            "taken": ((noise.power(drawn) - noise.power(drawn + error)) / noise.level).mean(axis=0),
            "neighbours": (left * right.conjugate()).real,
            "shift": (fit.parameters - truth) / fisher.widths,
            "linear shift": fisher.shift(drawn) / fisher.widths,
            "linear size": noise.inner(linear := fisher.waveform_error(drawn)),
            "along linear": noise.inner(error, linear),
            "same": noise.inner(other.signal - fit.signal) < 0.01,
            "converged": fit.converged,
        }

    fits = repeat(output, "fits", trial, 200 if quick else 4000)
    draw_figure(output, noise.power(signal) / noise.level, share, fits)
    law, size, at_peak = fisher.error_law(), fits["size"], share[:, peak].mean()
    left, right = model.gradients(truth)[:, 0, peak : peak + 2].T
    neighbours = (
        2 * (left @ fisher.covariance @ right.conj()).real / (DURATION * noise.level[0, peak])
    )
    shifts, pulls = (fits["linear shift"], fits["shift"]), np.mean(fits["shift"] ** 2, axis=1)
    rare = float(law.sf(PRINTED_RESIDUAL_SNR**2))
    # Eqs 16 and 17 print a spurious delta function, which in one bin is the duration.
    return [
        statistic_check("Eqs 7-10: fitted over predicted shift", slope, shifts, 1, 1),
        mean_check("Eq 11: parameter variances over the Fisher ones", pulls, 1, 1),
        mean_check(
            "Eq 12: the fit's waveform error over the linear one",
            fits["along linear"] / fits["linear size"],
            predicted=1,
            printed=1,
        ),
        mean_check("Eq 13: mean squared SNR of the error", size, law.mean(), DIMENSION),
        statistic_check("Eq 13: its variance", np.var, (size,), law.var(), 2 * DIMENSION),
        statistic_check("Eq 13: its skew", stats.skew, (size,), law.stats("s"), DIMENSION**-2),
        mean_check(
            "Eq 14: chi-squared of the fit less that of the noise",
            fits["change"],
            -DIMENSION,
            -DIMENSION,
        ),
        mean_check(
            "Section 7: the same, for the printed sign of the best fit",
            fits["change"],
            -DIMENSION,
            3 * DIMENSION,
        ),
        mean_check(
            "Eq 15: inner product of error and noise", fits["overlap"], -DIMENSION, -DIMENSION
        ),
        mean_check(
            "Eq 16: share of the noise gone from the residual, at the peak",
            fits["taken"][:, peak],
            at_peak,
            at_peak * DURATION,
        ),
        mean_check(
            "Eq 17: error power over the spectrum, at the peak",
            fits["error"][:, peak],
            at_peak,
            at_peak * DURATION,
        ),
        mean_check(
            "Eq 18: covariance of neighbouring bins over the spectrum",
            fits["neighbours"],
            neighbours,
            0,
        ),
        Check(
            quantity="Fig 2: share of fits with an error SNR of 5 or more, as in the figure",
            predicted=rare,
            measured=float(np.mean(size >= PRINTED_RESIDUAL_SNR**2)),
            error=math.sqrt(rare / size.size),
        ),
        share_check("fits that reach the same peak from two widths away", fits["same"]),
        converged_check("fits", fits),
    ]


def draw_figure(output: Path, signal: np.ndarray, share: np.ndarray, fits: Trials) -> None:
    figure, (spectra, means) = panels(columns=2, height=3.0)
    bins = np.arange(share.shape[1])
    spectra.semilogy(signal.mean(axis=0), color=BLUE, label="signal")
    spectra.semilogy(fits["error"][0], "--", color=GREEN, label="error of one fit")
    spectra.axhline(1, color=GREY, label="noise")
    spectra.set(xlabel="Frequency bin", ylabel="Power / spectrum")
    means.plot(share.mean(axis=0), color=ORANGE, label="predicted")
    means.plot(fits["error"].mean(axis=0), ".", color=GREEN, label="error")
    taken = fits["taken"]
    means.errorbar(
        bins,
        taken.mean(axis=0),
        stats.sem(taken),
        fmt="none",
        color=BLUE,
        label="noise less residual",
    )
    means.set(xlabel="Frequency bin", ylabel="Mean power / spectrum")
    for panel in (spectra, means):
        panel.legend(frameon=False, fontsize="small", loc="lower center")
    figure.savefig(output / "fig2_error_spectrum.png")
