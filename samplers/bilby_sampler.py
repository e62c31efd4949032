"""The sampler behind `bilby.run_sampler(..., sampler="globalfit")`."""

from __future__ import annotations

import dataclasses
import datetime
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bilby
import numpy as np
from bilby.core.utils import logger
from scipy import stats

from samplers.errors import ModelError
from samplers.model import FIXED, Model
from samplers.result import Result
from samplers.sampling import sample
from samplers.settings import Settings
from samplers.target import Floats

_CONSTRAINT_DRAWS = 10_000


class Globalfit(bilby.core.sampler.base_sampler.Sampler):
    """Takes the fields of `samplers.Settings`, and `resume`. `npool` stands for `workers`.

    The result's `meta_data["globalfit"]` holds the verdict and diagnostics. If the run has not
    converged, it also warns, gives an infinite `log_evidence_err`, and the same call goes on.
    """

    sampler_name = "globalfit"
    sampling_seed_key = "seed"
    default_kwargs = {**dataclasses.asdict(Settings()), "resume": True}

    def _translate_kwargs(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        kwargs.setdefault("workers", self._npool)
        return super()._translate_kwargs(kwargs)

    def _check_cached_result(self, result_class: type | None = None) -> None:
        super()._check_cached_result(result_class)
        cached: Any = self.cached_result  # type: ignore[has-type]
        if cached and not cached.meta_data.get("globalfit", {}).get("converged", True):
            self.cached_result = None

    def run_sampler(self) -> bilby.core.result.Result:
        options = dict(self.kwargs)
        checkpoint = Path(self.get_expected_outputs(self.outdir, self.label)[1][0], "checkpoint")
        if not options.pop("resume"):
            checkpoint.unlink(missing_ok=True)
        problem = _Problem(self)
        share, share_error = problem.allowed_share()
        model = Model(problem.log_likelihood, parameters=problem.priors, periodic=problem.periodic)
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        fit = sample(model, checkpoint=checkpoint, **options)
        if fit.converged:
            checkpoint.unlink()
        else:
            logger.warning(f"The run has NOT converged: {'; '.join(fit.shortfalls)}")

        result, rows = self.result, fit.kind(FIXED).values.reshape(-1, self.ndim)
        result.samples = np.array([problem.physical(row) for row in rows])
        result.log_likelihood_evaluations = fit.log_likelihood.ravel()
        result.log_evidence, result.log_evidence_err = math.nan, math.inf
        if fit.evidence:
            result.log_evidence = fit.evidence.value - math.log(share)
            if fit.converged:
                result.log_evidence_err = math.hypot(fit.evidence.error, share_error)
        result.num_likelihood_evaluations = fit.likelihood_calls
        result.sampling_time = datetime.timedelta(seconds=fit.wall_seconds)
        result.meta_data = {**(result.meta_data or {}), "globalfit": _description(fit)}
        return result


def _description(fit: Result) -> dict[str, Any]:
    return {
        "converged": fit.converged,
        "shortfalls": "; ".join(fit.shortfalls),
        "ess": fit.ess,
        "r_hat": fit.r_hat,
        "chains": len(fit.log_likelihood),
        "cpu_seconds": fit.cpu_seconds,
    }


class _Problem:
    """A bilby likelihood and its priors, with one array of the searched parameters as input.

    Conditional and joint priors cannot be tabulated one by one, so with any of them the input is
    the unit cube, which bilby maps at each call.
    """

    def __init__(self, sampler: Globalfit) -> None:
        self.names, self.fixed = list(sampler.search_parameter_keys), dict(sampler.parameters)
        self.prior_dict, self.is_constrained = (
            sampler.priors,
            bool(sampler.constraint_parameter_keys),
        )
        self.priors = {name: sampler.priors[name] for name in self.names}
        self.periodic = [name for name, p in self.priors.items() if p.boundary == "periodic"]
        self.is_dependent = any(
            isinstance(prior, bilby.core.prior.JointPrior) or hasattr(prior, "required_variables")
            for prior in sampler.priors.values()
        )
        if self.is_dependent:
            self.priors = dict.fromkeys(self.names, stats.uniform())
        self.likelihood = sampler.likelihood
        self.method: Callable[..., float] = (
            self.likelihood.log_likelihood_ratio
            if sampler.use_ratio
            else self.likelihood.log_likelihood
        )
        self.takes_parameters = "parameters" in inspect.signature(self.method).parameters

    def physical(self, row: Floats) -> Floats:
        return np.ravel(self.prior_dict.rescale(self.names, row)) if self.is_dependent else row

    def _named(self, values: Floats) -> dict[str, float]:
        return self.fixed | dict(zip(self.names, values.tolist(), strict=True))

    def log_likelihood(self, row: Floats) -> float:
        parameters = self._named(self.physical(row))
        if self.is_constrained and not self.prior_dict.evaluate_constraints(dict(parameters)):
            return -math.inf
        if self.takes_parameters:
            return self.method(parameters=parameters)
        self.likelihood.parameters.update(parameters)
        return self.method()

    def allowed_share(self) -> tuple[float, float]:
        """The share of the prior that meets the constraints, and the error of its logarithm."""
        if not self.is_constrained:
            return 1.0, 0.0
        unit = np.random.default_rng(0).random((_CONSTRAINT_DRAWS, len(self.names)))
        rows = (np.ravel(self.prior_dict.rescale(self.names, row)) for row in unit)
        allowed = sum(bool(self.prior_dict.evaluate_constraints(self._named(row))) for row in rows)
        if not allowed:
            raise ModelError(
                f"the constraints allow none of {_CONSTRAINT_DRAWS} draws of the prior"
            )
        return allowed / _CONSTRAINT_DRAWS, math.sqrt(1 / allowed - 1 / _CONSTRAINT_DRAWS)
