"""Placing the rungs so that every neighbouring pair refuses swaps equally often."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from samplers.target import Floats

_FIRST_RUNGS = 6
_RUNGS_PER_BARRIER = 1.8  # near 2, a round trip costs least (Syed et al. 2022)
_POWER = 6  # ln L changes about evenly in the sixth root of beta, even down to zero


def first_betas(max_rungs: int, hottest: float) -> Floats:
    return np.linspace(1, hottest ** (1 / _POWER), min(max_rungs, _FIRST_RUNGS)) ** _POWER


def tuned_betas(
    betas: Floats, rejection: Floats, max_rungs: int
) -> tuple[Floats, NDArray[np.int64]]:
    """A better ladder, and for each of its rungs the nearest rung of the old one."""
    if betas.size == 1:
        return betas, np.zeros(1, np.int64)
    # A rate saturates at one; this is the barrier that would give it if ln L were Gaussian.
    gaps = 2 / math.sqrt(math.pi) * special.erfinv(np.clip(rejection, 1e-3, 0.999))
    barrier = np.concatenate([[0], np.cumsum(gaps)])
    wanted = min(math.ceil(_RUNGS_PER_BARRIER * barrier[-1]) + 1, max_rungs)
    rungs = betas.size if abs(wanted - betas.size) <= 0.15 * betas.size else wanted
    levels = np.linspace(0, barrier[-1], rungs)
    tuned = np.interp(levels, barrier, betas ** (1 / _POWER)) ** _POWER
    tuned[[0, -1]] = betas[[0, -1]]
    return tuned, np.rint(np.interp(levels, barrier, np.arange(betas.size))).astype(np.int64)
