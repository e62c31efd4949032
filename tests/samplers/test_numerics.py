"""The engine's small numerical parts against libraries and closed forms."""

import warnings

import numpy as np
import pytest
from scipy import signal, stats

from samplers import vector_math
from samplers.clustering import fit_kernels
from samplers.diagnostics import diagnose
from samplers.evidence import LadderDraws, stepping_stone
from samplers.mixture import REACH, build_mixture, density
from samplers.necks import with_neck
from samplers.target import Gaussians


def test_vectorising_functions_match_numpy():
    for x in np.random.default_rng(0).uniform(-300, 300, 300):
        assert vector_math.exp(x) == pytest.approx(np.exp(x), rel=1e-12)
        assert vector_math.log(np.exp(x)) == pytest.approx(x, abs=1e-12)
        expected = np.sin(2 * np.pi * x), np.cos(2 * np.pi * x)
        assert vector_math.sin_cos_turns(x) == pytest.approx(expected, abs=3e-12)


@pytest.mark.parametrize("memory, offset", [(0, 0), (0.9, 0), (0.5, 0.7)])
def test_diagnostics_match_arviz(memory, offset):
    with warnings.catch_warnings(action="ignore"):
        import arviz
    noise = np.random.default_rng(1).standard_normal((4, 2000))
    trace = signal.lfilter([1], [1, -memory], noise) + offset * np.arange(4)[:, None]
    traces = {"smooth": np.exp(trace / 3), "count": np.rint(trace)}
    ours = diagnose(traces, 400, 1.02)
    for name, values in traces.items():
        assert ours.ess[name] == pytest.approx(float(arviz.ess(values)), rel=0.03)
        assert ours.r_hat[name] == pytest.approx(float(arviz.rhat(values)), abs=1e-3)
    assert ours.converged == (offset == 0 and min(ours.ess.values()) >= 400)


def test_chains_that_sit_still_agree_only_on_one_value():
    assert diagnose({"count": np.full((4, 200), 3)}, 400, 1.02).converged
    assert not diagnose(
        {"count": np.repeat([[3], [3], [3], [4]], 200, axis=1)}, 400, 1.02
    ).converged


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_trace_that_is_not_finite_never_converges(value):
    assert not diagnose({"ln L": np.full((4, 200), value)}, 400, 1.02).converged


def test_evidence_of_a_gaussian_from_exact_draws():
    rng, betas, sharpness = np.random.default_rng(2), np.linspace(1, 0, 20) ** 5, 1000
    draws = rng.standard_normal((4, 2000, 20, 5)) / np.sqrt(1 + sharpness * betas)[:, None]
    log_ratio = -0.5 * sharpness * (draws**2).sum(axis=-1)
    evidence = stepping_stone(LadderDraws(betas, log_ratio, np.empty(0)))
    exact = -2.5 * np.log(1 + sharpness)
    assert evidence.value == pytest.approx(exact, abs=3 * evidence.error) and evidence.error < 0.1
    assert evidence.thermodynamic == pytest.approx(exact, abs=0.15)


def test_kernels_find_modes_of_very_different_widths():
    rng = np.random.default_rng(3)
    centres, widths = rng.uniform(0.1, 0.9, (12, 3)), np.geomspace(1e-5, 1e-2, 12)
    spikes = centres[:, None] + widths[:, None, None] * rng.standard_normal((12, 200, 3))
    kernels, history = fit_kernels(np.vstack([*spikes, rng.random((600, 3))]))
    for centre, width in zip(centres, widths, strict=True):
        nearest = np.argmin(np.linalg.norm(kernels.means - centre, axis=1))
        assert np.linalg.det(kernels.precisions[nearest]) ** (-1 / 6) == pytest.approx(width, 0.4)

    mixture = build_mixture(kernels, history, np.zeros(3, bool))
    covariances = np.linalg.inv(kernels.precisions)
    for point in [*spikes[:, 0], *rng.random((10, 3))]:
        inside = np.abs(point[0] - kernels.means[:, 0]) <= REACH * np.sqrt(covariances[:, 0, 0])
        terms = [
            stats.multivariate_normal.pdf(point, mean, covariance)
            for mean, covariance in zip(kernels.means, covariances, strict=True)
        ]
        expected = (inside * terms) @ kernels.weights / kernels.weights.sum()
        found = density(mixture, 0, len(terms), point, np.empty(3))
        assert found == pytest.approx(expected, rel=1e-6)


def test_kernels_are_carried_on_only_along_a_trend():
    def kernels(positions):
        widths = np.exp([-5.0, -4.0, -3.0, -2.0])
        means = np.column_stack([positions, np.full((4, 3), 0.5)])
        precisions = np.array([np.diag([1e3, *[width**-2] * 3]) for width in widths])
        return Gaussians(np.ones(4), means, precisions)

    neck = with_neck(kernels([0.6, 0.65, 0.7, 0.75]))
    log_widths = -0.5 * np.log(neck.precisions[4:, 1, 1])
    assert log_widths.size and log_widths.max() < -5
    np.testing.assert_allclose(neck.means[4:, 0], 0.6 + 0.05 * (log_widths + 5))
    assert with_neck(kernels([0.6, 0.7, 0.7, 0.6])).weights.size == 4


def test_a_sticky_tail_lowers_the_effective_size():
    trace = np.random.default_rng(0).standard_normal((4, 1000))
    trace[:, 100:150] -= 10
    bulk, both = (diagnose({"x": trace}, 0, 2, tails).ess["x"] for tails in ((), ["x"]))
    assert both < 0.7 * bulk
