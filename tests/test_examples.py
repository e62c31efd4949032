import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_pulses_are_found(example):
    names = example("pulses.py")
    found = names["result"].catalog("pulse").query("probability > 0.9")
    assert names["result"].converged
    np.testing.assert_allclose(np.sort(found["centre"]), names["truth"][:, 1], atol=0.06)


def test_the_nile_changed_in_1898(example):
    result = example("nile.py")["result"]
    change = result.catalog("change").iloc[0]
    assert result.converged and change["probability"] > 0.95
    assert change["year_lower"] < 1898.5 < change["year_upper"] < 1902


def test_the_bilby_model_has_an_evidence(example):
    assert np.isfinite(example("bilby_model.py")["result"].log_evidence)
