"""A finished run's measured values beside the analytic ones, kept in its folder."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from globalfit.errors import InputError, read_text, writing_to
from globalfit.run_folder import MAX_JSON_BYTES, Run, open_run, write_json
from globalfit.tables import Table

# For each kind of run, the module whose `predict(run, truth)` returns a `Prediction`.
PREDICTORS = {"lisa": "globalfit.theory.lisa_run"}
TABLE_FILE, RECORD_FILE = "prediction.csv", "prediction.json"


@dataclass(frozen=True)
class Total:
    """A squared SNR over the whole band. `spread` is how far noise alone would move it."""

    measured: float
    predicted: float
    spread: float


@dataclass(frozen=True, eq=False)
class Prediction:
    """`sources` has a row for each source, and `spectrum` one for each frequency."""

    sources: Table
    totals: dict[str, Total]
    spectrum: Table
    converged: bool


def predict(run: str | Path | Run, truth: str | Path | Table | None = None) -> Prediction:
    """Compare a run with the theory, write prediction.csv, and add a section to its report."""
    from globalfit.report import write_report

    run = open_run(run.path if isinstance(run, Run) else run)
    summary = run.summary
    if summary["kind"] not in PREDICTORS:
        raise InputError(f"{run.path} holds a {summary['kind']} run; predict takes LISA runs only")
    prediction = import_module(PREDICTORS[summary["kind"]]).predict(run, truth)
    record = {"likelihood_calls": summary["likelihood_calls"], **asdict(prediction)}
    with writing_to(run.path):
        run.write_table(TABLE_FILE, prediction.sources)
        write_json(run.path / RECORD_FILE, record)
        write_report(run.path)
    return prediction


def read_prediction(run: Run) -> Prediction | None:
    """What `predict` left in the folder, unless the run has gone on since."""
    path = run.path / RECORD_FILE
    if not path.is_file():
        return None

    def table(columns: dict[str, list]) -> Table:
        return {
            name: np.array(cells, object if any(isinstance(c, str) for c in cells) else float)
            for name, cells in columns.items()
        }

    try:
        record = json.loads(read_text(path, MAX_JSON_BYTES))
        if record["likelihood_calls"] != run.summary["likelihood_calls"]:
            return None
        totals = {name: Total(**values) for name, values in record["totals"].items()}
        sources, spectrum = table(record["sources"]), table(record["spectrum"])
        return Prediction(sources, totals, spectrum, record["converged"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged: delete it, or run predict again") from None
