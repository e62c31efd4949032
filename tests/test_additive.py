import numba
import numpy as np
import pytest
from scipy import stats

import samplers
from globalfit.additive import AdditiveModel
from samplers import Component, LikelihoodError, ModelError

TIMES = np.arange(128) * 0.1
NOISE = np.random.default_rng(0).standard_normal(TIMES.size)
KINDS = {"wave": Component({"amplitude": stats.norm(0, 0.5)}, range(3))}


def wave(parameters, times):
    return parameters[0] * np.sin(2 * np.pi * times / 1.6)


@pytest.mark.parametrize("template", [wave, numba.njit(wave)])
def test_known_noise_gives_the_closed_form_bayes_factor(template):
    shape, sigma = wave([1], TIMES), np.linspace(1, 2, TIMES.size)
    data = 0.7 * shape + sigma * NOISE
    model = AdditiveModel(TIMES, data, KINDS, {"wave": template}, sigma=sigma)
    result = samplers.sample(model)
    terms = [
        stats.multivariate_normal.logpdf(
            data, cov=np.diag(sigma**2) + n / 4 * np.outer(shape, shape)
        )
        for n in range(3)
    ]
    expected = np.log(np.mean(np.exp(terms - terms[0])))
    assert result.log_evidence == pytest.approx(expected, abs=4 * result.log_evidence_error)


def test_signal_and_spectrum_are_recovered_together_despite_an_offset():
    truth = wave([1.2], TIMES)
    model = AdditiveModel(TIMES, 1e3 + truth + NOISE, KINDS, {"wave": numba.njit(wave)})
    result = samplers.sample(model)
    assert result.converged and result.log_evidence > 10
    assert np.abs(model.signal(result).median - truth).max() < 0.4
    assert np.median(model.spectrum(result)[1].median) == pytest.approx(2 * 0.1, rel=0.35)


@pytest.mark.parametrize(
    "times, data, options, cause",
    [
        (TIMES**2, NOISE, {}, "evenly spaced"),
        (TIMES, np.where(TIMES == 1, np.nan, NOISE), {}, "sample 10 is NaN"),
        (TIMES, NOISE[1:], {}, "one length"),
        (TIMES, 0 * NOISE, {}, "that vary"),
        (TIMES, NOISE, {"sigma": 0}, "sigma must be positive"),
        (TIMES, NOISE, {"sigma": 1, "taper": 0.2}, "drop sigma"),
    ],
)
def test_bad_series_are_refused(times, data, options, cause):
    with pytest.raises(ModelError, match=cause):
        AdditiveModel(times, data, KINDS, {"wave": wave}, **options)


def test_bad_templates_are_named():
    with pytest.raises(ModelError, match=r"shape \(128,\)"):
        AdditiveModel(TIMES, NOISE, KINDS, {"wave": lambda p, t: t[1:]}).target()
    broken = numba.njit(lambda p, t: t * (np.nan if p[0] > 1.3 else p[0]))
    with pytest.raises(LikelihoodError, match="not finite") as caught:
        samplers.sample(AdditiveModel(TIMES, NOISE, KINDS, {"wave": broken}, sigma=100.0))
    assert caught.value.parameters["wave"]["amplitude"] > 1.3
