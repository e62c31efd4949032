"""Populations of galactic binaries, handed out in batches that are narrow in frequency."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from globalfit.lisa.orbits import LIGHT_SPEED
from globalfit.lisa.sky import CENTRE, POLE
from globalfit.lisa.tables import PARAMETER_NAMES, parameter_rows, select
from globalfit.lisa.waveform import MAX_HALF_WIDTH, occupied_bins
from globalfit.tables import Table

Batch = Callable[[], Table]

BATCH_SIZE = 2**14
SOLAR_MASS_TIME = 4.925490947641267e-6
KILOPARSEC_TIME = 3.085677581491367e19 / LIGHT_SPEED

TOTAL = 26_000_000
LOWEST_FREQUENCY, BREAK_FREQUENCY = 1e-4, 3e-4
# The number above a frequency falls with these powers of it, below and above the break.
LOW_SLOPE, HIGH_SLOPE = 1.18, 8 / 3
ABOVE_BREAK = 150_000 * (1e-3 / BREAK_FREQUENCY) ** HIGH_SLOPE
_LOW_SCALE = (TOTAL - ABOVE_BREAK) / ((BREAK_FREQUENCY / LOWEST_FREQUENCY) ** LOW_SLOPE - 1)
# Lengths in kpc.
DISC_SHARE, DISC_LENGTH, DISC_HEIGHT, BULGE_WIDTH, SUN_RADIUS = 0.75, 2.5, 0.3, 0.5, 8.2
# Chirp masses in solar masses; the stars touch at this many hertz per solar mass.
MEDIAN_MASS, LOG_MASS_WIDTH, MASS_RANGE, CONTACT_FREQUENCY = 0.27, 0.33, (0.12, 1.1), 1 / 12


@dataclass(frozen=True)
class Galaxy:
    """A synthetic Milky Way of 26 million white-dwarf binaries, driven by radiation alone.

    Each batch has a random stream of its own, so a seed gives the same binaries in any band.
    """

    seed: int = 0

    def batches(self, fmin: float, fmax: float, duration: float) -> list[Batch]:
        edges = _frequency_of_rank(np.arange(0, TOTAL + BATCH_SIZE, BATCH_SIZE).clip(1e-9, TOTAL))
        wanted = np.flatnonzero((edges[:-1] >= fmin) & (edges[1:] <= fmax))
        return [partial(self._within, int(index), fmin, fmax, duration) for index in wanted]

    def draw(self, index: int) -> Table:
        """One batch of binaries. Batch zero has the highest frequencies."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(index,)))
        count = min(BATCH_SIZE, TOTAL - index * BATCH_SIZE)
        frequency = _frequency_of_rank(index * BATCH_SIZE + count * (1 - rng.random(count)))
        mass = rng.lognormal(math.log(MEDIAN_MASS), LOG_MASS_WIDTH, count).clip(*MASS_RANGE)
        x, y, z = _positions(count, rng)
        distance = np.sqrt(x * x + y * y + z * z)
        speed_squared = np.cbrt(np.pi * SOLAR_MASS_TIME * mass * frequency) ** 2
        strength = SOLAR_MASS_TIME * mass * speed_squared
        columns = (
            frequency,
            96 / 5 * np.pi**2 * frequency**3 * strength,
            2 * strength / (KILOPARSEC_TIME * distance),
            np.arcsin(z / distance),
            np.pi + np.arctan2(-y, -x),
            np.arccos(rng.uniform(-1, 1, count)),
            rng.uniform(0, np.pi, count),
            rng.uniform(0, 2 * np.pi, count),
        )
        table = dict(zip(PARAMETER_NAMES, columns, strict=True))
        return select(table, frequency <= CONTACT_FREQUENCY * mass)

    def _within(self, index: int, fmin: float, fmax: float, duration: float) -> Table:
        table = self.draw(index)
        wanted = _in_band(table, fmin, fmax)
        if index == 0:
            # Over ten years, the odd heavy binary sweeps more bins than a template can hold.
            first, stop = occupied_bins(parameter_rows(table), duration)
            wanted &= stop - first <= 2 * MAX_HALF_WIDTH
        return select(table, wanted)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A population that is given as a table."""

    table: Table

    def batches(self, fmin: float, fmax: float, duration: float) -> list[Batch]:
        order = np.argsort(self.table["Frequency"], kind="stable")
        order = order[_in_band(self.table, fmin, fmax)[order]]
        starts = range(0, order.size, BATCH_SIZE)
        return [partial(select, self.table, order[start : start + BATCH_SIZE]) for start in starts]


def _in_band(table: Table, fmin: float, fmax: float) -> np.ndarray:
    return (table["Frequency"] >= fmin) & (table["Frequency"] <= fmax)


def _frequency_of_rank(rank: np.ndarray) -> np.ndarray:
    """The frequency above which `rank` binaries are expected."""
    high = (rank / ABOVE_BREAK) ** (-1 / HIGH_SLOPE)
    low = (1 + (rank - ABOVE_BREAK) / _LOW_SCALE) ** (-1 / LOW_SLOPE)
    return BREAK_FREQUENCY * np.where(rank < ABOVE_BREAK, high, low)


def _positions(count: int, rng: np.random.Generator) -> np.ndarray:
    """Ecliptic x, y and z from the Sun, in kpc."""
    in_disc = rng.binomial(count, DISC_SHARE)
    radius, azimuth = rng.gamma(2, DISC_LENGTH, in_disc), rng.uniform(-np.pi, np.pi, in_disc)
    # A density sech^2(z/h) is the logistic distribution of scale h/2.
    height = rng.logistic(0, DISC_HEIGHT / 2, in_disc)
    disc = [radius * np.cos(azimuth), radius * np.sin(azimuth), height]
    galactic = np.hstack([disc, rng.normal(0, BULGE_WIDTH, (3, count - in_disc))])
    galactic[0] += SUN_RADIUS
    return np.array([CENTRE, np.cross(POLE, CENTRE), POLE]).T @ galactic
