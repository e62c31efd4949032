"""The squared SNR of binaries' waveform errors, against the effective dimension.

Robson & Cornish's Fig 3 and eq 19, from non-linear fits with their priors on alpha and beta.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.integrate import solve_ivp

from globalfit import theory
from globalfit.lisa.instrument import YEAR
from globalfit.report.figures import BLUE, GREY, ORANGE, panels
from globalfit.theory.binaries import ALPHA
from studies import Check
from studies._binaries import (
    band_around,
    inspiral_rate,
    isotropic_rows,
    nearest_peak,
    parameters_of,
)
from studies._estimates import Trials, converged_check, mean_check, repeat

DURATION, FREQUENCY, THRESHOLD = 4 * YEAR, 2.5e-3, 7
PRIOR_WIDTH, PRINTED_MEAN = 10.0, 7.6
SNRS = (7, 10, 20, 100)
# Priors as narrow as the data's own widths, where the position of the truth matters most.
NARROW_SNR, NARROW_WIDTHS = 100, np.array([0.02, 0.05])
OFFSETS = {"drawn from the prior": None, "at the prior's mean": 0.0, "three widths away": 3.0}
DRIFTS = {"alpha": (4e-3, 2, 1.5), "beta": (25e-3, 3, 1.8)}


def measure(
    rng: np.random.Generator,
    model: Any,
    noise: theory.Noise,
    truth: np.ndarray,
    widths: Any,
    means: Any,
    offset: Any,
) -> dict[str, Any]:
    """One fit with these priors on alpha and beta; `offset` is None if it is not to be known."""
    prior_widths, prior_means = np.full(truth.size, np.inf), truth.copy()
    prior_widths[ALPHA:], prior_means[ALPHA:] = widths, means
    signal, fisher = model(truth), theory.Fisher(model.gradients(truth), noise, prior_widths)
    priors = {"prior_widths": prior_widths, "prior_means": prior_means}
    fit = nearest_peak(model, truth, signal + noise.draw(rng), noise, **priors)
    return {
        "size": noise.inner(signal - fit.signal),
        "dimension": fisher.effective_dimension,
        "predicted": fisher.error_law(
            offset=None if offset is None else truth - prior_means
        ).mean(),
        "converged": fit.converged,
    }


def isotropic_trial(snr: float | None, rng: np.random.Generator) -> dict[str, Any]:
    """Without an SNR, one of a resolved population: in a disc, the count above falls as SNR^-2."""
    frequency = FREQUENCY if snr else np.exp(rng.uniform(*np.log([1.5e-3, 6e-3])))
    rows = isotropic_rows(frequency, rng)
    model, noise = band_around(rows, DURATION, margin=8)
    truth = parameters_of(rows, snr or THRESHOLD / np.sqrt(rng.random()), model, noise)
    return measure(rng, model, noise, truth, PRIOR_WIDTH, 0.0, offset=True)


def narrow_trial(offset: float | None, rng: np.random.Generator) -> dict[str, Any]:
    rows = isotropic_rows(FREQUENCY, rng)
    model, noise = band_around(rows, DURATION, margin=8)
    truth = parameters_of(rows, NARROW_SNR, model, noise)
    widths_away = rng.standard_normal(2) if offset is None else offset
    means = truth[ALPHA:] - widths_away * NARROW_WIDTHS
    return measure(rng, model, noise, truth, NARROW_WIDTHS, means, offset)


def drift_check(output: Path, name: str, count: int) -> tuple[Check, Trials]:
    """Fit a polynomial phase, blind, to an inspiral that is integrated from the radiated power."""
    frequency, order, printed = DRIFTS[name]
    time, snr = np.linspace(0, 1, 8192), 1e4

    def rates(_: float, state: np.ndarray) -> list[float]:
        return [state[1], inspiral_rate(frequency + state[1] / DURATION) * DURATION**2]

    cycles = solve_ivp(rates, (0, 1), [0, 0], t_eval=time, rtol=1e-12, atol=1e-12).y[0]
    noise = theory.Noise(np.full(time.size, time.size / snr**2), duration=4.0)
    powers = np.vander(time, 5, increasing=True).T / [[1], [1], [2], [6], [24]]

    def chirp(coefficients: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * (coefficients @ powers))

    def trial(rng: np.random.Generator) -> dict[str, Any]:
        data = np.exp(2j * np.pi * cycles) + noise.draw(rng)
        start = np.linalg.lstsq(powers.T, np.unwrap(np.angle(data)) / (2 * np.pi))[0]
        fit = theory.maximum_likelihood(
            chirp, start, data, noise, gradients=lambda point: 2j * np.pi * powers * chirp(point)
        )
        return {"value": fit.parameters[order], "converged": fit.converged}

    fits, drift = repeat(output, name, trial, count), inspiral_rate(frequency)
    predicted = {"alpha": drift, "beta": 11 / 3 * drift**2 / frequency}[name] * DURATION**order
    quantity = f"Eq 19: {name} at {1e3 * frequency:g} mHz"
    return mean_check(quantity, fits["value"], predicted, printed, printed_margin=0.05), fits


def run(output: Path, quick: bool) -> list[Check]:
    count = 25 if quick else 1000
    population = repeat(output, "population", partial(isotropic_trial, None), 2 * count)
    by_snr = {
        snr: repeat(output, f"snr{snr}", partial(isotropic_trial, snr), count) for snr in SNRS
    }
    narrow = {}
    for label, offset in OFFSETS.items():
        # At the prior's mean, the printed and the predicted value differ least.
        draws = (5 if offset == 0 else 2) * count
        narrow[label] = repeat(output, f"offset{offset}", partial(narrow_trial, offset), draws)
    drifts, drift_fits = zip(
        *(drift_check(output, name, 20 if quick else 100) for name in DRIFTS), strict=True
    )
    draw_figure(output, population, by_snr)
    quantity = "Fig 3: mean squared SNR of the error"
    return [
        *drifts,
        mean_check(
            f"{quantity}, resolved population",
            population["size"],
            population["predicted"],
            PRINTED_MEAN,
        ),
        *(
            mean_check(f"{quantity} at SNR {snr}", fits["size"], fits["predicted"])
            for snr, fits in by_snr.items()
        ),
        *(
            mean_check(
                f"Eqs 35-36: the same with narrow priors, truth {label}; printed is D_eff",
                fits["size"],
                fits["predicted"],
                printed=float(fits["dimension"].mean()),
            )
            for label, fits in narrow.items()
        ),
        converged_check("fits", population, *by_snr.values(), *narrow.values(), *drift_fits),
    ]


def draw_figure(output: Path, population: Trials, by_snr: dict[int, Trials]) -> None:
    figure, (histogram, means) = panels(columns=2, height=3.0, share_x=False)
    edges = np.linspace(0, 30, 31)
    histogram.hist(population["size"], edges.tolist(), density=True, color=GREY, label="fits")
    for label, mean, colour in (
        ("predicted", population["predicted"].mean(), ORANGE),
        ("printed", PRINTED_MEAN, BLUE),
    ):
        histogram.plot(edges, stats.chi2.pdf(edges, mean), color=colour, label=f"χ², {label} mean")
    histogram.set(xlabel="Squared SNR of the waveform error", ylabel="Density")
    size, predicted, dimension = (
        np.array([fits[name] for fits in by_snr.values()])
        for name in ("size", "predicted", "dimension")
    )
    means.errorbar(
        SNRS, size.mean(axis=1), stats.sem(size, axis=1), fmt="o", color="black", label="fits"
    )
    means.plot(SNRS, predicted.mean(axis=1), color=ORANGE, label="predicted")
    means.plot(SNRS, dimension.mean(axis=1), "--", color=BLUE, label="effective dimension")
    means.set(xscale="log", xlabel="SNR of the binary", ylabel="Mean squared SNR of the error")
    for panel in (histogram, means):
        panel.legend(frameon=False, fontsize="small")
    figure.savefig(output / "fig3_error_snr.png")
