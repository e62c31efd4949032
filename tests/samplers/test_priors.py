import numpy as np
import pytest
from bilby.core import prior as bilby
from scipy import stats

from samplers import Component, ModelError
from samplers.priors import count_probabilities, from_unit_cube, tabulate

UNIT = np.concatenate([np.random.default_rng(0).random(500), [1e-10, 1 - 1e-10]])


def mapped(prior):
    return from_unit_cube([tabulate("x", prior)], UNIT[:, None])[:, 0]


@pytest.mark.parametrize(
    "prior",
    [
        stats.uniform(1126259462, 0.2),
        stats.loguniform(1e-24, 1e-18),
        stats.norm(3, 1e-6),
        stats.cauchy(),
        stats.beta(0.5, 0.5),
        stats.gamma(0.3),
        stats.Normal(mu=1, sigma=2),
        bilby.Sine(),
        bilby.PowerLaw(2, 10, 1000),
        bilby.TruncatedGaussian(0, 1, -0.5, 3),
    ],
)
def test_continuous_priors_keep_their_distribution(prior):
    np.testing.assert_allclose(prior.cdf(mapped(prior)), UNIT, atol=3e-6)


@pytest.mark.parametrize(
    "prior", [stats.poisson(4), stats.randint(1871, 9000), stats.bernoulli(0.3)]
)
def test_discrete_priors_are_exact(prior):
    np.testing.assert_array_equal(mapped(prior), prior.ppf(UNIT))


def test_constants_stay_put():
    assert set(mapped(2.5)) == set(mapped(bilby.DeltaFunction(2.5))) == {2.5}


@pytest.mark.parametrize(
    "prior, cause",
    [
        (stats.uniform(0, np.inf), "improper"),
        (stats.norm(0, -1), "improper"),
        (stats.loguniform(0, 1), "improper"),
        (bilby.Uniform(-np.inf, np.inf), "improper"),
        ((0, 1), "not a scipy or bilby"),
        (stats.multivariate_normal([0, 0]), "not a scipy or bilby"),
    ],
)
def test_unusable_priors_are_refused(prior, cause):
    with pytest.raises(ModelError, match=cause):
        Component({"x": prior}, range(3))


def test_counts_in_every_form():
    np.testing.assert_allclose(count_probabilities("x", range(1, 3)), [0, 0.5, 0.5])
    np.testing.assert_allclose(count_probabilities("x", {0: 3, 2: 1}), [0.75, 0, 0.25])
    np.testing.assert_allclose(count_probabilities("x", 2), [0, 0, 1])
    poisson = count_probabilities("x", stats.poisson(3))
    assert poisson.size > 60
    np.testing.assert_allclose(poisson, stats.poisson(3).pmf(np.arange(poisson.size)))


@pytest.mark.parametrize(
    "count", [range(0), [-1, 0], [0.5], range(10**9), stats.norm(), stats.zipf(1.1), [0, 20], "ab"]
)
def test_unusable_counts_are_refused(count):
    with pytest.raises(ModelError, match="count"):
        count_probabilities("x", count)
