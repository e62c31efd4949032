"""The match of wavelets and of chirplets to a (10, 10) solar-mass binary."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from globalfit.burst import BurstSettings, WaveletPriors, simulate
from globalfit.burst.fit import fit_burst
from globalfit.burst.reconstruction import reconstruct
from samplers.settings import Settings
from studies import Check
from studies._bursts import remembered

SNR = 25


def trial(seed: int, chirplets: bool) -> dict[str, Any]:
    model = BurstSettings(
        models=("signal",), bayes_factors=False, chirplets=chirplets, priors=WaveletPriors(window=2)
    )
    empty = simulate.empty_segment(("H1", "L1"), model)
    psd, rng = simulate.design_spectrum(empty), np.random.default_rng(seed)
    sky = rng.uniform(0, 2 * np.pi), np.arcsin(rng.uniform(-1, 1))
    truth = simulate.binary_signal(empty, psd, (10, 10), SNR, sky, inclination=0.5)
    settings = Settings(seed=seed, workers=1, effective_samples=100, r_hat=1.05, max_sweeps=2000)
    fit = fit_burst(simulate.with_noise(empty, psd, rng, truth), model, settings, psd=psd)
    median = np.median(empty.whiten(reconstruct(fit, "signal").waveforms["signal"], psd), axis=0)
    true = empty.whiten(truth, psd)
    return {
        "match": np.sum(median * true) / np.linalg.norm(median) / np.linalg.norm(true),
        "count": fit.result.kind("wavelets").counts.mean(),
        "converged": fit.result.converged,
    }


def run(output: Path, quick: bool) -> list[Check]:
    plain, chirping = (
        np.array(
            [
                remembered(output / "trials" / f"{seed}-{name}.json", trial, seed, chirplets)[
                    "match"
                ]
                for seed in range(2 if quick else 4)
            ]
        )
        for name, chirplets in (("wavelets", False), ("chirplets", True))
    )
    return [
        Check(
            quantity="match with chirplets, against that with wavelets",
            predicted=float(plain.mean()),
            measured=float(chirping.mean()),
            error=float(stats.sem(chirping - plain)),
            relation="at least",
        )
    ]
