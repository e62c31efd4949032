"""A run's folder: claiming it, resuming in it, and the files that every kind of fit writes.

`run.json` says which run the folder belongs to, and is written first. `summary.json` and then
`report.html` are written last, so a folder that has both holds a whole result.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from globalfit import __version__
from globalfit.errors import InputError, read_text, writing_to
from globalfit.tables import Column, Table, read_table, write_table
from samplers.atomic import replacing
from samplers.errors import RunError

if TYPE_CHECKING:
    import xarray

    from samplers.result import Result
    from samplers.settings import Settings

FORMAT_VERSION = 1
MAX_JSON_BYTES = 100_000_000
# These change how fast a run goes, or when it pauses, but not its result.
RESOURCE_SETTINGS = ("workers", "scheduler", "max_time", "max_sweeps")
RECORDED_PACKAGES = ("numpy", "scipy", "numba", "dynesty", "gwpy", "lalsuite")
# What a run killed before it wrote run.json can leave.
FIRST_FILES = {".lock", ".partial-run.json"}
INTERVAL = {"median": 0.5, "lower": 0.05, "upper": 0.95}


@dataclasses.dataclass(frozen=True)
class Run:
    """The folder of a fit. Everything is read from its files on demand."""

    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> dict[str, Any]:
        return _read_json(self.path / "summary.json")

    @property
    def converged(self) -> bool:
        return self.summary["converged"]

    def posterior(self, group: str = "posterior") -> xarray.Dataset:
        """A group of posterior.nc, in memory."""
        return self.dataset("posterior.nc", group)

    def dataset(self, name: str, group: str | None = None) -> xarray.Dataset:
        """One of the run's netCDF files, in memory."""
        import xarray

        try:
            return xarray.load_dataset(self.path / name, group=group, engine="h5netcdf")
        except OSError as error:
            raise InputError(f"{self.path / name} cannot be read: {error}") from None

    def table(self, name: str) -> Table:
        """Every column of one of the run's tables, such as "psd.csv"."""
        path = self.path / name
        headings = read_text(path, MAX_JSON_BYTES).partition("\n")[0].split(",")
        return read_table(path, [Column(heading, text=heading == "Name") for heading in headings])

    def write_table(self, name: str, table: Mapping[str, Any]) -> None:
        write_table(self.path / name, table)

    def write_spectrum(self, frequency: np.ndarray, draws: Mapping[str, np.ndarray]) -> None:
        """Write psd.csv from each channel's one-sided spectra, with axes [draw, frequency]."""
        columns = {"frequency": frequency}
        for channel, spectra in draws.items():
            columns |= interval_columns(channel, np.atleast_2d(spectra))
        self.write_table("psd.csv", columns)


def interval_columns(name: str, draws: np.ndarray) -> Table:
    """`name_median`, `name_lower` and `name_upper` (90%) over the first axis."""
    quantiles = np.quantile(draws, list(INTERVAL.values()), axis=0)
    return {f"{name}_{label}": values for label, values in zip(INTERVAL, quantiles, strict=True)}


def digest(*arrays: Any) -> str:
    """A SHA-256 of the values that a fit reads, whatever file they came from."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).tobytes())
    return hashed.hexdigest()


def open_run(path: str | Path) -> Run:
    """The folder of a fit that has written its results, converged or not."""
    run = Run(Path(path))
    if not (run.path / "summary.json").is_file():
        if (run.path / "run.json").is_file():
            raise InputError(f"the run in {path} has no results yet; repeat its command to resume")
        found = "has no summary.json" if run.path.exists() else "does not exist"
        raise InputError(f"{path} is not the folder of a run: it {found}")
    if "kind" not in run.summary:
        raise InputError(f"{run.path / 'summary.json'} was not written by globalfit")
    return run


def fill_folder(
    path: str | Path,
    kind: str,
    fit: Callable[[Run], tuple[Result, Mapping[str, Any]]],
    *,
    settings: Settings,
    options: Mapping[str, Any],
    notes: Mapping[str, Any] | None = None,
) -> Run:
    """Start, resume or simply return the run in `path`.

    `fit(run)` samples with `run.checkpoint`, writes the tables of its kind, and returns the result
    and its own fields of the summary. `options` (the model, the band, a digest of the input) and
    `settings` identify the run. `notes`, such as file names, are only recorded. The report is
    built by `globalfit.report.<kind>`.
    """
    from globalfit.report import write_report

    run = Run(Path(path))
    sampler = strict_json(settings)
    resources = {name: sampler.pop(name) for name in RESOURCE_SETTINGS}
    identity = {"kind": kind, **sampler, **strict_json(options)}
    _require_same_run(run.path, identity)
    if run.report.is_file() and (run.path / "summary.json").is_file() and run.converged:
        return run
    with _claim(run.path, identity):
        try:
            result, fields = fit(run)
        except RunError as error:
            raise InputError(str(error)) from error
        run.report.unlink(missing_ok=True)
        result.save(run.path / "posterior.nc")
        versions = {name: metadata.version(name) for name in RECORDED_PACKAGES}
        recorded = {**identity, **resources, **(notes or {})}
        summary = {
            "format_version": FORMAT_VERSION,
            "kind": recorded.pop("kind"),
            "converged": result.converged,
            "shortfalls": result.shortfalls,
            "cpu_seconds": result.cpu_seconds,
            "wall_seconds": result.wall_seconds,
            "likelihood_calls": result.likelihood_calls,
            **fields,
            "ess": result.ess,
            "r_hat": result.r_hat,
            "settings": {**recorded, "versions": {"globalfit": __version__, **versions}},
        }
        write_json(run.path / "summary.json", summary)
        write_report(run.path)
    return run


@contextmanager
def working_in(folder: Path, identity: Mapping[str, Any]) -> Iterator[None]:
    """Start or resume work other than a fit in `folder`, unless it holds something else."""
    _require_same_run(folder, identity)
    with _claim(folder, identity):
        yield


def strict_json(value: Any) -> Any:
    """Plain JSON values from dataclasses, arrays and paths. NaN and infinity become None."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(strict_json(content), indent=2) + "\n", encoding="utf-8")


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """One level of dotted names."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + key
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def _read_json(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_JSON_BYTES)
    try:
        content = json.loads(text)
        newer = content["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by globalfit") from None
    if newer:
        raise InputError(
            f"{path} has format {content['format_version']}, from a newer globalfit; "
            f"this one reads format {FORMAT_VERSION}"
        )
    return content


def _require_same_run(folder: Path, identity: Mapping[str, Any]) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; the output must be a folder")
    if not (folder / "run.json").exists():
        if {entry.name for entry in folder.iterdir()} - FIRST_FILES:
            raise InputError(f"{folder} is not empty and holds no run; choose another folder")
        return
    stored, wanted = flatten(_read_json(folder / "run.json")), flatten(identity)
    del stored["format_version"]
    for name in wanted | stored:
        if stored.get(name) != wanted.get(name):
            raise InputError(
                f"{folder} holds a different run: its {name} is {stored.get(name)}, not "
                f"{wanted.get(name)}; choose another folder"
            )


@contextmanager
def _claim(folder: Path, identity: Mapping[str, Any]) -> Iterator[None]:
    """Hold the folder's lock. If a new run meets bad input, leave things as they were."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout:
        raise InputError(f"another run is working in {folder}") from None
    is_new = False
    try:
        # Another run may have claimed the folder between the first look and the lock.
        _require_same_run(folder, identity)
        is_new = not (folder / "run.json").exists()
        if is_new:
            write_json(folder / "run.json", {"format_version": FORMAT_VERSION, **identity})
        yield
    except InputError:
        if is_new and not Run(folder).checkpoint.exists():
            lock.release()
            _discard(folder, created)
        raise
    finally:
        lock.release()


def _discard(folder: Path, created: list[Path]) -> None:
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    for path in created:
        if not any(path.iterdir()):
            path.rmdir()
