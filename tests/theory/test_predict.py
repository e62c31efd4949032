"""`globalfit predict` on small fitted bands."""

import csv
import json
import shutil

import numpy as np
import pytest

from globalfit import lisa, theory
from globalfit.cli import execute
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.report import write_report
from globalfit.report.prediction import TITLE
from globalfit.tables import write_table
from samplers import Settings

BAND = 4.000e-3, 4.004e-3
# One loud and nearly edge-on, one pressed against the drift's limit, and one in the padding.
BINARIES = [
    (4.0010e-3, 2e-16, 2.0e-22, -0.4, 4.65, 1.4, 0.5, 1.0),
    (4.0029e-3, 2.5e-15, 8.0e-23, 0.4, 4.65, 1.4, 1.3, 2.5),
    (4.0044e-3, 2e-16, 4.0e-23, 0.5, 1.90, 1.1, 1.3, 2.5),
]
TRUTH = dict(zip(PARAMETER_NAMES, np.array(BINARIES).T, strict=True))
SETTINGS = Settings(workers=1, effective_samples=150, r_hat=1.05)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    data = lisa.simulate(TRUTH, fmin=3.98e-3, fmax=4.02e-3).data
    return lisa.analyse(data, tmp_path_factory.mktemp("band") / "run", *BAND, settings=SETTINGS)


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted.path, tmp_path / "run")


def change_summary(folder, **fields):
    path = folder / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_loud_source_follows_the_theory_and_one_at_a_limit_is_marked(folder, tmp_path, capsys):
    write_table(tmp_path / "truth.csv", {name: values[:1] for name, values in TRUTH.items()})
    assert execute(["predict", str(folder), "--truth", str(tmp_path / "truth.csv")]) == 0
    assert "fails for 1 of 2 sources" in capsys.readouterr().out
    loud, pressed = csv.DictReader((folder / "prediction.csv").read_text().splitlines())
    assert (loud["fisher_fails"], loud["poor_widths"]) == ("0", "")
    for name in PARAMETER_NAMES:
        assert float(loud[f"{name}_width"]) / float(loud[f"{name}_fisher"]) == pytest.approx(1, 0.2)
    assert 1 < float(loud["noise_inflation"]) < 1.02
    assert float(loud["scatter"]) == pytest.approx(float(loud["scatter_predicted"]), rel=0.12)
    assert 0.01 < float(loud["error_p_value"]) < 0.99
    assert (pressed["fisher_fails"], pressed["error_mean"]) == ("1", "")
    assert "FrequencyDerivative" in pressed["poor_widths"]

    totals = json.loads((folder / "prediction.json").read_text())["totals"]
    assert totals["waveform_error"]["measured"] == pytest.approx(float(loud["error_mean"]))
    for name in ("best_fit_residual", "draw_residual"):
        assert (
            abs(totals[name]["measured"] - totals[name]["predicted"]) < 3 * totals[name]["spread"]
        )
    assert totals["draw_residual"]["measured"] > totals["best_fit_residual"]["measured"]
    assert TITLE in (folder / "report.html").read_text()

    change_summary(folder, likelihood_calls=1)
    assert TITLE not in write_report(folder).read_text(), "the run went on after the prediction"


def test_a_band_of_known_noise_and_no_source(tmp_path):
    simulation = lisa.simulate(fmin=3.98e-3, fmax=4.02e-3)
    simulation.save(tmp_path / "data.h5")
    options = {"noise": tmp_path / "data_true_psd.csv", "settings": SETTINGS}
    run = lisa.analyse(simulation.data, tmp_path / "run", 4e-3, 4.001e-3, **options)
    prediction = theory.predict(run, TRUTH)
    assert prediction.sources["error_mean"].size == 0
    assert (
        prediction.totals["best_fit_residual"].predicted == 4 * prediction.spectrum["scatter"].size
    )
    assert "The run lists no source." in run.report.read_text()


@pytest.mark.parametrize(
    "damage, arguments, message",
    [
        (lambda folder: change_summary(folder, kind="burst"), [], "LISA runs only"),
        (lambda folder: (folder / "summary.json").unlink(), [], "no results yet"),
        (lambda folder: (folder / "posterior.nc").write_text("?"), [], "damaged"),
        (lambda folder: None, ["--truth", "absent.csv"], "does not exist"),
    ],
)
def test_bad_input_writes_nothing(folder, capsys, damage, arguments, message):
    damage(folder)
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert execute(["predict", str(folder), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.stat().st_mtime_ns for path in folder.iterdir()}
