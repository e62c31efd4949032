"""What a report holds, and its rendering. The verdict, diagnostics and settings are added here."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from globalfit.run_folder import Run, flatten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DOTS_PER_INCH = 110


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str

    @property
    def source(self) -> str:
        image = io.BytesIO()
        self.figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Listing:
    """A table whose cells are already text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Picture | Listing | str]


@dataclass(frozen=True)
class Page:
    """`facts` are the few headline values. All text is escaped when it is rendered."""

    title: str
    sections: Sequence[Section]
    facts: Mapping[str, str] = field(default_factory=dict)


def render(run: Run, answer: str, page: Page) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from globalfit.report.prediction import prediction_sections

    summary = run.summary
    settings = [(name, str(value)) for name, value in flatten(summary["settings"]).items()]
    repeat = "The same input and these settings give the same result, on any number of workers."
    sections = [
        *page.sections,
        *prediction_sections(run),
        _diagnostics(run, summary),
        Section("Repeating this run", [repeat, Listing(("Setting", "Value"), settings)]),
    ]
    environment = Environment(
        loader=PackageLoader("globalfit.report", "."), autoescape=True, undefined=StrictUndefined
    )
    template = environment.get_template("page.html")
    return template.render(page=page, answer=answer, sections=sections, summary=summary)


def _diagnostics(run: Run, summary: Mapping[str, Any]) -> Section:
    from globalfit.report.figures import trace_figure

    def shown(value: float | None, form: str) -> str:
        return "undefined" if value is None else format(value, form)

    rows = [
        (name, shown(size, ".0f"), shown(summary["r_hat"].get(name), ".3f"))
        for name, size in summary["ess"].items()
    ]
    cost = (
        f"Sampling took {summary['wall_seconds']:.1f} s, {summary['cpu_seconds']:.1f} CPU-seconds "
        f"and {summary['likelihood_calls']:,} likelihood calls, search and warm-up included."
    )
    log_likelihood = run.posterior("sample_stats")["log_likelihood_total"].values
    trace = Picture(
        trace_figure(log_likelihood),
        "The log-likelihood of each independent chain. They should overlap and show no trend.",
    )
    return Section(
        "Diagnostics", [cost, trace, Listing(("Quantity", "Effective samples", "R-hat"), rows)]
    )
