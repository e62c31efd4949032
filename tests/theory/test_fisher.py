"""The linear theory against closed forms, and against plain least squares on simulated noise."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, stats

from globalfit import theory
from globalfit.theory import Fisher, Noise

TIMES = 0.01 * np.arange(10_000)
WHITE = Noise(np.full(TIMES.size, 100.0))
TRUTH = [np.sqrt(2), 0.25, 1.0]


def sinusoid(parameters):
    amplitude, frequency, delay = parameters
    return -amplitude * np.cos(2 * np.pi * frequency * (TIMES - delay))


def coloured(rng, parameters=5, bins=30):
    noise = Noise(np.exp(rng.normal(size=(2, bins))), duration=7.0)
    envelope = np.exp(-(np.linspace(-1, 2, bins) ** 2))
    return noise, np.array([envelope * noise.draw(rng) for _ in range(parameters)])


def test_widths_are_those_of_the_papers_table():
    widths = Fisher.of(sinusoid, TRUTH, WHITE).widths
    np.testing.assert_allclose(widths, [0.14143, 0.0005513, 0.12539], rtol=1e-4)


def test_time_and_frequency_domains_agree():
    def spectrum(parameters):
        return 0.01 * np.fft.rfft(sinusoid(parameters))[1:-1]

    fisher = Fisher.of(spectrum, TRUTH, Noise(np.full(4999, 2 * 100 * 0.01), duration=100.0))
    np.testing.assert_allclose(fisher.widths, Fisher.of(sinusoid, TRUTH, WHITE).widths, rtol=1e-3)
    share = fisher.error_spectrum() / fisher.noise.level
    np.testing.assert_allclose(share[23:26], [0.146, 1, 0.158], atol=2e-3)
    assert 2 * share.sum() == pytest.approx(3)


def test_derivatives_find_their_own_steps_in_any_units():
    def template(p):
        return p[0] * 1e22 * np.cos(2 * np.pi * (p[1] - 1e6) * TIMES + 1e18 * p[2] * TIMES**2)

    found = theory.gradients(template, [1e-22, 1e6 + 0.25, 0.0, 3.0], WHITE)
    phase = 2 * np.pi * 0.25 * TIMES
    exact = [1e22 * np.cos(phase), -2 * np.pi * TIMES * np.sin(phase)]
    exact += [-1e18 * TIMES**2 * np.sin(phase), 0 * TIMES]
    for row, wanted in zip(found, exact, strict=True):
        np.testing.assert_allclose(row, wanted, atol=1e-6 * np.abs(wanted).max())


def test_a_degenerate_pair_is_marked_and_spoils_nothing_else():
    def template(p):
        return sinusoid([p[0], p[1], p[2] + 1e9 * p[3]])

    fisher, plain = Fisher.of(template, [*TRUTH, 0, 1], WHITE), Fisher.of(sinusoid, TRUTH, WHITE)
    np.testing.assert_allclose(fisher.widths, [*plain.widths[:2], np.inf, np.inf, np.inf], 1e-5)
    assert fisher.effective_dimension == pytest.approx(3)
    draw = WHITE.draw(np.random.default_rng(0))
    np.testing.assert_allclose(fisher.waveform_error(draw), plain.waveform_error(draw), atol=1e-5)
    limited = Fisher.of(template, [*TRUTH, 0, 1], WHITE, [np.inf] * 3 + [1e-9, 2])
    np.testing.assert_allclose(limited.widths[2:], [np.hypot(plain.widths[2], 1), 1e-9, 2], 1e-5)


@pytest.mark.parametrize("offset, mean", [(None, 0.5), (0.0, 0.25), (3.0, 2.5)])
def test_the_error_depends_on_where_the_truth_lies_in_the_prior(offset, mean):
    law = Fisher(np.ones((1, 1)), Noise(np.ones(1)), 1.0).error_law(offset=offset)
    exact = stats.chi2(1, scale=0.5) if offset is None else stats.ncx2(1, offset**2, scale=0.25)
    assert law.mean() == pytest.approx(mean)
    np.testing.assert_allclose(law.stats("mvs"), exact.stats("mvs"))


def test_the_error_without_priors_is_chi_squared():
    noise, rows = coloured(np.random.default_rng(1))
    points = [1.0, 5.0, 20.0]
    np.testing.assert_allclose(Fisher(rows, noise).error_law().sf(points), stats.chi2(5).sf(points))


def test_sparse_derivatives_give_the_same():
    rng = np.random.default_rng(2)
    noise, rows = coloured(rng)
    both = [Fisher(form, noise, 0.3) for form in (rows, sparse.csr_array(rows.reshape(5, -1)))]
    draw, basis = noise.draw(rng), theory.spline_basis(noise.level.shape, 3, shared=False)
    for quantity in (
        lambda fisher: fisher.waveform_error(draw, 0.1),
        lambda fisher: theory.spectrum_bias(fisher, basis),
        lambda fisher: theory.noise_inflation(fisher, basis).posterior,
    ):
        np.testing.assert_allclose(*map(quantity, both))


def test_one_level_gives_the_white_noise_results():
    noise, rows = coloured(np.random.default_rng(3))
    fisher, basis = Fisher(rows, noise), theory.spline_basis(noise.level.shape, 1)
    np.testing.assert_allclose(theory.spectrum_bias(fisher, basis), -5 / 120)
    inflation = theory.noise_inflation(fisher, basis)
    np.testing.assert_allclose([inflation.posterior, inflation.hessian], 1 + 2 / 120)
    np.testing.assert_allclose(inflation.scatter, 1)
    assert theory.level_inflation(40, 4, "flat") == 1.125
    assert theory.level_inflation(6, 4) == np.inf


def test_nearly_degenerate_parameters_change_no_invariant():
    noise, rows = coloured(np.random.default_rng(6))
    mixed = np.concatenate([rows[:3], rows[:2] + 1e-5 * rows[3:]])
    plain, fisher = Fisher(rows, noise), Fisher(mixed, noise)
    basis = theory.spline_basis(noise.level.shape, 4)
    np.testing.assert_allclose(
        fisher.error_law().stats("mvs"), plain.error_law().stats("mvs"), 1e-4
    )
    inflations = [theory.noise_inflation(each, basis).posterior[2:] for each in (plain, fisher)]
    np.testing.assert_allclose(*inflations, rtol=1e-5)


def test_overlap_matches_the_scatter_of_joint_least_squares():
    rng = np.random.default_rng(4)
    noise, rows = coloured(rng, parameters=12, bins=12)
    fisher, own = Fisher(rows, noise), slice(0, 3)
    found = theory.overlap(fisher, own)
    design, draws = noise.whiten(rows).T, rng.standard_normal((noise.samples, 40_000))
    joint, alone = (np.linalg.lstsq(part, draws)[0][own] for part in (design, design[:, own]))
    np.testing.assert_allclose(found.inflation, joint.var(axis=1) / alone.var(axis=1), rtol=0.03)
    measured = np.sum((design[:, own] @ joint) ** 2, axis=0).mean()
    assert measured == pytest.approx(3 + found.excess, rel=0.02)
    assert fisher.error_law(own).mean() == pytest.approx(3 + found.excess)
    assert found.leading_excess < 0.7 * found.excess


def test_a_population_that_fills_the_data_leaves_nothing():
    absorbed = theory.absorbed_fraction([0.1, 0.5], 9)
    np.testing.assert_allclose(theory.population_inflation(absorbed), [1 / 0.775, np.inf])


def test_a_fit_with_priors_and_noise_is_a_maximum_of_the_plain_formula():
    rng = np.random.default_rng(5)
    data = sinusoid(TRUTH) + np.linspace(2, 6, TIMES.size) * rng.standard_normal(TIMES.size)
    basis, widths, means = theory.spline_basis(TIMES.shape, 3), [0.05, np.inf, np.inf], [1.2, 0, 0]
    far_too_quiet = Noise(np.full(TIMES.size, 1e-3))
    options = {"basis": basis, "prior_widths": widths, "prior_means": means}
    fit = theory.maximum_likelihood(sinusoid, [1, 0.251, 0.8], data, far_too_quiet, **options)

    def log_posterior(step):
        parameters = fit.parameters + step[:3] * [0.05, 2e-4, 0.05]
        sigma = np.sqrt(fit.noise.level * np.exp(0.02 * step[3:] @ basis))
        prior = stats.norm.logpdf(parameters[0], 1.2, 0.05)
        return stats.norm.logpdf(data, sinusoid(parameters), sigma).sum() + prior

    assert fit.converged
    for step in 0.02 * np.concatenate([np.eye(6), -np.eye(6)]):
        assert log_posterior(step) < log_posterior(np.zeros(6))
    cut_short = theory.maximum_likelihood(sinusoid, [1, 0.251, 0.8], data, WHITE, max_steps=1)
    assert not cut_short.converged


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: Noise(1.0), "every bin"),
        (lambda: Noise(np.zeros(3)), "positive"),
        (lambda: Fisher(np.ones((2, 5)), WHITE), "must end in"),
        (lambda: Fisher(np.ones((2, 10_000), complex), WHITE), "duration"),
        (lambda: Fisher.of(sinusoid, TRUTH, WHITE, [1, 2]), "3 of them"),
        (lambda: Fisher.of(sinusoid, [np.nan, 1, 1], WHITE), "not finite"),
        (lambda: theory.maximum_likelihood(sinusoid, TRUTH, np.ones(3), WHITE), "alike"),
        (lambda: theory.fit_noise(0 * TIMES, WHITE, np.ones((1, 10_000))), "zero"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_manuals_example_fits_what_it_predicts():
    page = (Path(__file__).parents[2] / "docs/theory.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    fisher, shift = names["fisher"], names["fit"].parameters - names["truth"]
    assert np.all(np.abs(shift - fisher.shift(names["drawn"])) < 0.3 * fisher.widths)
