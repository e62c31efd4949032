"""Where the detectors are and how they respond, in coordinates that follow their baseline.

The sky takes two unit-cube coordinates: the cosine of the angle from the line joining the first
two detectors, which sets their time delay, and the azimuth around that line, counted from the
plane of the first three. Both are uniform for an isotropic source.
"""

import math
from collections.abc import Sequence

import lal
import numpy as np
from numpy.typing import NDArray

from samplers.compiled import entry_point, kernel
from samplers.structs import Array3, ComplexMatrix, Matrix, Struct

AZIMUTH, COSINE, POLARIZATION, ELLIPTICITY = range(4)
Direction = tuple[float, float, float]


class Network(Struct):
    """Earth-fixed geometry. Times and phases of wavelets are those at the first detector."""

    positions: Matrix
    """[detector, xyz] in light-seconds from the first detector."""
    tensors: Array3
    axes: Matrix
    """Rows: the baseline, zero azimuth, and the normal to both."""
    sidereal_time: float
    fixed: bool
    """Whether the source lies along `axes[0]`, whatever its coordinates say."""
    lowest_ellipticity: float
    ellipticity_range: float


def make_network(
    detectors: Sequence[str],
    gps: float,
    ellipticity: tuple[float, float] = (-1.0, 1.0),
    sky: tuple[float, float] | None = None,
) -> Network:
    sites = [lal.cached_detector_by_prefix[name] for name in detectors]
    positions = np.array([site.location for site in sites]) / lal.C_SI
    positions -= positions[0]
    sidereal_time = lal.GreenwichMeanSiderealTime(gps) % (2 * math.pi)
    leading = positions[1:3] if sky is None else [direction_of(*sky, sidereal_time)]
    orthogonal, triangle = np.linalg.qr(np.vstack([leading, np.eye(3)]).T)
    return Network(
        positions=positions,
        tensors=np.array([site.response for site in sites], float),
        axes=(orthogonal * np.copysign(1, np.diag(triangle))).T,
        sidereal_time=sidereal_time,
        fixed=sky is not None,
        lowest_ellipticity=ellipticity[0],
        ellipticity_range=ellipticity[1] - ellipticity[0],
    )


def direction_of(ra: float, dec: float, sidereal_time: float) -> NDArray[np.float64]:
    longitude = ra - sidereal_time
    return np.array([np.cos(dec) * np.cos(longitude), np.cos(dec) * np.sin(longitude), np.sin(dec)])


@kernel
def direction(network: Network, cosine_unit: float, azimuth_unit: float) -> Direction:
    along = 1.0 if network.fixed else 2.0 * cosine_unit - 1.0
    across = math.sqrt(1.0 - along * along)
    in_plane = across * math.cos(2.0 * math.pi * azimuth_unit)
    normal = across * math.sin(2.0 * math.pi * azimuth_unit)
    axes = network.axes
    return (
        along * axes[0, 0] + in_plane * axes[1, 0] + normal * axes[2, 0],
        along * axes[0, 1] + in_plane * axes[1, 1] + normal * axes[2, 1],
        along * axes[0, 2] + in_plane * axes[1, 2] + normal * axes[2, 2],
    )


@kernel
def delay(network: Network, detector: int, source: Direction) -> float:
    """Arrival at a detector minus arrival at the first, in seconds."""
    position = network.positions[detector]
    return -(position[0] * source[0] + position[1] * source[1] + position[2] * source[2])


@kernel
def antenna(network: Network, detector: int, source: Direction, polarization: float) -> complex:
    """F+ + i Fx, in LAL's conventions."""
    x, y, z = source
    horizontal = max(math.hypot(x, y), 1e-300)
    # West + i north, the polarisation axes at angle zero.
    axis = (complex(y, -x * z) / horizontal, complex(-x, -y * z) / horizontal, 1j * horizontal)
    pattern = 0j
    for row in range(3):
        for column in range(3):
            pattern += network.tensors[detector, row, column] * axis[row] * axis[column]
    return pattern * complex(math.cos(2.0 * polarization), -math.sin(2.0 * polarization))


@kernel
def elliptical_response(pattern: complex, ellipticity: float) -> complex:
    return complex(pattern.real, -ellipticity * pattern.imag)


@kernel
def polarization_of(network: Network, sky: NDArray[np.float64]) -> tuple[float, float]:
    """The angle and ellipticity. A quarter turn flips the sign, which the phases absorb."""
    ellipticity = network.lowest_ellipticity + network.ellipticity_range * sky[ELLIPTICITY]
    return 0.5 * math.pi * sky[POLARIZATION], ellipticity


@entry_point
def describe_sky(network: Network, skies: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """For rows of unit-cube coordinates: [row, (ra, dec, psi, ellipticity)] and [row, delay]."""
    angles = np.empty((len(skies), 4))
    delays = np.empty((len(skies), len(network.positions)))
    for row in range(len(skies)):
        source = direction(network, skies[row, COSINE], skies[row, AZIMUTH])
        angles[row, 0] = (math.atan2(source[1], source[0]) + network.sidereal_time) % (2 * math.pi)
        angles[row, 1] = math.asin(source[2])
        angles[row, 2], angles[row, 3] = polarization_of(network, skies[row])
        for detector in range(delays.shape[1]):
            delays[row, detector] = delay(network, detector, source)
    return angles, delays


@entry_point
def responses(network: Network, skies: Matrix) -> ComplexMatrix:
    """[sky, detector of the network]: the response to an elliptically polarised wave."""
    found = np.empty((len(skies), len(network.positions)), np.complex128)
    for row in range(len(skies)):
        source = direction(network, skies[row, COSINE], skies[row, AZIMUTH])
        angle, ellipticity = polarization_of(network, skies[row])
        for site in range(found.shape[1]):
            found[row, site] = elliptical_response(
                antenna(network, site, source, angle), ellipticity
            )
    return found
