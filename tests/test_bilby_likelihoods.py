"""The likelihoods offered to bilby must be the ones that the fits sample, under the same priors."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

from globalfit.bilby_base import SnrPrior
from globalfit.burst.bilby_likelihood import WaveletLikelihood
from globalfit.burst.settings import BurstSettings
from globalfit.burst.simulate import design_spectrum, empty_segment, with_noise
from globalfit.burst.target import BurstTarget
from globalfit.lisa.bilby_likelihood import BinaryLikelihood
from globalfit.lisa.fit import band_target
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.simulation import simulate
from globalfit.lisa.tables import PARAMETER_NAMES
from samplers.chain import Runner, new_chain
from samplers.tuning import first_tuning

BAND = 3.0e-3, 3.002e-3


def engine_values(target, state):
    """`log_base` and `log_ratio` as the compiled fit has them."""
    target.max_rungs = 1
    runner = Runner(target, first_tuning(target, np.ones(len(target.kinds))))
    draws = runner.advance(
        new_chain([state], target.kinds, np.random.default_rng(0)), 1, 0, 1
    ).draws
    return draws.log_base[0], draws.log_ratio[0, 0]


def prior_draws(likelihood, count, rng):
    names = [name for name, prior in likelihood.priors.items() if not prior.is_fixed]
    return [
        dict(zip(names, likelihood.priors.rescale(names, row), strict=True))
        for row in rng.random((count, len(names)))
    ]


@pytest.mark.parametrize(("tail", "minimum"), [(5, 5.0), (3, 0.0)])
def test_snr_prior_is_the_stated_density(tail, minimum):
    prior = SnrPrior(20.0, tail, minimum)
    total = integrate.quad(lambda snr: snr / (1 + snr / 20) ** tail, minimum, np.inf)[0]
    assert prior.prob(12.0) == pytest.approx(12 / 1.6**tail / total)
    assert integrate.quad(prior.prob, minimum, prior.rescale(0.3))[0] == pytest.approx(0.3)
    assert prior.cdf(prior.rescale(0.8)) == pytest.approx(0.8)
    assert prior.prob(minimum - 1) == 0


@pytest.fixture(scope="module")
def lisa():
    simulation = simulate(fmin=2.98e-3, fmax=3.02e-3, seed=2)
    keywords = {"noise": simulation.psd, "options": BinaryOptions(subtract_outside=False)}
    likelihood = BinaryLikelihood(simulation.data, *BAND, count=2, **keywords)
    return likelihood, band_target(simulation.data, *BAND, **keywords)


def test_lisa_likelihood_is_the_fits(lisa):
    likelihood, target = lisa
    unit = np.random.default_rng(0).uniform(0.1, 0.7, (2, 8))
    parameters = {
        f"{name}_{index}": value
        for index, row in enumerate(target.physical(0, unit))
        for name, value in zip(PARAMETER_NAMES, row, strict=True)
    }
    base, ratio = engine_values(target, [unit])
    assert ratio < -100
    assert likelihood.log_likelihood(parameters) == pytest.approx(base + ratio, abs=1.0)
    copy = pickle.loads(pickle.dumps(likelihood))
    assert copy.log_likelihood(parameters) == likelihood.log_likelihood(parameters)


def test_lisa_priors_are_the_fits(lisa):
    likelihood, target = lisa
    rng = np.random.default_rng(1)
    theirs = np.concatenate([likelihood.rows(draw) for draw in prior_draws(likelihood, 2000, rng)])
    ours = target.physical(0, rng.random((20_000, 8)))
    assert stats.ks_2samp(theirs, ours).pvalue.min() > 1e-4


@pytest.mark.parametrize(
    ("options", "glitch_in"),
    [({}, None), ({"chirplets": True, "general_polarization": True}, None), ({}, "L1")],
)
def test_burst_likelihood_is_the_fits(options, glitch_in):
    settings, rng = BurstSettings(duration=2, sample_rate=512, **options), np.random.default_rng(3)
    segment = empty_segment(["H1", "L1"], settings)
    psd = design_spectrum(segment)
    segment = with_noise(segment, psd, rng)
    likelihood = WaveletLikelihood(segment, psd, settings, count=2, glitch_in=glitch_in)
    target = BurstTarget(
        segment, settings, psd, signal=not glitch_in, glitches=bool(glitch_in), known_spectrum=True
    )
    wavelets = rng.uniform(0.1, 0.9, (2, target.kinds[0].dimension))
    state = [wavelets[:0], wavelets] if glitch_in else [wavelets, rng.random((1, 4))]
    parameters = {}
    for index, (kind, part) in enumerate(zip(target.kinds, state, strict=True)):
        for place, row in enumerate(target.physical(index, part)):
            end = "" if kind.is_fixed else f"_{place}"
            parameters |= {name + end: x for name, x in zip(kind.parameters, row, strict=True)}
    assert set(parameters) == set(likelihood.priors)
    base, ratio = engine_values(target, state)
    assert likelihood.log_likelihood_ratio(parameters) == pytest.approx(ratio, abs=1e-5)
    assert likelihood.noise_log_likelihood() == pytest.approx(base)
    assert np.isfinite(
        [likelihood.log_likelihood(p) for p in prior_draws(likelihood, 20, rng)]
    ).all()
