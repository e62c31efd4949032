"""Simulation, matches, the catalogue and its scoring, on draws whose sources are known."""

import numpy as np
import pytest

from globalfit.lisa.catalog import align_angles, make_catalog
from globalfit.lisa.comparison import compare_tables
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.residual import check_residuals, subtract
from globalfit.lisa.simulation import simulate
from globalfit.lisa.tables import PARAMETER_NAMES, parameter_rows, read_binaries, select
from globalfit.lisa.waveform import band_signal

FMIN, FMAX = 4.000e-3, 4.010e-3
SOURCES = np.array(
    [
        (4.0010e-3, 1e-16, 4e-23, -0.1, 0.001, 0.8, 0.001, 6.28),  # every angle on its seam
        (4.0040e-3, 2e-16, 3e-23, 0.4, 4.9, 1.1, 1.3, 2.5),
        (4.00401e-3, 5e-17, 3e-23, -0.6, 4.2, 0.6, 2.2, 4.0),  # in the same bin as the last
        (4.0080e-3, 1e-16, 2e-23, 0.9, 5.5, 2.3, 0.9, 5.5),
        (4.0104e-3, 1e-16, 5e-23, 0.2, 1.0, 1.0, 1.0, 1.0),  # in the padding
    ]
)
WIDTHS = np.array([3e-10, 1e-17, 1e-24, 0.01, 0.004, 0.03, 0.03, 0.05])


def as_table(rows, **columns):
    return dict(zip(PARAMETER_NAMES, np.transpose(rows), strict=True)) | columns


@pytest.fixture(scope="module")
def simulation():
    return simulate(as_table(SOURCES), fmin=3.99e-3, fmax=4.02e-3)


@pytest.fixture(scope="module")
def product(simulation):
    return InnerProduct(simulation.data.duration, 1, simulation.data.first_bin, simulation.psd)


def scattered_draws(rng):
    """Axes [draw, slot, parameter], with the angles folded as a sampler folds them."""
    draws = SOURCES + WIDTHS * rng.standard_normal((400, *SOURCES.shape))
    draws[..., 6:] += rng.integers(2, size=(400, len(SOURCES), 1)) * np.array([np.pi / 2, np.pi])
    draws[..., [4, 6, 7]] %= np.array([2, 1, 2]) * np.pi
    return np.concatenate([draws, np.full((400, 1, 8), np.nan)], axis=1)


def catalog_of(draws, simulation, rng):
    shuffled = np.array([rng.permutation(draw) for draw in draws]).reshape(2, 200, -1, 8)
    return make_catalog(shuffled, rng.random((2, 200)), simulation.data, simulation.psd, FMIN, FMAX)


def test_matches_and_snr_equal_plain_sums_over_the_band(simulation, product):
    data = simulation.data
    plain = np.array(
        [band_signal(row[None], data.duration, data.first_bin, data.bins) for row in SOURCES]
    )
    gram = 4 / data.duration * np.einsum("ack,bck->ab", plain / simulation.psd, plain.conj()).real
    snr = np.sqrt(np.diag(gram))
    vectors, measured = product.unit_vectors(SOURCES)
    np.testing.assert_allclose(measured, snr, rtol=2e-3)
    match = (vectors @ vectors.conj().T).real.toarray()
    np.testing.assert_allclose(match, gram / np.outer(snr, snr), atol=3e-3)


def test_simulated_snr_agrees_with_the_independent_truth(shared):
    truth = read_binaries(shared / "data/lisa_true_binaries.csv")
    truth = select(truth, (truth["Frequency"] > 9e-3) & (truth["Frequency"] < 9.5e-3))
    simulated = simulate(truth, years=31457280 / 31558149.76, fmin=8.9e-3, fmax=9.6e-3)
    assert truth["snr"].size > 10
    np.testing.assert_allclose(simulated.binaries["snr"], truth["snr"], rtol=5e-3)


def test_residual_check_passes_noise_and_fails_what_is_not(simulation):
    noise = subtract(simulation.data, SOURCES)
    assert check_residuals([noise], simulation.psd).consistent
    assert not check_residuals([noise], 1.15 * simulation.psd).consistent
    missed = subtract(simulation.data, SOURCES[:-1])
    rescaled = simulation.psd * np.mean(missed.periodogram / simulation.psd)
    assert not check_residuals([missed], rescaled).consistent


def test_catalogue_recovers_sources_probabilities_and_intervals(simulation):
    rng = np.random.default_rng(1)
    draws = scattered_draws(rng)
    draws[:160, 3] = np.nan
    strays = SOURCES[3] + rng.random((200, 8)) * [-7e-6, 0, -1.5e-23, -2, -5, -2, 2, -5]
    draws[::2, 5] = strays
    catalog = catalog_of(draws, simulation, rng)
    table = catalog.table
    np.testing.assert_allclose(table["Frequency"], SOURCES[:4, 0], atol=2e-9, rtol=0)
    np.testing.assert_allclose(table["probability"], [1, 1, 1, 0.6], atol=0.006)
    for name, width in zip(PARAMETER_NAMES, WIDTHS, strict=True):
        spans = table[f"{name}_upper"] - table[f"{name}_lower"]
        np.testing.assert_allclose(spans, 3.29 * width, rtol=0.2)
        centres = (table[f"{name}_upper"] + table[f"{name}_lower"]) / 2
        assert np.all(np.abs(table[name] - centres) < 5 * width)
    assert all((draws == row).all(axis=2).any() for row in parameter_rows(table))
    assert check_residuals([catalog.residual], simulation.psd).consistent
    typical = [subtract(simulation.data, draw[:5]).periodogram for draw in draws[200:220]]
    assert np.sum(catalog.residual.periodogram) < np.sum(typical, axis=(1, 2)).min()


def test_source_split_in_two_in_some_draws_is_listed_once(simulation):
    rng = np.random.default_rng(2)
    draws = scattered_draws(rng)
    draws[:120, 0, 2] /= 2
    draws[:120, 5] = draws[:120, 0]
    table = catalog_of(draws, simulation, rng).table
    assert table["probability"].tolist() == [1, 1, 1, 1]
    assert table["Amplitude"][0] > 3.5e-23


def test_probability_counts_only_the_draws_that_match_the_row(simulation):
    rng = np.random.default_rng(5)
    draws = scattered_draws(rng)
    draws[:120, 3, 7] += np.arccos(0.62)
    table = catalog_of(draws, simulation, rng).table
    assert table["presence"].tolist() == [1, 1, 1, 1]
    np.testing.assert_allclose(table["probability"], [1, 1, 1, 0.7], atol=0.02)


def test_empty_draws_give_an_empty_catalogue(simulation):
    catalog = catalog_of(np.full((400, 2, 8), np.nan), simulation, np.random.default_rng(3))
    assert {values.size for values in catalog.table.values()} == {0}
    np.testing.assert_array_equal(catalog.residual.channels, simulation.data.channels)


def test_aligning_angles_changes_no_waveform(simulation):
    rows = scattered_draws(np.random.default_rng(4))[:20, 0]
    aligned = align_angles(rows, rows[0])
    assert np.ptp(rows[:, 6]) > 1 and np.ptp(aligned[:, 4:], axis=0).max() < 0.4
    signals = [band_signal(r, 3e7, 120000, 100) for r in (rows, aligned)]
    np.testing.assert_allclose(*signals, atol=1e-4 * np.abs(signals[0]).max())


def test_scores_count_misses_false_rows_and_duplicates(product):
    wrong_phase = SOURCES[3] + np.array([0, 0, 0, 0, 0, 0, 0, np.pi / 2])
    rows = [SOURCES[0], SOURCES[0] + WIDTHS, SOURCES[1], SOURCES[2], wrong_phase]
    names = np.array(list("abcde"), object)
    catalog = as_table(rows, Name=names, snr=np.ones(5), probability=np.array([1, 1, 1, 0.3, 1]))
    comparison = compare_tables(
        catalog, as_table(SOURCES), product, (FMIN, FMAX), min_match=0.8, min_snr=10
    )
    scores = comparison.scores
    assert (scores.loud, scores.found, scores.completeness) == (4, 2, 0.5)
    assert (scores.confident, scores.genuine, scores.purity, scores.duplicates) == (4, 2, 0.5, 1)
    matches = comparison.matches
    paired = dict(zip(matches["Name"], matches["true_frequency"], strict=True))
    assert [paired[name] for name in ("a", "c", "d", "")] == SOURCES[:4, 0].tolist()
    assert np.isnan([paired["b"], paired["e"]]).all()


def test_scores_of_an_empty_catalogue_or_truth_are_undefined(product):
    nothing = as_table(np.empty((0, 8)), Name=np.empty(0, object))
    nothing |= {"snr": np.empty(0), "probability": np.empty(0)}
    limits = {"min_match": 0.8, "min_snr": 10}
    scores = compare_tables(nothing, as_table(SOURCES), product, (FMIN, FMAX), **limits).scores
    assert (scores.completeness, scores.purity) == (0, None)
    scores = compare_tables(nothing, nothing, product, (FMIN, FMAX), **limits).scores
    assert (scores.completeness, scores.purity) == (None, None)
