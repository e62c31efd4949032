"""The LISA commands and the demonstration."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from globalfit.cli import NOT_CONVERGED
from globalfit.cli.fitting import PATH, POSITIVE, SEED, FitOptions, fit_options, output_folder
from globalfit.errors import InputError, writing_to

if TYPE_CHECKING:
    from globalfit.lisa.comparison import Comparison

Command = Callable[..., Any]

MAX_PRINTED_MATCHES = 200
MATCH_FORMATS = {
    "Frequency": ("frequency/Hz", ".10f"),
    "snr": ("SNR", ".1f"),
    "probability": ("probability", ".2f"),
    "true_frequency": ("true frequency", ".10f"),
    "true_snr": ("true SNR", ".1f"),
    "match": ("match", ".3f"),
}


@click.group(context_settings={"show_default": True})
def lisa() -> None:
    """Fit, simulate and score LISA data, and estimate the Galaxy's confusion noise."""


@lisa.command("fit")
@click.argument("data", type=PATH)
@output_folder
@click.option("--fmin", type=POSITIVE, metavar="HZ", help="Lowest frequency of a wanted source.")
@click.option("--fmax", type=POSITIVE, metavar="HZ", help="Highest frequency of a wanted source.")
@click.option(
    "--noise", type=PATH, metavar="PSD.csv", help="Fix the spectrum instead of fitting it."
)
@fit_options
def fit_command(data: Path, output: Path, fit: FitOptions, **options: Any) -> int:
    """Fit the binaries and the noise spectrum in a band of the HDF5 file DATA."""
    from globalfit.lisa import BinaryOptions, analyse

    return fit.run(partial(analyse, data, output, **options), BinaryOptions())


def observation_options(years: float) -> Callable[[Command], Command]:
    """The options of the commands that make their own data."""
    options = (
        click.option("--years", type=POSITIVE, metavar="Y", default=years, help="Length of data."),
        click.option("--fmin", type=POSITIVE, metavar="HZ", default=1e-4, help="Lowest frequency."),
        click.option("--fmax", type=POSITIVE, metavar="HZ", default=3e-2, help="Top frequency."),
        click.option("--seed", type=SEED, metavar="N", default=0, help="Of noise and Galaxy."),
        click.option("--workers", type=click.IntRange(min=1), metavar="N", help="[default: all]"),
    )
    return lambda command: reduce(lambda wrapped, add: add(wrapped), reversed(options), command)


@lisa.command("simulate")
@click.option("-o", "--output", type=PATH, metavar="DATA", required=True, help="File to write.")
@click.option("--catalog", type=PATH, metavar="CSV", help="The binaries, as text or LDC HDF5.")
@click.option("--mbhb", type=PATH, metavar="CSV", help="Massive black-hole mergers, likewise.")
@click.option("--galaxy", is_flag=True, help="Add a Galaxy of 26 million binaries.")
@click.option("--noise/--no-noise", default=True, help="Add instrument noise.")
@click.option("--tdi-generation", type=click.Choice([1, 2]), default=1)
@observation_options(years=1.0)
def simulate_command(output: Path, **options: Any) -> None:
    """Write TDI A and E, and beside them the true sources and spectrum."""
    from globalfit.cli.progress import showing_progress
    from globalfit.lisa.simulation import simulate, truth_paths

    if output.is_dir():
        raise InputError(f"{output} is a folder; the output must be a file, such as data.h5")
    written = [output, *truth_paths(output)]
    for table in filter(None, (options["catalog"], options["mbhb"])):
        if table.resolve() in [path.resolve() for path in written]:
            raise InputError(f"writing {output} would overwrite {table}; choose another name")
    with showing_progress() if options["galaxy"] else nullcontext() as progress:
        simulate(**options, progress=progress).save(output)
    click.echo(f"Wrote {', '.join(str(path) for path in written if path.exists())}")
    if not options["noise"]:
        click.echo(f"These data hold no noise to fit a spectrum to: use --noise {written[2]}")


@lisa.command("confusion")
@output_folder
@click.option("--catalog", type=PATH, metavar="CSV", help="Binaries in place of the Galaxy.")
@click.option("--channels", type=click.Choice(["X", "AE"]), default="AE")
@click.option(
    "--instrument", type=click.Choice(["sangria", "scird", "robson-cornish"]), default="sangria"
)
@click.option("--threshold", type=POSITIVE, metavar="SNR", default=7.0, help="What is resolved.")
@observation_options(years=4.0)
def confusion_command(output: Path, **options: Any) -> int:
    """Subtract a Galaxy's loud binaries, perfectly and as fitted, and write what is left."""
    from globalfit.cli.progress import showing_progress
    from globalfit.lisa import estimate_confusion

    with showing_progress() as progress:
        confusion = estimate_confusion(output=output, progress=progress, **options)
    for name, result in confusion.subtractions.items():
        click.echo(
            f"With {name} subtraction, {result.resolved['pass'].size:,} of {confusion.count:,} "
            f"binaries are resolved after {len(result.spectra) - 1} passes"
            + ("." if result.converged else ", and the number is still growing.")
        )
    click.echo(f"Spectrum: {output / 'confusion.csv'}, drawn in confusion.png")
    return 0 if confusion.perfect.converged and confusion.imperfect.converged else NOT_CONVERGED


@lisa.command("compare")
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("truth", metavar="TRUTH.csv", type=PATH)
@click.option("--min-match", type=POSITIVE, default=0.8, help="The match that makes a pair.")
@click.option("--min-snr", type=POSITIVE, default=10.0, help="The true SNR that should be found.")
@click.option("-o", "--output", type=PATH, metavar="CSV", help="Write the matches here.")
@click.option("--json", "as_json", is_flag=True, help="Print only the scores, as JSON.")
def compare_command(
    folder: Path, truth: Path, output: Path | None, as_json: bool, **limits: float
) -> None:
    """Completeness, purity and matches of the fit in DIR against the true binaries."""
    from globalfit.lisa import compare
    from globalfit.tables import write_table

    if output is not None and output.resolve() == truth.resolve():
        raise InputError(f"writing {output} would overwrite the truth; choose another name")
    comparison = compare(folder, truth, **limits)
    if output is not None:
        with writing_to(output):
            write_table(output, comparison.matches)
    click.echo(json.dumps(vars(comparison.scores)) if as_json else _describe(comparison))


@click.command()
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", default="globalfit-demo", show_default=True
)
@fit_options
def demo(output: Path, fit: FitOptions) -> int:
    """Simulate a LISA band, fit it, and write the report."""
    from globalfit.lisa import BinaryOptions, compare, demonstration

    status = fit.run(partial(demonstration.demo, output), BinaryOptions())
    click.echo("\nAgainst the simulated truth, which the fit did not see:")
    click.echo(_describe(compare(output, demonstration.demo_truth(output))))
    return status


def _describe(comparison: Comparison) -> str:
    def share(value: float | None) -> str:
        return "undefined" if value is None else f"{value:.1%}"

    columns = [
        [heading, *("-" if x != x else format(x, form) for x in comparison.matches[name])]
        for name, (heading, form) in MATCH_FORMATS.items()
    ]
    padded = [[cell.rjust(width) for cell in cells] for cells in columns
              for width in [max(map(len, cells))]]  # fmt: skip
    lines = ["  ".join(cells) for cells in zip(*padded, strict=True)]
    if len(lines) > MAX_PRINTED_MATCHES:
        lines = [f"{len(lines) - 1} rows and missed binaries; -o FILE.csv lists them."]
    scores = comparison.scores
    return "\n".join(
        [
            *lines,
            f"Completeness: {share(scores.completeness)} ({scores.found} of {scores.loud} true "
            f"binaries above SNR {scores.min_snr:g} found, at a match above {scores.min_match:g})",
            f"Purity: {share(scores.purity)} ({scores.genuine} of {scores.confident} rows with "
            "probability above 0.9 are true)",
            f"Duplicates: {scores.duplicates}",
        ]
    )
