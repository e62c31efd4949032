"""The quick form of each study of Robson & Cornish, and the page that is made from them."""

import functools
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from studies import Check, paper_page
from studies.__main__ import main
from studies._estimates import repeat
from studies.paper_page.__main__ import main as page_command

# Misprints that even the quick form must expose.
REFUTED = {
    "residual-power": ("Eq 13: its skew", "Section 7", "Eq 17", "Eq 18"),
    "residual-snr": ("Eqs 35-36: the same with narrow priors, truth three",),
    "noise-bias": ("Eqs 3, 6", "Eqs 28-30", "Eq 31", "Eq 32", "Eq 60"),
    "variance-inflation": ("Eq 27",),
    "sinusoid": ("Eq 25", "Eq 26", "Eq 60"),
    "source-overlap": ("Eqs 50-52", "Eq 53"),
    "galaxy-confusion": ("Eq 53, Fig 10: spectrum of the fits' error over the noise, AE",),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def checks_of(results):
    @functools.cache
    def run(name):
        arguments = [name, "--quick", "-o", str(results / name)]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
        return json.loads((results / name / "results.json").read_text())["checks"]

    return run


@pytest.mark.parametrize("name", REFUTED)
def test_fits_follow_the_theory_and_not_the_misprints(checks_of, name):
    checks = checks_of(name)
    for check in checks:
        # The errors come from a few trials, and the theory is of leading order.
        allowed = 4 * check["error"] + 0.03 * abs(check["predicted"])
        assert check["agrees"] or abs(check["measured"] - check["predicted"]) < allowed, check
    for start in REFUTED[name]:
        supported = {each["supports"] for each in checks if each["quantity"].startswith(start)}
        assert supported and supported <= {"predicted", "neither"}, start


def test_a_sparse_band_follows_maximum_likelihood(checks_of):
    measured = {c["quantity"].partition(": ")[2]: c["measured"] for c in checks_of("ml-vs-bayes")}
    assert measured["share of the binaries found"] == 1
    assert measured["scatter of the posterior's waveforms over D (eq 53)"] == pytest.approx(
        1, abs=0.25
    )
    assert measured["posterior noise level over the noise's own (eq 24)"] == pytest.approx(
        1, abs=0.03
    )


def test_the_page_has_a_row_for_every_check_and_its_figures(checks_of, results, tmp_path):
    checks = [check for name in paper_page.STUDIES for check in checks_of(name)]
    page = tmp_path / "page.md"
    assert CliRunner().invoke(page_command, [str(results), "-o", str(page)]).exit_code == 0
    text = page.read_text(encoding="utf-8")
    assert all(f"| {check['quantity']} |" in text for check in checks) and "`--quick`" in text
    figures = re.findall(r"!\[.*\]\((.*)\)", text)
    assert len(figures) >= len(paper_page.STUDIES)
    assert all((tmp_path / figure).is_file() for figure in figures)


@pytest.mark.parametrize("content, cause", [(None, "is missing"), ("{}", "is damaged")])
def test_the_page_is_not_written_without_results(tmp_path, content, cause):
    if content:
        (tmp_path / paper_page.STUDIES[0]).mkdir()
        (tmp_path / paper_page.STUDIES[0] / "results.json").write_text(content)
    result = CliRunner().invoke(page_command, [str(tmp_path), "-o", str(tmp_path / "page.md")])
    assert result.exit_code == 2 and cause in result.output and not list(tmp_path.glob("page*"))


def test_a_row_gives_the_verdict_and_the_items_that_it_covers():
    values = {"printed": 2.0, "predicted": 1.0, "measured": 1.01234, "error": 0.0123}
    check = Check(quantity="Eqs 3, 5-7, Fig 2: unlike eq 9", **values)
    assert paper_page.cells(check)[1:] == ["2", "1", "1.012 ± 0.012", "**corrected**"]
    assert paper_page.spans(paper_page.cited(check)) == "Fig 2; Eq 3, 5-7"


def test_interrupted_trials_go_on_to_the_same_values(tmp_path_factory):
    calls = []

    def trial(rng):
        calls.append(None)
        if len(calls) == 25:
            raise KeyboardInterrupt
        return {"value": rng.random(2)}

    folder = tmp_path_factory.mktemp("resumed")
    with pytest.raises(KeyboardInterrupt):
        repeat(folder, "name", trial, 40)
    resumed = repeat(folder, "name", trial, 40)["value"]
    assert len(calls) == 41 and np.unique(resumed).size == 80
    whole = repeat(tmp_path_factory.mktemp("whole"), "name", trial, 40)["value"]
    np.testing.assert_array_equal(resumed, whole)
