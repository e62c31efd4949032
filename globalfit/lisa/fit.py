"""Sampling the galactic binaries and the noise of one band."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from globalfit.lisa.data import LisaData
from globalfit.lisa.model import KIND_NAME, BandTarget
from globalfit.lisa.options import BinaryOptions, check_band
from globalfit.lisa.prior import log_sky_priors
from globalfit.lisa.survey import cut_window
from samplers import engine
from samplers.result import Result
from samplers.settings import Settings

_SURVEY_STREAM = 2**20  # far from the keys of the engine's own random streams


@dataclass(frozen=True, eq=False)
class BinaryFit:
    """The posterior of a band.

    `data` are those sampled: the band and its padding, less what leaks in from beyond. `psd` has
    the axes [lower, median and upper of 90%; channel; bin of `data`].
    """

    result: Result
    fmin: float
    fmax: float
    data: LisaData
    psd: np.ndarray

    @property
    def binaries(self) -> np.ndarray:
        """Catalogue rows [chain, draw, place, parameter], padding included; NaN if empty."""
        return self.result.kind(KIND_NAME).values

    @property
    def log_likelihood(self) -> np.ndarray:
        return self.result.log_likelihood

    @property
    def scalars(self) -> dict[str, np.ndarray]:
        """Draws [chain, draw] of the counts and observables; `n_binaries` omits the padding."""
        counts = {f"n_{name}": kind.counts for name, kind in self.result.components.items()}
        return counts | self.result.observables


def band_target(
    data: LisaData,
    fmin: float,
    fmax: float,
    *,
    options: BinaryOptions | None = None,
    noise: np.ndarray | None = None,
    seed: int = 0,
) -> BandTarget:
    """The model of a band, for any sampler. `noise` fixes the spectrum [channel, bin of data]."""
    options = options or BinaryOptions()
    check_band(data, fmin, fmax, options)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_SURVEY_STREAM,)))
    window = cut_window(data, fmin, fmax, options, noise, rng)
    return BandTarget(window, fmin, fmax, options, fixed_noise=noise is not None)


def fit_binaries(
    data: LisaData,
    fmin: float,
    fmax: float,
    settings: Settings | None = None,
    *,
    options: BinaryOptions | None = None,
    noise: np.ndarray | None = None,
    **run_keywords: Any,
) -> BinaryFit:
    """Fit the binaries that start in [fmin, fmax) hertz. Pass all the data: padding is cut here.

    `run_keywords` go to `samplers.engine.run`.
    """
    settings = settings or Settings()
    if report := run_keywords.get("progress"):
        report(engine.Progress("survey", 0.0, ""))
    cpu, wall = time.process_time(), time.perf_counter()
    target = band_target(data, fmin, fmax, options=options, noise=noise, seed=settings.seed)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    if settings.max_time is not None:
        settings = replace(settings, max_time=max(settings.max_time - wall, 1e-3))
    result = engine.run(target, settings, **run_keywords)
    binaries = result.kind(KIND_NAME)
    log_sky = np.zeros(binaries.present.shape)
    log_sky[binaries.present] = log_sky_priors(target.prior, binaries.unit[binaries.present])
    result = replace(
        result,
        log_likelihood=result.log_likelihood - log_sky.sum(axis=2),  # the engine counts it in
        cpu_seconds=result.cpu_seconds + cpu,
        wall_seconds=result.wall_seconds + wall,
    )
    psd = target.noise.credible_spectrum(result)
    return BinaryFit(result, fmin, fmax, target.window.data, psd)
