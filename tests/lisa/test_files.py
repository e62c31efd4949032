import h5py
import numpy as np
import pytest

from globalfit.errors import InputError
from globalfit.lisa.data import MAX_BINS, LisaData, read_data, write_data
from globalfit.lisa.tables import PARAMETER_NAMES, parameter_rows, read_binaries
from globalfit.tables import write_table

DATA = LisaData(4000, 1e6, 2, 1e-18 * np.exp(1j * np.arange(200.0).reshape(2, 100)))


@pytest.fixture
def path(tmp_path):
    write_data(tmp_path / "data.h5", DATA)
    return tmp_path / "data.h5"


def test_round_trip_and_band(path):
    data = read_data(path)
    assert (data.first_bin, data.duration, data.tdi_generation) == (4000, 1e6, 2)
    np.testing.assert_array_equal(data.channels, DATA.channels)
    band = data.band(4.01e-3, 4.0205e-3)
    assert (band.first_bin, band.bins) == (4010, 11)
    np.testing.assert_array_equal(band.channels, DATA.channels[:, 10:21])


def test_single_precision_is_widened_before_squaring(shared):
    band = read_data(shared / "data/lisa_galaxy.h5").band(25e-3, 25.1e-3)
    assert band.channels.dtype == np.complex128
    truth = np.loadtxt(shared / "data/lisa_true_instrument.csv", delimiter=",", skiprows=1)
    level = band.periodogram[0].mean()
    assert level / np.interp(25.05e-3, truth[:, 0], truth[:, 1]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("A", np.where(np.arange(100) == 7, np.nan, 1j), "A holds NaN.*0.004007 Hz"),
        ("E", np.zeros(100, complex), "E is zero"),
        ("E", np.ones(100), "E must be complex"),
        ("E", np.ones(99, complex), "shape"),
        ("E", None, "E is missing"),
        ("frequency", None, "no LISA data layout.*holds A, E"),
        ("frequency", DATA.frequency * 1e3, "mHz"),
        ("frequency", np.geomspace(4e-3, 4.1e-3, 100), "consecutive multiples"),
        ("duration", None, "duration is missing"),
        ("duration", "a year", "duration must be"),
        ("tdi_generation", 3, "1 or 2"),
        ("units", "Hz", "units must be"),
    ],
)
def test_bad_files_are_refused_with_the_cause(path, name, value, cause):
    with h5py.File(path, "r+") as file:
        place = file if name in file else file.attrs
        del place[name]
        if value is not None:
            place[name] = value
    with pytest.raises(InputError, match=cause):
        read_data(path)


def test_truncated_and_oversized_files_are_refused(path):
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        read_data(path)
    with h5py.File(path, "w") as file:
        file.create_dataset("frequency", (MAX_BINS + 1,), float, chunks=True)
    with pytest.raises(InputError, match="the limit is"):
        read_data(path)


def write_series(path, layout, time):
    """A tone in bin 300 of X alone, at phase 0.7 when t = 0."""
    x = np.cos(2 * np.pi * 300 * time / 20480 + 0.7)
    columns = [time, x, np.full_like(x, 1.0), np.full_like(x, 2.0)]
    with h5py.File(path, "w") as file:
        if layout == "sangria":
            file["obs/tdi"] = np.rec.fromarrays(columns, names="t,X,Y,Z")[:, None]
        else:
            file["H5LISA/PreProcess/TDIdata"] = np.column_stack(columns)


@pytest.mark.parametrize("layout, start", [("sangria", 0.0), ("radler", 10.0)])
def test_time_series_gives_the_untapered_transform_about_time_zero(path, layout, start):
    write_series(path, layout, start + 5.0 * np.arange(4096))
    data = read_data(path)
    expected = np.zeros_like(data.channels)
    expected[:, 300 - data.first_bin] = 10240 * np.exp(0.7j) * np.array([-(2**-0.5), 6**-0.5])
    assert (data.duration, data.tdi_generation) == (20480, 1)
    np.testing.assert_allclose(data.channels, expected, atol=1e-7)


@pytest.mark.parametrize(
    "time, cause",
    [(np.delete(np.arange(4097.0), 9), "no gap"), (1e4 + np.arange(4096.0), "starts at t = 10000")],
)
def test_gaps_and_late_starts_are_refused(path, time, cause):
    write_series(path, "sangria", time)
    with pytest.raises(InputError, match=cause):
        read_data(path)


@pytest.mark.parametrize("name", ["ldc_vgb_catalogue.h5", "ldc_vgb_catalogue_radler.h5"])
def test_challenge_catalogues_agree_with_the_text_table(shared, name):
    text, table = (read_binaries(shared / "data" / n) for n in ("verification_binaries.csv", name))
    expected, rows = parameter_rows(text), parameter_rows(table)[:, :8]
    # The Radler file has a few other amplitudes and derivatives.
    same = np.isclose(rows[rows[:, 0].argsort()], expected[expected[:, 0].argsort()], atol=0)
    assert same[:, [0, 3, 4, 5, 6, 7]].all() and np.sum(~same) <= (5 if "radler" in name else 0)
    assert "AM_CVn" in table["Name"].tolist()


@pytest.mark.parametrize(
    "name, value, cause",
    [("Frequency", 4.0, "not mHz"), ("Inclination", 60.0, "not degrees"), ("Amplitude", -22, "0")],
)
def test_catalogue_in_the_wrong_units_is_refused(tmp_path, name, value, cause):
    row = dict(zip(PARAMETER_NAMES, [4e-3, 0, 1e-22, 0.1, 1, 1, 1, 1], strict=True)) | {name: value}
    write_table(tmp_path / "t.csv", {key: [entry] for key, entry in row.items()})
    with pytest.raises(InputError, match=f"{name} of binary 1.*{cause}"):
        read_binaries(tmp_path / "t.csv")
