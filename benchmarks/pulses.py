"""Eryn's reversible-jump tutorial: four overlapping Gaussian pulses in white noise."""

import numpy as np

TIMES = np.linspace(-1, 1, 500)
TRUTH = np.array([[3.3, -0.2, 0.1], [2.6, -0.1, 0.1], [3.4, 0.0, 0.1], [2.9, 0.3, 0.1]])
SIGMA = 2.0
LIMITS = {"amplitude": (2.5, 3.5), "centre": (-1.0, 1.0), "width": (0.01, 0.21)}
MOST_PULSES = 8


def pulse(amplitude: float, centre: float, width: float) -> np.ndarray:
    return amplitude * np.exp(-0.5 * ((TIMES - centre) / width) ** 2)


DATA = sum(pulse(*row) for row in TRUTH) + np.random.default_rng(0).normal(0, SIGMA, TIMES.size)


def log_likelihood(pulses: np.ndarray) -> float:
    """Plain NumPy, and valid for `numba.njit` as it stands."""
    residual = DATA.copy()
    for amplitude, centre, width in pulses:
        residual -= amplitude * np.exp(-0.5 * ((TIMES - centre) / width) ** 2)
    return -0.5 * np.sum((residual / SIGMA) ** 2)
