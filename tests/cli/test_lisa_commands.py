"""simulate, fit, compare and report, end to end on one small band."""

import json
import re
import shutil

import numpy as np
import pytest

from globalfit.cli import execute
from globalfit.lisa import read_binaries, read_data
from globalfit.lisa.instrument import instrument_psd
from globalfit.lisa.residual import subtract
from globalfit.lisa.tables import parameter_rows
from globalfit.run_folder import open_run

CATALOG = """\
Name,Frequency,FrequencyDerivative,Amplitude,EclipticLatitude,EclipticLongitude,Inclination,\
Polarization,InitialPhase
inside,4.0010e-3,1e-16,4e-23,-0.1,4.65,0.8,0.5,1.0
outside,4.0028e-3,2e-16,6e-23,0.4,1.9,1.1,1.3,2.5
"""


def run_command(*arguments):
    return execute(list(map(str, arguments)))


def fit(folder, output, *extra):
    band = ("--fmin", 4.000e-3, "--fmax", 4.002e-3)
    shared_options = ("--workers", 1, "--config", folder / "quick.toml")
    return run_command(
        "lisa", "fit", folder / "data.h5", *band, *shared_options, "-o", output, *extra
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("band")
    (folder / "binaries.csv").write_text(CATALOG)
    (folder / "quick.toml").write_text("[sampler]\neffective_samples = 100\nr_hat = 1.05\n")
    inputs = ("--catalog", folder / "binaries.csv", "--fmin", 3.98e-3, "--fmax", 4.02e-3)
    assert run_command("lisa", "simulate", *inputs, "-o", folder / "data.h5") == 0
    return folder


@pytest.fixture(scope="module")
def run(folder):
    assert fit(folder, folder / "run") == 0
    return open_run(folder / "run")


def test_only_the_source_in_the_band_is_listed(folder, run, capsys):
    assert (
        run_command("lisa", "compare", run.path, folder / "data_true_binaries.csv", "--json") == 0
    )
    scores = json.loads(capsys.readouterr().out)
    assert [scores[name] for name in ("loud", "found", "confident", "genuine")] == [1, 1, 1, 1]
    assert run_command("lisa", "compare", run.path, folder / "binaries.csv") == 0
    assert "Completeness: 100.0% (1 of 1" in capsys.readouterr().out


def test_catalogue_rows_rebuild_the_signal(folder, run):
    rows = parameter_rows(read_binaries(run.path / "catalog.csv"))
    band = read_data(folder / "data.h5").band(4.000e-3, 4.002e-3)
    noise = instrument_psd(band.frequency)
    assert np.mean(band.periodogram / noise) > 4
    assert np.mean(subtract(band, rows).periodogram / noise) < 1.4


def test_folder_holds_the_documented_files(run):
    import arviz

    summary = run.summary
    assert summary["converged"] and summary["residual"]["consistent"]
    assert min(summary["ess"].values()) >= 100 and max(summary["r_hat"].values()) <= 1.05
    assert summary["cpu_seconds"] > 0 and summary["likelihood_calls"] > 1000
    assert len(summary["settings"]["input_digest"]) == 64
    posterior = arviz.from_netcdf(run.path / "posterior.nc")
    assert posterior.posterior["n_binaries"].dims == ("chain", "draw")
    assert posterior.sample_stats["log_likelihood_total"].dims == ("chain", "draw")
    spectrum = run.table("psd.csv")
    np.testing.assert_allclose(spectrum["A_median"], instrument_psd(spectrum["frequency"]), 0.4)
    assert np.all(spectrum["E_lower"] < spectrum["E_median"])
    assert np.all(spectrum["E_median"] < spectrum["E_upper"])
    assert run.dataset("sources.nc")["source"].values.tolist() == list(
        run.table("catalog.csv")["Name"]
    )


def test_report_is_self_contained_and_rebuilt_from_the_folder(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    (copy / "report.html").unlink()
    name = run.table("catalog.csv")["Name"][0]
    (copy / "catalog.csv").write_text((copy / "catalog.csv").read_text().replace(name, "<script>"))
    assert run_command("report", copy) == 0
    page = (copy / "report.html").read_text(encoding="utf-8")
    assert page == run.report.read_text(encoding="utf-8").replace(name, "&lt;script&gt;")
    assert "1 galactic binary found" in page and "<strong>Converged." in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(links) > 5 and all(link.startswith("data:") for link in links)


def test_stopped_run_says_so_and_resumes_to_the_same_result(folder, run, tmp_path, capsys):
    assert fit(folder, tmp_path, "--max-time", 0.01) == 3
    assert "Not converged: " in capsys.readouterr().err
    stopped = open_run(tmp_path)
    assert not stopped.converged and stopped.summary["shortfalls"]
    assert "Not converged" in stopped.report.read_text(encoding="utf-8")
    assert fit(folder, tmp_path, "--seed", 5) == 2
    assert fit(folder, tmp_path) == 0
    for name in ("catalog.csv", "psd.csv"):
        assert (tmp_path / name).read_bytes() == (run.path / name).read_bytes()


def test_wrong_fixed_spectrum_is_used_and_draws_a_caution(folder, tmp_path, capsys):
    level = 3 * instrument_psd(4e-3)
    (tmp_path / "high.txt").write_text(f"1e-3 {level}\n1e-2 {level}\n")
    assert fit(folder, tmp_path / "run", "--noise", tmp_path / "high.txt") == 0
    assert "Caution: The residual does not look like" in capsys.readouterr().out
    np.testing.assert_allclose(open_run(tmp_path / "run").table("psd.csv")["E_upper"], level, 1e-6)


def test_demo_finds_its_five_binaries(tmp_path, capsys):
    assert run_command("demo", "-o", tmp_path) == 0
    printed = capsys.readouterr()
    assert "Completeness: 100.0% (5 of 5" in printed.out and "Purity: 100.0%" in printed.out
    assert "sampling" in printed.err and "\r" not in printed.err
