"""The incremental likelihood of an additive model: only a changed component is recomputed."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from globalfit.noise.rebuild import NoiseWorkspace, reset_noise
from globalfit.noise.whittle import clear_signals, set_log_likelihood
from samplers.callbacks import Callback, call_python
from samplers.compiled import Hook, call, entry_point, hook, kernel
from samplers.replica import Replica
from samplers.structs import Array3, IntVector, Matrix, Struct, Vector
from samplers.user_parameters import UserParameters, convert, convert_all


class Signals(Struct):
    noise: NoiseWorkspace
    user: UserParameters
    times: Vector
    window: Vector  # the taper times the sampling interval; empty to stay in the time domain
    compiled: list[Hook]  # [user's kind]; NaN if the template is not compiled, or failed
    in_python: Callback  # raises if the template fails; NaN where a constraint is broken
    wanted: IntVector  # the slot, and the user's kind, whose template is being asked for
    templates: Array3  # [slot, real or imaginary, bin]
    made_for: Matrix  # [slot]: the kind and the parameters that its template belongs to
    trial: Matrix  # the proposed residual


@entry_point
def transform(series: Vector, window: Vector, out: Matrix) -> float:
    """Put a series into the likelihood's domain. Returns NaN unless all is finite."""
    total = 0.0
    for value in series:
        total += value
    if window.size:
        # The mean and the Nyquist bin are left out; a taper would spread the mean to other bins.
        spectrum = np.fft.rfft((series - total / series.size) * window)
        for index in range(out.shape[1]):
            out[0, index], out[1, index] = spectrum[index + 1].real, spectrum[index + 1].imag
    else:
        for index in range(out.shape[1]):
            out[0, index] = series[index]
    return 0.0 if abs(total) < math.inf else math.nan


@functools.lru_cache(maxsize=32)
def compiled_template(template: Any, dimension: int) -> Hook:
    def caller(signals: Signals, replica: Replica, rng: np.random.Generator) -> float:
        slot = signals.wanted[0]
        try:
            series = template(signals.user.physical[slot, :dimension].copy(), signals.times)
        except Exception:
            return math.nan
        if series.size != signals.times.size:
            return math.nan
        return transform(series, signals.window, signals.templates[slot])

    return Hook(caller, allocates=True, cache=False)


@hook
def not_compiled(signals: Signals, replica: Replica, rng: np.random.Generator) -> float:
    return math.nan


@kernel
def _make_template(signals: Signals, replica: Replica, slot: int, rng: np.random.Generator) -> bool:
    """See that a slot's template is the one for its parameters; False if they are forbidden."""
    kind, made_for = replica.kind_of[slot] - signals.user.first_kind, signals.made_for[slot]
    dimension, is_current = replica.kinds[replica.kind_of[slot]].dimension, made_for[0] == kind
    for parameter in range(dimension):
        is_current &= made_for[parameter + 1] == replica.values[slot, parameter]
        made_for[parameter + 1] = replica.values[slot, parameter]
    if is_current:
        return True
    made_for[0], signals.wanted[0], signals.wanted[1] = -1, slot, kind
    failed = math.isnan(call(signals.compiled[kind], signals, replica, rng))
    if failed and math.isnan(call_python(signals.in_python)):
        return False
    made_for[0] = kind
    return True


@kernel
def _add_template(signals: Signals, slot: int, sign: float, real: Vector, imag: Vector) -> None:
    for index in range(real.size):
        real[index] += sign * signals.templates[slot, 0, index]
        imag[index] += sign * signals.templates[slot, 1, index]


@hook
def evaluate(signals: Signals, replica: Replica, rng: np.random.Generator) -> float:
    whittle, real, imag = signals.noise.whittle, signals.trial[0], signals.trial[1]
    for index in range(real.size):
        real[index], imag[index] = whittle.residual_real[0, index], whittle.residual_imag[0, index]
    for index in range(replica.added_count):
        convert(signals.user, replica, replica.added[index])
        if not _make_template(signals, replica, replica.added[index], rng):
            replica.new_log_base = -np.inf
            return 0.0
        _add_template(signals, replica.added[index], -1.0, real, imag)
    for index in range(replica.removed_count):
        _add_template(signals, replica.removed[index], 1.0, real, imag)
    gain = 0.0
    for index in range(real.size):
        old = whittle.residual_real[0, index] ** 2 + whittle.residual_imag[0, index] ** 2
        gain += whittle.weights[0, index] * (old - (real[index] ** 2 + imag[index] ** 2))
    replica.new_log_ratio += 0.5 * gain
    return 0.0


@hook
def commit(signals: Signals, replica: Replica, rng: np.random.Generator) -> float:
    whittle = signals.noise.whittle
    for index in range(signals.trial.shape[1]):
        whittle.residual_real[0, index] = signals.trial[0, index]
        whittle.residual_imag[0, index] = signals.trial[1, index]
    return 0.0


@hook
def reset(signals: Signals, replica: Replica, rng: np.random.Generator) -> float:
    whittle = signals.noise.whittle
    reset_noise(signals.noise, replica)
    clear_signals(whittle)
    convert_all(signals.user, replica)
    for kind in range(signals.user.first_kind, replica.counts.size):
        for slot in replica.members[kind, : replica.counts[kind]]:
            if not _make_template(signals, replica, slot, rng):
                replica.log_base = -np.inf
            _add_template(signals, slot, -1.0, whittle.residual_real[0], whittle.residual_imag[0])
    set_log_likelihood(whittle, replica)
    return 0.0
