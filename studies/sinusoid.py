"""A sinusoid in white noise of unknown level: maximum likelihood against the posterior.

Robson & Cornish's Table 1 and Figs 4 to 6, over many draws of the noise. Both fits are blind.
"""

import cmath
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import samplers
from globalfit import theory
from globalfit.report.figures import BLUE, GREEN, GREY, ORANGE, panels
from studies import Check
from studies._estimates import (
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
    """The draws [draw, parameter], the likeliest of them, and whether the chains converged."""
    priors = {name: stats.uniform(low, high - low) for name, (low, high) in LIMITS.items()}
    model = samplers.Model(log_likelihood_of(data), parameters=priors)
    result = samplers.sample(model, seed=seed, workers=1, tempering=False, progress=False)
    draws = result.draws().to_numpy()
    return draws, draws[result.log_likelihood.argmax()], result.converged


def fit_trial(rng: np.random.Generator) -> dict[str, Any]:
    fit = best_fit(sinusoid(TRUTH) + NOISE.draw(rng))
    error = np.mean((fit.signal - sinusoid(TRUTH)) ** 2)
    return {"shift": fit.parameters - TRUTH, "error": error, "converged": fit.converged}


def run(output: Path, quick: bool) -> list[Check]:
    fisher = theory.Fisher.of(sinusoid, TRUTH, NOISE)

    def sampling_trial(rng: np.random.Generator) -> dict[str, Any]:
        noise = NOISE.draw(rng)
        draws, peak, converged = posterior(sinusoid(TRUTH) + noise, int(rng.integers(2**31)))
        errors = sinusoid(TRUTH, TIMES[COARSE]) - sinusoid(draws[:, :3], TIMES[COARSE])
        return {
            "linear": fisher.shift(noise) / fisher.widths,
            "MAP": (peak[:3] - TRUTH) / fisher.widths,
            "mean": (draws.mean(axis=0)[:3] - TRUTH) / fisher.widths,
            "widths": draws.std(axis=0),
            "correlation": np.corrcoef(draws[:, 1], draws[:, 2])[0, 1],
            "linear error": np.mean(fisher.waveform_error(noise) ** 2),
            "MAP error": np.mean((sinusoid(TRUTH) - sinusoid(peak[:3])) ** 2),
            "mean error": np.mean(errors.mean(axis=0) ** 2),
            **{name: errors.var(axis=0)[span[COARSE]].mean() for name, span in SPANS.items()},
            "converged": converged,
        }

    fits = repeat(output, "fits", fit_trial, 100 if quick else 2000)
    runs = repeat(output, "posteriors", sampling_trial, 4 if quick else 100)
    draw_figures(output, fisher)

    checks = []
    for index, name in enumerate(NAMES):
        width, squares = fisher.widths[index], fits["shift"][:, index] ** 2
        quantity = f"Table 1: rms error of the best-fit {name}, against its Fisher width"
        checks.append(
            statistic_check(quantity, root_mean, (squares,), width, PRINTED_FISHER[index])
        )
    for index, name in enumerate(NAMES):
        # The paper has one draw of the noise, so the error is the spread from draw to draw.
        widths = runs["widths"][:, index]
        checks.append(
            Check(
                quantity=f"Table 1: posterior width of {name}; the error is that of a single run",
                printed=PRINTED_POSTERIOR[index],
                predicted=fisher.widths[index],
                measured=widths.mean(),
                error=widths.std(ddof=1),
            )
        )
    for point in ("MAP", "mean"):
        quantity = f"Table 1: shift of the posterior's {point} over the shift of eq 23"
        checks.append(statistic_check(quantity, slope, (runs["linear"], runs[point]), 1, 1))
    power = fisher.error_spectrum()
    quantity = "Fig 4: rms error of the best-fit waveform"
    checks.append(statistic_check(quantity, root_mean, (fits["error"],), root_mean(power)))
    for point in ("MAP", "mean"):
        quantity = f"Fig 4: mean square error of the {point} waveform, against eq 23's"
        checks.append(mean_check(quantity, runs[f"{point} error"], runs["linear error"]))
    correlation = fisher.covariance[1, 2] / fisher.widths[1:].prod()
    level_width = VARIANCE * math.sqrt(2 / SAMPLES)
    checks += [
        mean_check("Fig 5: correlation of f0 and t0", runs["correlation"], correlation),
        mean_check(
            "Eq 26: width of the noise variance", runs["widths"][:, 3], level_width, 1 / level_width
        ),
    ]
    for name, span in SPANS.items():
        quantity = f"Fig 6: rms spread of the posterior's waveforms {name}"
        checks.append(statistic_check(quantity, root_mean, (runs[name],), root_mean(power[span])))
    return [*checks, converged_check("fits", fits, runs)]


def draw_figures(output: Path, fisher: theory.Fisher) -> None:
    """Of one more draw of the noise."""
    noise, times = NOISE.draw(np.random.default_rng(0)), TIMES[COARSE]
    data, true = sinusoid(TRUTH) + noise, sinusoid(TRUTH, times)
    (draws, peak, _), fit = posterior(data, 0), best_fit(data)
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
    centres = [*fit.parameters, fit.noise.level[0]]
    widths = [*theory.Fisher.of(sinusoid, fit.parameters, fit.noise).widths]
    widths.append(centres[3] * math.sqrt(2 / SAMPLES))
    for panel, name, values, centre, width in zip(
        axes, LIMITS, draws.T, centres, widths, strict=True
    ):
        grid = centre + width * np.linspace(-4, 4, 33)
        panel.hist(values, grid, density=True, color=GREY, label="posterior")
        panel.plot(grid, stats.norm.pdf(grid, centre, width), color=ORANGE, label="eq 35")
        panel.set(xlabel=name, yticks=[])
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    figure.savefig(output / "fig5_marginals.png")
