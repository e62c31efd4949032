"""Each move leaves the prior alone, with the likelihood off and on; a broken copy does not."""

import functools
from dataclasses import replace

import pytest

from samplers.invariance import MoveTest, warm_tuning
from samplers.moves import JOINT_MOVES, STANDARD_MOVES
from tests.mutants import mutant
from tests.samplers.bumps import POINTS, Bumps, signal

MOVES = {move.name: move.propose for move in (*STANDARD_MOVES.values(), *JOINT_MOVES)}
RIGHT, WRONG = 4.2, 6.0
MODELS = {
    "linear": {},
    "aloof": {"reach": 0.01, "count_prior": (0, 0, 0, 1, 1)},
    "plain": {"linear": False},
    "skipping": {"count_prior": (2, 0, 1, 0, 0, 1), "linear": False},
}
CASES = [
    *(("linear", name) for name in STANDARD_MOVES),
    *(("plain", name) for name in MOVES if name not in ("pair_step", "amplitude_step")),
    ("skipping", "birth_or_death"),
    ("skipping", "regroup"),
    ("aloof", "pair_step"),
    ("aloof", "split_or_merge"),
]
BREAKS = {
    "birth_or_death": ("plain", "math.log(count + is_birth)", "math.log(count + 1)"),
    "split_or_merge": ("linear", " - size * math.log(scale)", ""),
    "regroup": ("plain", "log_ratio += math.log(inside)", "pass"),
    "fisher_step": ("linear", " + log_density(replica.information, jump, size) - log_forth", ""),
    "pair_step": ("aloof", "log_ratio + log_back - log_forth", "log_ratio"),
    "kernel_step": ("plain", "math.log(old_density / new_density)", "0.0"),
    "differential_evolution": ("plain", " + math.log(new_share / old_share)", ""),
    "coordinate_step": ("linear", "return redraw_amplitudes(", "return 0 * redraw_amplitudes("),
    "amplitude_step": ("linear", "return redraw_amplitudes(", "return 0 * redraw_amplitudes("),
    "joint_jump": ("plain", "return log_back - log_forth + ", "return 0 * log_forth + "),
    "joint_step": ("plain", "log_slopes += math.log(slope)", "log_slopes += 0.5 * math.log(slope)"),
}


@functools.cache
def trials_of(model, move):
    target = Bumps(**MODELS[model])
    return MoveTest(target, warm_tuning(target, 5), "bumps", move, trials=2000, tries=40)


def simulate(state, ladder, rng):
    ladder.replicas[0].model.data[:] = signal(state[0]) + rng.standard_normal(POINTS)


@pytest.mark.parametrize("model, move", CASES)
def test_returns_the_prior_with_the_likelihood_off(model, move):
    outcome = trials_of(model, move).without_likelihood()
    assert outcome.deviation < RIGHT and outcome.acceptances > 200, outcome


@pytest.mark.parametrize("model, move", CASES)
def test_keeps_the_prior_on_data_drawn_from_it(model, move):
    outcome = trials_of(model, move).with_simulated_data(simulate)
    assert outcome.deviation < RIGHT and outcome.acceptances > 100, outcome


@pytest.mark.parametrize("move", MOVES)
def test_a_broken_copy_fails(move):
    model, old, new = BREAKS[move]
    broken = mutant(MOVES[move], old, new)
    # Leaving out the chance of picking the partner is a faint fault.
    trials = 10_000 if move == "pair_step" else 2000
    test = replace(trials_of(model, move), replacement=broken, tries=150, trials=trials)
    outcome = test.without_likelihood()
    assert outcome.deviation > WRONG, outcome
