"""Nested sampling against closed forms and brute force."""

import math

import numba
import numpy as np
import pytest
from scipy import special, stats

import samplers
from samplers import engine
from samplers.compiled import hook
from samplers.errors import RunError
from samplers.invariance import MoveTest, warm_tuning
from samplers.moves.proposer import Proposer
from samplers.nested import MAX_DIMENSION, driver
from samplers.nested.integral import Record, integrate
from samplers.nested.relocate import relocate
from samplers.replica import Replica
from samplers.sampling import ConvergenceWarning
from samplers.settings import Settings
from tests.samplers.bumps import Bumps, signal

SETTINGS = Settings(method="nested", seed=1, workers=1)


def sample(model, **settings):
    return samplers.sample(model, method="nested", workers=1, progress=False, **settings)


def assert_evidence(result, expected):
    assert result.converged, result.shortfalls
    assert abs(result.log_evidence - expected) < 4 * result.log_evidence_error + 1e-3


@pytest.fixture(scope="module")
def bumps():
    return engine.run(Bumps(), SETTINGS)


def test_evidence_and_counts_match_brute_force(bumps):
    log_evidence, chances = Bumps().brute_force()
    assert_evidence(bumps, log_evidence)
    found = np.array([bumps.count_probabilities("bumps").get(n, 0) for n in range(5)])
    assert np.all(np.abs(found - chances) < 4 * np.sqrt(chances / bumps.ess["n_bumps"]))
    table = bumps.evidence.by_count
    by_count = log_evidence + np.log(chances / Bumps().count_probabilities(0))
    for value, error in (("log_evidence", "error"), ("fixed_log_evidence", "fixed_error")):
        assert np.all(np.abs(table[value] - by_count) < 4 * np.array(table[error]) + 0.03)


def test_draws_carry_their_own_likelihood_and_survive_saving(bumps, tmp_path):
    for draw in range(20):
        residual = Bumps().data - signal(bumps.configuration(2, draw)[0])
        assert bumps.log_likelihood[2, draw] == pytest.approx(-0.5 * residual @ residual)
    bumps.save(tmp_path / "fit.nc")
    assert samplers.load(tmp_path / "fit.nc").evidence == bumps.evidence


def test_interruptions_and_workers_change_nothing(bumps, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "_SLICE_SECONDS", 0.0)
    reports = []

    def interrupt(progress):
        reports.append(progress)
        if len(reports) == 12:
            raise KeyboardInterrupt

    checkpoint = tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        engine.run(Bumps(), SETTINGS, checkpoint=checkpoint, progress=interrupt)
    hurried = Settings(method="nested", seed=1, max_time=1e-6)
    early = engine.run(Bumps(), hurried, checkpoint=checkpoint)
    assert not early.converged and early.evidence is None
    resumed = engine.run(
        Bumps(), Settings(method="nested", seed=1, workers=2), checkpoint=checkpoint
    )
    assert resumed.evidence == bumps.evidence
    np.testing.assert_array_equal(resumed.log_likelihood, bumps.log_likelihood)


def exact_run(live, depth, dimension, rng):
    """A perfect run on ln L = -r^2 / 2 in a ball of radius 10: deaths are a Poisson process."""
    log_volumes = -np.cumsum(rng.exponential(1 / live, live * depth))
    last = log_volumes[-1] + np.log(rng.random(live))
    levels = -50 * np.exp(2 / dimension * np.concatenate([log_volumes, last]))
    return Record(levels, live, live * depth, live, live)


def test_merged_runs_are_unbiased_with_the_stated_error():
    rng, dimension = np.random.default_rng(0), 6
    expected = special.gammaln(dimension / 2 + 1) - dimension / 2 * math.log(50)
    found = [
        integrate([exact_run(30, 16, dimension, rng), exact_run(70, 20, dimension, rng)])
        for _ in range(600)
    ]
    misses = np.array([(one.log_evidence - expected) / one.variance**0.5 for one in found])
    assert abs(misses.mean()) < 4 / math.sqrt(misses.size)
    assert misses.std() == pytest.approx(1, abs=4 / math.sqrt(2 * misses.size))


@numba.njit
def terraces(x):
    """Forbidden on half the square, flat on most of the rest, and higher on a thousandth."""
    if x[0] < 0.5:
        return -np.inf
    return 7.0 if x[0] > 0.9 and x[1] > 0.99 else 0.0


def test_plateaus_and_forbidden_regions():
    result = sample(samplers.Model(terraces, parameters=dict.fromkeys("xy", stats.uniform())))
    top = 1e-3 * math.exp(7)
    assert_evidence(result, math.log(0.499 + top))
    assert np.mean(result.log_likelihood == 7) == pytest.approx(top / (0.499 + top), abs=0.12)


def test_constraints_leave_the_count_prior_alone():
    part = samplers.Component(
        {"x": stats.uniform()}, {0: 1, 2: 2, 3: 1}, constraint=lambda p: p["x"] < 0.2
    )
    result = sample(samplers.Model(lambda rows: math.log(2) * len(rows), {"part": part}))
    assert_evidence(result, math.log(17 / 4))
    assert result.count_probabilities("part") == pytest.approx(
        {0: 1 / 17, 2: 8 / 17, 3: 8 / 17}, abs=0.02
    )
    assert np.nanmax(result.kind("part").values) < 0.2


@numba.njit
def costly(rows):
    return -2.0 * len(rows)


def test_the_climb_stops_at_negligible_counts():
    result = sample(
        samplers.Model(costly, {"part": samplers.Component({"x": stats.norm()}, range(200))})
    )
    assert_evidence(result, -math.log(200 * -math.expm1(-2)))
    table = result.evidence.by_count
    assert np.compress(np.isfinite(table["fixed_error"]), table["n_part"]).tolist() == [0, 1, 2, 3]


def test_a_run_that_falls_short_says_which_way():
    with pytest.warns(ConvergenceWarning, match="error of ln Z"):
        model = samplers.Model(terraces, parameters=dict.fromkeys("xy", stats.uniform()))
        assert not sample(model, evidence_error=0.001, max_sweeps=1).converged


def test_too_large_a_problem_is_refused_before_anything_is_written(tmp_path):
    priors = {f"x{index}": stats.uniform() for index in range(MAX_DIMENSION + 1)}
    with pytest.raises(RunError, match="too large for nested sampling"):
        sample(samplers.Model(terraces, parameters=priors), checkpoint=tmp_path / "checkpoint")
    assert not any(tmp_path.iterdir())


_relocate = relocate.compiled


@hook
def relocate_without_ratio(proposer: Proposer, replica: Replica, rng):
    return 0.0 if _relocate(proposer, replica, rng) > -np.inf else -np.inf


@pytest.mark.parametrize("has_data", [False, True])
def test_relocation_keeps_its_distribution(has_data):
    target = Bumps()

    def simulate(state, ladder, rng):
        ladder.replicas[0].model.data[:] = signal(state[0]) + rng.standard_normal(target.data.size)

    def deviation(move):
        test = MoveTest(target, warm_tuning(target), "bumps", "birth_or_death", move, trials=2500)
        return (
            test.with_simulated_data(simulate) if has_data else test.without_likelihood()
        ).deviation

    assert deviation(relocate) < 4.2 < deviation(relocate_without_ratio)
