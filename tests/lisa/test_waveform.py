import numpy as np
import pytest

from globalfit.errors import InputError
from globalfit.lisa import instrument
from globalfit.lisa.fourier import (
    bit_reversal,
    join_complex,
    split_complex,
    transform,
    twiddle_factors,
)
from globalfit.lisa.orbits import ARM_TIME, LIGHT_SPEED, YEAR, spacecraft_positions
from globalfit.lisa.waveform import band_signal, binary_templates, occupied_bins, to_rows, to_shapes


@pytest.fixture(scope="module")
def reference(shared):
    return dict(np.load(shared / "reference" / "gb_waveforms.npz"))


def reference_row(reference, index):
    amplitude, f, fdot, fddot, phase, inclination, psi, longitude, latitude = reference["params"][
        index
    ]
    return [f, fdot, amplitude, latitude, longitude, inclination, psi, -phase, fddot]


def random_rows(rng, count, lowest=3e-4, highest=0.028):
    frequency = lowest * (highest / lowest) ** rng.random(count)
    return np.column_stack(
        [
            frequency,
            rng.uniform(-2e-7, 8e-7, count) * frequency ** (11 / 3),
            10 ** rng.uniform(-23, -22, count),
            np.arcsin(rng.uniform(-1, 1, count)),
            rng.uniform(0, 2 * np.pi, count),
            np.arccos(rng.uniform(-1, 1, count)),
            rng.uniform(0, np.pi, count),
            rng.uniform(0, 2 * np.pi, count),
        ]
    )


def error_power(signal, truth):
    return np.sum(np.abs(signal - truth) ** 2) / np.sum(np.abs(truth) ** 2)


def link_by_link(row, duration, first_bin, bins, generation=1, samples=2**15):
    """X, A and E from the definitions, with every delay exact and a plain Fourier sum."""
    f, fdot, amplitude, latitude, longitude, inclination, psi, phase = row
    time = (np.arange(samples) + 0.5) * duration / samples
    sin, cos = np.sin, np.cos
    k = -np.array([cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)])
    u = np.array([sin(longitude), -cos(longitude), 0])
    v = np.array([-sin(latitude) * cos(longitude), -sin(latitude) * sin(longitude), cos(latitude)])
    plus, cross = -amplitude * (1 + cos(inclination) ** 2), 2j * amplitude * cos(inclination)
    tensor = (plus * cos(2 * psi) - cross * sin(2 * psi)) * (np.outer(u, u) - np.outer(v, v))
    tensor += (plus * sin(2 * psi) + cross * cos(2 * psi)) * (np.outer(u, v) + np.outer(v, u))
    craft = spacecraft_positions(time) / LIGHT_SPEED

    def wave(t):
        return np.exp(2j * np.pi * (f * t + fdot * t**2 / 2) - 1j * phase)

    def link(receiver, sender, delays):
        t, n = time - delays * ARM_TIME, (craft[:, receiver] - craft[:, sender]) / ARM_TIME
        change = wave(t - ARM_TIME - craft[:, sender] @ k) - wave(t - craft[:, receiver] @ k)
        return np.sum(n @ tensor * n, axis=1) * change / (2 * (1 - n @ k))

    def michelson(a, b, c):
        terms = {0: 1, 2: -1} if generation == 1 else {0: 1, 2: -1, 4: -1, 6: 1}
        return sum(
            sign * (link(a, c, d) + link(c, a, d + 1) - link(a, b, d) - link(b, a, d + 1))
            for d, sign in terms.items()
        )

    x, y, z = michelson(0, 1, 2), michelson(1, 2, 0), michelson(2, 0, 1)
    channels = np.array([x, (z - x) / np.sqrt(2), (x - 2 * y + z) / np.sqrt(6)])
    spectrum = np.fft.fft(channels * np.exp(-2j * np.pi * first_bin * time / duration))[:, :bins]
    return spectrum * np.exp(-1j * np.pi * np.arange(bins) / samples) * duration / (2 * samples)


@pytest.mark.parametrize("size", [16, 32, 256])
def test_the_transform_is_numpys(size):
    series = np.random.default_rng(size).normal(size=(size, 2)) @ [1, 1j]
    rows = split_complex(np.array([series[bit_reversal(size)], np.zeros(size)]))
    row = transform(twiddle_factors(size), rows, 0, 2)
    assert np.allclose(join_complex(rows)[row // 2], np.fft.fftshift(np.fft.fft(series)))


def test_orbits_and_noise_match_the_reference(reference):
    assert np.allclose(spacecraft_positions(reference["orbit_t"]), reference["orbit_xyz"], atol=1)
    for name, levels in (("scirdv1", instrument.SCIRD), ("sangria", instrument.SANGRIA)):
        for channel, generation in (("X", 1), ("A", 1), ("X", 2), ("A", 2)):
            spectrum = instrument.instrument_psd(
                reference["grid_f"], levels, channel=channel, tdi_generation=generation
            )
            expected = reference[f"grid_psd_{channel}{generation}_{name}"]
            assert np.allclose(spectrum, expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize("mismatch", [1e-2, 1e-4, 1e-6, 1e-9])
def test_waveforms_match_the_reference_as_closely_as_asked(reference, mismatch):
    for index, duration in enumerate(reference["T"]):
        row, first_bin = reference_row(reference, index), reference["start_bin"][index]
        expected = np.array([reference["A_causal"][index], reference["E_causal"][index]], complex)
        signal = band_signal([row], duration, first_bin, 1024, mismatch=mismatch)
        assert error_power(signal, expected) < mismatch


@pytest.mark.parametrize(("generation", "years"), [(1, 1.0), (2, 0.3), (2, 2.5)])
def test_waveforms_match_a_link_by_link_sum(generation, years):
    rows, duration = random_rows(np.random.default_rng(generation), 3, highest=0.02), years * YEAR
    first, stop = occupied_bins(rows, duration)
    bins = (stop - first).max() + 200
    signals = binary_templates(
        rows, duration, first - 100, bins, tdi_generation=generation, channels="XAE", mismatch=1e-8
    )
    for row, start, signal in zip(rows, first - 100, signals, strict=True):
        assert error_power(signal, link_by_link(row, duration, start, bins, generation)) < 2e-8


def test_a_band_is_the_sum_of_its_binaries_and_of_tails_from_outside():
    rows = random_rows(np.random.default_rng(3), 40, 3.99e-3, 4.02e-3)
    first_bin = round(4e-3 * YEAR)
    whole = binary_templates(rows, YEAR, first_bin - 1003, 2500, mismatch=1e-9).sum(axis=0)
    band = band_signal(rows, YEAR, first_bin, 301, mismatch=1e-9)
    assert error_power(band, whole[:, 1003:1304]) < 1e-20


def test_occupied_bins_hold_nearly_all_the_power():
    for row in random_rows(np.random.default_rng(4), 20):
        (first,), (stop,) = occupied_bins([row], YEAR)
        power = np.sum(np.abs(band_signal([row], YEAR, first - 2000, stop - first + 4000)) ** 2, 0)
        assert power[2000:-2000].sum() > 0.95 * power.sum()


def test_circular_amplitudes_convert_back_to_the_same_binary():
    rows = random_rows(np.random.default_rng(5), 50)
    rows[:, 6] /= 2
    assert np.allclose(to_rows(*to_shapes(rows, YEAR), YEAR), rows, rtol=1e-7, atol=0)


@pytest.mark.parametrize(
    ("column", "value", "message"), [(0, np.nan, "finite"), (0, -1, "positive"), (1, 1e-9, "Hz/s")]
)
def test_impossible_binaries_are_refused(column, value, message):
    rows = random_rows(np.random.default_rng(6), 2)
    rows[0, column] = value
    with pytest.raises(InputError, match=message):
        band_signal(rows, YEAR, 1000, 64)
