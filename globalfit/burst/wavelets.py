"""One wavelet: its prior, and its Fourier transform on the bins where it is not negligible.

    w(t) = A exp(-s^2) cos(Q s (1 + chirp s / 2) + phase),  s = (t - t0) / tau,  tau = Q / (2 pi f0)

Its transform is a P(f) + a* P*(-f), with P(f) = exp(-kappa (f - f0)^2 - 2 pi i f t0) and
kappa = (pi tau)^2 / (1 - i Q chirp / 2). The complex amplitude a holds A and the phase.
"""

import cmath
import math

import numpy as np

from samplers import vector_math
from samplers.compiled import inline_kernel, kernel
from samplers.structs import Matrix, Struct, Vector

TIME, FREQUENCY, QUALITY, CHIRP = range(4)
SIGNAL_TAIL, GLITCH_TAIL = 5, 3
SUPPORT = 9.0
"""A wavelet is cut where it has fallen to exp(-SUPPORT) of its peak."""
_STRIDE = 32

Shape = tuple[float, float, float, float]


class WaveletPrior(Struct):
    """Uniform shapes, and p(snr) proportional to snr / (1 + snr / snr_scale)^snr_tail."""

    lowest: Vector  # [shape parameter]; times count from the start of the segment
    widths: Vector
    snr_peak: float
    snr_tail: int


@inline_kernel
def span(first: int, last: int) -> range:
    """Bins as unsigned numbers: an index that might be negative stops a loop from vectorising."""
    return range(np.uint64(first), np.uint64(last))


@kernel
def shape_of(prior: WaveletPrior, unit: Vector) -> Shape:
    lowest, widths = prior.lowest, prior.widths
    return (
        lowest[TIME] + widths[TIME] * unit[TIME],
        lowest[FREQUENCY] + widths[FREQUENCY] * unit[FREQUENCY],
        lowest[QUALITY] + widths[QUALITY] * unit[QUALITY],
        lowest[CHIRP] + widths[CHIRP] * unit[CHIRP] if len(lowest) > CHIRP else 0.0,
    )


@kernel
def _snr_scale(prior: WaveletPrior) -> float:
    return (prior.snr_tail - 1) * prior.snr_peak


@kernel
def _beta_cdf(prior: WaveletPrior, z: float) -> float:
    """z = snr / (snr + scale) follows a Beta(2, tail - 2) distribution."""
    return z * z if prior.snr_tail == GLITCH_TAIL else z * z * (6.0 + z * (3.0 * z - 8.0))


@kernel
def snr_to_unit(prior: WaveletPrior, snr: float) -> float:
    return _beta_cdf(prior, snr / (snr + _snr_scale(prior)))


@kernel
def snr_from_unit(prior: WaveletPrior, unit: float) -> float:
    unit = min(max(unit, 1e-300), 1.0 - 1e-13)
    z = math.sqrt(unit)
    if prior.snr_tail == SIGNAL_TAIL:
        z = math.sqrt(unit / 6.0) if unit < 0.4 else 1.0 - np.cbrt(0.25 * (1.0 - unit))
        for _ in range(5):
            z -= (_beta_cdf(prior, z) - unit) / (12.0 * z * (1.0 - z) ** 2)
    return _snr_scale(prior) * z / (1.0 - z)


@kernel
def log_amplitude_prior(prior: WaveletPrior, snr: float) -> float:
    """ln of the prior density in the plane of snr * exp(i phase)."""
    tail, scale = prior.snr_tail, _snr_scale(prior)
    peak = (tail - 1) * (tail - 2) / (2.0 * math.pi * scale * scale)
    return math.log(peak) - tail * math.log1p(snr / scale)


@kernel
def kappa_of(shape: Shape) -> complex:
    pi_tau = 0.5 * shape[QUALITY] / shape[FREQUENCY]
    sweep = 0.5 * shape[QUALITY] * shape[CHIRP]
    return complex(1.0, sweep) * (pi_tau * pi_tau / (1.0 + sweep * sweep))


@kernel
def squared_overlap(first: Shape, second: Shape) -> float:
    """|<P1|P2>|^2 for two normalised wavelets in white noise."""
    one, two = kappa_of(first).conjugate(), kappa_of(second)
    apart = second[FREQUENCY] - first[FREQUENCY]
    slope = two * apart - 1j * math.pi * (second[TIME] - first[TIME])
    total = one + two
    size = total.real**2 + total.imag**2
    exponent = (slope * slope * total.conjugate()).real / size - two.real * apart * apart
    return 2.0 * math.sqrt(one.real * two.real / size) * math.exp(2.0 * exponent)


@kernel
def support(shape: Shape, first_frequency: float, spacing: float, bins: int) -> tuple[int, int]:
    reach = math.sqrt(SUPPORT / kappa_of(shape).real)
    centre = shape[FREQUENCY] - first_frequency
    first = min(max(math.floor((centre - reach) / spacing), 0), bins - 1)
    return first, max(min(math.ceil((centre + reach) / spacing) + 1, bins), first + 1)


@kernel
def exponential_of_quadratic(
    real: Vector, imag: Vector, constant: complex, linear: complex, square: complex, scratch: Matrix
) -> None:
    """Fill in exp(constant + linear k + square k^2) for k = 0, 1, ...

    Each value follows from the one `_STRIDE` earlier by two complex products. Recurrences that far
    apart are independent, so the loop vectorises.
    """
    ratio_real, ratio_imag = scratch[0], scratch[1]
    turns = 0.5 / math.pi
    for index in range(min(_STRIDE, real.size)):
        k = float(np.int32(index))
        size = vector_math.exp(constant.real + k * (linear.real + k * square.real))
        angle = constant.imag + k * (linear.imag + k * square.imag)
        sine, cosine = vector_math.sin_cos_turns(angle * turns)
        real[index], imag[index] = size * cosine, size * sine
    for index in range(min(_STRIDE, real.size)):
        k = 2.0 * np.int32(index) + _STRIDE
        size = vector_math.exp(_STRIDE * (linear.real + k * square.real))
        sine, cosine = vector_math.sin_cos_turns(_STRIDE * turns * (linear.imag + k * square.imag))
        ratio_real[index], ratio_imag[index] = size * cosine, size * sine
    growth = cmath.exp(2.0 * _STRIDE * _STRIDE * square)
    for index in range(real.size - _STRIDE):
        value = complex(real[index], imag[index])
        ratio = complex(ratio_real[index], ratio_imag[index])
        value, ratio = value * ratio, ratio * growth
        real[index + _STRIDE], imag[index + _STRIDE] = value.real, value.imag
        ratio_real[index + _STRIDE], ratio_imag[index + _STRIDE] = ratio.real, ratio.imag


@kernel
def _fill_lobe(
    real: Vector,
    imag: Vector,
    shape: Shape,
    phase: float,
    frequency: float,
    step: float,
    scratch: Matrix,
) -> None:
    """exp(i phase) P at `frequency`, `frequency + step`, ..."""
    kappa, offset = kappa_of(shape), frequency - shape[FREQUENCY]
    winding = -2j * math.pi * shape[TIME]
    constant = 1j * phase + winding * frequency - kappa * offset * offset
    linear = (winding - 2.0 * kappa * offset) * step
    exponential_of_quadratic(real, imag, constant, linear, -kappa * step * step, scratch)


@kernel
def synthesise(
    basis: Matrix,
    shape: Shape,
    phase: float,
    first_frequency: float,
    spacing: float,
    scratch: Matrix,
) -> tuple[int, int]:
    """Write the wavelets of amplitude exp(i phase) and i exp(i phase); return their support.

    The rows of `basis` are the first one's real and imaginary parts, then the second one's.
    """
    first, last = support(shape, first_frequency, spacing, basis.shape[1])
    cosine_real, cosine_imag = basis[0, first:last], basis[1, first:last]
    sine_real, sine_imag = basis[2, first:last], basis[3, first:last]
    frequency = first_frequency + first * spacing
    _fill_lobe(cosine_real, cosine_imag, shape, phase, frequency, spacing, scratch)

    mirror_reach = math.sqrt(SUPPORT / kappa_of(shape).real) - shape[FREQUENCY]
    mirrored = min(max(math.ceil((mirror_reach - frequency) / spacing), 0), last - first)
    if mirrored:
        _fill_lobe(
            sine_real[:mirrored], sine_imag[:mirrored], shape, phase, -frequency, -spacing, scratch
        )
    for index in range(mirrored):
        real, imag = cosine_real[index], cosine_imag[index]
        mirror_real, mirror_imag = sine_real[index], -sine_imag[index]
        cosine_real[index], cosine_imag[index] = real + mirror_real, imag + mirror_imag
        sine_real[index], sine_imag[index] = mirror_imag - imag, real - mirror_real
    for index in span(mirrored, last - first):
        sine_real[index], sine_imag[index] = -cosine_imag[index], cosine_real[index]
    return first, last
