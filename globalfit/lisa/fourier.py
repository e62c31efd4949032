"""A small vectorised FFT for short series whose real and imaginary parts are kept apart.

Pease's constant-geometry form makes every pass the same plain loop. It wants its input in
bit-reversed order, which costs nothing here: the series are computed from tables in that order.
"""

import numpy as np

from globalfit.lisa.lanes import WIDTH, aligned, evens, load_complex, odds, store
from samplers.compiled import kernel
from samplers.structs import Matrix


def bit_reversal(size: int) -> np.ndarray:
    """The order in which `transform` takes its samples. `size` is a power of two."""
    return np.arange(size).reshape((2,) * (size.bit_length() - 1)).T.ravel()


def twiddle_factors(size: int) -> Matrix:
    """Two rows for each pass: the real and imaginary parts of its size/2 factors."""
    passes = size.bit_length() - 1
    stage = np.arange(passes)[:, None]
    harmonic = np.arange(size // 2) >> (passes - 1 - stage)
    factors = np.exp(-1j * np.pi * harmonic / 2.0**stage)
    factors[-1] *= -1  # swaps the halves of the output, which puts zero frequency in the middle
    return aligned(split_complex(factors))


def split_complex(values: np.ndarray) -> Matrix:
    """Each complex row as a real row followed by an imaginary one."""
    return np.stack([values.real, values.imag], axis=1).reshape(-1, values.shape[1])


def join_complex(rows: Matrix) -> np.ndarray:
    return rows[0::2] + 1j * rows[1::2]


@kernel
def transform(twiddles: Matrix, series: Matrix, row: int, spare: int) -> int:
    """fftshift(fft(z)) of the bit-reversed z = series[row] + i series[row + 1], of 16 or more.

    Those rows and the pair at `spare` are overwritten. Returns the pair that holds the result.
    """
    half = twiddles.shape[1]
    for stage in range(0, twiddles.shape[0], 2):
        for j in range(0, half, WIDTH):
            low, high = load_complex(series, row, 2 * j), load_complex(series, row, 2 * j + WIDTH)
            even, odd = evens(low, high), odds(low, high) * load_complex(twiddles, stage, j)
            store(series, spare, j, even + odd)
            store(series, spare, half + j, even - odd)
        row, spare = spare, row
    return row
