"""The burst command."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from globalfit.cli import NOT_CONVERGED
from globalfit.cli.fitting import PATH, POSITIVE, FitOptions, fit_options, output_folder

# A switch that is not given is None, so that it leaves the value from --config alone.
switch = partial(click.option, is_flag=True, default=None)


@click.command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1)
@click.option("--gps", type=POSITIVE, metavar="T", help="GPS time of the trigger.")
@click.option("--event", metavar="NAME", help="Download this event from GWOSC instead of FILEs.")
@click.option("--triggers", type=PATH, metavar="CSV", help="Analyse each GPS time in this list.")
@output_folder
@click.option("--channel", "channels", multiple=True, help="The strain channel of a frame file.")
@click.option("--duration", type=POSITIVE, metavar="S", help="Of the segment.  [default: 4]")
@click.option("--sample-rate", type=POSITIVE, metavar="HZ", help="[default: 1024]")
@click.option(
    "--fmin",
    multiple=True,
    metavar="HZ",
    help="Low cutoff; V1=30 sets one detector's.  [default: 20]",
)
@click.option(
    "--models",
    metavar="A,B",
    help="From signal, glitch, noise and joint.  [default: signal,glitch,noise]",
)
@click.option(
    "--bayes-factors/--no-bayes-factors", default=None, help="Skipping them is much faster."
)
@switch("--spectrum-only", help="Only fit the spectrum, with any transient taken out.")
@switch("--subtract-glitch", help="Also write each detector's strain without its glitch.")
@switch("--chirplets", help="Let each wavelet's frequency drift.")
@switch("--general-polarization", help="Give the cross polarisation its own amplitudes.")
@click.option("--sky", type=(float, float), metavar="RA DEC", help="Fix the position, in radians.")
@click.option(
    "--noise",
    multiple=True,
    metavar="PSD",
    help="Fix the spectrum instead of fitting it; H1=FILE gives one detector's.",
)
@fit_options
def burst(
    files: tuple[Path, ...],
    gps: float | None,
    event: str | None,
    triggers: Path | None,
    output: Path,
    channels: tuple[str, ...],
    noise: tuple[str, ...],
    fit: FitOptions,
    **options: Any,
) -> int:
    """Fit a transient in ground-based strain as a signal, a glitch and noise.

    Each FILE is GWOSC HDF5 or text, or a GWF frame file, of H1, L1, V1 or K1.
    """
    if bool(files) == (event is not None):
        raise click.UsageError("give either strain files or --event")
    if triggers is not None and (gps is not None or event is not None):
        raise click.UsageError("--triggers goes with strain files, and without --gps")
    if files and gps is None and triggers is None:
        raise click.UsageError("give the trigger's time with --gps, or a list with --triggers")
    shared_spectrum, spectra = _by_detector("--noise", noise, PATH)
    if shared_spectrum and spectra:
        raise click.UsageError("give --noise as one table, or as DETECTOR=FILE for each detector")
    inputs: dict[str, Any] = {"channels": channels, "noise": spectra or shared_spectrum}
    changes = _model_changes(**options)

    from globalfit.burst import BurstSettings

    if triggers is not None:
        return _run_batch(files, triggers, output, inputs, *fit.choose(BurstSettings(), **changes))
    from globalfit.burst import analyse

    command = partial(analyse, files, gps, output, event=event, **inputs)
    return fit.run(command, BurstSettings(), **changes)


def _by_detector(option: str, values: Sequence[str], kind: Any) -> tuple[Any, dict[str, Any]]:
    """Split an option's values into one for all detectors and those given as `H1=VALUE`."""
    given = {}
    for value in values:
        detector, rest = (value[:2].upper(), value[3:]) if value[2:3] == "=" else ("", value)
        if detector in given:
            raise click.UsageError(f"{option} is given twice for {detector or 'all detectors'}")
        try:
            given[detector] = kind(rest)
        except click.BadParameter as error:
            raise click.UsageError(f"{option}: {error.message}") from None
    return given.pop("", None), given


def _model_changes(
    fmin: Sequence[str], models: str | None, spectrum_only: bool | None, **options: Any
) -> dict[str, Any]:
    options["fmin"], cutoffs = _by_detector("--fmin", fmin, POSITIVE)
    options["detector_fmin"] = cutoffs or None
    if models is not None:
        options["models"] = tuple(models.lower().replace(",", " ").split())
    if spectrum_only:
        if models is not None or options["bayes_factors"]:
            raise click.UsageError("--spectrum-only goes without --models and --bayes-factors")
        options |= {"models": ("glitch",), "bayes_factors": False}
    return {name: value for name, value in options.items() if value is not None}


def _run_batch(
    files: Sequence[Path],
    triggers: Path,
    output: Path,
    inputs: dict[str, Any],
    settings: Any,
    model: Any,
) -> int:
    from globalfit.burst.batch import TABLE, analyse_triggers, read_triggers
    from globalfit.cli.progress import showing_progress

    times = read_triggers(triggers)
    with showing_progress() as progress:
        rows = analyse_triggers(
            files, times, output, model=model, settings=settings, progress=progress, **inputs
        )
    for row in rows:
        click.echo(
            f"{row['gps']:.3f}  {row.get('verdict', '') if row['converged'] else 'unfinished'}"
        )
    click.echo(f"Table: {output / TABLE}")
    if unfinished := sum(not row["converged"] for row in rows):
        click.echo(f"{unfinished} triggers have not converged. Repeat the command.", err=True)
    return NOT_CONVERGED if unfinished else 0
