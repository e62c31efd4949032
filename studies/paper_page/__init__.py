"""The manual's page on Robson & Cornish (2017), written from the results of eight studies."""

import json
import math
import re
import shutil
from collections import Counter
from dataclasses import fields
from pathlib import Path

import jinja2

from globalfit.errors import InputError, read_text
from globalfit.run_folder import MAX_JSON_BYTES
from studies import Check

STUDIES = (
    "residual-power",
    "residual-snr",
    "noise-bias",
    "variance-inflation",
    "sinusoid",
    "source-overlap",
    "galaxy-confusion",
    "ml-vs-bayes",
)
PAPER_COUNTS = {"Table": 1, "Fig": 10, "Eq": 61}
VERDICTS = {
    "both": "as printed",
    "predicted": "**corrected**",
    "either": "too close to tell",
    "printed": "**printed, not predicted**",
    "neither": "**neither**",
}
_CITATION = re.compile(r"(table|fig|eq)s? ([\d, -]+)", re.IGNORECASE)


def write_page(results: Path, page: Path) -> None:
    """From `results`/NAME of each study. Their figures go into a folder named after the page."""
    loaded = {name: _load(results / name / "results.json") for name in STUDIES}
    checks = {name: each for name, (each, _) in loaded.items()}
    figures = {name: sorted((results / name).glob("*.png")) for name in STUDIES}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = environment.get_template("template.md").render(
        checks=checks,
        cells=cells,
        figures=figures,
        folder=page.stem,
        quick=any(quick for _, quick in loaded.values()),
        tally={name: Counter(map(outcome, each)) for name, each in checks.items()},
        covered={name: spans(set().union(*map(cited, each))) for name, each in checks.items()},
        uncited=spans(uncited([check for each in checks.values() for check in each])),
    )
    page.with_suffix("").mkdir(parents=True, exist_ok=True)
    for figure in sum(figures.values(), []):
        shutil.copy(figure, page.with_suffix(""))
    page.write_text(text, encoding="utf-8")


def cited(check: Check) -> set[tuple[str, int]]:
    """The items of the paper that a check names before its colon, as in "Eqs 3, 54-55, Fig 2"."""
    items = set()
    for kind, numbers in _CITATION.findall(check.quantity.partition(":")[0]):
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", numbers):
            items |= {(kind.title(), n) for n in range(int(first), int(last or first) + 1)}
    return items


def uncited(checks: list[Check]) -> set[tuple[str, int]]:
    every = {(kind, n + 1) for kind, count in PAPER_COUNTS.items() for n in range(count)}
    return every.difference(*map(cited, checks))


def spans(items: set[tuple[str, int]]) -> str:
    """Such as "Fig 2; Eq 7-18, 60"."""
    parts = []
    for kind in PAPER_COUNTS:
        numbers = sorted(number for each, number in items if each == kind)
        firsts, lasts = ([n for n in numbers if n + step not in numbers] for step in (-1, 1))
        runs = [f"{a}-{b}" if a < b else f"{a}" for a, b in zip(firsts, lasts, strict=True)]
        parts += [f"{kind} {', '.join(runs)}"] if runs else []
    return "; ".join(parts)


def outcome(check: Check) -> str:
    if not check.agrees:
        return "missed"
    return {"predicted": "corrected", "either": "undecided"}.get(check.supports or "", "held")


def cells(check: Check) -> list[str]:
    """Quantity, printed, predicted, measured and verdict."""
    bound = {"equal": "", "at least": "≥ ", "at most": "≤ "}[check.relation]
    measured = f"{check.measured:.3g}"
    if check.error > 0:
        places = max(1 - math.floor(math.log10(check.error)), 0)
        measured = f"{check.measured:.{places}f} ± {check.error:.{places}f}"
    verdict = VERDICTS.get(check.supports or "", "agrees" if check.agrees else "**disagrees**")
    if not check.agrees and check.predicted:
        verdict += f"; {check.measured / check.predicted - 1:+.1%} from the prediction"
    printed = "" if check.printed is None else f"{bound}{check.printed:.4g}"
    return [check.quantity, printed, f"{bound}{check.predicted:.4g}", measured, verdict]


def _load(path: Path) -> tuple[list[Check], bool]:
    """A study's checks, and whether it was the quick form."""
    if not path.is_file():
        raise InputError(
            f"{path} is missing: python -m studies {path.parent.name} -o {path.parent}"
        )
    try:
        results = json.loads(read_text(path, MAX_JSON_BYTES))
        names = [field.name for field in fields(Check)]
        return [Check(**{n: each[n] for n in names}) for each in results["checks"]], results[
            "quick"
        ]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; run its study again") from None
