"""ln B for one and two wavelets: tempering against nested sampling and direct integration."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

from globalfit.burst import BurstSettings, WaveletPriors, simulate
from globalfit.burst.fit import fit_burst
from globalfit.burst.search import Bins
from globalfit.burst.segment import Segment
from samplers.settings import Settings
from samplers.target import Floats
from studies import Check
from studies._bursts import remembered

PRIORS = WaveletPriors(window=0.25, frequency=(60, 200), quality=(4, 16))
MODEL = BurstSettings(
    duration=1, sample_rate=512, fmin=32, taper=0.1, models=("glitch",), priors=PRIORS
)
LOWEST, HIGHEST = np.array([[0.375, 60, 4], [0.625, 200, 16]])
SHAPES = np.array([[0.47, 100.0, 8.0], [0.56, 150.0, 10.0]])
POINTS = 60_000


def run(output: Path, quick: bool) -> list[Check]:
    checks = []
    for count, snr in itertools.product((1, 2), (10,) if quick else (5, 10, 20, 50)):
        found = remembered(output / "trials" / f"{count}-{snr}.json", trial, count, snr)
        value, error = found["rjmcmc"]
        for route in ("direct", "nested"):
            other, its_error = found[route]
            name = f"{count} wavelets of SNR {snr}: ln B against {route}"
            combined = float(np.hypot(error, its_error))
            checks.append(Check(quantity=name, predicted=other, measured=value, error=combined))
    return checks


def trial(count: int, snr: float) -> dict[str, Any]:
    segment, psd = simulated(count, snr)
    model = replace(MODEL, priors=replace(PRIORS, max_wavelets=count))
    found: dict[str, Any] = {"direct": integrate(segment, psd, count, snr)}
    for method in ("rjmcmc", "nested"):
        settings = Settings(
            method=method, workers=1, evidence_error=0.15 * (method == "rjmcmc") or 0.3
        )
        evidence = fit_burst(segment, model, settings, psd=psd).evidences["glitch"]
        found[method] = evidence.value, evidence.error
    return found


def simulated(count: int, snr: float) -> tuple[Segment, Floats]:
    empty = simulate.empty_segment(["H1"], MODEL)
    psd = simulate.design_spectrum(empty)
    root_weights = np.sqrt(empty.weights(psd))
    injection = snr * quadratures(empty, root_weights, SHAPES[:count])[0].sum(axis=0) / root_weights
    rng = np.random.default_rng([count, int(snr)])
    return simulate.with_noise(empty, psd, rng, injection), psd


def quadratures(segment: Segment, root_weights: Floats, shapes: Floats) -> Bins:
    """[quadrature, shape, bin]: whitened wavelets of unit SNR, straight from the formula."""
    time, centre, quality = shapes.T[..., None]
    frequency = segment.frequency
    near, far = (np.exp(-((quality * (frequency / centre + s) / 2) ** 2)) for s in (-1, 1))
    scale = root_weights / np.linalg.norm(root_weights * np.hypot(near, far), axis=1, keepdims=True)
    return (
        np.array([near + far, 1j * (near - far)]) * scale * np.exp(-2j * np.pi * frequency * time)
    )


def integrate(segment: Segment, psd: Floats, count: int, snr: float) -> tuple[float, float]:
    """ln B and its error by importance sampling, with no chain and none of the compiled code."""
    rng = np.random.default_rng(0)
    batches = np.array([_batch(segment, psd, count, snr, rng) for _ in range(12)])
    value = special.logsumexp(batches) - np.log(batches.size)
    return float(value), float(stats.sem(np.exp(batches - value)))


def _batch(
    segment: Segment, psd: Floats, count: int, snr: float, rng: np.random.Generator
) -> float:
    size, root_weights = POINTS // 12, np.sqrt(segment.weights(psd))
    volume, clouds = np.prod(HIGHEST - LOWEST), []
    for time, centre, quality in SHAPES[:count]:
        widths = np.array([quality / (2 * np.pi * centre), 2 * centre / quality, 1.5 * quality])
        clouds.append(
            stats.multivariate_t([time, centre, quality], np.diag(1.3 * widths / snr) ** 2, 4)
        )
    options = [rng.uniform(LOWEST, HIGHEST, (size, 3)), *(each.rvs(size, rng) for each in clouds)]
    shapes = np.array(options)[rng.integers(count + 1, size=size), np.arange(size)]
    inside = ((shapes > LOWEST) & (shapes < HIGHEST)).all(axis=1)
    density = (1 + volume * sum(cloud.pdf(shapes) for cloud in clouds)) / (count + 1)

    bases = quadratures(segment, root_weights, np.clip(shapes, LOWEST, HIGHEST)).view(float)
    data = (segment.data * root_weights)[0].view(float)
    best = (bases @ data).T
    centres = best * (rng.random((size, 1)) < 0.8)
    amplitudes = centres + np.where(centres, 1.2, 4.0) * rng.standard_normal((size, 2))
    density *= 0.8 * stats.norm(best, 1.2).pdf(amplitudes).prod(axis=1) + 0.2 * stats.norm(
        0, 4
    ).pdf(amplitudes).prod(axis=1)
    prior = 1 / (4 * np.pi * 25 * (1 + np.hypot(*amplitudes.T) / 10) ** 3)
    waves = np.einsum("sq,qsb->sb", amplitudes, bases)
    log_weights = waves @ data - 0.5 * np.sum(waves**2, axis=1) + np.log(prior / density)
    log_weights[~inside] = -np.inf

    log_evidences = [special.logsumexp(log_weights) - np.log(size)]
    if count == 2:
        pairs = log_weights[: size // 2, None] + log_weights[size // 2 :]
        pairs -= waves[: size // 2] @ waves[size // 2 :].T
        log_evidences.append(special.logsumexp(pairs) - np.log(pairs.size))
    return float(special.logsumexp(log_evidences) - np.log(count))
