"""report.html: one self-contained page, built from a run's folder alone.

The module `globalfit.report.<kind>` of each kind of run has `answer(summary)`, the result in a
sentence, and `page(run)`. Those modules import matplotlib only inside their functions.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from globalfit.errors import InputError

KINDS = ("lisa", "burst")


def answer(summary: Mapping[str, Any]) -> str:
    """The result of a run in a sentence or two."""
    return _module(summary).answer(summary)


def write_report(folder: str | Path) -> Path:
    """Build the report of the run in `folder` and return its path."""
    from matplotlib import style

    from globalfit.report.page import render
    from globalfit.run_folder import open_run
    from samplers.atomic import replacing

    run = open_run(folder)
    summary = run.summary
    # Importing gwpy restyles matplotlib, as may the user.
    with style.context("default"):
        html = render(run, answer(summary), _module(summary).page(run))
    with replacing(run.report) as temporary:
        temporary.write_text(html, encoding="utf-8")
    return run.report


def _module(summary: Mapping[str, Any]) -> ModuleType:
    if summary["kind"] not in KINDS:
        raise InputError(f"this version of globalfit knows no run of kind {summary['kind']!r}")
    return import_module(f"{__name__}.{summary['kind']}")
