"""Each move leaves the prior alone, with the likelihood off and with data drawn from the model."""

import copy
import dataclasses

import numpy as np
import pytest

from globalfit.lisa import kind, moves
from globalfit.lisa.kind import BinaryWorkspace
from globalfit.lisa.model import KIND_NAME
from globalfit.lisa.prior import FREQUENCY, LATITUDE, log_sky_priors
from samplers.compiled import hook
from samplers.invariance import MoveTest, warm_tuning
from samplers.replica import Replica
from tests.lisa import bands

RIGHT, WRONG = 4.2, 6.0  # standard errors
SELDOM_ACCEPTED = ("split_or_merge", "pair_step")
_mirror, _sideband = moves.mirror.compiled, moves.sideband.compiled
_redraw, _evaluate = kind.redraw.compiled, kind.evaluate.compiled


@hook
def mirror_northward(workspace: BinaryWorkspace, replica: Replica, rng):
    log_ratio = _mirror(workspace, replica, rng)
    return log_ratio + 6 * (replica.values[replica.added[0], LATITUDE] - 0.5)


@hook
def sideband_upward(workspace: BinaryWorkspace, replica: Replica, rng):
    log_ratio = _sideband(workspace, replica, rng)
    shift = replica.values[replica.added[0], FREQUENCY] - replica.values[replica.removed[0], 0]
    return log_ratio + np.sign(shift)


@hook
def redraw_with_half_its_ratio(workspace: BinaryWorkspace, replica: Replica, rng):
    return 0.5 * _redraw(workspace, replica, rng)


@hook
def evaluate_without_the_galaxy(workspace: BinaryWorkspace, replica: Replica, rng):
    _evaluate(workspace, replica, rng)
    replica.new_log_base = replica.log_base
    return 0.0


@pytest.fixture(scope="module")
def faint():
    """Binaries so faint and close that every move is often accepted."""
    empty = bands.empty_band(1e-3, 64)
    data = bands.simulated(empty, [bands.binary(empty, 0.3, 7), bands.binary(empty, -1.2, 5, 0.6)])
    target = bands.plain_target(data, 3, padding=0, snr_peak=1.5, max_binaries=3)
    return target, warm_tuning(target)


def with_hooks(target, **hooks):
    target = copy.copy(target)
    target.kinds = (dataclasses.replace(target.kinds[0], **hooks),)
    return target


def both_tests(target, tuning, move, beta=1.0, **keywords):
    window = target.window

    def draw_prior(rng):
        return [target.draw_allowed(0, rng.choice(4, p=target.count_probabilities(0)), rng)]

    def simulate(state, ladder, rng):
        signal = bands.signal_of(target.physical(0, state[0]), window.data)
        data = signal + bands.noise_like(window.reference / beta, rng)
        whittle = ladder.replicas[0].workspaces[0].whittle
        whittle.data_real, whittle.data_imag = data.real, data.imag

    def statistics(state):
        return [log_sky_priors(target.prior, state[0]).sum()]

    test = MoveTest(
        target, tuning, KIND_NAME, move, statistics=statistics, beta=beta, trials=1000, **keywords
    )
    # The Galaxy's weight goes off with the likelihood, which leaves the sky isotropic.
    return (
        test.without_likelihood(),
        dataclasses.replace(test, draw_prior=draw_prior).with_simulated_data(simulate),
    )


@pytest.mark.parametrize(
    ("move", "beta"),
    [
        ("mirror", 1.0),
        ("sideband", 1.0),
        ("amplitude_step", 1.0),
        ("amplitude_step", 0.05),
        ("birth_or_death", 1.0),
        ("regroup", 1.0),
        ("split_or_merge", 1.0),
        ("fisher_step", 1.0),
        ("pair_step", 1.0),
    ],
)
def test_moves_leave_the_prior_alone(faint, move, beta):
    for outcome in both_tests(*faint, move, beta, tries=150 if move in SELDOM_ACCEPTED else 20):
        assert outcome.acceptances > 100
        assert outcome.deviation < RIGHT, outcome


@pytest.mark.parametrize(
    ("move", "broken"), [("mirror", mirror_northward), ("sideband", sideband_upward)]
)
def test_a_lopsided_jump_is_caught(faint, move, broken):
    for outcome in both_tests(*faint, move, replacement=broken):
        assert outcome.deviation > WRONG, outcome


def test_a_wrong_amplitude_density_is_caught(faint):
    target, tuning = faint
    broken = with_hooks(target, redraw=redraw_with_half_its_ratio)
    for outcome in both_tests(broken, tuning, "amplitude_step"):
        assert outcome.deviation > WRONG, outcome


def test_a_missing_sky_prior_is_caught(faint):
    target, tuning = faint
    broken = with_hooks(target, evaluate=evaluate_without_the_galaxy)
    assert both_tests(broken, tuning, "birth_or_death")[1].deviation > WRONG
