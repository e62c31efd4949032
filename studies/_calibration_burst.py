"""Signals drawn from the prior, in two and in three detectors of known spectrum."""

from pathlib import Path

import numpy as np

from globalfit.burst import BurstSettings, WaveletPriors, simulate
from globalfit.burst.family import Family, render
from globalfit.burst.fit import fit_burst
from globalfit.burst.reconstruction import locate, reconstruct
from samplers.settings import Settings
from studies import Check
from studies._ranks import Trial, run_trials, uniformity

PRIORS = WaveletPriors(
    max_wavelets=3, window=0.2, frequency=(50, 200), quality=(2, 12), signal_snr_peak=8
)
MODEL = BurstSettings(
    duration=1, sample_rate=512, fmin=32, taper=0.1, models=("signal",), bayes_factors=False,
    priors=PRIORS,
)  # fmt: skip


def trial(seed: int) -> Trial:
    rng, detectors = np.random.default_rng([3, seed]), ("H1", "L1", "V1")[: 2 + seed % 2]
    empty = simulate.empty_segment(detectors, MODEL)
    psd = simulate.design_spectrum(empty)
    family = Family(empty, MODEL, psd, detectors, is_signal=True)
    wavelets, sky = rng.random((rng.integers(PRIORS.max_wavelets) + 1, 5)), rng.random(4)
    truth = render(family.workspace(), wavelets, sky)
    segment = simulate.with_noise(empty, psd, rng, truth)
    settings = Settings(seed=seed, workers=1, effective_samples=150, r_hat=1.05, max_sweeps=4000)
    fit = fit_burst(segment, MODEL, settings, psd=psd)

    ra, dec, _, _ = family.physical_sky(sky[None])[0]
    level = locate(fit.runs["signal"]).credible_level(ra, dec)
    # A rank within level / 2 of the middle, so that intervals of the rank are regions of the sky.
    ranks = {"converged": float(fit.result.converged), "sky": 0.5 + rng.choice([-0.5, 0.5]) * level}
    draws = segment.whiten(reconstruct(fit, "signal").waveforms["signal"], psd)
    for index, true in enumerate(segment.whiten(truth, psd)[:2]):
        peak = np.argmax(np.abs(draws[:, index].mean(axis=0)))
        for name, at in (("at its peak", peak), ("10 ms earlier", peak - 5)):
            below = np.sum(draws[:, index, at] < true[at]) + rng.random()
            ranks[f"{detectors[index]} waveform {name}"] = below / (len(draws) + 1)
    return ranks


def calibrate(output: Path, quick: bool) -> list[Check]:
    trials = run_trials(trial, 8 if quick else 400, output / "bursts.json")
    return uniformity("bursts", trials, output / "bursts.png")
