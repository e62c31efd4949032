"""Users' models through `samplers.sample`."""

import threading
import warnings

import numba
import numpy as np
import pytest
from bilby.core import prior as bilby
from scipy import stats

import samplers
from samplers import Component, LikelihoodError, Model, ModelError, parallel
from studies._known_models import random_walk, unequal_modes

UNIT = {"x": stats.uniform()}


def assert_counts(result, name, expected):
    found = [result.count_probabilities(name).get(count, 0) for count in range(len(expected))]
    errors = np.sqrt(np.multiply(expected, np.subtract(1, expected)) / result.ess[f"n_{name}"])
    assert np.all(np.abs(np.subtract(found, expected)) <= 4 * errors), found


def assert_evidence(result, expected):
    assert result.converged
    assert result.log_evidence == pytest.approx(expected, abs=4 * result.log_evidence_error + 1e-9)


def test_closed_form_count_posterior_and_evidence():
    model, log_evidence, probabilities = random_walk()
    result = samplers.sample(model, seed=1, effective_samples=4000)
    assert_evidence(result, log_evidence)
    assert_counts(result, "step", probabilities)


def test_a_narrow_far_mode_gets_its_weight():
    case = unequal_modes()
    result = samplers.sample(case.model, seed=1)
    assert_evidence(result, case.log_evidence)
    assert np.mean(result.parameters["x0"] < 0) == pytest.approx(0.2, abs=0.07)


def test_two_kinds_with_fixed_parameters_and_a_python_closure():
    def log_likelihood(first, second, fixed):
        assert first.shape[1:] == (1,) and second.shape[1:] == (2,) and fixed.shape == (2,)
        return np.log(first[:, 0]).sum() + len(second) * np.log(2) - 0.5 * (fixed[0] / width) ** 2

    width = 0.5
    kinds = {
        "a": Component(UNIT, stats.poisson(3)),
        "b": Component({"y": stats.norm(), "z": bilby.Sine()}, {0: 4, 2: 1}),
    }
    result = samplers.sample(Model(log_likelihood, kinds, {"m": stats.norm(), "held": 7}), seed=2)
    assert_evidence(result, -1.5 + np.log(8 / 5) - 0.5 * np.log(5))
    assert_counts(result, "a", stats.poisson(1.5).pmf(range(4)))
    assert_counts(result, "b", [0.5, 0, 0.5])
    assert result.parameters["m"].std() == pytest.approx(5**-0.5, rel=0.12)
    assert np.all(result.parameters["held"] == 7)


def test_constraints_keep_the_count_prior_and_normalise_the_evidence():
    priors = bilby.PriorDict(
        {"x": bilby.Uniform(0, 1), "y": bilby.Uniform(0, 1), "gap": bilby.Constraint(0, 1)},
        conversion_function=lambda values: values | {"gap": values["x"] - values["y"]},
    )
    model = Model(lambda points: 0.0, {"point": Component(priors, range(3))})
    result = samplers.sample(model, seed=3)
    assert_evidence(result, 0)
    assert_counts(result, "point", [1 / 3] * 3)
    assert (result.draws("point").eval("x > y")).all()


def test_minus_infinity_is_allowed_and_counts_against_the_evidence():
    model = Model(lambda fixed: 0.0 if fixed[0] < 0.1 else -np.inf, parameters=UNIT)
    result = samplers.sample(model, seed=4)
    assert_evidence(result, np.log(0.1))
    assert result.parameters["x"].max() < 0.1


def test_a_periodic_peak_on_the_boundary():
    phase = Component({"phase": bilby.Uniform(0, 2 * np.pi, boundary="periodic")}, 1)
    result = samplers.sample(Model(lambda rows: 50 * np.cos(rows[0, 0]), {"wave": phase}), seed=5)
    assert np.mean(result.parameters["phase"] < np.pi) == pytest.approx(0.5, abs=0.1)
    (row,) = result.catalog("wave").itertuples()
    assert row.phase_upper - row.phase_lower == pytest.approx(2 * 1.645 / 50**0.5, rel=0.15)


def test_processes_give_the_result_of_one_worker(monkeypatch):
    class Data:
        centre = 0.3

        def log_likelihood(self, points):
            return -8 * (points.sum() - self.centre) ** 2

    model = Model(Data().log_likelihood, {"point": Component(UNIT, range(3))})
    alone = samplers.sample(model, workers=1, tempering=False)
    monkeypatch.setattr(parallel, "_PROCESS_START_SECONDS", 0)
    shared = samplers.sample(model, workers=2, tempering=False)
    np.testing.assert_array_equal(alone.log_likelihood, shared.log_likelihood)

    model.log_likelihood.__self__.lock = threading.Lock()
    unpicklable = samplers.sample(model, workers=2, tempering=False)
    np.testing.assert_array_equal(alone.log_likelihood, unpicklable.log_likelihood)


def gives_nan(fixed):
    return np.nan if fixed[0] > 0.99 else 0.0


def raises(fixed):
    if fixed[0] > 0.99:
        raise ZeroDivisionError("no good")
    return 0.0


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
@pytest.mark.parametrize("function, cause", [(gives_nan, "returned nan"), (raises, "no good")])
def test_a_failing_likelihood_names_its_parameters(wrap, function, cause):
    with pytest.raises(LikelihoodError, match=cause) as caught:
        samplers.sample(Model(wrap(function), parameters=UNIT))
    assert caught.value.parameters["x"] > 0.99
    assert str(caught.value.parameters["x"]) in str(caught.value)


@pytest.mark.parametrize(
    "likelihood, cause",
    [
        (lambda fixed: fixed, r"shape \(1,\)"),
        (lambda fixed: None, "None"),
        (lambda fixed: 1j, "real number"),
        (lambda: 0.0, r"must take \(parameters\)"),
    ],
)
def test_a_misshapen_likelihood_is_refused_before_sampling(likelihood, cause):
    with pytest.raises(ModelError, match=cause):
        Model(likelihood, parameters=UNIT).target()


def test_unknown_options_and_other_data_are_refused(tmp_path):
    with pytest.raises(TypeError, match="unknown option walkers"):
        samplers.sample(random_walk()[0], walkers=3)
    kinds, path = {"point": Component(UNIT, range(1, 3))}, tmp_path / "checkpoint"
    samplers.sample(Model(lambda points: points.sum(), kinds), checkpoint=path)
    with pytest.raises(samplers.RunError, match="its likelihood"):
        samplers.sample(Model(lambda points: 2 * points.sum(), kinds), checkpoint=path)


def test_an_unsolved_case_is_not_converged():
    """Each chain falls into one of a thousand pits, too narrow to find again."""

    @numba.njit
    def pits(x):
        return -1e14 * np.sum(np.sin(50 * x) ** 2) - 200 * np.sum(
            np.sin(777 * np.rint(16 * x)) ** 2
        )

    model = Model(pits, parameters={f"x{index}": stats.uniform() for index in range(25)})
    with pytest.warns(samplers.ConvergenceWarning):
        result = samplers.sample(model, max_sweeps=200)
    assert not result.converged and "NOT converged" in repr(result)


@pytest.fixture(scope="module")
def lines():
    """Two certain lines and one with even odds, each in its own stretch."""

    @numba.njit
    def log_likelihood(lines, fixed):
        total = -0.5 * (fixed[0] - 1) ** 2
        for centre, odds in ((2.0, 1e6), (5.0, 1e6), (8.0, 1.0)):
            near = lines[np.abs(lines[:, 1] - centre) < 1]
            if len(near) == 1:
                shape = ((near[0, 1] - centre) / 0.05) ** 2 + ((near[0, 0] - 0.5) / 0.05) ** 2
                total += np.log(odds * 10 / (2 * np.pi * 0.05**2)) - 0.5 * shape + 30
        return total - 30 * len(lines)

    line = Component({"height": stats.uniform(), "centre": stats.uniform(0, 10)}, stats.poisson(1))
    fixed = {"level": stats.norm(0, 10), "spare": stats.uniform()}
    return samplers.sample(Model(log_likelihood, {"line": line}, fixed), seed=6)


def test_the_catalogue_relabels_components(lines):
    catalog = lines.catalog("line").sort_values("centre")
    np.testing.assert_allclose(catalog["centre"], [2, 5, 8], atol=0.02)
    np.testing.assert_allclose(catalog["probability"], [1, 1, 0.5], atol=0.08)
    np.testing.assert_allclose(catalog["centre_upper"] - catalog["centre_lower"], 0.1645, rtol=0.2)
    assert lines.draws("line", count=3).std().max() < 0.07


def test_predictive_band(lines):
    band = lines.predictive(lambda rows, fixed: fixed[0] * np.array([1, 2]))
    np.testing.assert_allclose(band.upper - band.lower, [3.27, 6.55], rtol=0.15)


def test_corner_plots(lines):
    assert len(lines.corner().axes) == 4
    assert len(lines.corner("line", component=2).axes) == 4
    assert len(lines.corner("line", count=2).axes) == 16


def test_arviz_works_on_results_and_their_files(lines, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        import arviz
    lines.save(tmp_path / "fit.nc")
    for data in (lines.to_arviz(), arviz.from_netcdf(tmp_path / "fit.nc")):
        summary = arviz.summary(data, round_to="none")
        assert float(summary.loc["n_line", "ess_bulk"]) == pytest.approx(lines.ess["n_line"], 0.05)
        assert data["sample_stats"]["log_likelihood_total"].dims == ("chain", "draw")
    # arviz 1 calls its plot of marginals plot_dist.
    marginals = arviz.plot_posterior if hasattr(arviz, "plot_posterior") else arviz.plot_dist
    for plot in (arviz.plot_trace, arviz.plot_rank, marginals):
        assert plot(lines.to_arviz(), var_names=["n_line", "level"]) is not None
