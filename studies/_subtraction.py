"""A linearised subtraction of the Galaxy, held against the formulas and against real fits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from globalfit import theory
from globalfit.lisa.linear_fit import DIMENSION, PRIOR_WIDTHS, all_coordinates, fit_separately
from globalfit.lisa.overlap import InnerProduct, windows
from globalfit.lisa.simulation import draw_noise
from globalfit.lisa.subtraction import Subtraction
from globalfit.lisa.tables import parameter_rows, select
from globalfit.tables import Table
from globalfit.theory.binaries import Binaries
from studies import Check
from studies._estimates import converged_check, statistic_check

STRETCHES = 40


def ratio_check(
    quantity: str, top: Any, bottom: Any, predicted: float, printed: float | None = None
) -> Check:
    """The ratio of two sums over the same independent parts."""
    parts = np.asarray(top), np.asarray(bottom)
    return statistic_check(quantity, lambda a, b: a.sum() / b.sum(), parts, predicted, printed)


@dataclass(frozen=True)
class Region:
    """An imperfect subtraction between two frequencies. `noise` is its background's spectrum."""

    subtraction: Subtraction
    noise: InnerProduct
    low: float
    high: float

    @cached_property
    def columns(self) -> slice:
        duration, first_bin = self.noise.duration, self.noise.first_bin
        return slice(*(round(f * duration) - first_bin for f in (self.low, self.high)))

    @cached_property
    def sources(self) -> Table:
        frequency = self.subtraction.resolved["Frequency"]
        return select(self.subtraction.resolved, (frequency >= self.low) & (frequency < self.high))

    @property
    def density(self) -> float:
        return self.sources["snr"].size / (self.columns.stop - self.columns.start)

    def share(self, dimension: str) -> float:
        """x, for the dimension of a binary that this column gives."""
        mean, channels = self.sources[dimension].mean(), len(self.noise.channels)
        return float(theory.absorbed_fraction(self.density, mean, channels))

    def power(self, values: np.ndarray) -> np.ndarray:
        """The mean whitened power of `values` [channel, bin] in each of `STRETCHES` parts."""
        power = np.abs(values[:, self.columns]) ** 2 / self.noise.psd[:, self.columns]
        return np.array([part.mean() for part in np.array_split(power, STRETCHES, axis=1)])


def spectrum_checks(label: str, region: Region, background: Any, absorbed: Any) -> list[Check]:
    """Eq 53 and the residual. Separate fits add x^2, by absorbing what they share twice."""
    effective, power = region.share("effective_dimension"), region.power(background)
    error = region.share("error_power_predicted") + effective**2
    printed = effective * len(region.noise.channels)
    return [
        ratio_check(
            f"Eq 53, Fig 10: spectrum of the fits' error over the noise, {label}",
            region.power(absorbed),
            power,
            predicted=error,
            printed=printed,
        ),
        ratio_check(
            f"Fig 9: imperfect over perfect subtraction of the same binaries, {label}",
            region.power(background - absorbed),
            power,
            predicted=1 - 2 * effective + error,
            printed=1 - printed,
        ),
    ]


def idealised_checks(label: str, region: Region, rng: np.random.Generator) -> list[Check]:
    """The same binaries fitted as the formulas assume: in stationary noise, then on an even sky."""
    wider = replace(region, low=0.99 * region.low, high=1.01 * region.high)
    rows, background = parameter_rows(wider.sources), draw_noise(region.noise, rng)
    scattered, checks = rows.copy(), []
    scattered[:, 3] = np.arcsin(rng.uniform(-1, 1, len(rows)))
    scattered[:, 4] = rng.uniform(0, 2 * np.pi, len(rows))
    for sky, binaries in (("", rows), (" and an even sky", scattered)):
        absorbed = fit_separately(binaries, background, region.noise).absorbed
        checks += spectrum_checks(f"{label}, stationary noise{sky}", region, background, absorbed)
    return checks


def fit_sample_band(region: Region) -> dict[str, float]:
    """How far chi-squared falls when the region's binaries are fitted in each of three ways."""
    rows, duration = parameter_rows(region.sources), region.noise.duration
    first, widths = windows(rows, duration, margin=16)
    start, stop = first.min(), (first + widths).max()
    columns = slice(start - region.noise.first_bin, stop - region.noise.first_bin)
    background = region.subtraction.background[:, columns]
    band = replace(region.noise, first_bin=start, psd=region.noise.psd[:, columns])
    noise = theory.Noise(band.psd, duration)
    model = Binaries(duration, start, stop - start, DIMENSION)
    truth, priors = all_coordinates(rows, duration).ravel(), np.tile(PRIOR_WIDTHS, len(rows))
    signal = model(truth)
    fit = theory.maximum_likelihood(
        model,
        truth,
        signal + background,
        noise,
        prior_widths=priors,
        prior_means=truth,
        gradients=model.gradients,
        tolerance=1e-3 * len(rows),
    )
    absorbed = {
        "real": fit.signal - signal,
        "joint": -theory.Fisher(model.gradients(truth), noise, priors).waveform_error(background),
        "separate": fit_separately(rows, background, band).absorbed,
    }
    falls = {n: noise.inner(background) - noise.inner(background - a) for n, a in absorbed.items()}
    return {**falls, "binaries": len(rows), "converged": fit.converged}


def real_fit_checks(name: str, region: Region, count: int, bins: int) -> list[Check]:
    """Non-linear joint fits, started at the truth, of `count` bands of so many bins."""
    width = bins / region.noise.duration
    starts = np.linspace(region.low, region.high - width, count)
    bands = [replace(region, low=start, high=start + width) for start in starts]
    fits = [fit_sample_band(band) for band in bands if band.density]
    falls = {key: np.array([fit[key] for fit in fits]) for key in fits[0]}
    where = f"{falls['binaries'].sum()} binaries in {len(fits)} bands where {name}"
    return [
        ratio_check(
            f"Section 7: noise absorbed by non-linear over linearised joint fits, {where}",
            falls["real"],
            falls["joint"],
            predicted=1.0,
            printed=1.0,
        ),
        ratio_check(
            f"Section 7: noise absorbed by separate linearised over joint non-linear fits, {where}",
            falls["separate"],
            falls["real"],
            predicted=1 - region.share("effective_dimension"),
            printed=1.0,
        ),
        converged_check(f"non-linear fits where {name}", falls),
    ]
