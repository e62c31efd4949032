"""The F-statistic, the search, the survey around a band, and whole fits."""

from dataclasses import replace

import numpy as np
import pytest

from globalfit.errors import InputError
from globalfit.lisa.fit import fit_binaries
from globalfit.lisa.options import BinaryOptions, check_band
from globalfit.lisa.prior import INCLINATION, LATITUDE, RIGHT_PHASE
from globalfit.lisa.repair import adopt_clearly_better
from globalfit.lisa.search import Search
from globalfit.lisa.survey import cut_window, design_spectrum
from globalfit.lisa.waveform import binary_templates
from samplers import engine
from samplers.settings import Settings
from tests.lisa import bands


def search_of(target, seed=0):
    window, rng = target.window, np.random.default_rng(seed)
    return Search(target.prior, window.data, window.reference, target.log_count_prior, rng)


def best_matches(truth, found, data):
    def unit_vectors(rows):
        signals = np.array([bands.signal_of(row, data).ravel() for row in rows])
        return signals / np.linalg.norm(signals, axis=1, keepdims=True)

    return (unit_vectors(truth) @ unit_vectors(found).conj().T).real.max(axis=1)


def test_the_scan_is_the_least_squares_gain_of_its_templates():
    empty = bands.empty_band(3e-3, 500)
    target = bands.plain_target(bands.simulated(empty, [bands.binary(empty, 40.3, 25)]), 150)
    search, data = search_of(target), target.window.data
    scores, shapes = search.scan(search.bank(500), search.bins[0], np.inf)
    assert scores.max() > 0.5 * 25**2
    whitening = np.sqrt(4 / (bands.DURATION * design_spectrum(data)))
    for index in (scores.argmax(), 30, 111, 250):
        unit = np.tile(np.append(shapes[index], [0.5, 0.5, 0, 0]), (2, 1))
        unit[:, INCLINATION] = 0.1, 0.9
        hands = [
            (whitening * bands.signal_of(row, data)).ravel() for row in target.physical(0, unit)
        ]
        basis = np.linalg.qr(np.transpose(hands))[0]
        gain = np.linalg.norm(basis.conj().T @ (whitening * data.channels).ravel()) ** 2
        assert np.sqrt(scores[index]) == pytest.approx(np.sqrt(gain), rel=0.02, abs=0.3)


@pytest.mark.parametrize(
    ("frequency", "sources"),
    [
        (8e-4, [(0.4, 14, 0.9, 1.0)]),
        (3e-3, [(0.2, 40), (1.4, 30, -0.1, 4.75, 2.0), (9.0, 12, 0.8, 2.0)]),
        (7e-3, [(0.5, 2000, -1.1), (10.7, 15, 0.3, 5.0)]),
        (0.018, [(0.3, 80, 0.5, 2.0, 1.0, 2.5e-7)]),
    ],
    ids=["low", "blended", "beside a loud one", "drifting"],
)
def test_the_search_finds_every_binary_and_no_other(frequency, sources):
    empty = bands.empty_band(frequency, 900)
    truth = [bands.binary(empty, *source) for source in sources]
    target = bands.plain_target(bands.simulated(empty, truth), 20)
    found = target.physical(0, target.start(np.random.default_rng(0))[0])
    assert len(found) == len(truth)
    assert best_matches(truth, found, empty).min() > 0.9


def test_a_chain_adopts_only_what_is_clearly_better():
    empty = bands.empty_band(4e-3, 200)
    target = bands.plain_target(bands.simulated(empty, [bands.binary(empty, 0.3, 60, 0.9)]), 20)
    right = target.start(np.random.default_rng(0))[0]
    wrong = right.copy()
    wrong[:, LATITUDE] = 1 - wrong[:, LATITUDE]
    right[:, RIGHT_PHASE] += 1e-3  # off the peak, as a draw is
    outcomes = []
    for own, other in ((wrong, right), (right, wrong)):
        search = search_of(target)
        search.put(own)
        adopt_clearly_better(search, other)
        outcomes.append(search.binaries)
    assert np.allclose(outcomes[0][:, :4], right[:, :4], atol=1e-2)
    assert np.array_equal(outcomes[1], right)


@pytest.mark.parametrize("offset", [100.5, 150.4, 210.5, 400.5])
def test_a_loud_binary_beyond_the_padding_leaves_no_trace(offset):
    empty = bands.empty_band(5e-3, 2000)
    data = bands.simulated(empty, [bands.binary(empty, offset, 2000)])
    band, rng = bands.middle(data, 60), np.random.default_rng(0)
    window = cut_window(data, *band, BinaryOptions(), None, rng)
    noise = bands.simulated(empty, []).band(*band)
    assert bands.squared_snr(data.band(*band).channels - noise.channels, noise) > 30
    assert bands.squared_snr(window.data.band(*band).channels - noise.channels, noise) < 20
    assert np.median(window.reference / design_spectrum(window.data)) == pytest.approx(1, abs=0.25)


def test_a_fit_finds_the_binaries_in_the_band_and_the_noise():
    empty = bands.empty_band(5e-3, 1000, generation=2)
    inside = [bands.binary(empty, -20.4, 1500, 0.7), bands.binary(empty, 31.2, 18)]
    data = bands.simulated(empty, [*inside, bands.binary(empty, 66.0, 100)])
    fit = fit_binaries(data, *bands.middle(data, 60), Settings(workers=1, effective_samples=100))
    assert fit.result.converged
    assert np.median(fit.scalars["n_binaries"]) == 2
    assert np.median(fit.psd[1] / design_spectrum(fit.data)) == pytest.approx(1, abs=0.2)
    for truth in inside:
        rows = fit.binaries[np.abs(fit.binaries[..., 0] - truth[0]) < 1 / bands.DURATION]
        rows = rows[rows[:, 2] > truth[2] / 3, :6]
        assert np.all(np.abs(rows.mean(axis=0) - truth[:6]) < 3.5 * rows.std(axis=0))

    rows = fit.binaries[0, 0]
    residual = fit.data.channels - bands.signal_of(rows[np.isfinite(rows[:, 0])], fit.data)
    variance = bands.DURATION * fit.psd[1] / 4
    plain = -np.sum(np.log(2 * np.pi * variance) + np.abs(residual) ** 2 / (2 * variance))
    assert fit.log_likelihood[0, 0] == pytest.approx(plain, abs=8)


@pytest.mark.parametrize(
    ("fmin", "fmax", "message"),
    [
        (4e-3, 3e-3, "below fmax"),
        (np.nan, 3e-3, "finite"),
        (1e-3, 3e-3, "outside the data"),
        (3e-3, 3.2e-3, "resolvable binaries"),
        (8e-3, 9e-3, "bins"),
    ],
)
def test_unusable_bands_are_refused(fmin, fmax, message):
    with pytest.raises(InputError, match=message):
        check_band(bands.empty_band(6e-3, 250_000), fmin, fmax)


@pytest.mark.parametrize(
    "option", [{"snr_peak": 0}, {"min_drift": 1e-6}, {"reference": "x"}, {"padding": np.nan}]
)
def test_unusable_options_are_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        BinaryOptions(**option)


def test_data_without_noise_need_a_given_spectrum():
    empty = bands.empty_band(4e-3, 600)
    data = replace(empty, channels=bands.signal_of(bands.binary(empty, 3.3, 30), empty))
    with pytest.raises(InputError, match="--noise"):
        fit_binaries(data, *bands.middle(data, 60))
    fit = fit_binaries(data, *bands.middle(data, 60), noise=design_spectrum(data))
    assert np.median(fit.scalars["n_binaries"]) == 1


def test_a_ladder_gives_the_evidence_of_plain_monte_carlo():
    empty = bands.empty_band(1e-3, 64)
    data = bands.simulated(empty, [bands.binary(empty, 0.3, 4)])
    target = bands.plain_target(data, 2, padding=0, snr_peak=1.5, max_binaries=1, max_rungs=12)
    result = engine.run(target, Settings(workers=1, evidence_error=0.05))
    window = target.window.data
    rows = target.physical(0, target.draw_allowed(0, 40_000, np.random.default_rng(0)))
    signals = binary_templates(rows, bands.DURATION, window.first_bin, window.bins)
    gains = np.abs(window.channels) ** 2 - np.abs(window.channels - signals) ** 2
    ratios = np.exp(np.sum(2 / (bands.DURATION * design_spectrum(window)) * gains, axis=(1, 2)))
    none, one = target.count_probabilities(0)
    evidence = none + one * ratios.mean()
    error = np.hypot(result.log_evidence_error, one * ratios.std() / 200 / evidence)
    assert error < 0.15 and abs(np.log(evidence)) > 0.5
    assert result.log_evidence == pytest.approx(np.log(evidence), abs=3.5 * error)
