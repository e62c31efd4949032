"""The sampled spectrum: its likelihood against a plain one, its moves, and a whole fit."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import CubicHermiteSpline

from globalfit.noise import knots, lines
from globalfit.noise.estimate import periodogram, rough_spectrum
from globalfit.noise.model import NoiseModel
from globalfit.noise.prior import NoisePrior
from globalfit.noise.target import NoiseTarget
from samplers import Settings
from samplers.chain import Runner, advance_ladder, new_chain
from samplers.compiled import hook
from samplers.engine import run
from samplers.invariance import MoveTest, warm_tuning
from samplers.replica import Replica
from samplers.structs import Struct
from samplers.tuning import schedule
from tests.mutants import mutant

DURATION = 2.0
FREQUENCY = np.arange(10, 50) / DURATION
PRIOR = NoisePrior(
    max_knots=6,
    knot_spacing=1,
    margin=3,
    max_lines=2,
    line_widths=(0.2, 1.0),
    line_heights=(1.0, 10.0),
)


def draw_noise(spectrum, duration, rng):
    return np.sqrt(spectrum * duration / 4) * (rng.normal(size=(*spectrum.shape, 2)) @ [1, 1j])


def small_model(names=("X",), **options):
    reference = np.ones((len(names), FREQUENCY.size))
    data = draw_noise(reference, DURATION, np.random.default_rng(0))
    return NoiseModel(FREQUENCY, data, DURATION, names, reference, prior=PRIOR, **options)


def plain_spectrum(model, state):
    edges, interior, peaks = (model.physical(kind, part) for kind, part in enumerate(state))
    interior = interior[np.argsort(interior[:, 0])]
    x = np.log([FREQUENCY[0], *interior[:, 0], FREQUENCY[-1]])
    y = np.array([edges[0, 0], *interior[:, 1], edges[0, 1]])
    before, after = np.r_[0, : x.size - 1], np.r_[1 : x.size, x.size - 1]
    slopes = (y[after] - y[before]) / (x[after] - x[before])
    spectrum = np.exp(CubicHermiteSpline(x, y, slopes)(np.log(FREQUENCY)))
    for centre, width, height in peaks:
        reach = PRIOR.line_reach + lines.REACH_IN_WIDTHS * width
        taper = np.clip(1 - ((FREQUENCY - centre) / reach) ** 2, 0, None) ** 2
        spectrum += height * taper / (1 + ((FREQUENCY - centre) / width) ** 2)
    return spectrum


@functools.cache
def trials_of(kind, move):
    model = small_model()
    target = NoiseTarget(model)
    tuning = warm_tuning(target, 3)
    return MoveTest(target, tuning, kind, move, draw_prior=model.draw_prior, trials=1200)


def test_spectrum_and_likelihood_match_plain_ones():
    test, rng = trials_of("knots_X", "regroup"), np.random.default_rng(1)
    model, ladder = test.target.noise, Runner(test.target, test.tuning).ladder()
    for _ in range(30):
        state = model.draw_prior(rng)
        spectrum = plain_spectrum(model, state)
        np.testing.assert_allclose(model.spectrum(state)[0], spectrum, rtol=1e-10)
        found = advance_ladder(ladder, new_chain([state], model.kinds, rng), 1, 0, 0).draws
        parts = [model.data.real[0], model.data.imag[0]]
        expected = stats.norm.logpdf(parts, scale=np.sqrt(spectrum * DURATION / 4)).sum()
        assert found.log_base[0] == pytest.approx(expected, abs=1e-8)


@hook
def keep_running_total(workspace: Struct, replica: Replica, rng):
    return 0.0


def test_increments_do_not_drift_with_two_channels_and_a_taper():
    model = small_model(("X", "Y"), first_bins=[0, 7], duty=0.8)
    target, rng = NoiseTarget(model), np.random.default_rng(2)
    runner = Runner(target, warm_tuning(target, 2))
    chain = runner.advance(new_chain([model.draw_prior(rng)], model.kinds, rng), 1, 0, 1).state
    ladder = runner.ladder()
    ladder.reset = keep_running_total
    running = advance_ladder(ladder, chain, 1, 2000, 1)
    rebuilt = runner.advance(running.state, 1, 0, 1)
    assert running.tally.acceptances.min() > 0
    assert running.draws.log_base[0] == pytest.approx(rebuilt.draws.log_base[0], abs=1e-7)


KINDS = small_model().kinds
MOVES = [(KINDS[kind].name, move.name) for kind, move in schedule(KINDS)]


@pytest.mark.parametrize("kind, move", MOVES)
def test_moves_keep_the_prior(kind, move):
    test = trials_of(kind, move)

    def simulate(state, ladder, rng):
        whittle = ladder.replicas[0].model.whittle
        data = draw_noise(plain_spectrum(test.target.noise, state), DURATION, rng)
        whittle.data_real[0], whittle.data_imag[0] = data.real, data.imag

    for outcome in (test.without_likelihood(), test.with_simulated_data(simulate)):
        assert outcome.deviation < 4.2 and outcome.acceptances > 30, outcome


def test_a_wrong_reverse_density_for_knot_values_fails():
    test = trials_of("knots_X", "birth_or_death")
    wrong = "size * math.log(channel.value_range / ", "size * math.log(1 / "
    target = NoiseTarget(test.target.noise)
    target.kinds = list(target.kinds)
    target.kinds[1] = replace(target.kinds[1], redraw=mutant(knots.redraw, *wrong))
    assert replace(test, target=target).without_likelihood().deviation > 6


@pytest.mark.parametrize(
    "move, old, new",
    [
        (knots.refit_values, "_log_student(channel, step, old_size) - log_forth", "0.0"),
        (knots.nudge_value, "] += step", "] += abs(step)"),
    ],
)
def test_broken_value_moves_fail(move, old, new):
    test = replace(trials_of("edges_X", move.name), replacement=mutant(move, old, new))
    assert test.without_likelihood().deviation > 6


def test_a_fit_recovers_a_curved_spectrum_and_its_line():
    frequency = np.arange(80, 1200) / 4
    smooth = 1e-46 * (1 + (50 / frequency) ** 4 + (frequency / 200) ** 2)
    truth = smooth + 1e-43 * np.exp(-np.abs(frequency - 120) / 0.2)
    data = draw_noise(truth[None], 4.0, np.random.default_rng(3))
    reference = rough_spectrum(frequency, periodogram(data, 4.0))
    prior = NoisePrior(knot_spacing=20, max_lines=10)
    model = NoiseModel(frequency, data, 4.0, ["H1"], reference, prior=prior)
    result = run(NoiseTarget(model), Settings(effective_samples=100, r_hat=1.05))
    lower, median, upper = model.credible_spectrum(result)[:, 0]
    assert result.converged
    assert np.mean((lower < truth) & (truth < upper)) > 0.6
    assert np.median(np.abs(median / truth - 1)) < 0.1
    assert median[frequency == 120] > 100 * smooth[frequency == 120]
