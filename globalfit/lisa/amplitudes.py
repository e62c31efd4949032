"""Drawing a group's amplitudes from nearly their conditional posterior, given the shapes.

The likelihood is Gaussian in the amplitudes, but isotropic orientations give the prior a spike
|L|^(-3/2) where a hand vanishes, which holds half of the binaries at SNR 10. So the hands are drawn
one by one, the least significant first, each from its conditional Gaussian mixed with such a spike.
The prior itself is mixed in as well, and takes over as beta falls to zero.
"""

import math

import numpy as np

from globalfit.lisa.bench import Bench, fill_products, hold, sweep, sweep_hands
from globalfit.lisa.prior import PARAMETERS, SHAPE_DIMENSION, hands_density, set_hands
from globalfit.lisa.response import HANDS
from globalfit.lisa.template import amplitudes
from samplers.compiled import inline_kernel, kernel
from samplers.structs import ComplexMatrix, ComplexVector, Matrix
from samplers.vector_math import sin_cos_turns

_SPIKE_RADIUS = 1.5  # in widths of the Gaussian


@inline_kernel
def squared(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@kernel
def temper_and_regularise(products: ComplexMatrix, count: int, last: int, beta: float) -> None:
    """Multiply by beta, and add a Gaussian prior whose slope is like the true one's at the fit."""
    for row in range(last + 1):
        for column in range(last + 1):
            products[row, column] *= beta
    for first in range(0, HANDS * count, HANDS):
        snr_squared = 50.0
        for hand in range(first, first + HANDS):
            snr_squared += squared(products[hand, last]) / (products[hand, hand].real + 0.01) ** 2
        for hand in range(first, first + HANDS):
            products[hand, hand] += 1.5 / snr_squared


@kernel
def _draw_hand(
    mean: complex, variance: float, given: complex, draw: bool, rng: np.random.Generator
) -> tuple[complex, float]:
    """A draw from the Gaussian mixed with the spike, or else `given`; and the density there."""
    width = math.sqrt(variance)
    radius, distance = _SPIKE_RADIUS * width, squared(mean) / variance
    # The mass that the Gaussian times |x|^(-3/2) has in the spike, over that around the mean.
    odds = 2.0 * math.exp(-0.43 * distance) * (distance + 2.0) ** 0.75 if distance < 50 else 0.0
    spike_share = odds / (1.0 + odds)
    value = given
    if draw and rng.random() < spike_share:
        sine, cosine = sin_cos_turns(rng.random())
        value = radius * (1.0 - rng.random()) ** 2 * complex(cosine, sine)
    elif draw:
        value = mean + width * complex(rng.standard_normal(), rng.standard_normal())
    density = math.exp(-0.5 * squared(value - mean) / variance) / (2 * math.pi * variance)
    density *= 1.0 - spike_share
    size = math.sqrt(squared(value))
    if size < radius:
        density += spike_share / (4 * math.pi * size * math.sqrt(radius * size))
    return value, density


@kernel
def propose_amplitudes(
    bench: Bench,
    count: int,
    beta: float,
    values: Matrix,
    hands: ComplexVector,
    draw: bool,
    rng: np.random.Generator,
) -> float:
    """ln of the proposal's density, on the unit cube, of the members' amplitudes.

    With `draw`, they are first drawn into the members' rows of `values`. `hands` is scratch.
    """
    if count == 0:
        return 0.0
    prior, products = bench.prior, bench.products
    prior_share = 1.0 / (1.0 + 100.0 * beta)
    if draw and rng.random() < prior_share:
        draw = False
        for member in range(count):
            slot = bench.members[member]
            for parameter in range(SHAPE_DIMENSION, len(PARAMETERS)):
                values[slot, parameter] = rng.random()
    for member in range(0 if draw else count):
        slot = bench.members[member]
        hold(bench, slot, values[slot])
        hands[HANDS * member], hands[HANDS * member + 1] = amplitudes(bench.templates[slot])

    last = fill_products(bench, count, int(0))
    temper_and_regularise(products, count, last, beta)
    sweep_hands(products, count, last)
    density, done = 1.0, 0
    for _ in range(last):
        weakest, least = 0, np.inf
        for hand in range(last):
            significance = squared(products[hand, last]) / products[hand, hand].real
            if not done >> hand & 1 and significance < least:
                weakest, least = hand, significance
        done |= 1 << weakest
        mean, variance = products[weakest, last], products[weakest, weakest].real
        hands[weakest], factor = _draw_hand(mean, variance, hands[weakest], draw, rng)
        density *= factor
        # Sweeping a covariance conditions the other hands on this one.
        products[weakest, last] -= hands[weakest]
        sweep(products, last, weakest)

    for member in range(count):
        right, left = hands[HANDS * member], hands[HANDS * member + 1]
        density /= hands_density(prior, right, left)
        if draw:
            set_hands(prior, values[bench.members[member]], right, left)
    return math.log(prior_share + (1.0 - prior_share) * density)
