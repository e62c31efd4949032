"""Models whose evidence and posterior are known without sampling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from scipy import integrate, special, stats

import samplers
from samplers.target import Floats

_OBSERVED, _NOISE = np.array([0.6, 0.5]), 0.3


@numba.njit
def _sum_likelihood(steps: Floats) -> float:
    apart_x, apart_y = _OBSERVED[0] - steps[:, 0].sum(), _OBSERVED[1] - steps[:, 1].sum()
    return -0.5 * (apart_x**2 + apart_y**2) / _NOISE**2 - math.log(2 * math.pi * _NOISE**2)


def random_walk(most: int = 4) -> tuple[samplers.Model, float, Floats]:
    """A noisy sum of 0 to `most` Gaussian steps: the model, ln Z and the count posterior.

    Both ends of the count are probable, and no step is constrained on its own.
    """
    step = samplers.Component({"x": stats.norm(), "y": stats.norm()}, range(most + 1))
    spreads = np.sqrt(_NOISE**2 + np.arange(most + 1))[:, None]
    terms = stats.norm.logpdf(_OBSERVED, scale=spreads).sum(axis=1) - math.log(most + 1)
    model = samplers.Model(_sum_likelihood, {"step": step})
    return model, float(special.logsumexp(terms)), special.softmax(terms)


class HardCase(NamedTuple):
    """`statistic` maps draws [..., parameter] to values whose posterior mean is `expected`."""

    model: samplers.Model
    log_evidence: float
    description: str
    statistic: Callable[[Floats], np.ndarray]
    expected: float


def _in_box(likelihood: Callable, dimension: int, low: float, high: float) -> samplers.Model:
    priors = {f"x{index}": stats.uniform(low, high - low) for index in range(dimension)}
    return samplers.Model(numba.njit(likelihood), parameters=priors)


def unequal_modes() -> HardCase:
    """Weights 0.2 and 0.8 in six dimensions, the lighter three times as narrow."""

    def likelihood(x: Floats) -> float:
        light = math.log(0.2) - 0.5 * np.sum(((x + 4) / 0.1) ** 2) - x.size * math.log(0.1)
        heavy = math.log(0.8) - 0.5 * np.sum(((x - 4) / 0.3) ** 2) - x.size * math.log(0.3)
        return np.logaddexp(light, heavy) - x.size / 2 * math.log(2 * math.pi)

    model, log_evidence = _in_box(likelihood, 6, -10, 10), -6 * math.log(20)
    return HardCase(model, log_evidence, "weight of the light mode", lambda x: x[..., 0] < 0, 0.2)


def egg_box() -> HardCase:
    def likelihood(x: Floats) -> float:
        return (2 + np.cos(x[0] / 2) * np.cos(x[1] / 2)) ** 5

    grid = (np.arange(2000) + 0.5) / 2000 * 10 * np.pi
    values = (2 + np.outer(np.cos(grid / 2), np.cos(grid / 2))) ** 5
    log_evidence = float(special.logsumexp(values)) - math.log(values.size)
    share = float(special.softmax(values)[grid < 3 * np.pi].sum())
    model = _in_box(likelihood, 2, 0, 10 * np.pi)
    return HardCase(model, log_evidence, "mass below 3 pi", lambda x: x[..., 0] < 3 * np.pi, share)


def gaussian_shells(dimension: int = 5) -> HardCase:
    def likelihood(x: Floats) -> float:
        rest = np.sum(x[1:] ** 2)
        left, right = math.sqrt(rest + (x[0] + 3.5) ** 2), math.sqrt(rest + (x[0] - 3.5) ** 2)
        return np.logaddexp(-50 * (left - 2) ** 2, -50 * (right - 2) ** 2)

    radial = integrate.quad(lambda r: r ** (dimension - 1) * math.exp(-50 * (r - 2) ** 2), 1, 3)[0]
    area = 2 * math.pi ** (dimension / 2) / math.gamma(dimension / 2)
    log_evidence = math.log(2 * area * radial) - dimension * math.log(12)
    model = _in_box(likelihood, dimension, -6, 6)
    return HardCase(model, log_evidence, "weight of the left shell", lambda x: x[..., 0] < 0, 0.5)


def funnel() -> HardCase:
    """Neal's: nine Gaussians of variance exp(v), with v of width 3, as a likelihood in a box."""
    half_width = 50.0

    def likelihood(x: Floats) -> float:
        squares = x[0] ** 2 / 9 + np.sum(x[1:] ** 2) * math.exp(-x[0])
        return -0.5 * squares - 4.5 * x[0] - math.log(3) - 5 * math.log(2 * math.pi)

    def inside(v: float) -> float:
        return stats.norm.pdf(v, scale=3) * math.erf(half_width * math.exp(-v / 2) / 2**0.5) ** 9

    mass = integrate.quad(inside, -30, 30, points=[0, 6])[0]
    neck = integrate.quad(inside, -30, -3)[0] / mass
    model, log_volume = _in_box(likelihood, 10, -half_width, half_width), 10 * math.log(100)
    return HardCase(
        model, math.log(mass) - log_volume, "mass in the neck", lambda x: x[..., 0] < -3, neck
    )


def correlated_gaussian(dimension: int = 50) -> HardCase:
    """Every pair correlated by 0.95, under Gaussian priors five times as wide."""
    covariance = 0.05 * np.eye(dimension) + 0.95
    precision, centre = np.linalg.inv(covariance), np.linspace(-2, 2, dimension)
    log_peak = stats.multivariate_normal(centre, covariance).logpdf(centre)

    def likelihood(x: Floats) -> float:
        return log_peak - 0.5 * (x - centre) @ precision @ (x - centre)

    priors = {f"x{index}": stats.norm(0, 5) for index in range(dimension)}
    marginal = stats.multivariate_normal(cov=covariance + 25 * np.eye(dimension))
    posterior = np.linalg.inv(precision + np.eye(dimension) / 25)
    mean = posterior @ precision @ centre
    return HardCase(
        samplers.Model(numba.njit(likelihood), parameters=priors),
        marginal.logpdf(centre),
        "variance along the long axis",
        lambda x: (x - mean).mean(axis=-1) ** 2,
        posterior.mean(),
    )


HARD_CASES = (unequal_modes, egg_box, gaussian_shells, funnel, correlated_gaussian)
