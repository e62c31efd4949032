"""The map from the unit cube to a binary, and what the accuracy of its template must be.

The cube is uniform in mid-observation frequency and in drift, and isotropic in sky position and
orientation. The Galaxy's shape is a weight on top, kept in the untempered `log_base`, because a
map that made it uniform would bend every posterior. The amplitudes R and L are in units such that
|R|^2 + |L|^2 is the squared SNR against the reference spectrum, averaged over the sky.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from globalfit.lisa.data import LisaData
from globalfit.lisa.instrument import ARM_TIME, strain_response
from globalfit.lisa.options import DRIFT_POWER, BinaryOptions
from globalfit.lisa.response import MIN_SIZE, Detector, Shape, make_detector
from globalfit.lisa.sky import log_sky_density
from globalfit.lisa.template import core_level
from globalfit.lisa.waveform import to_rows
from samplers.compiled import entry_point, kernel
from samplers.structs import ComplexMatrix, Matrix, Struct, Vector
from samplers.vector_math import sin_cos_turns

PARAMETERS = (
    "frequency",
    "drift",
    "longitude",
    "latitude",
    "snr",
    "inclination",
    "right_phase",
    "left_phase",
)
FREQUENCY, DRIFT, LONGITUDE, LATITUDE, SNR, INCLINATION, RIGHT_PHASE, LEFT_PHASE = range(8)
SHAPE_DIMENSION = 4
# The squared SNR of a template's error. The core's lies where it can bias parameters, by at most
# its square root in widths. The tail's is spread over hundreds of bins that the fit barely uses.
CORE_ERROR = 0.05
TAIL_ERROR = 0.25
_QUIETEST = 20.0


class BinaryPrior(Struct):
    """Frequencies are in bins, and the tables have an entry for each from `int(lowest)` on."""

    detector: Detector
    lowest: float
    span: float
    min_drift: float  # in bins, for a centre of one bin
    drift_span: float
    snr_scale: float
    galactic_share: float
    unit_amplitude: Vector
    core_mismatch: Vector
    neglected_power: Vector


def make_prior(
    data: LisaData, reference: np.ndarray, lowest: float, highest: float, options: BinaryOptions
) -> BinaryPrior:
    """Binaries centred from bin `lowest` to `highest`, given a spectrum [channel, bin of data]."""
    duration = data.duration
    bins = np.arange(math.floor(lowest), math.floor(highest) + 2)
    data_bins = data.first_bin + np.arange(data.bins)
    spectrum = np.interp(bins, data_bins, 1 / np.mean(1 / reference, axis=0))
    frequency = bins / duration
    response = strain_response(frequency, data.tdi_generation)
    response *= 2.4 / (1 + 0.6 * (2 * np.pi * frequency * ARM_TIME) ** 2)

    # No binary that fits the data is louder than the power in the bins around it.
    width = options.half_width(highest / duration, duration)
    window = 2 * math.ceil(width) + 1
    power = np.sum(4 / (duration * reference) * np.abs(data.channels) ** 2, axis=0)
    excess = window * (uniform_filter1d(power, window, mode="constant") - 4)
    loudest = np.interp(bins, data_bins, maximum_filter1d(excess, window // 2))
    mismatch = CORE_ERROR / np.clip(loudest, _QUIETEST**2, 1e9)

    to_bins = duration ** (2 - DRIFT_POWER)
    drift = max(-options.min_drift, options.max_drift) * to_bins * highest**DRIFT_POWER
    level = _core_level(duration, Shape(float(highest), drift, 0.0, 0.0, 0.0), mismatch.min())
    # The search correlates over grids of four times a template's half-width or more.
    max_size = max(MIN_SIZE << level, 2 * window, 128)
    return BinaryPrior(
        detector=make_detector(duration, data.tdi_generation, max_size),
        lowest=lowest,
        span=highest - lowest,
        min_drift=options.min_drift * to_bins,
        drift_span=(options.max_drift - options.min_drift) * to_bins,
        galactic_share=options.galactic_share,
        snr_scale=4 * options.snr_peak,
        unit_amplitude=np.sqrt(spectrum / (response * duration)),
        core_mismatch=mismatch,
        neglected_power=TAIL_ERROR * duration * spectrum / 4,
    )


@entry_point
def _core_level(duration: float, shape: Shape, mismatch: float) -> int:
    return core_level(duration, shape, mismatch)


@kernel
def shape_of(prior: BinaryPrior, unit: Vector) -> Shape:
    centre = prior.lowest + prior.span * unit[FREQUENCY]
    drift = (prior.min_drift + prior.drift_span * unit[DRIFT]) * centre**DRIFT_POWER
    return Shape(centre, drift, 0.0, 2 * math.pi * unit[LONGITUDE], 2 * unit[LATITUDE] - 1)


@kernel
def log_sky_prior(prior: BinaryPrior, unit: Vector) -> float:
    return log_sky_density(prior.galactic_share, unit[LONGITUDE], unit[LATITUDE])


@entry_point
def log_sky_priors(prior: BinaryPrior, binaries: Matrix) -> Vector:
    log_priors = np.empty(len(binaries))
    for index in range(len(binaries)):
        log_priors[index] = log_sky_prior(prior, binaries[index])
    return log_priors


@kernel
def look_up(prior: BinaryPrior, table: Vector, centre: float) -> float:
    position = centre - math.floor(prior.lowest)
    index = min(max(int(position), 0), table.size - 2)
    return table[index] + (position - index) * (table[index + 1] - table[index])


@kernel
def _snr_quantile(share: float) -> float:
    """The x that the density 12 x / (1 + x)^5 has `share` below."""
    # With z = x / (1 + x), share = z^2 (6 - 8 z + 3 z^2) and 1 - share = (1 - z)^3 (1 + 3 z).
    # The ratio of their roots below is nearly linear in z, so that Newton's method needs few steps.
    low, high = math.sqrt(share), max(1.0 - share, 1e-18) ** (1 / 3)
    z = low / (low + 1.5 * high)
    for _ in range(4):
        rising, falling = math.sqrt(6 - 8 * z + 3 * z * z), (1 + 3 * z) ** (1 / 3)
        slope = high * (rising + z * (3 * z - 4) / rising)
        slope += low * (falling - (1 - z) / (falling * falling))
        z -= (high * z * rising - low * (1 - z) * falling) / slope
    return z / (1 - z)


@kernel
def hands_of(prior: BinaryPrior, unit: Vector) -> tuple[complex, complex]:
    """The amplitudes R and L. Their moduli are as (1 + cos i)^2 to (1 - cos i)^2."""
    right, left = unit[INCLINATION] ** 2, (1.0 - unit[INCLINATION]) ** 2
    scale = prior.snr_scale * _snr_quantile(unit[SNR]) / math.sqrt(right * right + left * left)
    right_sine, right_cosine = sin_cos_turns(unit[RIGHT_PHASE])
    left_sine, left_cosine = sin_cos_turns(unit[LEFT_PHASE])
    return (
        scale * right * complex(right_cosine, right_sine),
        scale * left * complex(left_cosine, left_sine),
    )


@kernel
def set_hands(prior: BinaryPrior, unit: Vector, right: complex, left: complex) -> None:
    """The inverse of `hands_of`."""
    right_size, left_size = abs(right), abs(left)
    snr = math.sqrt(right_size**2 + left_size**2)
    z = snr / (prior.snr_scale + snr)
    unit[SNR] = min(z * z * (6 - 8 * z + 3 * z * z), 1.0)
    unit[INCLINATION] = 1.0 / (1.0 + math.sqrt(left_size / right_size))
    unit[RIGHT_PHASE] = math.atan2(right.imag, right.real) / (2 * math.pi) % 1.0
    unit[LEFT_PHASE] = math.atan2(left.imag, left.real) / (2 * math.pi) % 1.0


@kernel
def hands_density(prior: BinaryPrior, right: complex, left: complex) -> float:
    """The prior's density in the real and imaginary parts of R and L."""
    right_size, left_size = abs(right), abs(left)
    x = math.sqrt(right_size**2 + left_size**2) / prior.snr_scale
    roots = math.sqrt(right_size * left_size)
    orientation = 8 * math.pi**2 * roots**3 * (right_size + left_size + 2 * roots)
    return 12 * x * x / (1 + x) ** 5 / orientation


def physical_rows(prior: BinaryPrior, unit: np.ndarray) -> Matrix:
    """Rows of the unit cube as rows of `tables.PARAMETER_NAMES`."""
    shapes, hands = np.empty((len(unit), 5)), np.empty((len(unit), 2), complex)
    _unpack(prior, np.array(unit, float, order="C"), shapes, hands)
    return to_rows(shapes, hands, prior.detector.duration)


@entry_point
def _unpack(prior: BinaryPrior, unit: Matrix, shapes: Matrix, hands: ComplexMatrix) -> None:
    for row in range(len(unit)):
        shape = shape_of(prior, unit[row])
        for field in range(len(shape)):
            shapes[row, field] = shape[field]
        gain = look_up(prior, prior.unit_amplitude, shape.centre)
        right, left = hands_of(prior, unit[row])
        hands[row, 0], hands[row, 1] = gain * right, gain * left
