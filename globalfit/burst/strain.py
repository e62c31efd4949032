"""Strain as people have it: files, an event's name, or gwpy and bilby objects."""

import gzip
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gwpy.io import gwf
from gwpy.timeseries import TimeSeries, TimeSeriesList

from globalfit.burst.settings import DETECTORS
from globalfit.errors import InputError, require_file
from globalfit.hdf5 import open_hdf5

MAX_FILE_BYTES = 2 * 10**9
REACH = 256.0
"""Seconds of strain kept either side of the triggers."""
_DOWNLOAD_MARGIN = 4.0
_TEXT_HEADER = re.compile(
    r"for (?P<detector>[A-Z]\d)\b.*?(?P<rate>\d+) samples per second.*?GPS (?P<start>[\d.]+)",
    re.DOTALL | re.IGNORECASE,
)

Strain = dict[str, TimeSeries]


def load_strain(sources: Any, triggers: Iterable[float], channels: Iterable[str] = ()) -> Strain:
    """One series per detector, in a fixed order, with NaN wherever data are missing.

    `sources` is a list of paths, gwpy series or bilby interferometers, or a mapping from detector
    to series. `channels` chooses among the channels of frame files.
    """
    triggers = list(triggers)
    if not np.isfinite(triggers).all():
        raise InputError("the GPS time must be a finite number")
    span = min(triggers) - REACH, max(triggers) + REACH
    if isinstance(sources, str | PathLike | TimeSeries):
        sources = [sources]
    named: Iterable[tuple[str, TimeSeries]]
    if isinstance(sources, Mapping):
        named = sources.items()
    else:
        wanted = tuple(channels)
        named = (item for source in sources for item in _named_series(source, wanted))
    pieces: dict[str, list[TimeSeries]] = {}
    spans: dict[str, list[str]] = {}
    for name, series in named:
        detector = name[:2].upper()
        if detector not in DETECTORS:
            raise InputError(
                f"cannot tell the detector of {name!r}: it must begin with {', '.join(DETECTORS)}"
            )
        start, end = series.span
        spans.setdefault(detector, []).append(f"{start:.12g} to {end:.12g}")
        if start < span[1] and end > span[0]:
            kept = series.crop(max(start, span[0]), min(end, span[1]))
            pieces.setdefault(detector, []).append(
                TimeSeries(kept.value, t0=kept.t0, dt=kept.dt, name=name, dtype=float, copy=True)
            )
    if not spans:
        raise InputError("no strain was given")
    for detector in spans.keys() - pieces.keys():
        raise InputError(
            f"GPS {triggers[0]} is outside the {detector} data, {', '.join(spans[detector])}"
        )
    return {name: _join(name, pieces[name]) for name in DETECTORS if name in pieces}


def download_event(name: str, duration: float, sample_rate: float) -> tuple[Strain, float]:
    """An event's open strain from GWOSC, and its GPS time."""
    from gwosc import datasets

    reach = duration / 2 + _DOWNLOAD_MARGIN
    try:
        gps = float(datasets.event_gps(name))
        series = {
            detector: TimeSeries.fetch_open_data(
                detector,
                int(gps - reach),
                int(gps + reach) + 1,
                sample_rate=4096 if sample_rate <= 4096 else 16384,
                cache=True,
            )
            for detector in sorted(set(datasets.event_detectors(name)) & set(DETECTORS))
        }
    except (OSError, ValueError, ExceptionGroup) as error:
        raise InputError(f"could not get {name} from GWOSC: {error}") from error
    return load_strain(series, [gps]), gps


def _named_series(source: Any, channels: tuple[str, ...]) -> list[tuple[str, TimeSeries]]:
    if isinstance(source, TimeSeries):
        return [(str(source.name), source)]
    if hasattr(source, "strain_data"):
        data = source.strain_data
        samples = data.time_domain_strain
        return [
            (source.name, TimeSeries(samples, t0=data.start_time, dt=1 / data.sampling_frequency))
        ]
    path = Path(source)
    require_file(path, MAX_FILE_BYTES)
    suffix = path.suffix.lower()
    if suffix == ".gwf":
        found = _read_frames(path, channels)
    elif suffix in (".txt", ".gz"):
        found = [_read_text(path)]
    else:
        found = [_read_hdf5(path)]
    return [(str(series.name), series) for series in found]


def _read_hdf5(path: Path) -> TimeSeries:
    with open_hdf5(path) as file:
        try:
            return TimeSeries.read(file, format="hdf5.gwosc" if "strain" in file else "hdf5")
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is neither GWOSC strain (strain/Strain and meta/Detector) "
                f"nor one series written by gwpy: {error}"
            ) from error


def _read_frames(path: Path, channels: tuple[str, ...]) -> list[TimeSeries]:
    try:
        names = gwf.get_channel_names(str(path))
        chosen = [name for name in names if name.upper() in map(str.upper, channels)]
        asked = any(name[:2] == channel[:2].upper() for name in names for channel in channels)
        if not asked:
            chosen = [name for name in names if "STRAIN" in name.upper()] or names
        if not chosen or len({name[:2] for name in chosen}) < len(chosen):
            raise InputError(f"choose the strain in {path} with --channel: {', '.join(names[:20])}")
        return [TimeSeries.read(str(path), name, format="gwf") for name in chosen]
    except (RuntimeError, OSError) as error:
        raise InputError(f"{path} is not a frame file, or is damaged: {error}") from error


def _read_text(path: Path) -> TimeSeries:
    """GWOSC's text layout: comments that give the detector, rate and start, then one column."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            header = _TEXT_HEADER.search(file.read(2000))
            if header is None:
                raise ValueError("its header must name the detector, samples per second and GPS")
            file.seek(0)
            samples = np.loadtxt(file, ndmin=1)
        if samples.ndim != 1:
            raise ValueError("it must have a single column")
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path} is not GWOSC text strain: {error}") from error
    return TimeSeries(
        samples,
        t0=float(header["start"]),
        sample_rate=int(header["rate"]),
        name=f"{header['detector'].upper()}:Strain",
    )


def _join(detector: str, pieces: list[TimeSeries]) -> TimeSeries:
    pieces.sort(key=lambda piece: piece.t0.value)
    for earlier, later in zip(pieces, pieces[1:], strict=False):
        if later.span[0] < earlier.span[1]:
            raise InputError(f"{detector} is given twice, from GPS {later.span[0]:.12g}")
        if later.dt != earlier.dt:
            raise InputError(f"the {detector} files have different sample rates")
    return TimeSeriesList(*pieces).join(gap="pad", pad=np.nan)
