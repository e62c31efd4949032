"""Pulses in noise of unknown spectrum, all drawn from the prior."""

from __future__ import annotations

from pathlib import Path

import numba
import numpy as np
from scipy import stats

import samplers
from globalfit.additive import AdditiveModel
from globalfit.noise.prior import NoisePrior
from samplers.engine import run
from samplers.target import Configuration, Floats
from studies import Check
from studies._ranks import Trial, ranks_of, run_trials, uniformity

TIMES = np.arange(128) / 12.8
PULSE = samplers.Component(
    {
        "amplitude": stats.uniform(0, 5),
        "centre": stats.uniform(0, 10),
        "width": stats.loguniform(0.08, 0.5),
    },
    range(5),
)
NOISE = NoisePrior(max_knots=3, knot_spacing=0.5, knot_ratio=1.5, margin=10)


@numba.njit
def pulse(parameters: Floats, times: Floats) -> Floats:
    return parameters[0] * np.exp(-0.5 * ((times - parameters[1]) / parameters[2]) ** 2)


def model_of(data: Floats) -> AdditiveModel:
    kinds, templates = {"pulse": PULSE}, {"pulse": pulse}
    return AdditiveModel(TIMES, data, kinds, templates, noise=NOISE, reference=0.1, taper=0)


def signal(state: Configuration) -> Floats:
    return sum((pulse(row, TIMES) for row in PULSE.physical(state[-1])), np.zeros(TIMES.size))


def trial(seed: int) -> Trial:
    rng, duration = np.random.default_rng([1, seed]), TIMES.size * TIMES[1]
    prior = model_of(TIMES).target()
    noise = model_of(TIMES).noise
    truth = [*noise.draw_prior(rng), prior.kinds[-1].draw_prior(rng)]
    spread = np.sqrt(noise.spectrum(truth)[0] * duration / 4)
    bins = spread * (rng.standard_normal((spread.size, 2)) @ [1, 1j])
    data = signal(truth) + np.fft.irfft(np.pad(bins, 1)) / TIMES[1]
    settings = samplers.Settings(seed=seed, effective_samples=150, r_hat=1.05, max_sweeps=30_000)
    result = run(model_of(data).target(), settings)

    def describe(state: Configuration) -> dict[str, float]:
        spectrum, rows = noise.spectrum(state)[0], state[-1]
        power = np.abs(np.fft.rfft(data - signal(state))[1:-1] * TIMES[1]) ** 2
        tallest = rows[np.argmax(rows[:, 0])] if len(rows) else np.full(3, -1.0)
        return {
            "pulses": len(rows),
            "knots": len(state[1]),
            "ln L": -np.sum(np.log(spectrum) + 2 * power / (duration * spectrum)),
            **{f"{name} of the tallest": tallest[i] for i, name in enumerate(PULSE.names)},
            **{f"spectrum in bin {index + 1}": spectrum[index] for index in (1, 9, 49)},
        }

    return ranks_of(truth, result, describe, rng)


def calibrate(output: Path, quick: bool) -> list[Check]:
    trials = run_trials(trial, 8 if quick else 200, output / "pulses.json")
    return uniformity("pulses", trials, output / "pulses.png")
