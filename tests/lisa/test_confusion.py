import json

import numpy as np
import pytest

from globalfit import theory
from globalfit.cli import execute
from globalfit.lisa import Galaxy, confusion, estimate_confusion, read_binaries, subtraction
from globalfit.lisa.instrument import YEAR
from globalfit.lisa.linear_fit import MARGIN, PRIOR_WIDTHS, all_coordinates, fit_separately
from globalfit.lisa.overlap import windows
from globalfit.lisa.simulation import draw_noise, instrument_noise
from globalfit.lisa.tables import parameter_rows, select
from globalfit.run_folder import Run
from globalfit.tables import write_table
from globalfit.theory.binaries import Binaries

BAND = {"years": 1, "fmin": 3e-3, "fmax": 3.1e-3}


@pytest.fixture(scope="module")
def table():
    """A third of the Galaxy in the band."""
    (batch,) = Galaxy().batches(BAND["fmin"], BAND["fmax"], YEAR)
    return select(batch(), slice(None, None, 3))


def test_separate_fits_are_the_sum_of_single_fisher_fits(table):
    rows, noise = parameter_rows(table)[:12], instrument_noise(1, 2.99e-3, 3.11e-3)
    background = draw_noise(noise, np.random.default_rng(0))
    fit, expected = fit_separately(rows, background, noise), np.zeros_like(background)
    for index, (first, width) in enumerate(zip(*windows(rows, YEAR, MARGIN), strict=True)):
        columns = slice(first - noise.first_bin, first - noise.first_bin + width)
        level = theory.Noise(noise.psd[:, columns], YEAR)
        gradients = Binaries(YEAR, first, width, 9).gradients(all_coordinates(rows[[index]], YEAR))
        fisher = theory.Fisher(gradients, level, PRIOR_WIDTHS)
        expected[:, columns] -= (error := fisher.waveform_error(background[:, columns]))
        values = level.inner(error), fisher.error_law(offset=0).mean(), fisher.effective_dimension
        np.testing.assert_allclose([column[index] for column in fit.sources.values()], values, 1e-5)
    np.testing.assert_allclose(fit.absorbed, expected, atol=1e-5 * np.abs(expected).max())


def test_subtraction_leaves_the_instrument_and_the_faint_binaries(table):
    result = estimate_confusion(table, **BAND, workers=1)
    perfect, spectrum, snr = result.perfect, result.spectrum, result.perfect.resolved["snr"]
    assert perfect.converged and result.imperfect.converged and snr.min() > 6.8
    assert 0 < np.sum(perfect.resolved["pass"] == 1) < snr.size < result.count

    def mean(column):
        return np.average(spectrum[column] / spectrum["instrument"], weights=spectrum["bins"])

    faint = select(table, ~np.isin(table["Frequency"], perfect.resolved["Frequency"]))
    faint_snr = result.instrument.snr(parameter_rows(faint))
    samples = 4 * spectrum["bins"].sum()
    assert faint_snr.max() < 7.5 * np.sqrt(mean("perfect_total"))
    assert mean("perfect_confusion") == pytest.approx(np.sum(faint_snr**2) / samples, rel=0.15)
    assert mean("perfect_total") == pytest.approx(1 + mean("perfect_confusion"), abs=0.04)
    assert np.sum(spectrum["perfect_density"] * spectrum["bins"]) == pytest.approx(snr.size)
    assert mean("fit_error") == pytest.approx(mean("fit_error_predicted"), rel=0.25)
    assert mean("data") > 10 * mean("perfect_total") > 10.5 * mean("imperfect_total")


def test_command_resumes_to_the_same_files(table, tmp_path, monkeypatch, capsys):
    names = {
        "Name": [f"star \N{GREEK SMALL LETTER ALPHA}{i}" for i in range(len(table["Frequency"]))]
    }
    write_table(tmp_path / "stars.csv", names | table)
    options = [f"--{name}={value}" for name, value in BAND.items()]

    def command(folder, *extra):
        inputs = f"--catalog={tmp_path / 'stars.csv'}", "--channels=X", f"-o{tmp_path / folder}"
        return execute(["lisa", "confusion", *options, *inputs, *extra])

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    assert command("whole", "--workers=1") == 0
    with monkeypatch.context() as patch:
        patch.setattr(subtraction, "fit_separately", interrupt)
        assert command("resumed") == 130
    monkeypatch.setattr(confusion, "sum_population", interrupt)
    assert command("resumed", "--seed=1") == 2
    assert "holds a different run: its seed" in capsys.readouterr().err
    assert command("resumed", "--workers=2") == 0
    for name in ("confusion.csv", "resolved_imperfect.csv", "summary.json"):
        whole, resumed = (
            (tmp_path / folder / name).read_bytes() for folder in ("whole", "resumed")
        )
        assert whole == resumed

    summary = json.loads((tmp_path / "whole/summary.json").read_text())
    resolved = read_binaries(tmp_path / "whole/resolved_perfect.csv")
    assert summary["perfect"]["resolved"] == resolved["Name"].size > 20
    assert Run(tmp_path / "whole").table("confusion.csv")["bins"].sum() == 3156

    monkeypatch.setattr(subtraction, "MAX_PASSES", 1)
    assert command("resumed") == 3
    assert "still growing" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command, cause",
    [
        ("confusion --years 100", "years must be"),
        ("confusion --threshold 1", "threshold"),
        ("confusion --channels T", "--channels"),
        ("confusion --fmin 4e-3 --fmax 4.001e-3", "needs 512"),
        ("confusion --fmin 1e-5 --fmax 9e-5", "no binary between"),
        ("confusion --catalog absent.csv", "does not exist"),
        ("simulate --galaxy --years 11", "at most 10"),
        ("simulate --mbhb absent.csv", "does not exist"),
        ("simulate --mbhb out_true_mbhb.csv", "would overwrite"),
    ],
)
def test_bad_input_is_refused_and_nothing_written(tmp_path, monkeypatch, capsys, command, cause):
    monkeypatch.chdir(tmp_path)
    assert execute(["lisa", *command.split(), "-o", "out"]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())
