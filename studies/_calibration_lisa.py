"""A narrow LISA band whose binaries and spectrum are drawn from the prior."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from globalfit.lisa.fit import band_target, fit_binaries
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.simulation import simulate
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.lisa.waveform import band_signal
from samplers.settings import Settings
from samplers.target import Configuration
from studies import Check
from studies._ranks import Trial, ranks_of, run_trials, uniformity

BAND = 4.000e-3, 4.008e-3
# These keep the priors independent of the data, as the test requires.
OPTIONS = BinaryOptions(max_binaries=4, reference="design", subtract_outside=False)
WATCHED = ("Frequency", "Amplitude", "EclipticLatitude", "EclipticLongitude", "Inclination")


def trial(seed: int) -> Trial:
    rng = np.random.default_rng([2, seed])
    wide = simulate(fmin=BAND[0] - 1e-5, fmax=BAND[1] + 1e-5).data
    prior = band_target(wide, *BAND, options=OPTIONS)
    grid, last = prior.window.data, len(prior.kinds) - 1

    def signal(state: Configuration) -> np.ndarray:
        rows = prior.physical(last, state[last])
        return band_signal(rows, grid.duration, grid.first_bin, grid.bins, mismatch=1e-7)

    count = len(prior.kinds[last].draw_prior(rng))
    truth = [*prior.noise.draw_prior(rng), prior.draw_allowed(last, count, rng)]
    spread = np.sqrt(prior.noise.spectrum(truth) * grid.duration / 4)
    observed = signal(truth) + spread * (rng.standard_normal((*spread.shape, 2)) @ [1, 1j])
    channels, first = wide.channels.copy(), grid.first_bin - wide.first_bin
    channels[:, first : first + grid.bins] = observed
    settings = Settings(seed=seed, effective_samples=150, r_hat=1.05, max_sweeps=20_000)
    fit = fit_binaries(replace(wide, channels=channels), *BAND, settings, options=OPTIONS)

    def describe(state: Configuration) -> dict[str, float]:
        spectrum, rows = prior.noise.spectrum(state), prior.physical(last, state[last])
        power = np.abs(observed - signal(state)) ** 2
        strongest = rows[np.argmax(rows[:, 2])] if len(rows) else np.full(8, -9.0)
        return {
            "binaries": len(rows),
            "knots": len(state[1]) + len(state[3]),
            "ln L": -np.sum(np.log(spectrum) + 2 * power / (grid.duration * spectrum)),
            **{f"{n} of the strongest": strongest[PARAMETER_NAMES.index(n)] for n in WATCHED},
            "spectrum of A": spectrum[0, grid.bins // 3],
            "spectrum of E": spectrum[1, 2 * grid.bins // 3],
        }

    return ranks_of(truth, fit.result, describe, rng)


def calibrate(output: Path, quick: bool) -> list[Check]:
    trials = run_trials(trial, 5 if quick else 150, output / "lisa.json")
    return uniformity("LISA band", trials, output / "lisa.png")
