"""A quick spectrum from one periodogram, to centre priors and start chains. It is not a result."""

from __future__ import annotations

import math

import numpy as np

from samplers.target import Floats


def periodogram(data: np.ndarray, duration: float, duty: float = 1.0) -> Floats:
    """The one-sided spectrum that each bin of dt * DFT would give on its own."""
    return 2 * np.abs(data) ** 2 / (duration * duty)


def rough_spectrum(
    frequency: Floats, power: Floats, *, fewest_bins: int = 16, octave_share: float = 0.15
) -> Floats:
    """Medians of a periodogram [..., bin] over blocks, joined up. Narrow features are ignored.

    A block spans `fewest_bins` or `octave_share` of an octave, whichever is more.
    """
    edges, growth = [0], 2**octave_share
    while edges[-1] < frequency.size:
        wanted = int(np.searchsorted(frequency, frequency[edges[-1]] * growth))
        end = max(wanted, edges[-1] + fewest_bins)
        edges.append(end if end + fewest_bins <= frequency.size else frequency.size)
    blocks = [slice(start, end) for start, end in zip(edges, edges[1:], strict=False)]
    log_frequency = np.log(frequency)
    centres = [np.median(log_frequency[block]) for block in blocks]
    # The median of an exponential distribution is ln 2 times its mean.
    medians = np.stack([np.median(power[..., block], axis=-1) for block in blocks], axis=-1)
    levels = np.log(medians / math.log(2))
    return np.exp(np.apply_along_axis(lambda y: np.interp(log_frequency, centres, y), -1, levels))
