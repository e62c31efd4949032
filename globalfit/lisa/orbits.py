"""The LISA constellation: a rigid triangle on Keplerian orbits to first order in eccentricity."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

LIGHT_SPEED = 299_792_458.0
ARM_LENGTH = 2.5e9
ORBIT_RADIUS = 149_597_870_700.0
ORBIT_RATE = 1.99098367477e-7
ARM_TIME = ARM_LENGTH / LIGHT_SPEED
ORBIT_TIME = ORBIT_RADIUS / LIGHT_SPEED
YEAR = 2 * math.pi / ORBIT_RATE
# The turning antenna pattern widens a spectrum by this many harmonics of the year.
PATTERN_HARMONICS = 3.0

Real = TypeVar("Real", float, np.ndarray)


def spacecraft_positions(time: ArrayLike) -> np.ndarray:
    """Ecliptic positions in metres at `time` (s), with axes [time, spacecraft, x y z]."""
    angle = ORBIT_RATE * np.asarray(time, float)[..., None]
    offset = 2 * np.pi * np.arange(3) / 3
    eccentricity = ARM_LENGTH / (2 * math.sqrt(3) * ORBIT_RADIUS)
    sin, cos = np.sin(angle), np.cos(angle)
    x = cos + eccentricity * (sin * cos * np.sin(offset) - (1 + sin**2) * np.cos(offset))
    y = sin + eccentricity * (sin * cos * np.cos(offset) - (1 + cos**2) * np.sin(offset))
    z = -math.sqrt(3) * eccentricity * np.cos(angle - offset)
    return ORBIT_RADIUS * np.stack([x, y, z], axis=-1)


def wave_axes(latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
    """A wave's direction of travel k and the axes u and v across it: [k u v, x y z, ...]."""
    up, out, sin, cos = np.sin(latitude), np.cos(latitude), np.sin(longitude), np.cos(longitude)
    return np.array(
        [[-out * cos, -out * sin, -up], [sin, -cos, 0 * up], [-up * cos, -up * sin, out]]
    )


def half_width(duration: float, centre: Real, drift: Real, cos_latitude: Real) -> Real:
    """How far from its central bin a binary has power, apart from its tail, all in bins."""
    doppler = centre * ORBIT_RATE * ORBIT_TIME * cos_latitude
    return doppler + 0.5 * abs(drift) + PATTERN_HARMONICS * duration / YEAR + 0.5
