"""A HEALPix probability map from posterior draws of the sky position.

Each draw gets a Gaussian kernel shaped like its nearest neighbours, so that thin arcs stay thin.
The size of the neighbourhood is the one that best predicts the draws of other chains.
"""

from dataclasses import dataclass
from pathlib import Path

import healpy
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from samplers.atomic import replacing

Floats = NDArray[np.float64]
MOST_KERNELS = 3000
_MOST_TRIAL_DRAWS = 600
_NEIGHBOUR_FRACTIONS = (0.005, 0.015, 0.05, 0.1, 0.25)
_BANDWIDTH = 0.8
_GIVEN_BACK = (
    0.65  # the share at which regions hold as many of a held-out chain's draws as they say
)
_FINEST_NSIDE = 512
_KERNEL_REACH = 4.0
_WHOLE_SKY = 4 * np.pi * np.degrees(1) ** 2


@dataclass(frozen=True)
class SkyMap:
    probability: Floats  # for each pixel, in NESTED order and equatorial coordinates

    def area(self, level: float) -> float:
        """The smallest region that holds this probability, in square degrees."""
        descending = np.sort(self.probability[self.probability > 0])[::-1]
        pixels = np.interp(level, np.cumsum(np.r_[0, descending]), np.arange(descending.size + 1))
        return float(pixels * _WHOLE_SKY / self.probability.size)

    def credible_level(self, ra: float, dec: float) -> float:
        """The probability of the smallest region that holds a position."""
        nside = healpy.npix2nside(self.probability.size)
        here = self.probability[healpy.ang2pix(nside, np.pi / 2 - dec, ra, nest=True)]
        return float(self.probability[self.probability > here].sum())

    def write(self, path: Path, gps: float, detectors: tuple[str, ...]) -> None:
        from ligo.skymap.io import write_sky_map

        with replacing(path) as temporary:
            write_sky_map(
                str(temporary),
                self.probability,
                nest=True,
                gps_time=gps,
                instruments=set(detectors),
                creator="globalfit",
            )


def sky_map(ra: Floats, dec: Floats) -> SkyMap:
    """Draws must be in order of chain, so that the two halves are independent."""
    points = healpy.ang2vec(np.pi / 2 - dec, ra)
    fraction = max(_NEIGHBOUR_FRACTIONS, key=lambda fraction: _held_out_score(points, fraction))
    points = _thin(points, MOST_KERNELS)
    fraction *= (len(points) / _MOST_TRIAL_DRAWS) ** (-1 / 3)
    centres, axes, widths = _kernels(points, fraction)
    wanted = np.sqrt(np.pi / 3) / np.median(widths[:, 0])
    nside = int(np.clip(2 ** np.ceil(np.log2(wanted)), 16, _FINEST_NSIDE))
    widths = np.hypot(widths, 0.3 * healpy.nside2resol(nside))

    probability = np.zeros(healpy.nside2npix(nside))
    for centre, its_axes, its_widths in zip(centres, axes, widths, strict=True):
        # A broad kernel is evaluated on coarser pixels, which nest inside the fine ones.
        coarse = int(np.clip(2 ** np.ceil(np.log2(2 / its_widths[0])), 16, nside))
        reach = min(_KERNEL_REACH * its_widths[1] + healpy.nside2resol(coarse), np.pi / 2)
        pixels = healpy.query_disc(coarse, centre, reach, nest=True)
        offsets = its_axes / its_widths[:, None] @ np.array(healpy.pix2vec(coarse, pixels, True))
        kernel = np.exp(-0.5 * np.sum(offsets**2, axis=0)) + 1e-300
        children = probability.reshape(healpy.nside2npix(coarse), -1)
        children[pixels] += kernel[:, None] / (kernel.sum() * children.shape[1])
    return SkyMap(probability / probability.sum())


def _thin(points: Floats, most: int) -> Floats:
    return points[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]


def _kernels(points: Floats, fraction: float) -> tuple[Floats, Floats, Floats]:
    """Centres, principal axes [kernel, 2, xyz], and widths with the narrower first."""
    count = min(max(round(fraction * len(points)), 5), len(points))
    neighbours = points[KDTree(points).query(points, range(1, count + 1))[1]]
    means = neighbours.mean(axis=1)
    # Drawing a centre towards its neighbours gives back some of the variance its kernel adds.
    centres = means + np.sqrt(1 - _GIVEN_BACK * _BANDWIDTH**2) * (points - means)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    radial = centres[:, :, None] * centres[:, None, :]
    offsets = (neighbours - means[:, None]) @ (np.eye(3) - radial)
    variances, vectors = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / count + 2 * radial)
    widths = np.sqrt(np.maximum(variances[:, :2], 1e-10))
    widths[:, 0] = np.maximum(widths[:, 0], 0.02 * widths[:, 1])
    return centres, vectors[:, :, :2].transpose(0, 2, 1), _BANDWIDTH * widths


def _held_out_score(points: Floats, fraction: float) -> float:
    halves = [_thin(half, _MOST_TRIAL_DRAWS) for half in np.array_split(points, 2)]
    score = 0.0
    for training, held_out in (halves, halves[::-1]):
        centres, axes, widths = _kernels(training, fraction)
        squared = np.sum((axes / widths[:, :, None] @ held_out.T) ** 2, axis=1)
        near_side = centres @ held_out.T > 0
        density = np.exp(-0.5 * squared) * near_side / (2 * np.pi * widths.prod(axis=1)[:, None])
        score += np.log(density.mean(axis=0) + 1e-3 / (4 * np.pi)).sum()
    return score
