"""Elementary functions that LLVM can vectorise; a call to the C library stops it from doing so."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from samplers.compiled import inline_kernel

_LN2 = math.log(2.0)
_MANTISSA_BITS = 52
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Taylor coefficients, highest power first.
_POWERS_OF_PI = [(-1) ** (k // 2) * math.pi**k / math.factorial(k) for k in range(18)]
_SINE, _COSINE = tuple(_POWERS_OF_PI[::-2]), tuple(_POWERS_OF_PI[-2::-2])
_EXPONENTIAL = tuple(1 / math.factorial(k) for k in range(12))[::-1]
_TWICE_ARTANH = tuple(2 / (2 * k + 1) for k in range(9))[::-1]


def _reinterpretation(source: types.Type, result: types.Type) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return intrinsic(lambda typing_context, value: (result(source), generate))


_bits_of = _reinterpretation(types.float64, types.int64)
_from_bits = _reinterpretation(types.int64, types.float64)


@inline_kernel
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for power in range(1, len(coefficients)):
        total = total * x + coefficients[power]
    return total


@inline_kernel
def sin_cos_turns(turns: float) -> tuple[float, float]:
    """The sine and cosine of 2 pi `turns`, to 2e-12."""
    fraction = turns - np.rint(turns)
    square = fraction * fraction
    half_sine = fraction * _polynomial(_SINE, square)
    half_cosine = _polynomial(_COSINE, square)
    return 2.0 * half_sine * half_cosine, 1.0 - 2.0 * half_sine * half_sine


@inline_kernel
def exp(x: float) -> float:
    """e**x to a relative 1e-13, with x clipped to [-700, 700]."""
    x = 700.0 if x > 700.0 else x
    x = -700.0 if x < -700.0 else x
    doublings = np.rint(x * (1.0 / _LN2))
    power_of_two = _from_bits((np.int64(np.int32(doublings)) + 1023) << _MANTISSA_BITS)
    return power_of_two * _polynomial(_EXPONENTIAL, x - doublings * _LN2)


@inline_kernel
def log(x: float) -> float:
    """The natural logarithm of a positive, finite, normal x, to 1e-13."""
    bits = _bits_of(x)
    doublings = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = _from_bits(bits - (doublings << _MANTISSA_BITS))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return np.int32(doublings) * _LN2 + ratio * _polynomial(_TWICE_ARTANH, ratio * ratio)
