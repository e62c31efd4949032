"""The TDI response to a slowly drifting tone, in the time domain with the carrier removed.

A binary's signal is R h_R + L h_L, with one complex amplitude for each circular polarisation, or
hand. The series h depend only on the binary's shape: frequency, drift and sky position.
Frequencies here are in bins (cycles per observation), and hold at the middle of the observation.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from globalfit.lisa.fourier import bit_reversal, twiddle_factors
from globalfit.lisa.lanes import WIDTH, Lanes, aligned, combine, conjugate, load, store
from globalfit.lisa.orbits import ARM_LENGTH, ARM_TIME, LIGHT_SPEED, spacecraft_positions
from samplers.compiled import inline_kernel, kernel
from samplers.structs import ComplexMatrix, Matrix, Struct
from samplers.vector_math import sin_cos_turns

MIN_SIZE = 16
HANDS = 2
CHANNELS = 2
# The signal's value and first three derivatives are found at each end from this many samples.
END_ORDERS = 4
END_SAMPLES = 2 * END_ORDERS
# Rows of a series: real then imaginary part, within channel, within hand.
LEFT_ROW = 2 * CHANNELS
SERIES_ROWS = HANDS * LEFT_ROW

MICHELSON_WEIGHTS = {
    "X": (1.0, 0.0, 0.0),
    "A": (-1 / math.sqrt(2), 0.0, 1 / math.sqrt(2)),
    "E": (1 / math.sqrt(6), -2 / math.sqrt(6), 1 / math.sqrt(6)),
}


class Shape(NamedTuple):
    """A binary apart from its amplitudes. `drift` and `curvature` are derivatives of `centre`."""

    centre: float
    drift: float
    curvature: float
    longitude: float
    sin_latitude: float


class Grid(Struct):
    """Tables for `size` evenly spaced times, in bit-reversed order, and then the end samples."""

    size: int
    # Rows: time from the middle, then the centre's x and y (light time), all over the duration;
    # then x, y and z of spacecraft 1 and 2 from the centre, in arm lengths.
    orbit: Matrix
    twiddles: Matrix
    # [n, end sample]: gives the coefficient of 1/k^(n+1) in the spectrum's tail.
    tail_weights: ComplexMatrix
    # [n, bin]: what the sampling folds into each bin from a tail 1/k^(n+1).
    aliases: Matrix


class Detector(Struct):
    """One observation, two TDI channels, and a Grid for each power of two from MIN_SIZE up."""

    duration: float
    second_generation: bool
    michelson_weights: Matrix
    grids: list[Grid]


def make_detector(
    duration: float, tdi_generation: int, max_size: int, channels: str = "AE"
) -> Detector:
    doublings = max(math.ceil(math.log2(max_size / MIN_SIZE)), 0)
    return Detector(
        duration=duration,
        second_generation={1: False, 2: True}[tdi_generation],
        michelson_weights=np.array([MICHELSON_WEIGHTS[name] for name in channels]),
        grids=[_make_grid(duration, MIN_SIZE << level) for level in range(doublings + 1)],
    )


@functools.lru_cache(maxsize=32)
def _make_grid(duration: float, size: int) -> Grid:
    step, stencil = 0.02 / size, np.arange(END_ORDERS) - (END_ORDERS - 1) / 2
    fraction = np.concatenate([bit_reversal(size) / size, step * stencil, 1 + step * stencil])
    positions = spacecraft_positions(duration * fraction)
    centre = positions.mean(axis=1)
    offsets = (positions[:, :2] - centre[:, None]).reshape(-1, 6) / ARM_LENGTH
    orbit = np.vstack([fraction - 0.5, centre[:, :2].T / (LIGHT_SPEED * duration), offsets.T])

    # Integrating by parts, the n-th derivative's fall from start to end multiplies (2 pi i k)^-n-1.
    order = np.arange(END_ORDERS)[:, None]
    taylor = np.linalg.inv(np.vander(stencil, increasing=True))
    derivatives = taylor * np.cumprod(np.maximum(order, 1), axis=0) / step**order
    tail_weights = np.hstack([derivatives, -derivatives]) / (2j * np.pi) ** (order + 1)

    share, power = np.arange(size) / size - 0.5, order[1:] + 1
    higher = (zeta(power, 1 + share) + (-1.0) ** power * zeta(power, 1 - share)) / size**power
    aliases = np.vstack([(digamma(1 - share) - digamma(1 + share)) / size, higher])
    return Grid(
        size=size,
        orbit=aligned(orbit),
        twiddles=twiddle_factors(size),
        tail_weights=tail_weights,
        aliases=aligned(aliases),
    )


@inline_kernel
def phasors(turns: Lanes) -> Lanes:
    sine, cosine = sin_cos_turns(turns)
    return combine(cosine, sine)


def arm_response(
    along: Lanes, across: Lanes, near: Lanes, far: Lanes, delay: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """An arm's polarisation phasor, and the round trips that end at its near and far spacecraft.

    `along` and `across` are the parts of the arm (far to near) along and across the wave, and
    `near` and `far` the wave's phase at its ends.
    """
    inward = (1.0 + along) * (delay * far - near)
    outward = (1.0 - along) * (delay * near - far)
    inverse_square = 1.0 / (across.real * across.real + across.imag * across.imag + 1e-30)
    return inverse_square * across * across, inward + delay * outward, outward + delay * inward


_arm = inline_kernel(arm_response)


@kernel
def fill_series(
    detector: Detector, grid: Grid, shape: Shape, carrier: int, gain: float, series: Matrix
) -> None:
    """Sample both hands in both channels, shifted down by `carrier` bins, into `series`.

    The scale is such that the FFT of a row pair is the data of a hand of amplitude `gain`.
    """
    sin_latitude = shape.sin_latitude
    cos_latitude = math.sqrt(max(1.0 - sin_latitude * sin_latitude, 0.0))
    sin_longitude, cos_longitude = sin_cos_turns(shape.longitude / (2 * math.pi))
    # The direction of travel k, and u + iv across it.
    kx, ky, kz = -cos_latitude * cos_longitude, -cos_latitude * sin_longitude, -sin_latitude
    mx = complex(sin_longitude, -sin_latitude * cos_longitude)
    my = complex(-cos_longitude, -sin_latitude * sin_longitude)
    mz = complex(0.0, cos_latitude)
    arm_time = ARM_TIME / detector.duration
    scale = gain * detector.duration / (4 * grid.size) * (1 - 2 * (carrier & 1))
    weights, orbit = detector.michelson_weights, grid.orbit

    for j in range(0, orbit.shape[1], WIDTH):
        lead = -kx * load(orbit, 1, j) - ky * load(orbit, 2, j)
        time = load(orbit, 0, j) + lead
        turns = (shape.centre - carrier) * load(orbit, 0, j) + shape.centre * lead
        turns += time * time * (shape.drift / 2 + time * (shape.curvature / 6))
        arm_turns = -arm_time * (shape.centre + time * (shape.drift + time * (shape.curvature / 2)))

        x1, y1, z1 = load(orbit, 3, j), load(orbit, 4, j), load(orbit, 5, j)
        x2, y2, z2 = load(orbit, 6, j), load(orbit, 7, j), load(orbit, 8, j)
        along1, across1 = kx * x1 + ky * y1 + kz * z1, mx * x1 + my * y1 + mz * z1
        along2, across2 = kx * x2 + ky * y2 + kz * z2, mx * x2 + my * y2 + mz * z2
        along3, across3 = 0.0 - along1 - along2, 0.0 - across1 - across2
        wave1, wave2 = phasors(arm_turns * along1), phasors(arm_turns * along2)
        wave3, delay = conjugate(wave1 * wave2), phasors(arm_turns)

        arm12, trip12, trip21 = _arm(along1 - along2, across1 - across2, wave1, wave2, delay)
        arm23, trip23, trip32 = _arm(along2 - along3, across2 - across3, wave2, wave3, delay)
        arm31, trip31, trip13 = _arm(along3 - along1, across3 - across1, wave3, wave1, delay)
        twice = delay * delay
        common = scale * phasors(turns) * (1.0 - twice)
        if detector.second_generation:
            common *= 1.0 - twice * twice

        for channel in range(CHANNELS):
            x, y, z = weights[channel, 0], weights[channel, 1], weights[channel, 2]
            share12, share23 = y * trip21 - x * trip12, z * trip32 - y * trip23
            share31 = x * trip13 - z * trip31
            # The left hand sees each arm's phasor, and the right hand its conjugate.
            plus = common * (arm12.real * share12 + arm23.real * share23 + arm31.real * share31)
            cross = common * (arm12.imag * share12 + arm23.imag * share23 + arm31.imag * share31)
            turned = combine(cross.imag, 0.0 - cross.real)
            store(series, 2 * channel, j, plus + turned)
            store(series, LEFT_ROW + 2 * channel, j, plus - turned)
