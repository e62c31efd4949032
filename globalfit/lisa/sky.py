"""The prior on a binary's direction: a rough Milky Way, mixed with an isotropic share.

Each part of the Galaxy is a von Mises distribution in Galactic longitude times a Gaussian in the
sine of Galactic latitude. The widths are those of a bulge of 1 kpc and a disc of scale length
2.5 kpc and height 0.4 kpc, seen from 8 kpc, and of the same disc nearby.
"""

import math

import numpy as np
from scipy.special import i0e

from samplers.compiled import kernel
from samplers.vector_math import sin_cos_turns

# Bulge, inner disc, nearby disc.
_SHARES = (0.35, 0.4, 0.25)
_CONCENTRATIONS = (50.0, 6.0, 0.7)
_HEIGHTS = (0.07, 0.07, 0.18)
_PEAKS = tuple(
    float(2 * share / (i0e(concentration) * math.sqrt(2 * math.pi) * height))
    for share, concentration, height in zip(_SHARES, _CONCENTRATIONS, _HEIGHTS, strict=True)
)
# Unit vectors, in ecliptic coordinates, to the Galactic centre and the north Galactic pole.
CENTRE = (-0.054875539, -0.993821379, -0.096476626)
POLE = (-0.867666136, -0.000351590, 0.497147192)


@kernel
def log_sky_density(galactic_share: float, longitude: float, latitude: float) -> float:
    """ln of the density at these unit-cube coordinates, in which isotropy has density one."""
    if galactic_share == 0.0:
        return 0.0
    z = 2.0 * latitude - 1.0
    sine, cosine = sin_cos_turns(longitude)
    radius = math.sqrt(max(1.0 - z * z, 0.0))
    x, y = radius * cosine, radius * sine
    height = POLE[0] * x + POLE[1] * y + POLE[2] * z
    inward = (CENTRE[0] * x + CENTRE[1] * y + CENTRE[2] * z) / math.sqrt(1.0 + 1e-8 - height**2)
    density = 0.0
    for part in range(len(_PEAKS)):
        exponent = _CONCENTRATIONS[part] * (inward - 1.0) - 0.5 * (height / _HEIGHTS[part]) ** 2
        density += _PEAKS[part] * math.exp(exponent)
    return math.log(1.0 - galactic_share + galactic_share * density)


def draw_sky(galactic_share: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws [count, longitude or latitude] from that density."""
    part = rng.choice(len(_SHARES), count, p=_SHARES)
    angle = rng.vonmises(0.0, np.take(_CONCENTRATIONS, part))
    height = rng.normal(0.0, np.take(_HEIGHTS, part)).clip(-1, 1)
    radius = np.sqrt(1 - height**2)
    axes = np.array([CENTRE, np.cross(POLE, CENTRE), POLE])
    x, y, z = axes.T @ [radius * np.cos(angle), radius * np.sin(angle), height]
    galactic = np.column_stack([np.arctan2(y, x) / (2 * np.pi) % 1, (z + 1) / 2]).clip(0, 1)
    return np.where(rng.random((count, 1)) < galactic_share, galactic, rng.random((count, 2)))
