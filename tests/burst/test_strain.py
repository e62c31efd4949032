import gzip
import shutil

import h5py
import numpy as np
import pytest
from gwpy.timeseries import TimeSeries, TimeSeriesDict

from globalfit.burst.segment import condition
from globalfit.burst.settings import BurstSettings
from globalfit.burst.strain import download_event, load_strain
from globalfit.errors import InputError

GPS = 1126259462.42
START = 1126259446


def bins(sources, settings=None, gps=GPS, **options):
    return condition(load_strain(sources, [gps], **options), gps, settings or BurstSettings()).data


def noise(name="H1:Strain", seconds=32, rate=4096, start=START):
    values = 1e-21 * np.random.default_rng(0).standard_normal(seconds * rate)
    return TimeSeries(values, t0=start, sample_rate=rate, name=name, channel=name)


def test_frames_text_and_any_order_give_the_same_bins(event_files, event_strain, tmp_path):
    wanted = bins(event_files)
    assert np.array_equal(bins([path.with_suffix(".gwf") for path in event_files[::-1]]), wanted)
    text = tmp_path / "STRAIN.TXT.GZ"
    with gzip.open(text, "wt", compresslevel=1) as file:
        file.write(
            "# Gravitational wave strain for GW150914_R1 for H1 (see http://losc.ligo.org)\n"
            f"# This file has 4096 samples per second\n# starting GPS {START + 10} duration 12\n"
        )
        np.savetxt(file, event_strain["H1"].value[10 * 4096 : 22 * 4096])
    assert np.array_equal(bins([event_files[1], text]), wanted)


def test_consecutive_pieces_are_joined_and_repeats_refused():
    whole = noise()
    pieces = [whole.crop(START + 16), whole.crop(None, START + 16)]
    assert np.array_equal(bins(pieces), bins({"h1": whole}))
    with pytest.raises(InputError, match="H1 is given twice"):
        bins([whole, whole])


def test_bilby_interferometers_are_read():
    from bilby.gw.detector import get_empty_interferometer

    series, interferometer = noise("L1:Strain", 8, start=START + 12), get_empty_interferometer("L1")
    interferometer.set_strain_data_from_gwpy_timeseries(series)
    assert np.array_equal(bins([interferometer]), bins([series]))


def test_a_tie_between_channels_needs_settling(tmp_path):
    names = ["H1:GDS-CALIB_STRAIN", "H1:DCS-CALIB_STRAIN_C02"]
    both = TimeSeriesDict({name: noise(name, 8, 1024, START + 12) for name in names})
    both[names[1]] *= 2
    both.write(path := str(tmp_path / "two.gwf"))
    with pytest.raises(InputError, match="--channel.*DCS-CALIB"):
        bins([path])
    np.testing.assert_allclose(
        bins([path], channels=names[1:]), 2 * bins([path], channels=names[:1])
    )


def test_only_a_gap_inside_the_segment_is_refused():
    series = noise()
    series.value[13 * 4096 : 14 * 4096] = np.nan
    difference = bins([series]) - bins([noise()])
    assert np.abs(difference).max() < 1e-2 * np.abs(bins([noise()])).std()
    series.value[17 * 4096 : 17 * 4096 + 2048] = np.nan
    with pytest.raises(InputError, match=f"H1 has a gap.*{START + 17}.0000 to {START + 17}.5000"):
        bins([series])


@pytest.mark.parametrize(("rate", "late"), [(1024, 0), (4096, 0), (16384, 0), (4096, 2**-14)])
def test_a_signal_comes_through_conditioning_unchanged(rate, late):
    times = np.arange(16 * rate) / rate + late
    tau, centre = 0.1, 8.3
    pulse = np.exp(-(((times - centre) / tau) ** 2)) * np.cos(2 * np.pi * 22 * (times - centre))
    rumble = 1e3 * np.sin(2 * np.pi * 3.3 * times)
    series = TimeSeries(pulse + rumble, t0=START + late, sample_rate=rate, name="V1:h")
    segment = condition(load_strain([series], [START + 8]), START + 8, BurstSettings())
    phase = -2j * np.pi * segment.frequency * (START - segment.start + centre)
    wanted = (
        np.sqrt(np.pi) * tau / 2 * np.exp(phase - (np.pi * tau * (segment.frequency - 22)) ** 2)
    )
    assert np.abs(segment.data[0] - wanted).max() < 1e-4 * np.abs(wanted).max()


def test_duty_is_the_noise_power_that_the_window_keeps():
    settings = BurstSettings(duration=8, sample_rate=4096, taper=2)
    segment = condition({"H1": noise()}, GPS, settings)
    level = 2 * np.mean(np.abs(segment.data) ** 2) / (segment.duty * segment.duration)
    assert segment.duty == pytest.approx(1 - 0.625 * 4 / 8)
    assert level / (2e-42 / 4096) == pytest.approx(1, abs=0.03)


def test_bad_files_and_times_name_their_cause(event_files, tmp_path):
    for name in ("noise.hdf5", "noise.gwf", "noise.txt", "noise.txt.gz"):
        (tmp_path / name).write_text("not strain\n" * 50)
        with pytest.raises(InputError, match=name):
            bins([tmp_path / name])
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["A"], file["E"] = np.ones(3), np.ones(3)
    with pytest.raises(InputError, match="neither GWOSC strain"):
        bins([tmp_path / "other.h5"])
    shutil.copyfile(event_files[0], tmp_path / "cut.hdf5")
    with open(tmp_path / "cut.hdf5", "r+b") as file:
        file.truncate(500_000)
    with pytest.raises(InputError, match="damaged"):
        bins([tmp_path / "cut.hdf5"])
    for gps, cause in [(1e9, "outside the H1|outside the L1"), (START + 0.3, "inside the H1")]:
        with pytest.raises(InputError, match=cause):
            bins(event_files, gps=gps)
    with pytest.raises(InputError, match="only 32 s"):
        bins(event_files, BurstSettings(duration=64))
    with pytest.raises(InputError, match="sampled at 4096"):
        bins(event_files, BurstSettings(sample_rate=8192))


def test_an_event_is_fetched_through_gwosc_and_gwpy(monkeypatch):
    from gwosc import datasets

    def event_gps(name):
        if name != "GW150914":
            raise ValueError(f"no event dataset found for {name!r}")
        return GPS

    def fetch(detector, start, end, **options):
        return noise(f"{detector}:Strain", rate=options["sample_rate"]).crop(start, end)

    monkeypatch.setattr(datasets, "event_gps", event_gps)
    monkeypatch.setattr(datasets, "event_detectors", lambda name: {"L1", "G1", "H1"})
    monkeypatch.setattr(TimeSeries, "fetch_open_data", fetch)
    strain, gps = download_event("GW150914", 4, 1024)
    assert (list(strain), gps) == (["H1", "L1"], GPS)
    assert np.array_equal(bins(strain)[:1], bins([noise()]))
    with pytest.raises(InputError, match="could not get GW0 from GWOSC"):
        download_event("GW0", 4, 1024)
