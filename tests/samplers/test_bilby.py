"""The plug-in, through `bilby.run_sampler`."""

import math

import bilby
import numpy as np
import pytest
from bilby.core.prior import (
    ConditionalPriorDict,
    ConditionalUniform,
    Constraint,
    PriorDict,
    Uniform,
)

from samplers.sampling import ConvergenceWarning

WIDTH = 0.3
LOG_VOLUME = math.log(2 * math.pi * WIDTH**2)


class Peak(bilby.Likelihood):
    def log_likelihood(self, parameters=None):
        x, y = parameters["x"] - parameters["centre"], parameters["y"] - parameters["centre"]
        return -0.5 * (x**2 + y**2) / WIDTH**2

    def noise_log_likelihood(self):
        return -7.0


def box(**more):
    return {"x": Uniform(-2, 4), "y": Uniform(-2, 4), "centre": 1.0, **more}


def run(priors, folder, **options):
    return bilby.run_sampler(Peak(), priors, sampler="globalfit", outdir=str(folder), **options)


def assert_evidence(result, expected):
    assert result.meta_data["globalfit"]["converged"]
    assert abs(result.log_evidence - expected) < 4 * result.log_evidence_err < 1.5


@pytest.mark.parametrize("method", ["rjmcmc", "nested"])
def test_result_is_a_normal_one(tmp_path, method):
    run(box(), tmp_path, method=method, seed=1)
    result = bilby.read_in_result(outdir=str(tmp_path), label="label")
    assert_evidence(result, LOG_VOLUME - math.log(36))
    assert result.log_bayes_factor == pytest.approx(result.log_evidence + 7)
    posterior = result.posterior
    assert posterior["x"].mean() == pytest.approx(1, abs=4 * WIDTH / 20)
    assert posterior["y"].std() == pytest.approx(WIDTH, rel=0.15)
    assert posterior["log_likelihood"][5] == pytest.approx(
        Peak().log_likelihood(posterior.loc[5]) + 7
    )


def test_constraints_renormalise_the_prior(tmp_path):
    priors = PriorDict(
        box(gap=Constraint(0, 10)), conversion_function=lambda p: {**p, "gap": p["x"] - p["y"]}
    )
    result = run(priors, tmp_path, save=False, evidence_error=0.08)
    assert (result.posterior["x"] > result.posterior["y"]).all()
    assert_evidence(result, LOG_VOLUME - math.log(36))


def test_conditional_priors(tmp_path):
    def about_x(reference, x):
        return {"minimum": x - 2, "maximum": x + 2}

    priors = ConditionalPriorDict(box(y=ConditionalUniform(about_x, minimum=-2, maximum=2)))
    result = run(priors, tmp_path, save=False, effective_samples=200)
    assert_evidence(result, LOG_VOLUME - math.log(24))
    assert result.posterior["y"].mean() == pytest.approx(1, abs=0.1)


def test_an_unconverged_run_says_so_and_is_resumed(tmp_path):
    with pytest.warns(ConvergenceWarning):
        short = run(box(), tmp_path, max_sweeps=40)
    assert not short.meta_data["globalfit"]["converged"]
    assert not np.isfinite(short.log_evidence_err)
    assert_evidence(run(box(), tmp_path), LOG_VOLUME - math.log(36))
