"""A massive black-hole binary fitted together with a binary in every tenth bin.

Robson & Cornish's eqs 37 to 53, from non-linear fits of every source at once. The data are six
narrow windows along the inspiral, all equally crowded, which stand for the whole band.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from globalfit import theory
from globalfit.lisa.instrument import YEAR, instrument_psd
from globalfit.lisa.mbhb import Merger, merger_waveform
from globalfit.report.figures import BLUE, GREY, ORANGE, panels
from globalfit.theory.binaries import Binaries
from studies import Check
from studies._binaries import isotropic_rows, nearest_peak, parameters_of
from studies._estimates import Trials, converged_check, mean_check, repeat

BINS, PER_WINDOW, MARGIN, BINARY_DIMENSION = 100, 10, 3, 8
WINDOWS = [Binaries(YEAR, round(f * YEAR), BINS) for f in np.geomspace(1e-3, 4e-3, 6)]
FREQUENCY = np.concatenate([(each.first_bin + np.arange(BINS)) / YEAR for each in WINDOWS])
NOISE = theory.Noise(np.tile(instrument_psd(FREQUENCY), (2, 1)), YEAR)
# Loud enough for the linear theory, even in the few bins kept and for close pairs of binaries.
BLACK_HOLE_SNR, BINARY_SNR = 3e4, 2e3
CHIRP_MASS, MASS_RATIO = 4e4, 0.4
# The inspiral enters the lowest window 0.05 years before the merger.
MERGER_YEARS = 0.06, 1.0
OWN = slice(0, 9)


def black_hole(parameters: np.ndarray) -> np.ndarray:
    """Of the chirp mass, the mass ratio, and the last seven fields of a `Merger`; without spin."""
    chirp_mass, ratio, *others = parameters
    heavier = chirp_mass * (1 + ratio) ** 0.2 / ratio**0.6
    return merger_waveform(Merger(heavier, heavier * ratio, 0, 0, *others), FREQUENCY)


class BlackHole:
    """With the steps of its derivatives found once."""

    def __init__(self, truth: np.ndarray) -> None:
        self.steps = theory.difference_steps(black_hole, truth, NOISE)

    def __call__(self, parameters: np.ndarray) -> np.ndarray:
        return black_hole(parameters)

    def gradients(self, parameters: np.ndarray) -> np.ndarray:
        return theory.gradients(black_hole, parameters, NOISE, self.steps)


class Galaxy:
    def __call__(self, parameters: np.ndarray) -> np.ndarray:
        parts = zip(WINDOWS, np.split(parameters, len(WINDOWS)), strict=True)
        return np.concatenate([window(part) for window, part in parts], axis=1)

    def gradients(self, parameters: np.ndarray) -> np.ndarray:
        parts = zip(WINDOWS, np.split(parameters, len(WINDOWS)), strict=True)
        blocks = np.array([window.gradients(part) for window, part in parts])
        return np.stack([block_diag(*blocks[:, :, channel]) for channel in range(2)], axis=1)


class Both:
    def __init__(self, truth: np.ndarray) -> None:
        self.own, self.rest = BlackHole(truth[OWN]), Galaxy()

    def __call__(self, parameters: np.ndarray) -> np.ndarray:
        return self.own(parameters[OWN]) + self.rest(parameters[OWN.stop :])

    def gradients(self, parameters: np.ndarray) -> np.ndarray:
        own, rest = np.split(parameters, [OWN.stop])
        return np.concatenate([self.own.gradients(own), self.rest.gradients(rest)])


def draw_sources(rng: np.random.Generator) -> np.ndarray:
    angles = isotropic_rows(1e-3, rng)[0, 3:8]
    # Face-on, the polarisation and the phase are one parameter.
    angles[2] = np.arccos(rng.uniform(-0.7, 0.7))
    own = np.array([CHIRP_MASS, MASS_RATIO, 1.0, YEAR * rng.uniform(*MERGER_YEARS), *angles])
    own[2] = np.sqrt(NOISE.inner(black_hole(own))) / BLACK_HOLE_SNR
    parts = [own]
    for window, level in zip(WINDOWS, np.split(NOISE.level, len(WINDOWS), axis=1), strict=True):
        bins = window.first_bin + rng.uniform(MARGIN, BINS - 1 - MARGIN, PER_WINDOW)
        rows = isotropic_rows(bins / YEAR, rng)[:, :BINARY_DIMENSION]
        parts.append(parameters_of(rows, BINARY_SNR, window, theory.Noise(level, YEAR)))
    return np.concatenate(parts)


def trial(rng: np.random.Generator) -> dict[str, Any]:
    """One joint fit, and for comparison each kind of source fitted with the other known."""
    truth, noise = draw_sources(rng), NOISE.draw(rng)
    model, (own, rest) = Both(truth), np.split(truth, [OWN.stop])
    own_signal, rest_signal = model.own(own), model.rest(rest)
    joint = nearest_peak(model, truth, own_signal + rest_signal + noise, NOISE)
    own_fitted, rest_fitted = np.split(joint.parameters, [OWN.stop])
    own_alone = nearest_peak(model.own, own, own_signal + noise, NOISE)
    rest_alone = nearest_peak(model.rest, rest_fitted, rest_signal + noise, NOISE)
    own_error = own_signal - model.own(own_fitted)
    rest_error = rest_signal - model.rest(rest_fitted)

    overlap = theory.overlap(theory.Fisher(model.gradients(truth), NOISE), OWN)
    squares = overlap.correlations**2
    excess_squares = (own_fitted - own) ** 2 - (own_alone.parameters - own) ** 2
    return {
        "own excess": NOISE.inner(own_error) - NOISE.inner(own_signal - own_alone.signal),
        "rest excess": NOISE.inner(rest_error) - NOISE.inner(rest_signal - rest_alone.signal),
        "rest": NOISE.inner(rest_error),
        "total": NOISE.inner(own_error + rest_error),
        "cross": NOISE.inner(own_error, rest_error),
        "inflation": 1 + np.mean(excess_squares / np.diag(overlap.isolated)),
        "exact excess": overlap.excess,
        "leading excess": overlap.leading_excess,
        "exact inflation": overlap.inflation.mean(),
        "exact cross squared": overlap.excess**2
        + np.sum(squares * (1 + squares) / (1 - squares) ** 2),
        "years": own[3] / YEAR,
        "converged": joint.converged and own_alone.converged and rest_alone.converged,
    }


def run(output: Path, quick: bool) -> list[Check]:
    fits, density = repeat(output, "fits", trial, 8 if quick else 400), PER_WINDOW / BINS
    absorbed = float(theory.absorbed_fraction(density, BINARY_DIMENSION))
    typical = float(theory.population_inflation(absorbed))
    printed = 1 + 2 * BINARY_DIMENSION * density
    excess, leading = fits["exact excess"], float(fits["leading excess"].mean())
    dimension = OWN.stop + BINARY_DIMENSION * PER_WINDOW * len(WINDOWS)
    measured = 1 + fits["own excess"] / OWN.stop
    draw_figure(output, fits, typical, printed)
    return [
        mean_check(
            "Eqs 37-41: added squared SNR of the black hole's error",
            fits["own excess"],
            excess,
            leading,
        ),
        mean_check(
            "Eqs 42-43: mean square of the two errors' inner product",
            fits["cross"] ** 2,
            fits["exact cross squared"],
            leading,
        ),
        mean_check(
            "Eq 44: added squared SNR of the binaries' error", fits["rest excess"], excess, leading
        ),
        mean_check("Eq 45: squared SNR of the whole error", fits["total"], dimension, dimension),
        mean_check("Eqs 46-47: inner product of the two errors", fits["cross"], -excess, -leading),
        mean_check(
            "Eqs 48-49: factor on the black hole's variances",
            fits["inflation"],
            fits["exact inflation"],
        ),
        mean_check(
            "Eqs 50-52: factor on its error at an even density, against 1 / (1 - x)",
            measured,
            typical,
            printed,
        ),
        mean_check(
            "Eq 53: power of the binaries' error over the spectrum",
            fits["rest"] / NOISE.samples,
            absorbed,
            BINARY_DIMENSION * density / 2,
        ),
        converged_check("trials", fits),
    ]


def draw_figure(output: Path, fits: Trials, typical: float, printed: float) -> None:
    figure, (panel,) = panels(height=3.0)
    panel.plot(
        fits["years"],
        1 + fits["exact excess"] / OWN.stop,
        ".",
        color=GREY,
        label="each trial's Fisher matrix",
    )
    groups = np.array_split(np.argsort(fits["years"]), min(8, fits["years"].size // 4))
    means = [mean_check("", 1 + fits["own excess"][group] / OWN.stop, 0) for group in groups]
    years = [fits["years"][group].mean() for group in groups]
    panel.errorbar(
        years,
        [m.measured for m in means],
        [m.error for m in means],
        fmt="o",
        color="black",
        label="fits",
    )
    panel.axhline(typical, color=ORANGE, label="1 / (1 − x)")
    panel.axhline(printed, linestyle="--", color=BLUE, label="eq 52, printed")
    panel.set(xlabel="Time of the merger (years)", ylabel="Factor on the black hole's error")
    panel.legend(frameon=False, fontsize="small", loc="center", ncols=2)
    figure.savefig(output / "eq52_inflation.png")
