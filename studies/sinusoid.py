"""A sinusoid in white noise of unknown level: maximum likelihood against the posterior.

Robson & Cornish's Table 1 and Figs 4 to 6, over many draws of the noise. Both fits are blind.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import block_diag

import samplers
from globalfit import theory
from globalfit.report.figures import BLUE, GREEN, GREY, ORANGE, panels
from studies import ALLOWED_ERRORS, Check
from studies._estimates import (
    Trials,
    converged_check,
    mean_check,
    repeat,
    root_mean,
    slope,
    statistic_check,
)

STEP, SAMPLES, VARIANCE = 0.01, 10_000, 100.0
TIMES = STEP * np.arange(SAMPLES)
MIDDLE = float(TIMES.mean())
TRUTH = np.array([math.sqrt(2), 0.25, 1.0])
NOISE = theory.Noise(np.full(SAMPLES, VARIANCE))
# Nine widths or more each way, and one period of the delay.
LIMITS = {"A": (0, 3), "f0": (0.245, 0.255), "t0": (-1, 3), "variance": (80, 120)}
NAMES = list(LIMITS)[:3]
PRINTED_FISHER, PRINTED_POSTERIOR = (0.141, 0.00055, 0.125), (0.135, 0.00054, 0.123)
ROUNDING = 5e-4, 5e-6, 5e-4
COARSE = slice(None, None, 25)
# One period at the middle, and one at each end.
SPANS = {"mid-span": np.abs(TIMES - MIDDLE) < 2, "at the ends": np.abs(TIMES - MIDDLE) > 46}


def sinusoid(parameters: np.ndarray, times: np.ndarray = TIMES) -> np.ndarray:
    amplitude, frequency, delay = np.transpose(parameters)[..., None]
    return amplitude * np.cos(2 * np.pi * frequency * (times - delay) + np.pi)


def log_likelihood_of(data: np.ndarray) -> Callable[[np.ndarray], float]:
    """Eq 20 without its constant. The data's transform is a Taylor series across the prior."""
    centre, orders = np.mean(LIMITS["f0"]), np.arange(22)
    lags = 2j * np.pi * (TIMES - MIDDLE)
    series = np.vander(lags, orders.size, increasing=True).T @ (data * np.exp(centre * lags))
    terms, energy = (series / np.cumprod(orders.clip(1.0))).tolist()[::-1], float(data @ data)

    def log_likelihood(parameters: np.ndarray) -> float:
        amplitude, frequency, delay, variance = parameters.tolist()
        phase, turn = 2 * math.pi * frequency * (MIDDLE - delay), 2 * math.pi * frequency * STEP
        transform, offset = 0j, frequency - float(centre)
        for term in terms:
            transform = transform * offset + term
        product = -amplitude * (transform * cmath.exp(1j * phase)).real
        squares = SAMPLES + math.cos(2 * phase) * math.sin(SAMPLES * turn) / math.sin(turn)
        misfit = energy - 2 * product + amplitude**2 * squares / 2
        return -0.5 * (misfit / variance + SAMPLES * math.log(variance))

    return log_likelihood


def best_fit(data: np.ndarray) -> theory.Fit:
    """From the periodogram's peak within the prior, with the noise level fitted too."""
    frequency, transform = np.fft.rfftfreq(8 * SAMPLES, STEP), np.fft.rfft(data, 8 * SAMPLES)
    allowed = (frequency >= LIMITS["f0"][0]) & (frequency <= LIMITS["f0"][1])
    peak = np.argmax(np.abs(transform) * allowed)
    delay = (-np.angle(-transform[peak]) / (2 * np.pi * frequency[peak]) + 1) % 4 - 1
    start = [2 * np.abs(transform[peak]) / SAMPLES, frequency[peak], delay]
    guess = theory.Noise(np.full(SAMPLES, data.var()))
    return theory.maximum_likelihood(sinusoid, start, data, guess, basis=np.ones((1, SAMPLES)))


def posterior(data: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """The draws [draw, parameter], their ln L, and whether the chains converged."""
    priors = {name: stats.uniform(low, high - low) for name, (low, high) in LIMITS.items()}
    model = samplers.Model(log_likelihood_of(data), parameters=priors)
    result = samplers.sample(model, seed=seed, workers=1, tempering=False, progress=False)
    return result.draws().to_numpy(), result.log_likelihood.ravel(), result.converged


def gaussian(fit: theory.Fit) -> tuple[np.ndarray, np.ndarray]:
    """The centre and covariance of eqs 25 and 35, for the signal and the noise variance."""
    level, signal = fit.noise.level[0], theory.Fisher.of(sinusoid, fit.parameters, fit.noise)
    return np.append(fit.parameters, level), block_diag(signal.covariance, 2 * level**2 / SAMPLES)


def peak_density(draws: np.ndarray, log_likelihood: np.ndarray, fit: theory.Fit) -> float:
    """In units of sqrt(det Fisher), from the draws within two widths and their fall in ln L."""
    centre, covariance = gaussian(fit)
    offsets = np.linalg.solve(np.linalg.cholesky(covariance), (draws - centre).T)
    near, volume = np.sum(offsets**2, axis=0) < 2**2, np.pi**2 / 2 * 2**4
    peak = -SAMPLES / 2 * (1 + math.log(centre[3]))
    return np.sum(np.exp(peak - log_likelihood[near])) / len(draws) / volume


def fit_trial(rng: np.random.Generator) -> dict[str, Any]:
    noise, signal = NOISE.draw(rng), sinusoid(TRUTH)
    fit = best_fit(signal + noise)
    # With only the delay free, the second derivative is minus the signal, in radians, and the
    # fit is the linear shift over the curvature of eq 60.
    alone = theory.maximum_likelihood(
        lambda delay: sinusoid(np.append(TRUTH[:2], delay)),
        fit.parameters[2:],
        signal + noise,
        NOISE,
    )
    rate = 2 * np.pi * TRUTH[1]
    derivative = sinusoid(TRUTH + [0, 0, np.pi / 2 / rate])
    linear = NOISE.inner(noise, derivative) / NOISE.inner(derivative)
    return {
        "shift": fit.parameters - TRUTH,
        "error": np.mean((fit.signal - signal) ** 2),
        "second order": linear * NOISE.inner(noise, -signal) / NOISE.inner(derivative),
        "shortfall": linear - rate * (alone.parameters[0] - TRUTH[2]),
        "converged": fit.converged and alone.converged,
    }


def sampling_trial(fisher: theory.Fisher, rng: np.random.Generator) -> dict[str, Any]:
    noise = NOISE.draw(rng)
    data = sinusoid(TRUTH) + noise
    draws, log_likelihood, converged = posterior(data, int(rng.integers(2**31)))
    peak = draws[log_likelihood.argmax(), :3]
    errors = sinusoid(TRUTH, TIMES[COARSE]) - sinusoid(draws[:, :3], TIMES[COARSE])
    return {
        "linear": fisher.shift(noise) / fisher.widths,
        "MAP": (peak - TRUTH) / fisher.widths,
        "mean": (draws.mean(axis=0)[:3] - TRUTH) / fisher.widths,
        "widths": draws.std(axis=0),
        "correlation": np.corrcoef(draws[:, 1], draws[:, 2])[0, 1],
        "density": peak_density(draws, log_likelihood, best_fit(data)),
        "linear error": np.mean(fisher.waveform_error(noise) ** 2),
        "MAP error": np.mean((sinusoid(TRUTH) - sinusoid(peak)) ** 2),
        "mean error": np.mean(errors.mean(axis=0) ** 2),
        **{name: errors.var(axis=0)[span[COARSE]].mean() for name, span in SPANS.items()},
        "converged": converged,
    }


def table_checks(fisher: theory.Fisher, fits: Trials, runs: Trials) -> list[Check]:
    errors, widths, shifts = [], [], []
    for index, (name, width) in enumerate(zip(NAMES, fisher.widths, strict=True)):
        quantity = f"Table 1: rms error of the best-fit {name}, against its Fisher width"
        squares = (fits["shift"][:, index] ** 2,)
        check = statistic_check(quantity, root_mean, squares, width, PRINTED_FISHER[index])
        errors.append(replace(check, printed_margin=ROUNDING[index]))
        quantity, each = f"Table 1: posterior width of {name}", runs["widths"][:, index]
        one_run = ALLOWED_ERRORS * each.std(ddof=1)
        widths.append(mean_check(quantity, each, width, PRINTED_POSTERIOR[index], one_run))
    for point in ("MAP", "mean"):
        quantity = f"Table 1: shift of the posterior's {point} over the shift of eq 23"
        shifts.append(statistic_check(quantity, slope, (runs["linear"], runs[point]), 1, 1))
    return errors + widths + shifts


def figure_checks(fisher: theory.Fisher, fits: Trials, runs: Trials) -> list[Check]:
    power, quantity = fisher.error_spectrum(), "Fig 4: rms error of the best-fit waveform"
    checks = [statistic_check(quantity, root_mean, (fits["error"],), root_mean(power))]
    for point in ("MAP", "mean"):
        quantity = f"Fig 4: mean square error of the {point} waveform, against eq 23's"
        checks.append(mean_check(quantity, runs[f"{point} error"], runs["linear error"]))
    correlation = fisher.covariance[1, 2] / fisher.widths[1:].prod()
    checks.append(mean_check("Fig 5: correlation of f0 and t0", runs["correlation"], correlation))
    for name, span in SPANS.items():
        quantity = f"Fig 6: rms spread of the posterior's waveforms {name}"
        checks.append(statistic_check(quantity, root_mean, (runs[name],), root_mean(power[span])))
    return checks


def equation_checks(fits: Trials, runs: Trials) -> list[Check]:
    level_width = VARIANCE * math.sqrt(2 / SAMPLES)
    return [
        mean_check(
            "Eq 25: the posterior's peak over √det Γ, in four dimensions",
            runs["density"],
            predicted=(2 * np.pi) ** -2,
            printed=(2 * np.pi) ** -0.5,
        ),
        mean_check(
            "Eq 26: width of the noise variance", runs["widths"][:, 3], level_width, 1 / level_width
        ),
        statistic_check(
            "Eq 60: coefficient of the noise's product with the second derivative",
            slope,
            (fits["second order"], fits["shortfall"]),
            predicted=-1,
            printed=0.5,
        ),
    ]


def run(output: Path, quick: bool) -> list[Check]:
    fisher = theory.Fisher.of(sinusoid, TRUTH, NOISE)
    fits = repeat(output, "fits", fit_trial, 100 if quick else 2000)
    runs = repeat(output, "posteriors", partial(sampling_trial, fisher), 6 if quick else 100)
    draw_figures(output, fisher)
    return [
        *table_checks(fisher, fits, runs),
        *figure_checks(fisher, fits, runs),
        *equation_checks(fits, runs),
        converged_check("fits", fits, runs),
    ]


def draw_figures(output: Path, fisher: theory.Fisher) -> None:
    """Of one more draw of the noise."""
    noise, times = NOISE.draw(np.random.default_rng(0)), TIMES[COARSE]
    data, true = sinusoid(TRUTH) + noise, sinusoid(TRUTH, times)
    draws, log_likelihood, _ = posterior(data, 0)
    peak = draws[log_likelihood.argmax()]
    errors, peak_error = true - sinusoid(draws[:, :3], times), true - sinusoid(peak[:3], times)

    figure, (series, points, density) = panels(rows=3, height=2.0)
    series.plot(TIMES, data, color=GREY, linewidth=0.3)
    series.plot(times, true, color="black")
    series.set(ylabel="Data and signal", xlim=(0, 100))
    points.plot(TIMES, fisher.waveform_error(noise), color=ORANGE, label="eq 23")
    points.plot(times, peak_error, color=BLUE, linewidth=0.8, label="MAP")
    points.plot(times, errors.mean(axis=0), color=GREEN, linewidth=0.8, label="mean")
    points.set(ylabel="Waveform error")
    figure.legend(
        *points.get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    edges = np.linspace(-1, 1, 61)
    counts = np.transpose([np.histogram(column, edges)[0] for column in errors.T])
    density.imshow(counts, cmap="Blues", aspect="auto", origin="lower", extent=(0, 100, -1, 1))
    density.plot(times, peak_error, color="black", linewidth=0.6)
    density.set(xlabel="Time (s)", ylabel="Its posterior, and MAP")
    figure.savefig(output / "figs4_6_waveform_error.png")

    figure, axes = panels(columns=4, height=2.3, share_x=False)
    centres, covariance = gaussian(best_fit(data))
    widths = np.sqrt(np.diag(covariance))
    for panel, name, values, centre, width in zip(
        axes, LIMITS, draws.T, centres, widths, strict=True
    ):
        grid = centre + width * np.linspace(-4, 4, 33)
        panel.hist(values, grid, density=True, color=GREY, label="posterior")
        panel.plot(grid, stats.norm.pdf(grid, centre, width), color=ORANGE, label="eq 35")
        panel.set(xlabel=name, yticks=[])
        panel.locator_params(axis="x", nbins=3)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    figure.savefig(output / "fig5_marginals.png")
