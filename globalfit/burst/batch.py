"""A list of triggers as one resumable batch: a folder for each, and one table."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

from globalfit.burst.analysis import Spectra, analyse
from globalfit.burst.segment import condition
from globalfit.burst.settings import BurstSettings
from globalfit.burst.strain import load_strain
from globalfit.errors import InputError
from globalfit.run_folder import flatten
from globalfit.tables import Column, read_table, write_table
from samplers.settings import Settings

MAX_TRIGGERS = 10_000
TABLE = "triggers.csv"
_PREFIX = "gps_"
_COLUMNS = ("converged", "verdict", "ln_bayes.", "snr.", "glitch_snr.", "time_delay.", "sky_area.")


def read_triggers(path: str | PathLike[str]) -> list[float]:
    """GPS times from a table's `gps` column, or from a bare list."""
    return read_table(Path(path), [Column("gps", ("s",))], ("gps",))["gps"].tolist()


def analyse_triggers(
    strain: Any,
    triggers: Iterable[float],
    output: str | PathLike[str],
    *,
    channels: Iterable[str] = (),
    noise: Spectra = None,
    model: BurstSettings | None = None,
    settings: Settings | None = None,
    progress: Callable[[Any], None] | None = None,
) -> list[dict[str, Any]]:
    """Analyse each trigger in a folder of its own; write and return the rows of the table.

    Every trigger is checked before any is fitted. `settings.max_time` is for the whole batch.
    """
    model, settings, folder = model or BurstSettings(), settings or Settings(), Path(output)
    times = list(dict.fromkeys(map(float, triggers)))
    if not 0 < len(times) <= MAX_TRIGGERS:
        raise InputError(f"there are {len(times)} triggers; a batch takes 1 to {MAX_TRIGGERS}")
    if folder.exists() and not (
        folder.is_dir() and all(TABLE in e.name or _PREFIX in e.name for e in folder.iterdir())
    ):
        raise InputError(f"{folder} holds something other than a batch; choose another folder")
    strain = load_strain(strain, times, channels)
    for gps in times:
        condition(strain, gps, model)

    rows: list[dict[str, Any]] = [{"gps": gps, "converged": False} for gps in times]
    started, limit = monotonic(), settings.max_time
    for number, row in enumerate(rows, 1):

        def report(state: Any, number: int = number) -> None:
            if progress:
                progress(state._replace(stage=f"trigger {number}/{len(rows)}, {state.stage}"))

        time_left = limit and started + limit - monotonic()
        if time_left is not None and time_left <= 0 and number > 1:
            break
        run = analyse(
            strain,
            row["gps"],
            folder / f"{_PREFIX}{row['gps']!r}",
            noise=noise,
            model=model,
            settings=replace(settings, max_time=time_left and max(time_left, 1e-3)),
            progress=report,
        )
        for name, value in flatten(run.summary).items():
            if name.startswith(_COLUMNS) and name != "verdict_text":
                row[name.removesuffix(".value").replace(".", "_")] = value
        row["folder"] = run.path.name
        headings = dict.fromkeys(name for each in rows for name in each)
        table: dict[str, Any] = {name: [each.get(name) for each in rows] for name in headings}
        write_table(folder / TABLE, table)
    return rows
