"""Carrying learned kernels on into the neck of a funnel.

Where one parameter sets the scale of others, local steps seldom get far into the narrow end, so
warm-up learns no kernels there and chains that have all missed it agree. The trend of the kernels
it did learn says where the neck must lie. They are only proposals, and cannot bias a result.
"""

from __future__ import annotations

import numpy as np

from samplers.target import Gaussians

_FEWEST_KERNELS = 3
_LEAST_RANGE = 1.0  # of the kernels' mean log width
_TREND = 0.85  # the correlation with that width, above which a parameter is taken to set it
_SHRINKAGES = 0.35 * np.arange(1, 13)


def with_neck(kernels: Gaussians) -> Gaussians:
    """Add ever narrower copies of the narrowest kernel, if the widths follow some parameter."""
    if kernels.weights.size < _FEWEST_KERNELS:
        return kernels
    sizes = -0.5 * np.log(np.diagonal(kernels.precisions, axis1=1, axis2=2)).mean(axis=1)
    covariance = np.cov(sizes, kernels.means.T, aweights=np.sqrt(kernels.weights))
    sets_scale = covariance[0, 1:] ** 2 > _TREND**2 * covariance[0, 0] * np.diag(covariance)[1:]
    if np.ptp(sizes) < _LEAST_RANGE or not 0 < sets_scale.sum() <= sets_scale.size / 2:
        return kernels
    narrowest, shrinkages = np.argmin(sizes), _SHRINKAGES[:, None]
    slopes = sets_scale * covariance[0, 1:] / covariance[0, 0] * np.mean(~sets_scale)
    sharpening = np.exp(shrinkages * ~sets_scale)
    neck = Gaussians(
        weights=kernels.weights[narrowest] * np.exp(-_SHRINKAGES),
        means=np.clip(kernels.means[narrowest] - shrinkages * slopes, 0, 1),
        precisions=kernels.precisions[narrowest] * sharpening[:, None] * sharpening[:, :, None],
    )
    return Gaussians(*map(np.concatenate, zip(kernels, neck, strict=True)))
