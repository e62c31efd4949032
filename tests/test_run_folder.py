import json
import math
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

import globalfit.report
from globalfit.errors import InputError
from globalfit.run_folder import fill_folder, open_run
from samplers.errors import RunError
from samplers.settings import Settings


@dataclass
class Fit:
    """Stands for both a fit and its result, and counts its calls."""

    converged: bool = True
    calls: int = 0
    shortfalls: tuple = ()
    cpu_seconds: float = 2.0
    wall_seconds: float = 1.0
    likelihood_calls: int = 10
    ess: dict = field(default_factory=lambda: {"n": np.float64(500)})
    r_hat: dict = field(default_factory=lambda: {"n": math.nan})

    def __call__(self, run):
        self.calls += 1
        run.checkpoint.write_text("state")
        run.write_spectrum(np.array([1.0, 2.0]), {"A": np.outer(np.arange(101), [1, 2])})
        return self, {"extra": np.int64(3)}

    def save(self, path):
        path.write_text("draws")


@pytest.fixture(autouse=True)
def plain_report(monkeypatch):
    monkeypatch.setattr(globalfit.report, "write_report", lambda f: (f / "report.html").touch())


def fill(folder, fit, fmin=1.0, **settings):
    return fill_folder(folder, "lisa", fit, settings=Settings(**settings), options={"fmin": fmin})


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.iterdir()}


def test_summary_is_strict_json_and_spectrum_has_intervals(tmp_path):
    run = fill(tmp_path / "a/b", Fit())
    summary = json.loads((run.path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert (summary["ess"], summary["r_hat"], summary["extra"]) == ({"n": 500}, {"n": None}, 3)
    assert summary["settings"]["seed"] == 0 and "numba" in summary["settings"]["versions"]
    spectrum = {name: values.tolist() for name, values in run.table("psd.csv").items()}
    assert spectrum == {
        "frequency": [1, 2],
        "A_median": [50, 100],
        "A_lower": [5, 10],
        "A_upper": [95, 190],
    }


def test_unconverged_run_resumes_and_converged_run_returns_at_once(tmp_path):
    fit = Fit(converged=False)
    assert not fill(tmp_path, fit, max_time=1, workers=1).converged
    fit = replace(fit, converged=True)
    assert fill(tmp_path, fit, workers=2).converged and fit.calls == 2
    before = contents(tmp_path)
    assert fill(tmp_path, fit).converged and fit.calls == 2
    assert contents(tmp_path) == before


@pytest.mark.parametrize("change", [{"seed": 1}, {"fmin": 2.0}, {"chains": 6}])
def test_different_run_is_refused_untouched(tmp_path, change):
    fill(tmp_path, Fit())
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"different run: its {next(iter(change))}"):
        fill(tmp_path, Fit(), **change)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("thesis.tex", "words", "not empty"),
        ("run.json", '{"format_version": 2}', "newer"),
        ("run.json", '{"format_ver', "damaged"),
        ("run.json", "[]", "damaged"),
    ],
)
def test_foreign_folder_is_refused_untouched(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=cause):
        fill(tmp_path, Fit())
    assert contents(tmp_path) == before


def test_second_run_on_a_busy_folder_is_refused(tmp_path):
    def fit_with_a_rival(run):
        with pytest.raises(InputError, match="another run"):
            fill(tmp_path, Fit())
        return Fit()(run)

    assert fill(tmp_path, fit_with_a_rival).converged


@pytest.mark.parametrize("error", [InputError, RunError])
def test_late_bad_input_leaves_nothing(tmp_path, error):
    def refuse(run):
        run.write_table("early.csv", {"x": [1.0]})
        raise error("too large")

    with pytest.raises(InputError, match="too large"):
        fill(tmp_path / "a/b", refuse)
    assert not list(tmp_path.iterdir())


def test_interrupted_run_keeps_its_checkpoint_and_frees_the_lock(tmp_path):
    def interrupted(run):
        run.checkpoint.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, interrupted)
    assert (tmp_path / "checkpoint").read_text() == "half"
    with pytest.raises(InputError, match="no results yet"):
        open_run(tmp_path)
    assert fill(tmp_path, Fit()).converged
