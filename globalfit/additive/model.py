"""The additive model as users define it, and as the engine sees it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from globalfit.additive import hooks
from globalfit.noise.estimate import periodogram, rough_spectrum
from globalfit.noise.model import NoiseModel
from globalfit.noise.prior import NoisePrior
from samplers.callbacks import Callback
from samplers.errors import LikelihoodError, ModelError
from samplers.model import Component, checked_components
from samplers.model_target import EXPLORING_TRIPS, MAX_RUNGS, fingerprint_of
from samplers.result import Result
from samplers.structs import Struct
from samplers.summaries import Band
from samplers.target import Configuration, Floats, Target
from samplers.user_parameters import new_user_parameters, observable_names

MAX_SAMPLES = 2**22
_FEWEST_FOR_A_SPECTRUM = 32
_NOISE_PRIOR = NoisePrior(knot_spacing=0.5, knot_ratio=1.5, margin=1000.0)
Template = Callable[[Floats, Floats], Floats]


class AdditiveModel:
    """Data that are a sum of components plus stationary Gaussian noise, for `samplers.sample`.

    The result's `log_evidence` is the log Bayes factor against noise alone.

    Parameters
    ----------
    times, data
        The series. Unless `sigma` is given, the times must be evenly spaced.
    components, templates
        By name, each kind's priors and its `template(parameters, times)`, which gives one
        component's series. Templates compiled by `numba.njit` never enter Python.
    sigma
        The standard deviation of independent noise, if known: a number, or one for each sample.
        Otherwise the spectrum is a spline, fitted with the signals, and the mean is ignored.
    noise, reference
        The spline's prior, and a one-sided spectrum (number or function of frequency) that centres
        it. The default reference is a rough estimate from the data.
    taper
        The share of the series that a Tukey window rolls off, to stop steep spectra leaking.
    """

    def __init__(
        self,
        times: ArrayLike,
        data: ArrayLike,
        components: Mapping[str, Component],
        templates: Mapping[str, Template],
        *,
        sigma: ArrayLike | None = None,
        noise: NoisePrior | None = None,
        reference: float | Callable[[Floats], Floats] | None = None,
        taper: float | None = None,
    ) -> None:
        self.times, self.data = _checked_series(times, data)
        self.components, self.templates = checked_components(components), dict(templates)
        if not self.components or set(self.templates) != set(self.components):
            raise ModelError("give at least one kind of component, and a template for each")
        if sigma is None:
            self._fit_spectrum(noise or _NOISE_PRIOR, reference, 0.1 if taper is None else taper)
        elif noise is None and reference is None and taper is None:
            self._know_noise(np.asarray(sigma, float))
        else:
            raise ModelError("noise, reference and taper describe a fitted spectrum: drop sigma")

    def _fit_spectrum(self, prior: NoisePrior, reference: Any, taper: float) -> None:
        from scipy.signal.windows import tukey

        size, step = self.times.size, np.ptp(self.times) / (self.times.size - 1)
        if size < _FEWEST_FOR_A_SPECTRUM or np.ptp(self.data) == 0:
            raise ModelError(f"a spectrum needs {_FEWEST_FOR_A_SPECTRUM} samples that vary")
        if np.abs(self.times - self.times[0] - step * np.arange(size)).max() > 0.01 * step:
            raise ModelError("a spectrum needs evenly spaced, rising times; or give sigma")
        if not 0 <= taper <= 1:
            raise ModelError(f"taper must be from 0 to 1, not {taper}")
        window, duration = tukey(size, taper, sym=False), size * step
        self.window, duty = step * window, float(np.mean(window**2))
        frequency = np.arange(1, (size + 1) // 2) / duration
        parts = np.empty((2, frequency.size))
        hooks.transform(self.data, self.window, parts)
        data = parts[:1] + 1j * parts[1:]
        if reference is None:
            level = rough_spectrum(frequency, periodogram(data, duration, duty), fewest_bins=6)
        else:
            level = np.ones(data.shape) * (
                reference(frequency) if callable(reference) else reference
            )
        if not np.all((level > 0) & np.isfinite(level)):
            raise ModelError("the reference spectrum must be positive: do the data hold noise?")
        self.noise = NoiseModel(frequency, data, duration, ["noise"], level, prior=prior, duty=duty)

    def _know_noise(self, sigma: Floats) -> None:
        if sigma.shape not in ((), self.data.shape) or not np.all((sigma > 0) & (sigma < np.inf)):
            raise ModelError("sigma must be positive and finite: one number, or one per sample")
        # Real samples are Whittle bins of half the usual weight, with no imaginary part.
        variance, data = np.ones((1, self.data.size)) * sigma**2, self.data[None].astype(complex)
        self.window = np.empty(0)
        self.noise = NoiseModel(
            self.times, data, 4.0, ["noise"], variance, fixed=variance, duty=0.5
        )

    def target(self) -> Target:
        return _AdditiveTarget(self)

    def template(self, name: str, parameters: Floats) -> Floats:
        """One component's series, checked."""
        named = {name: dict(zip(self.components[name].names, parameters.tolist(), strict=True))}
        try:
            series = np.array(self.templates[name](parameters.copy(), self.times))
        except NumbaError:
            raise
        except Exception as error:
            message = f"the template raised {type(error).__name__}: {error}, at {named}"
            raise LikelihoodError(message, named) from error
        if series.shape != self.times.shape or series.dtype.kind not in "fiub":
            raise ModelError(
                f"the template of {name} must return real numbers of shape {self.times.shape}, "
                f"not {series.dtype} of shape {series.shape}"
            )
        if not np.isfinite(series).all():
            raise LikelihoodError(f"the template is not finite at {named}", named)
        return series.astype(float)

    def signal(self, result: Result, level: float = 0.9) -> Band:
        """The median and credible band of the summed components."""

        def total(*kinds: Floats) -> Floats:
            named = zip(self.components, kinds, strict=True)
            parts = (self.template(name, row) for name, rows in named for row in rows)
            return sum(parts, np.zeros(self.times.size))

        return result.predictive(total, kinds=list(self.components), level=level)

    def spectrum(self, result: Result) -> tuple[Floats, Band]:
        """The frequencies, and the median and 90% band of the one-sided noise spectrum."""
        if not self.window.size:
            raise ValueError("no spectrum was fitted, as sigma was given")
        return self.noise.frequency, Band(*self.noise.credible_spectrum(result)[:, 0])


def _checked_series(times: ArrayLike, data: ArrayLike) -> tuple[Floats, Floats]:
    if np.ndim(data) != 1 or np.shape(times) != np.shape(data) or np.iscomplexobj(data):
        shapes = f"{np.shape(times)} and {np.shape(data)}"
        raise ModelError(f"times and data must be real series of one length, not {shapes}")
    if not 2 <= np.size(data) <= MAX_SAMPLES:
        raise ModelError(f"the series must have 2 to {MAX_SAMPLES} samples, not {np.size(data)}")
    series = np.array([times, data], float)
    if (bad := np.flatnonzero(~np.isfinite(series).all(axis=0))).size:
        raise ModelError(f"sample {bad[0]} is NaN or infinite")
    return series[0], series[1]


class _AdditiveTarget(Target):
    max_rungs, exploring_trips = MAX_RUNGS, EXPLORING_TRIPS

    def __init__(self, model: AdditiveModel) -> None:
        self.model, self.noise, self.reset = model, model.noise, hooks.reset
        self.names, self.components = list(model.components), list(model.components.values())
        own = [part.kind(n, hooks.evaluate, hooks.commit) for n, part in model.components.items()]
        self.kinds, self.first_kind = [*self.noise.kinds, *own], len(self.noise.kinds)
        self.observables = [*self.noise.observables, *observable_names(model.components)]
        self.releases_gil = all(map(self._is_compiled, range(len(own))))
        self.fingerprint()  # tries each template

    def _is_compiled(self, index: int) -> bool:
        template = self.model.templates[self.names[index]]
        return is_jitted(template) and not self.components[index].constraints

    def workspaces(self, slots: int) -> tuple[Struct, Sequence[Struct]]:
        noise, noise_workspaces = self.noise.workspaces()
        user = new_user_parameters(self.model.components, slots, self.first_kind)
        wanted, bins = np.zeros(2, np.int64), self.noise.data.shape[1]
        templates = np.zeros((slots, 2, bins))

        def in_python() -> float:
            slot, index = wanted
            row = user.physical[slot, : len(self.components[index].names)]
            if not self.components[index].allows(row[None]).all():
                return math.nan
            series = self.model.template(self.names[index], row)
            return hooks.transform(series, self.model.window, templates[slot])

        signals = hooks.Signals(
            noise=noise,
            user=user,
            times=self.model.times,
            window=self.model.window,
            compiled=[
                hooks.compiled_template(self.model.templates[name], len(part.names))
                if self._is_compiled(index)
                else hooks.not_compiled
                for index, (name, part) in enumerate(self.model.components.items())
            ],
            in_python=Callback(in_python),
            wanted=wanted,
            templates=templates,
            made_for=np.full((slots, 1 + user.physical.shape[1]), -1.0),
            trial=np.zeros((2, bins)),
        )
        return signals, [*noise_workspaces, *[signals] * len(self.components)]

    def physical(self, kind: int, unit: Floats) -> Floats:
        if kind < self.first_kind:
            return self.noise.physical(kind, unit)
        return self.components[kind - self.first_kind].physical(unit)

    def draw_allowed(self, kind: int, count: int, rng: np.random.Generator) -> Floats:
        return self.components[kind - self.first_kind].draw_allowed(count, rng)

    def count_probabilities(self, kind: int) -> Floats:
        return self.components[kind - self.first_kind].count_prior

    def start(self, rng: np.random.Generator) -> Configuration:
        power = periodogram(self.noise.data, self.noise.duration, self.noise.duty)
        own = range(self.first_kind, len(self.kinds))
        fewest = [self.draw_allowed(kind, self.kinds[kind].fewest, rng) for kind in own]
        return [*self.noise.start(power, rng), *fewest]

    def fingerprint(self) -> str:
        rng, model = np.random.default_rng(0), self.model
        probe = rng.standard_normal(model.times.size)
        rows = {n: part.physical(part.draw_allowed(3, rng)) for n, part in model.components.items()}
        series = [model.template(name, row) for name in rows for row in rows[name]]
        noise = [self.noise.reference.sum(), self.noise.duty]
        return fingerprint_of([*(np.array([model.data, *series]) @ probe), *noise]) + repr(
            self.noise.prior
        )
