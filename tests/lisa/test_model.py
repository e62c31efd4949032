"""The prior map and the compiled likelihood, against plain versions of each."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from globalfit.lisa import kind
from globalfit.lisa.model import BandTarget
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.prior import (
    CORE_ERROR,
    SNR,
    TAIL_ERROR,
    hands_density,
    hands_of,
    log_sky_priors,
    set_hands,
)
from globalfit.lisa.sky import CENTRE, POLE, draw_sky
from globalfit.lisa.survey import design_spectrum
from samplers.chain import Runner, advance_ladder, new_chain, new_replica
from samplers.compiled import entry_point
from samplers.invariance import warm_tuning
from samplers.sweep import sweep
from samplers.tuning import first_tuning
from tests.lisa import bands

_information = kind.information.compiled


@entry_point
def fill_information(workspace, replica, rng):
    _information(workspace, replica, rng)


@entry_point
def sweep_once(ladder, rng):
    sweep(ladder, rng)


@pytest.fixture(scope="module")
def target():
    return bands.plain_target(bands.simulated(bands.empty_band(4e-3, 400), []), 150)


def test_the_cube_maps_to_the_stated_priors(target):
    unit = np.random.default_rng(0).random((4000, 8))
    rows = target.physical(0, unit)
    middle = rows[:, 0] + rows[:, 1] * bands.DURATION / 2
    uniform = {
        (-2e-7, 8e-7): rows[:, 1] / middle ** (11 / 3),
        (-1, 1): np.append(np.sin(rows[:, 3]), np.cos(rows[:, 5])),
        (0, 2 * np.pi): np.concatenate([rows[:, 4], 4 * rows[:, 6], rows[:, 7]]),
    }
    for (low, high), values in uniform.items():
        assert stats.kstest(values, stats.uniform(low, high - low).cdf).pvalue > 1e-3
    snr = np.array([np.linalg.norm(hands_of(target.prior, row)) for row in unit[:50]])
    shares = [integrate.quad(lambda x: 12 * x / (1 + x) ** 5, 0, value / 40)[0] for value in snr]
    assert np.allclose(shares, unit[:50, SNR], atol=1e-9)


@pytest.mark.parametrize("share", [1e-8, 0.3, 0.9, 1 - 1e-6])
def test_the_amplitude_density_is_the_jacobian_of_the_map(target, share):
    unit = np.random.default_rng(1).random(8)
    unit[SNR] = share
    back = unit.copy()
    set_hands(target.prior, back, *hands_of(target.prior, unit))
    assert np.allclose(back, unit, rtol=1e-9, atol=0)

    def hands(point):
        return np.array(hands_of(target.prior, point)).view(float)

    sizes = 1e-4 * np.minimum(unit, 1 - unit)
    steps = np.diag(sizes)[4:]
    jacobian = [(hands(unit + step) - hands(unit - step)) / (2 * step.sum()) for step in steps]
    density = hands_density(target.prior, *hands_of(target.prior, unit))
    assert density * abs(np.linalg.det(jacobian)) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(("frequency", "generation"), [(1e-3, 1), (8e-3, 2), (0.02, 1)])
def test_the_priors_snr_is_about_the_sky_average(frequency, generation):
    data = bands.simulated(bands.empty_band(frequency, 1500, generation), [])
    target = bands.plain_target(data, 5, padding=0)
    unit = np.random.default_rng(2).random((150, 8))
    unit[:, SNR] = 0.5
    powers = [
        bands.squared_snr(bands.signal_of(row, data), data) for row in target.physical(0, unit)
    ]
    nominal = np.linalg.norm(hands_of(target.prior, unit[0]))
    assert np.sqrt(np.mean(powers)) == pytest.approx(nominal, rel=0.15)


def test_the_sky_prior_is_normalised_and_is_what_is_drawn(target):
    rng = np.random.default_rng(3)
    unit = rng.random((200_000, 8))
    assert np.exp(log_sky_priors(target.prior, unit)).mean() == pytest.approx(1, abs=0.06)
    unit[:, 2:4] = draw_sky(target.prior.galactic_share, len(unit), rng)
    assert np.exp(-log_sky_priors(target.prior, unit)).mean() == pytest.approx(1, abs=0.02)


def test_the_galaxy_is_where_astropy_has_it():
    from astropy.coordinates import SkyCoord

    axes = SkyCoord(l=[0, 0], b=[0, 90], unit="deg", frame="galactic").barycentricmeanecliptic
    assert np.allclose(axes.cartesian.xyz.value.T, [CENTRE, POLE], atol=1e-5)


def residual_of(target, binaries):
    ladder = Runner(target, first_tuning(target, np.array([3.0]))).ladder()
    chain = new_chain([[binaries]], target.kinds, np.random.default_rng(0))
    advance_ladder(ladder, chain, 1, 0, 0)
    whittle = ladder.replicas[0].workspaces[0].whittle
    return whittle.residual_real + 1j * whittle.residual_imag


@pytest.mark.parametrize("frequency", [5e-4, 3e-3, 7.5e-3, 0.02])
@pytest.mark.parametrize("snr", [15, 200, 2000])
def test_a_template_errs_too_little_to_bias_a_fit_or_feign_a_source(frequency, snr):
    """A shift of a third of a width needs an error of squared SNR 1/9 along the derivatives."""
    rng, empty = np.random.default_rng(snr), bands.empty_band(frequency, 6000)
    blank = bands.plain_target(bands.simulated(empty, []), 2, padding=0)
    x = snr / 40
    for unit in rng.random((3, 1, 8)):
        unit[0, SNR] = 1 - (1 + 4 * x) / (1 + x) ** 4
        data = bands.simulated(empty, blank.physical(0, unit))
        target = bands.plain_target(data, 2, padding=0)
        whole = replace(target.window, data=data, reference=design_spectrum(data))
        wide = BandTarget(whole, *bands.middle(data, 2), BinaryOptions(), fixed_noise=True)
        exact = bands.signal_of(target.physical(0, unit), data)
        error = data.channels - residual_of(wide, unit) - exact
        assert bands.squared_snr(error, data) < 2 * (CORE_ERROR + TAIL_ERROR)
        slopes = derivatives(target, unit, data)
        whitened = (error * np.sqrt(4 / (bands.DURATION * design_spectrum(data)))).view(float)
        assert np.linalg.norm(np.linalg.qr(slopes.T)[0].T @ whitened.ravel()) < 1 / 3


def derivatives(target, unit, data):
    """Whitened central differences [binary and parameter, real number of the data]."""
    whitening, slopes = np.sqrt(4 / (bands.DURATION * design_spectrum(data))), []
    for row in unit:
        sizes = np.array([1e-3 / target.prior.span, 1e-5, 1e-5, 1e-5, 1e-9, 1e-5, 1e-5, 1e-5])
        for step in np.diag(sizes):
            up, down = target.physical(0, np.array([row + step, row - step]))
            change = bands.signal_of(up, data) - bands.signal_of(down, data)
            slopes.append((whitening * change / (2 * step.sum())).view(float).ravel())
    return np.array(slopes)


def test_the_fisher_matrix_of_a_pair_is_that_of_the_plain_waveform(target):
    unit = np.random.default_rng(4).random((2, 8))
    unit[:, 0] = 0.5, 0.505
    slopes = derivatives(target, unit, target.window.data)
    shapes = [0, 1, 2, 3, 8, 9, 10, 11]
    amplitudes = np.linalg.qr(np.delete(slopes, shapes, axis=0).T)[0]
    projected = slopes[shapes] - slopes[shapes] @ amplitudes @ amplitudes.T
    expected = projected @ projected.T

    replica = new_replica(target)
    replica.values[:2], replica.group[:2], replica.group_count = unit, (0, 1), 2
    fill_information(replica.workspaces[0], replica, np.random.default_rng(0))
    widths = np.sqrt(np.diag(expected))
    # The cores leave out the tails, which hold a tenth of what the frequency's derivatives do.
    assert np.abs((replica.information[:8, :8] - expected) / np.outer(widths, widths)).max() < 0.15


def test_the_incremental_likelihood_does_not_drift():
    empty = bands.empty_band(4e-3, 300)
    rows = [bands.binary(empty, *source) for source in ((-30.2, 300), (4.5, 20), (6.1, 9, 0.5))]
    data = bands.simulated(empty, rows)
    target = bands.plain_target(data, 60)
    ladder, rng = Runner(target, warm_tuning(target)).ladder(), np.random.default_rng(5)
    chain = new_chain([target.start(rng)], target.kinds, rng)
    advance_ladder(ladder, chain, 1, 0, 0)
    replica = ladder.replicas[0]
    start = replica.log_ratio
    for _ in range(200):
        sweep_once(ladder, rng)
    assert replica.log_ratio != start

    window, binaries = target.window.data, replica.values[replica.members[0, : replica.counts[0]]]
    running = replica.log_ratio
    power = bands.squared_snr(window.channels, window)
    rebuilt = bands.squared_snr(residual_of(target, binaries), window)
    assert running == pytest.approx((power - rebuilt) / 2, abs=1e-6)
    exact = window.channels - bands.signal_of(target.physical(0, binaries), window)
    assert running == pytest.approx((power - bands.squared_snr(exact, window)) / 2, abs=2.5)
