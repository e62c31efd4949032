"""The Whittle likelihood, and the residual and weights that signal and noise components share.

With weight = 4 / (T S) for a one-sided spectrum S and data = dt * DFT, the inner product is
(a|b) = sum(weight Re a b*) and ln L = sum(ln(weight / 2 pi)) - (r|r) / 2. The engine tempers only
`log_ratio`, the gain over leaving the data to the noise.

A taper lowers the noise power by its mean square, the `duty`, but leaves alone a signal in its
flat part. Scaling the sum of logarithms by the duty keeps both the spectrum and the SNR unbiased.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from samplers import vector_math
from samplers.compiled import kernel
from samplers.replica import Replica
from samplers.structs import IntVector, Matrix, Struct

_LOG_TWO_PI = math.log(2 * math.pi)


class Whittle(Struct):
    """Arrays are [channel, bin]. Bins below a channel's `first_bins` have no weight."""

    data_real: Matrix
    data_imag: Matrix
    first_bins: IntVector
    duty: float
    residual_real: Matrix
    residual_imag: Matrix
    weights: Matrix


def new_whittle(
    data: NDArray[np.complex128],
    weights: NDArray[np.float64],
    first_bins: NDArray[np.int64],
    duty: float = 1.0,
) -> Whittle:
    return Whittle(
        data_real=data.real,
        data_imag=data.imag,
        first_bins=first_bins,
        duty=duty,
        residual_real=data.real.copy(),
        residual_imag=data.imag.copy(),
        weights=weights.copy(),
    )


@kernel
def clear_signals(whittle: Whittle) -> None:
    """Make the residual the data."""
    for channel in range(whittle.weights.shape[0]):
        for index in range(whittle.weights.shape[1]):
            whittle.residual_real[channel, index] = whittle.data_real[channel, index]
            whittle.residual_imag[channel, index] = whittle.data_imag[channel, index]


@kernel
def set_log_likelihood(whittle: Whittle, replica: Replica) -> None:
    """Add the noise-only likelihood to `replica.log_base`, and set `log_ratio`."""
    base, ratio, duty = 0.0, 0.0, whittle.duty
    for channel in range(whittle.weights.shape[0]):
        for index in range(max(whittle.first_bins[channel], 0), whittle.weights.shape[1]):
            weight = whittle.weights[channel, index]
            data = whittle.data_real[channel, index] ** 2 + whittle.data_imag[channel, index] ** 2
            residual = (
                whittle.residual_real[channel, index] ** 2
                + whittle.residual_imag[channel, index] ** 2
            )
            base += duty * (vector_math.log(weight) - _LOG_TWO_PI) - 0.5 * weight * data
            ratio += 0.5 * weight * (data - residual)
    replica.log_base += base
    replica.log_ratio = ratio
