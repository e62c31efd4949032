"""The LISA commands and the demonstration."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from globalfit.cli.fitting import PATH, POSITIVE, SEED, FitOptions, fit_options, output_folder
from globalfit.errors import InputError, writing_to

if TYPE_CHECKING:
    from globalfit.lisa.comparison import Comparison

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
    """Fit, simulate and score galactic binaries in LISA data."""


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


@lisa.command("simulate")
@click.option("-o", "--output", type=PATH, metavar="DATA", required=True, help="File to write.")
@click.option("--catalog", type=PATH, metavar="CSV", help="The binaries, as text or LDC HDF5.")
@click.option("--years", type=POSITIVE, metavar="Y", default=1.0, help="Length of the data.")
@click.option("--fmin", type=POSITIVE, metavar="HZ", default=1e-4, help="Lowest frequency.")
@click.option("--fmax", type=POSITIVE, metavar="HZ", default=3e-2, help="Highest frequency.")
@click.option("--noise/--no-noise", default=True, help="Add instrument noise.")
@click.option("--tdi-generation", type=click.Choice([1, 2]), default=1)
@click.option("--seed", type=SEED, metavar="N", default=0, help="Seed of the noise.")
def simulate_command(output: Path, catalog: Path | None, **options: Any) -> None:
    """Write TDI A and E, and beside them the true binaries and spectrum."""
    from globalfit.lisa.simulation import simulate, truth_paths

    if output.is_dir():
        raise InputError(f"{output} is a folder; the output must be a file, such as data.h5")
    written = (output, *truth_paths(output))
    if catalog is not None and catalog.resolve() in [path.resolve() for path in written]:
        raise InputError(f"writing {output} would overwrite {catalog}; choose another name")
    simulate(catalog, **options).save(output)
    click.echo(f"Wrote {', '.join(map(str, written))}")
    if not options["noise"]:
        click.echo(f"These data hold no noise to fit a spectrum to: use --noise {written[-1]}")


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
