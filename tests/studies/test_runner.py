import json
import math

import pytest
from click.testing import CliRunner

import studies
from studies import Check
from studies.__main__ import main

STUDY = '''"""Tosses of a coin.

More words."""
from studies import Check

def run(output, quick):
    (output / "figure.txt").write_text("drawn")
    error = 0.1 if quick else 0.01
    return [Check(quantity="heads", printed=0.4, predicted=0.5, measured=0.6, error=error)]
'''


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "coin_toss.py").write_text(STUDY)
    monkeypatch.setattr(studies, "__path__", [*studies.__path__, str(tmp_path)])
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


def test_list_finds_modules_and_their_first_lines(command):
    lines = [line.split(maxsplit=1) for line in command("--list").output.splitlines()]
    assert ["coin-toss", "Tosses of a coin."] in lines
    assert all(len(line) == 2 and not line[0].startswith("-") for line in lines)


@pytest.mark.parametrize("flags, error, agrees", [(["--quick"], 0.1, True), ([], 0.01, False)])
def test_results_hold_the_checks(command, tmp_path, flags, error, agrees):
    assert command("coin-toss", *flags, "-o", tmp_path / "out").exit_code == 0
    (check,) = json.loads((tmp_path / "out/results.json").read_text())["checks"]
    expected = {"quantity": "heads", "printed": 0.4, "predicted": 0.5, "measured": 0.6}
    assert check.items() >= {**expected, "error": error, "agrees": agrees}.items()
    assert check["supports"] == ("either" if agrees else "neither")
    assert (tmp_path / "out/figure.txt").exists()


def test_unknown_study_is_refused(command, tmp_path):
    result = command("nothing", "-o", tmp_path / "out")
    assert result.exit_code == 2 and "coin-toss" in result.output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "measured, error, relation, agrees",
    [
        (1.29, 0.1, "equal", True),
        (0.69, 0.1, "equal", False),
        (5.0, 0.0, "at least", True),
        (0.9, 0.0, "at least", False),
        (0.9, 0.0, "at most", True),
        (5.0, 0.1, "at most", False),
        (math.nan, 0.1, "equal", False),
        (1.0, math.inf, "equal", False),
    ],
)
def test_agreement(measured, error, relation, agrees):
    check = Check(quantity="x", predicted=1.0, measured=measured, error=error, relation=relation)
    assert check.agrees is agrees


@pytest.mark.parametrize(
    "printed, margin, measured, supports",
    [
        (None, 0.0, 1.0, None),
        (1.0, 0.0, 1.2, "both"),
        (1.5, 0.5, 1.0, "both"),
        (1.5, 0.0, 1.25, "either"),
        (1.5, 0.0, 1.0, "predicted"),
        (1.5, 0.0, 1.5, "printed"),
        (1.0, 0.0, 1.5, "neither"),
    ],
)
def test_which_form_the_data_support(printed, margin, measured, supports):
    values = {"printed": printed, "printed_margin": margin, "predicted": 1.0, "measured": measured}
    assert Check(quantity="x", error=0.1, **values).supports == supports
