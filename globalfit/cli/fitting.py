"""The options, progress and closing lines that every fit shares."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from globalfit.cli import NOT_CONVERGED
from globalfit.errors import InputError

if TYPE_CHECKING:
    from globalfit.run_folder import Run
    from samplers.settings import Settings


class Positive(click.ParamType):
    """A finite number above zero; click's own ranges let NaN through."""

    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not 0 < number < math.inf:
            self.fail(f"{value} is not a positive number.", param, ctx)
        return number


PRINTED_SHORTFALLS = 3
POSITIVE = Positive()
PATH = click.Path(path_type=Path)
SEED = click.IntRange(min=0)
SAMPLER_OPTIONS: dict[str, tuple[str, Any, str, str]] = {
    "seed": ("--seed", SEED, "N", "Seed of every random stream.  [default: 0]"),
    "workers": ("--workers", click.IntRange(min=1), "N", "Cores to use.  [default: all]"),
    "scheduler": ("--scheduler", str, "ADDRESS", "Run on this existing Dask cluster."),
    "max_time": ("--max-time", POSITIVE, "SECONDS", "Stop sampling after this long, and exit 3."),
    "method": ("--sampler", click.Choice(["rjmcmc", "nested"]), "", "[default: rjmcmc]"),
}


@dataclasses.dataclass(frozen=True)
class FitOptions:
    """The shared options as given. `sampler` holds only those that were on the command line."""

    config: Path | None
    sampler: dict[str, Any]

    def choose(self, default_model: Any, **changes: Any) -> tuple[Settings, Any]:
        """The sampler's and the model's settings: defaults, then `--config`, then the options.

        `default_model` is the frozen dataclass of the `[model]` table; `changes` are its fields
        that the command line sets.
        """
        from globalfit.config import read_config
        from samplers.settings import Settings

        chosen = {"sampler": Settings(), "model": default_model}
        if self.config is not None:
            chosen = read_config(self.config, **chosen)
        try:
            settings = dataclasses.replace(chosen["sampler"], **self.sampler)
            return settings, dataclasses.replace(chosen["model"], **changes)
        except ValueError as error:
            raise InputError(str(error)) from None

    def run(self, analyse: Callable[..., Run], default_model: Any, **changes: Any) -> int:
        """Call `analyse(settings=, model=, progress=)`, print its answer, return the status."""
        from globalfit.cli.progress import showing_progress
        from globalfit.report import answer

        settings, model = self.choose(default_model, **changes)
        with showing_progress() as progress:
            run = analyse(settings=settings, model=model, progress=progress)

        summary = run.summary
        click.echo(answer(summary))
        for caution in summary.get("cautions", ()):
            click.echo(f"Caution: {caution}")
        click.echo(f"Report: {run.report}")
        if summary["converged"]:
            return 0
        shortfalls = "; ".join(summary["shortfalls"][:PRINTED_SHORTFALLS])
        if (more := len(summary["shortfalls"]) - PRINTED_SHORTFALLS) > 0:
            shortfalls += f"; and {more} more in the report"
        click.echo(f"Not converged: {shortfalls}. Repeat the command to continue.", err=True)
        return NOT_CONVERGED


def fit_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add the options of every fit. The command receives them as `fit`, a `FitOptions`."""

    @click.option("--config", type=PATH, metavar="FILE.toml", help="Sampler and model settings.")
    @functools.wraps(command)
    def gather(config: Path | None, **arguments: Any) -> int:
        values = {name: arguments.pop(name) for name in SAMPLER_OPTIONS}
        given = {name: value for name, value in values.items() if value is not None}
        return command(fit=FitOptions(config, given), **arguments)

    for name, (flag, kind, metavar, text) in reversed(SAMPLER_OPTIONS.items()):
        gather = click.option(flag, name, type=kind, metavar=metavar or None, help=text)(gather)
    return gather


output_folder = click.option(
    "-o", "--output", type=PATH, metavar="DIR", required=True, help="The run's folder."
)
