"""The burst command from end to end, on short segments that converge in a moment."""

import csv
import json

import numpy as np
import pytest
from gwpy.timeseries import TimeSeries
from ligo.skymap.io import read_sky_map

from globalfit.cli import execute
from globalfit.run_folder import open_run

START, RATE, LEVEL = 1_200_000_000, 1024, 2e-42 / 1024
SIGNAL, GLITCH, QUIET = START + 4, START + 8, START + 12
CONFIG = """
[sampler]
effective_samples = 60
r_hat = 1.1
[model]
duration = 2
sample_rate = 512
[model.priors]
max_wavelets = 4
window = 0.25
[model.noise]
max_lines = 3
"""


def pulse(times, centre, snr):
    shape = np.exp(-(((times - centre) / 0.015) ** 2)) * np.cos(2 * np.pi * 110 * (times - centre))
    return snr * shape / np.linalg.norm(shape)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """White noise; a signal of SNR 10 in each detector, 5 ms later in H1; a glitch in L1."""
    folder, times = tmp_path_factory.mktemp("strain"), np.arange(16 * RATE) / RATE
    transients = {"H1": pulse(times, 4.005, 10), "L1": pulse(times, 4, -10) + pulse(times, 8, 20)}
    for seed, (name, values) in enumerate(transients.items()):
        values = 1e-21 * (values + np.random.default_rng(seed).standard_normal(times.size))
        TimeSeries(values, t0=START, sample_rate=RATE, name=f"{name}:STRAIN").write(
            folder / f"{name}.hdf5"
        )
    (folder / "fast.toml").write_text(CONFIG)
    (folder / "psd.txt").write_text(f"1 {LEVEL}\n512 {LEVEL}\n")
    return folder


def burst(inputs, output, *options, detectors=("L1", "H1")):
    files = [inputs / f"{name}.hdf5" for name in detectors]
    arguments = ["burst", *files, "-o", output, "--config", inputs / "fast.toml", *options]
    return execute([str(argument) for argument in arguments])


def test_a_signal_is_found_measured_and_placed(inputs, tmp_path):
    assert burst(inputs, tmp_path / "run", "--gps", SIGNAL) == 0
    run = open_run(tmp_path / "run")
    summary, table = run.summary, run.table("waveform.csv")
    assert summary["verdict"] == "signal"
    assert summary["ln_bayes"]["signal_glitch"]["value"] > 3
    assert summary["snr"]["network"] == pytest.approx(10 * 2**0.5, abs=3)
    assert summary["central_frequency"]["median"] == pytest.approx(110, abs=5)
    assert summary["duration"]["median"] == pytest.approx(0.0075, abs=0.003)
    assert summary["time_delay"]["H1-L1"] == pytest.approx(0.005, abs=0.001)
    truth = pulse(table["time"] - START, 4.005, 1)
    assert table["H1_median"] @ truth / np.linalg.norm(table["H1_median"]) > 0.95
    assert np.median(run.table("psd.csv")["L1_median"]) / LEVEL == pytest.approx(1, abs=0.15)
    assert read_sky_map(str(run.path / "skymap.fits"))[0].sum() == pytest.approx(1)
    assert {"n_wavelets", "n_knots", "ra", "ellipticity"} <= set(run.posterior())
    assert "coherent signal" in run.report.read_text()


def test_a_glitch_is_subtracted_and_bilby_reads_the_spectrum(inputs, tmp_path):
    from bilby.gw.detector import PowerSpectralDensity

    options = ("--gps", GLITCH, "--spectrum-only", "--subtract-glitch", "--fmin", "L1=30")
    assert burst(inputs, tmp_path / "run", *options) == 0
    summary = open_run(tmp_path / "run").summary
    assert "ln_bayes" not in summary and summary["residual_tests"]["L1"]["consistent"]
    cleaned = TimeSeries.read(tmp_path / "run" / "cleaned_L1.hdf5")
    removed = (TimeSeries.read(inputs / "L1.hdf5") - cleaned).value / 1e-21
    assert np.linalg.norm(removed - pulse(np.arange(16 * RATE) / RATE, 8, 20)) < 4.5
    psd = PowerSpectralDensity(psd_file=str(tmp_path / "run" / "psd_L1.txt"))
    assert psd.frequency_array[[0, -1]].tolist() == [30, 256]
    assert psd.power_spectral_density_interpolated(110) / LEVEL == pytest.approx(1, abs=0.25)


def test_nested_sampling_agrees_with_the_ladder_on_a_sampled_spectrum(inputs, tmp_path):
    found, config = [], tmp_path / "one.toml"
    config.write_text(CONFIG.replace("max_wavelets = 4", "max_wavelets = 1"))
    for sampler in ("rjmcmc", "nested"):
        options = ("--gps", SIGNAL, "--models", "glitch", "--sampler", sampler, "--config", config)
        assert burst(inputs, tmp_path / sampler, *options, detectors=["L1"]) == 0
        found.append(open_run(tmp_path / sampler).summary["ln_bayes"]["glitch_noise"])
    ladder, nested = found
    assert abs(ladder["value"] - nested["value"]) < 3 * np.hypot(ladder["error"], nested["error"])


def test_one_detector_cannot_tell_signal_from_glitch(inputs, tmp_path, capsys):
    options = ("--gps", GLITCH, "--noise", inputs / "psd.txt", "--chirplets")
    assert burst(inputs, tmp_path / "run", *options, detectors=["L1"]) == 0
    summary = open_run(tmp_path / "run").summary
    assert set(summary["ln_bayes"]) == {"signal_noise", "glitch_noise"}
    assert "cannot be told apart" in capsys.readouterr().out
    assert "sky_area" not in summary and not (tmp_path / "run" / "skymap.fits").exists()


def test_a_batch_gives_one_table_and_resumes(inputs, tmp_path):
    (tmp_path / "list.csv").write_text(f"My triggers\nname;GPS\na;{GLITCH}\n\nb;{QUIET}\n")
    options = ("--triggers", tmp_path / "list.csv", "--noise", inputs / "psd.txt")
    assert burst(inputs, tmp_path / "runs", *options, "--models", "glitch") == 0
    table = (tmp_path / "runs" / "triggers.csv").read_text()
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["verdict"] for row in rows] == ["glitch", "noise"]
    assert "ln_bayes_signal_noise" not in rows[0]
    summary = tmp_path / "runs" / rows[0]["folder"] / "summary.json"
    written = summary.stat().st_mtime_ns
    assert burst(inputs, tmp_path / "runs", *options, "--models", "glitch") == 0
    assert summary.stat().st_mtime_ns == written


def test_a_stopped_run_says_so_and_resumes_to_the_same_result(inputs, tmp_path):
    options = ("--gps", SIGNAL, "--noise", inputs / "psd.txt", "--models", "signal", "--sky", 1, 0)
    assert burst(inputs, tmp_path / "paused", *options, "--max-time", 0.001) == 3
    stopped = json.loads((tmp_path / "paused" / "summary.json").read_text())
    assert stopped["verdict"] == "unknown" and not stopped["converged"]
    assert burst(inputs, tmp_path / "paused", *options) == 0
    assert burst(inputs, tmp_path / "whole", *options, "--workers", 1) == 0
    paused, whole = (open_run(tmp_path / name).summary for name in ("paused", "whole"))
    assert paused["ln_bayes"] == whole["ln_bayes"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "--gps"),
        (("--gps", START + 100), "outside the H1 data"),
        (("--gps", SIGNAL, "missing.hdf5"), "missing.hdf5 does not exist"),
        (("--gps", SIGNAL, "--event", "GW150914"), "either strain files or --event"),
        (("--gps", SIGNAL, "--fmin", 300), "outside the band"),
        (("--gps", SIGNAL, "--fmin", "V1=30"), "no V1 strain"),
        (("--gps", SIGNAL, "--fmin", "low"), "--fmin"),
        (("--gps", SIGNAL, "--models", "binary"), "models must be among"),
        (("--gps", SIGNAL, "--models", "signal", "--subtract-glitch"), "needs the glitch"),
        (("--gps", SIGNAL, "--sky", 120, 45), "radians"),
        (("--gps", SIGNAL, "--duration", 0.7), "whole number"),
        (("--gps", SIGNAL, "--noise", "H1=psd.txt"), "spectra for H1, but strain for H1, L1"),
    ],
)
def test_bad_input_gives_one_message_and_no_folder(inputs, tmp_path, capsys, options, cause):
    assert burst(inputs, tmp_path / "run", *options) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
