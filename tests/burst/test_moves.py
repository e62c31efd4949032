"""Every move of wavelets and of the sky leaves its distribution alone; broken copies do not."""

import copy
import dataclasses
import functools

import numpy as np
import pytest

from globalfit.burst import amplitudes, simulate, sky_moves
from globalfit.burst.family import render
from globalfit.burst.projection import Wavelets
from globalfit.burst.settings import BurstSettings, WaveletPriors
from globalfit.burst.target import BurstTarget
from samplers.chain import Runner, advance_ladder, new_chain
from samplers.compiled import entry_point, hook, kernel
from samplers.invariance import MoveTest, warm_tuning
from samplers.replica import Replica
from samplers.sweep import sweep

PRIORS = WaveletPriors(
    max_wavelets=3, window=0.1, frequency=(40, 100), quality=(2, 8), signal_snr_peak=2,
    glitch_snr_peak=2,
)  # fmt: skip
MODELS = {
    "signal": (("H1", "L1"), {}, {"signal": True}),
    "network": (("H1", "L1", "V1"), {"chirplets": True}, {"signal": True}),
    "general": (("H1", "V1"), {"general_polarization": True}, {"signal": True}),
    "fixed sky": (("H1", "V1"), {"sky": (1.0, 0.3)}, {"signal": True}),
    "joint": (("H1", "L1"), {"detector_fmin": {"L1": 40}}, {"signal": True, "glitches": True}),
}
WAVELET_MOVES = (
    "birth_or_death", "split_or_merge", "regroup", "fisher_step", "pair_step", "kernel_step",
    "differential_evolution", "coordinate_step", "amplitudes", "joint_jump", "joint_step",
)  # fmt: skip
SKY_MOVES = ("ratio_step", "ring_jump", "mirror_jump", "kernel_step", "regroup")
CASES = [
    *[("signal", "wavelets", move) for move in WAVELET_MOVES],
    *[("signal", "sky", move) for move in SKY_MOVES],
    *[(model, "wavelets", "birth_or_death") for model in ("network", "general")],
    *[(model, "wavelets", "pair_step") for model in ("network", "general")],
    ("network", "sky", "mirror_jump"),
    ("general", "sky", "fisher_step"),
    ("fixed sky", "sky", "ratio_step"),
    ("joint", "glitch_wavelets_L1", "birth_or_death"),
]


@functools.cache
def tuned(model):
    detectors, options, parts = MODELS[model]
    settings = BurstSettings(duration=1, sample_rate=256, taper=0.1, priors=PRIORS, **options)
    empty = simulate.empty_segment(detectors, settings)
    psd, rng = simulate.design_spectrum(empty), np.random.default_rng(1)
    family = BurstTarget(empty, settings, psd, known_spectrum=True, **parts).families[0]
    wavelets = np.full((1, family.shape_dimension + 2 * family.polarizations), 0.4)
    injection = render(family.workspace(), wavelets, rng.random(4))
    segment = simulate.with_noise(empty, psd, rng, injection)
    target = BurstTarget(segment, settings, psd, known_spectrum=True, **parts)
    return target, warm_tuning(target, 2)


def simulator(target):
    def draw_data(state, ladder, rng):
        signal = target.segment.data - target.residual(state)
        data = simulate.with_noise(target.segment, target.noise.fixed, rng, signal).data
        whittle = ladder.replicas[0].model.noise.whittle
        whittle.data_real, whittle.data_imag = data.real, data.imag

    return draw_data


@pytest.mark.parametrize(("model", "kind", "move"), CASES)
def test_move_keeps_the_prior(model, kind, move):
    target, tuning = tuned(model)
    test = MoveTest(target, tuning, kind, move, trials=1000 if move == "pair_step" else 400)
    # With the likelihood off, sharp proposals from the data are seldom accepted; blunt them.
    blunt = dataclasses.replace(test, beta=0.2)
    for outcome in (blunt.without_likelihood(), test.with_simulated_data(simulator(target))):
        assert outcome.deviation < 4.2, outcome
        assert outcome.acceptances > 50, outcome


@kernel
def dropped(log_ratio):
    return 0.0 if log_ratio > -np.inf else log_ratio


@hook
def redraw_without_densities(wavelets: Wavelets, replica: Replica, rng) -> float:
    return dropped(amplitudes.refit(wavelets, replica, wavelets.companions, rng))


CLUSTER, STEP = amplitudes.redraw_cluster.compiled, sky_moves.ratio_step.compiled
RING, MIRROR = sky_moves.ring_jump.compiled, sky_moves.mirror_jump.compiled


@hook
def cluster_without_densities(wavelets: Wavelets, replica: Replica, rng) -> float:
    return dropped(CLUSTER(wavelets, replica, rng))


@hook
def ring_without_jacobian(wavelets: Wavelets, replica: Replica, rng) -> float:
    return dropped(RING(wavelets, replica, rng))


@hook
def mirror_without_jacobian(wavelets: Wavelets, replica: Replica, rng) -> float:
    return dropped(MIRROR(wavelets, replica, rng))


@hook
def step_without_jacobian(wavelets: Wavelets, replica: Replica, rng) -> float:
    return dropped(STEP(wavelets, replica, rng))


@pytest.mark.parametrize("move", WAVELET_MOVES)
def test_wavelet_moves_fail_without_the_amplitudes_densities(move):
    target, tuning = tuned("signal")
    broken = copy.copy(target)
    own = [each._replace(propose=cluster_without_densities) for each in target.kinds[0].moves]
    wavelets = dataclasses.replace(target.kinds[0], redraw=redraw_without_densities, moves=own)
    broken.kinds = [wavelets, target.kinds[1]]
    assert MoveTest(broken, tuning, "wavelets", move, trials=400).without_likelihood().deviation > 5


@pytest.mark.parametrize("move", ["ring_jump", "mirror_jump", "ratio_step"])
def test_sky_moves_fail_without_their_jacobian(move):
    target, tuning = tuned("signal")
    replacement = {
        "ring_jump": ring_without_jacobian,
        "mirror_jump": mirror_without_jacobian,
        "ratio_step": step_without_jacobian,
    }[move]
    test = MoveTest(target, tuning, "sky", move, replacement, trials=400, tries=21)
    assert test.without_likelihood().deviation > 5


@entry_point
def sweep_in_place(ladder, sweeps, rng):
    for _ in range(sweeps):
        sweep(ladder, rng)


@pytest.mark.parametrize("model", MODELS)
def test_incremental_likelihood_matches_a_fresh_one(model):
    target, tuning = tuned(model)
    ladder, rng = Runner(target, tuning).ladder(), np.random.default_rng(0)
    chain = new_chain([target.start(rng)], target.kinds, rng)
    advance_ladder(ladder, chain, 1, 0, 0)
    replica, weights = ladder.replicas[0], target.segment.weights(target.noise.fixed)
    sweep_in_place(ladder, 300, rng)
    state = [
        replica.values[replica.members[index, : replica.counts[index]], : kind.dimension]
        for index, kind in enumerate(target.kinds)
    ]
    powers = np.abs(target.segment.data) ** 2 - np.abs(target.residual(state)) ** 2
    assert ladder.acceptances.sum() > 1000
    assert replica.log_ratio == pytest.approx(0.5 * np.sum(weights * powers), abs=1e-6)
