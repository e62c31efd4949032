import h5py
import lal
import numpy as np
import pytest

from globalfit.errors import InputError
from globalfit.lisa import mbhb, read_data
from globalfit.lisa.instrument import instrument_psd
from globalfit.lisa.orbits import ARM_TIME, YEAR
from globalfit.tables import write_table

MERGER = mbhb.Merger(1e6, 4e5, 0.6, -0.3, 3e4, 1e7, 0.4, 2.0, 1.0, 0.5, 1.3)
ROW = dict(zip(mbhb.PARAMETER_NAMES, MERGER, strict=True))


def referred_to_peak(row, peak):
    """The reference file gives the time and the phase at the amplitude's peak."""
    mass1, mass2, chi1, chi2, distance, phase, _, tilt, longitude, latitude, angle, time = row
    distance /= 1e6 * lal.PC_SI
    merger = mbhb.Merger(mass1, mass2, chi1, chi2, distance, 0, latitude, longitude, tilt, angle, 0)
    (strain,), (lag,) = mbhb.phenomd(merger, np.array([peak]))
    offset = np.angle(strain) + 2 * np.pi * peak * lag
    return merger._replace(time=time - lag, phase=-phase - offset / 2), lag


@pytest.mark.parametrize("index", range(6))
def test_waveform_agrees_with_the_reference(shared, index):
    reference = np.load(shared / "reference/mbhb_waveforms.npz")
    row, frequency = reference["params"][index], reference["f"][index]
    merger, lag = referred_to_peak(row, reference["f_peak"][index])
    assert abs(lag) < 55 * (row[0] + row[1]) * lal.MTSUN_SI
    weight = np.sqrt(np.gradient(frequency) / reference["psd_A"][index])
    expected = weight * np.array([reference[name][index] for name in "AE"])
    error = weight * mbhb.merger_waveform(merger, frequency) - expected
    # Half the squared relative error is the mismatch, with the amplitude's error counted too.
    mismatch = np.sum(np.abs(error) ** 2) / np.sum(np.abs(expected) ** 2) / 2
    assert mismatch < 1e-5


def test_true_mergers_leave_nothing_in_the_year(shared):
    year, galaxy = (read_data(shared / f"data/lisa_{name}.h5") for name in ("year", "galaxy"))
    some_bins = slice(0, 300_000, 7)
    frequency = year.frequency[some_bins]
    # The two files share their Galaxy, so their difference is the mergers and two draws of noise.
    weight = 1 / np.sqrt(year.duration * instrument_psd(frequency))
    mergers = mbhb.mergers_of(mbhb.read_mergers(shared / "data/lisa_true_mbhb.csv"))
    signals = np.array([weight * mbhb.merger_waveform(merger, frequency) for merger in mergers])
    difference = weight * (year.channels - galaxy.channels)[:, some_bins]
    units = signals.conj() / np.linalg.norm(signals, axis=(1, 2), keepdims=True)
    assert np.abs(np.tensordot(units, difference)).min() > 40
    assert np.abs(np.tensordot(units, difference - signals.sum(axis=0))).max() < 4


def test_signal_holds_only_what_is_emitted_during_the_data():
    frequency = np.geomspace(2e-5, 4e-2, 300)
    _, time = mbhb.phenomd(MERGER, frequency)
    end = MERGER.time - 3600
    present = mbhb.merger_waveform(MERGER, frequency, end)[0] != 0
    assert time[0] < 0 and np.array_equal(present, (time >= 0) & (time <= end))
    assert mbhb.merger_waveform(MERGER, frequency)[0, -1] == 0


def test_sum_over_bins_generations_and_channels():
    table = {name: np.array([value, value]) for name, value in ROW.items()}
    frequency = (40_000 + np.arange(10_000)) / YEAR
    first = mbhb.merger_waveform(MERGER, frequency, channels="XAE")
    second = mbhb.merger_signal(table, YEAR, 40_000, 10_000, tdi_generation=2)
    factor = 1 - np.exp(-8j * np.pi * frequency * ARM_TIME)
    np.testing.assert_allclose(second, 2 * factor * first[1:], rtol=1e-9)
    # T is all but empty for long waves.
    np.testing.assert_allclose(first[0], first[2] / 6**0.5 - first[1] / 2**0.5, rtol=0.01)


@pytest.mark.parametrize("layout", ["text", "sangria", "radler"])
def test_challenge_angles_become_aligned_spins_and_orientation(tmp_path, layout):
    row = {n: x for n, x in ROW.items() if n not in ("Chi1", "Chi2", "Inclination", "Polarization")}
    # Here k = -x, u = -y and v = z; the orbital axis is (-1/2, -3/4, sqrt(3)/4).
    row |= {"EclipticLatitude": 0.0, "EclipticLongitude": 0.0, "Mass1": 4e5, "Mass2": 1e6}
    row |= {"Spin1": 0.6, "PolarAngleOfSpin1": 2 * np.pi / 3, "Spin2": 0.6, "PolarAngleOfSpin2": 0}
    row["InitialPolarAngleL"] = np.arccos(3**0.5 / 4)
    row["InitialAzimuthalAngleL"] = np.arctan2(-0.75, -0.5)
    path = tmp_path / "mergers"
    if layout == "text":
        write_table(path, {name: [value] for name, value in row.items()})
    else:
        with h5py.File(path, "w") as file:
            if layout == "sangria":
                file["sky/mbhb/cat"] = np.rec.fromrecords([list(row.values())], names=list(row))
            else:
                group = file.create_group("H5LISA/GWSources/MBHB-0")
                group.update(row | {"Distance": 30.0})
                group["Distance"].attrs["Units"] = "Gpc"
    expected = MERGER._replace(latitude=0, longitude=0, inclination=np.pi / 3)
    (merger,) = mbhb.mergers_of(mbhb.read_mergers(path))
    np.testing.assert_allclose(merger, expected._replace(polarisation=np.pi / 6))


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"Mass1": 2e36}, "Mass1 of merger 1.*solar masses"),
        ({"Mass2": 10}, "mass ratio of merger 1"),
        ({"Chi1": 1.2}, "Chi1 of merger 1"),
        ({"Distance": 1e27}, "Mpc"),
        ({"Distance": None, "Distance (Gpc)": 30}, "convert it to Mpc"),
        ({"Chi2": None}, "needs Chi2, or Spin2 and PolarAngleOfSpin2"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, change, cause):
    row = {name: [value] for name, value in (ROW | change).items() if value is not None}
    write_table(tmp_path / "t.csv", row)
    with pytest.raises(InputError, match=cause):
        mbhb.read_mergers(tmp_path / "t.csv")


def test_waveform_refuses_what_the_model_does_not_cover():
    with pytest.raises(InputError, match="spins"):
        mbhb.merger_waveform(MERGER._replace(chi1=1.1), [1e-3])
    with pytest.raises(InputError, match="positive"):
        mbhb.merger_waveform(MERGER, [0.0, 1e-3])
