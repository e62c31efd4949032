"""The top-level commands."""

from pathlib import Path

import click

from globalfit import __version__
from globalfit.cli.burst import burst
from globalfit.cli.lisa import demo, lisa


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def globalfit() -> None:
    """Fit an unknown number of gravitational-wave signals together with the noise spectrum.

    Exit status: 0 done, 2 bad input (nothing is written), 3 stopped before convergence.
    """


@globalfit.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def report(folder: Path) -> None:
    """Rebuild DIR/report.html from the other files in DIR."""
    from globalfit.report import write_report

    click.echo(write_report(folder))


@globalfit.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--truth",
    type=click.Path(path_type=Path),
    metavar="CSV",
    help="The true binaries, for the waveform errors.",
)
def predict(folder: Path, truth: Path | None) -> None:
    """Set a LISA run's widths and residuals beside the analytic ones.

    Writes DIR/prediction.csv, and adds a section to the report.
    """
    from globalfit import theory
    from globalfit.report.prediction import describe

    click.echo(describe(theory.predict(folder, truth)))
    click.echo(f"Table: {folder / 'prediction.csv'}\nReport: {folder / 'report.html'}")


globalfit.add_command(burst)
globalfit.add_command(demo)
globalfit.add_command(lisa)
