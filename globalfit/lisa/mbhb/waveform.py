"""A merger in the TDI channels. Each frequency meets the constellation where it is at that time."""

import math

import numpy as np
from numpy.typing import ArrayLike

from globalfit.errors import InputError
from globalfit.lisa.mbhb.phenomd import highest_frequency, phenomd
from globalfit.lisa.mbhb.tables import Merger, mergers_of
from globalfit.lisa.orbits import ARM_LENGTH, ARM_TIME, spacecraft_positions, wave_axes
from globalfit.lisa.response import MICHELSON_WEIGHTS, arm_response
from globalfit.tables import Table

BATCH_BINS = 2**11
_NEXT = np.array([1, 2, 0])


def merger_waveform(
    merger: Merger | ArrayLike,
    frequency: ArrayLike,
    duration: float = math.inf,
    *,
    tdi_generation: int = 1,
    channels: str = "AE",
) -> np.ndarray:
    """One merger at any positive frequencies (Hz), with axes [channel, frequency].

    `merger` is a `Merger`, or its eleven numbers. Channels are X, A or E, in fractional frequency
    and scaled like the data. Frequencies that are emitted before t = 0 or after `duration` (s)
    are zero.
    """
    source, f = Merger(*np.asarray(merger, float).tolist()), np.asarray(frequency, float)
    if f.ndim != 1 or not (f.size and 0 < f.min() and f.max() < math.inf):
        raise InputError("frequency must be a vector of positive numbers")
    strain, time = phenomd(source, f)
    strain *= (time >= 0) & (time <= duration)

    axes = wave_axes(source.latitude, source.longitude) / ARM_LENGTH
    along, u, v = (spacecraft_positions(time).reshape(-1, 3) @ axes.T).reshape(-1, 3, 3).T
    across = (u + 1j * v) * np.exp(-1j * source.polarisation)
    arm_phase = -2j * np.pi * ARM_TIME * f
    delay, wave = np.exp(arm_phase), np.exp(arm_phase * along)
    pattern, near_trip, far_trip = arm_response(
        along - along[_NEXT], across - across[_NEXT], wave, wave[_NEXT], delay
    )
    cosine = math.cos(source.inclination)
    stretch = (1 + cosine**2) / 2 * pattern.real - 1j * cosine * pattern.imag
    weights = np.array([MICHELSON_WEIGHTS[name] for name in channels])
    signal = weights[:, _NEXT] @ (stretch * far_trip) - weights @ (stretch * near_trip)
    twice = delay * delay
    second_generation = {1: 1.0, 2: 1 - twice * twice}[tdi_generation]
    return signal * (strain / 2 * (1 - twice) * second_generation)


def merger_signal(
    table: Table,
    duration: float,
    first_bin: int,
    bins: int,
    *,
    tdi_generation: int = 1,
    channels: str = "AE",
) -> np.ndarray:
    """The sum of a table's mergers over `bins` bins of the data, with axes [channel, bin]."""
    signal = np.zeros((len(channels), bins), complex)
    for merger in mergers_of(table):
        stop = min(first_bin + bins, int(highest_frequency(merger) * duration) + 1)
        for start in range(max(first_bin, 1), stop, BATCH_BINS):
            batch = np.arange(start, min(start + BATCH_BINS, stop))
            signal[:, batch - first_bin] += merger_waveform(
                merger, batch / duration, duration, tdi_generation=tdi_generation, channels=channels
            )
    return signal
