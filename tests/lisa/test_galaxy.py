"""The built-in population, its summed signal, and simulations that use it."""

import numpy as np
import pytest

from globalfit.lisa import Galaxy, galaxy, mbhb, read_binaries, read_data, simulate
from globalfit.lisa.foreground import snr_ceiling, sum_population
from globalfit.lisa.instrument import (
    ROBSON_CORNISH,
    YEAR,
    instrument_psd,
    michelson_response,
)
from globalfit.lisa.residual import subtract
from globalfit.lisa.simulation import instrument_noise, truth_paths
from globalfit.lisa.sky import CENTRE, POLE
from globalfit.lisa.tables import concatenate, parameter_rows, select
from globalfit.lisa.waveform import band_signal


def between(fmin, fmax, seed=0):
    return concatenate([batch() for batch in Galaxy(seed).batches(fmin, fmax, YEAR)])


@pytest.mark.parametrize(
    "fmin, fmax, expected",
    [
        (1e-3, 1.0, 150_000),
        (3.00e-4, 3.01e-4, 150_000 * (0.300 ** (-8 / 3) - 0.301 ** (-8 / 3))),
        # Continuous at 0.3 mHz, where there are 33,050 binaries in a microhertz.
        (0.0, 1.001e-4, 3305 * 3**2.18),
    ],
)
def test_counts_follow_the_power_laws(fmin, fmax, expected):
    assert between(fmin, fmax)["Frequency"].size == pytest.approx(expected, rel=0.01)


def test_binaries_lie_in_a_disc_and_bulge_and_radiate():
    table = Galaxy().draw(500)
    f, drift, amplitude, latitude, longitude = parameter_rows(table).T[:5]
    mass = (5 / 96 * drift / np.pi ** (8 / 3) / f ** (11 / 3)) ** 0.6
    assert np.median(mass) / 4.9255e-6 == pytest.approx(0.27, rel=0.02)
    kpc = 2 * mass ** (5 / 3) * (np.pi * f) ** (2 / 3) / amplitude / 1.02927e11
    ring = kpc * np.cos(latitude)
    place = np.column_stack(
        [ring * np.cos(longitude), ring * np.sin(longitude), kpc * np.sin(latitude)]
    )
    np.testing.assert_allclose(place.mean(axis=0), 8.2 * np.array(CENTRE), atol=0.12)
    thickness = 0.75 * (0.3 * np.pi) ** 2 / 12 + 0.25 * 0.5**2
    assert np.var(place @ POLE) == pytest.approx(thickness, rel=0.06)


def test_a_seed_gives_the_same_binaries_in_any_band():
    wide, narrow = between(1.5e-3, 3e-3), between(1.7e-3, 1.8e-3)
    inside = select(wide, (wide["Frequency"] >= 1.7e-3) & (wide["Frequency"] <= 1.8e-3))
    np.testing.assert_array_equal(parameter_rows(inside), parameter_rows(narrow))
    assert not np.isin(between(1.7e-3, 1.8e-3, seed=1)["Frequency"], narrow["Frequency"]).any()


@pytest.mark.parametrize("channels", ["X", "AE"])
def test_batches_add_up_to_the_plain_sum(monkeypatch, channels):
    monkeypatch.setattr(galaxy, "BATCH_SIZE", 50)
    table = concatenate([Galaxy().draw(index) for index in range(400, 440)])
    noise = instrument_noise(1, 2.03e-3, 2.15e-3, channels=channels)
    batches = galaxy.Catalogue(table).batches(0, 1, YEAR)
    summed, threaded = (sum_population(batches, noise, 3, workers=count) for count in (1, 2))
    np.testing.assert_array_equal(summed.signal, threaded.signal)

    rows, bins = parameter_rows(table), noise.psd.shape[1]
    plain = band_signal(rows, YEAR, noise.first_bin, bins, channels=channels, mismatch=1e-8)
    error = np.sum(np.abs(summed.signal - plain) ** 2) / np.sum(np.abs(plain) ** 2)
    assert error < 1e-3 and summed.count == 2000
    snr = noise.snr(rows)
    assert 100 < np.sum(snr > 3) < 1900 and np.all(snr < snr_ceiling(table, noise))
    np.testing.assert_array_equal(summed.bright["Frequency"], np.sort(rows[snr > 3, 0]))


def test_simulated_galaxy_is_like_the_independent_one(shared):
    ours = simulate(galaxy=True, fmin=0.7e-3, fmax=1.5e-3, workers=1)
    theirs = read_data(shared / "data/lisa_galaxy.h5").band(0.7e-3, 1.5e-3)
    levels = [np.median(data.periodogram) for data in (ours.data, theirs)]
    assert levels[0] / levels[1] == pytest.approx(1, abs=0.05)
    counts = [
        np.sum((table["snr"] > 3) & (abs(table["Frequency"] - 1.1e-3) < 0.4e-3))
        for table in (ours.binaries, read_binaries(shared / "data/lisa_true_binaries.csv"))
    ]
    assert abs(counts[0] - counts[1]) < 4 * np.sqrt(sum(counts))


def test_the_truth_beside_the_data_explains_them(tmp_path):
    known = select(between(8.1e-3, 8.2e-3, seed=5), slice(1))
    known |= {"Name": np.array(["known"], object), "FrequencySecondDerivative": np.array([1e-23])}
    merger = mbhb.Merger(5e5, 3e5, 0.6, -0.3, 3e4, 1e7, 0.4, 2.0, 1.0, 0.5, 1.3)
    mergers = dict(zip(mbhb.PARAMETER_NAMES, np.array([merger]).T, strict=True))
    band = {"fmin": 8e-3, "fmax": 8.3e-3, "noise": False, "tdi_generation": 2}
    simulate(known, mbhb=mergers, galaxy=True, **band).save(path := tmp_path / "data.h5")

    data, (binaries_path, _, mergers_path) = read_data(path), truth_paths(path)
    binaries, mergers = read_binaries(binaries_path), mbhb.read_mergers(mergers_path)
    assert binaries["Name"][0] == "known" and binaries["snr"].size > 50
    signal = mbhb.merger_signal(mergers, YEAR, data.first_bin, data.bins, tdi_generation=2)
    weight = 4 / (YEAR * instrument_psd(data.frequency, tdi_generation=2))
    left = subtract(data, parameter_rows(binaries)).channels - signal
    assert np.sum(weight * np.abs(left) ** 2) < 20 < mergers["snr"][0] ** 2
    assert np.sum(weight * np.abs(signal) ** 2) == pytest.approx(mergers["snr"][0] ** 2, 1e-3)

    simulate(known, **band).save(path)
    assert not mergers_path.exists()


def test_the_papers_instrument():
    frequency = np.array([1e-3, 2e-3, 1e-2])
    x, a = (
        instrument_psd(frequency, ROBSON_CORNISH, channel=c) / michelson_response(frequency, c)
        for c in "XA"
    )
    np.testing.assert_allclose(x, [3.7418e-39, 2.4454e-40, 1.4563e-41], rtol=1e-4)
    np.testing.assert_allclose(a / x, [1.0, 0.9999, 0.9562], rtol=1e-4)
