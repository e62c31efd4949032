"""Catalogues of sources, in the names and units of the LISA Data Challenge."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

from globalfit.errors import InputError, require_file
from globalfit.hdf5 import open_hdf5
from globalfit.tables import Column, Table, read_table

RADIANS = ("rad", "radian", "radians")
# In the order of a row of parameters.
PARAMETERS = (
    Column("Frequency", ("Hz",)),
    Column("FrequencyDerivative", ("Hz/s", "Hz^2", "Hz2", "Hz²", "Hz s^-1", "1/s^2", "s^-2")),
    Column("Amplitude"),
    Column("EclipticLatitude", RADIANS),
    Column("EclipticLongitude", RADIANS),
    Column("Inclination", RADIANS),
    Column("Polarization", RADIANS),
    Column("InitialPhase", RADIANS),
)
PARAMETER_NAMES = tuple(column.name for column in PARAMETERS)
SECOND_DERIVATIVE = "FrequencySecondDerivative"
COLUMNS = (
    Column("Name", required=False, text=True),
    *PARAMETERS,
    *(Column(name, required=False) for name in (SECOND_DERIVATIVE, "snr", "probability")),
)
MAX_BINARIES = 50_000_000
RADLER_SOURCES = "H5LISA/GWSources"

_ROUNDING = 1e-3
ANGLE = (-4 * math.pi, 4 * math.pi, "radians, not degrees")
# Wide enough for any galactic binary, narrow enough to catch the wrong unit.
LIMITS = {
    "Frequency": (1e-6, 0.0999, "Hz, not mHz"),
    "FrequencyDerivative": (-1e-10, 1e-10, "Hz/s"),
    SECOND_DERIVATIVE: (-1e-18, 1e-18, "Hz/s^2"),
    "Amplitude": (0.0, 1e-15, "strain"),
    "EclipticLatitude": (-math.pi / 2 - _ROUNDING, math.pi / 2 + _ROUNDING, ANGLE[2]),
    "EclipticLongitude": ANGLE,
    "Inclination": (-math.pi - _ROUNDING, math.pi + _ROUNDING, ANGLE[2]),
    "Polarization": ANGLE,
    "InitialPhase": ANGLE,
}


@dataclass(frozen=True)
class CatalogueFormat:
    """How to find and check one kind of source.

    `limits` gives each parameter's lowest and highest value, and its unit. In HDF5, a source of
    this kind is one that has the parameter `mark`; `defaults` fill the parameters that a part of
    the file lacks, and `conversions` are the factors for the units that the file may state.
    """

    singular: str
    plural: str
    columns: tuple[Column, ...]
    limits: Mapping[str, tuple[float, float, str]]
    sangria_tables: tuple[str, ...]
    mark: str
    defaults: Mapping[str, float] = field(default_factory=dict)
    conversions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


BINARIES = CatalogueFormat(
    "binary",
    "galactic binaries",
    COLUMNS,
    LIMITS,
    ("data", "sky/dgb/cat", "sky/igb/cat", "sky/vgb/cat"),
    mark="Frequency",
    defaults={SECOND_DERIVATIVE: 0.0},
)


def read_binaries(path: str | Path) -> Table:
    """Read a text table, or an HDF5 catalogue in the Sangria or Radler layout."""
    return read_catalogue(Path(path), BINARIES)


def read_catalogue(path: Path, form: CatalogueFormat) -> Table:
    require_file(path)
    table = _read_hdf5(path, form) if h5py.is_hdf5(path) else read_table(path, form.columns)
    for name in filter(table.__contains__, form.limits):
        low, high, unit = form.limits[name]
        outside = ~((table[name] >= low) & (table[name] <= high))
        if outside.any():
            raise InputError(
                f"{path}: {name} of {form.singular} {outside.argmax() + 1} is "
                f"{table[name][outside.argmax()]:g}, outside {low:.3g} to {high:.3g} (in {unit})"
            )
    return table


def parameter_rows(table: Table) -> np.ndarray:
    """Axes [binary, parameter], as the waveform takes them."""
    names = [name for name in (*PARAMETER_NAMES, SECOND_DERIVATIVE) if name in table]
    return np.column_stack([table[name] for name in names])


def select(table: Table, which: np.ndarray | slice) -> Table:
    return {name: values[which] for name, values in table.items()}


def concatenate(tables: Sequence[Table]) -> Table:
    """The rows of all the tables, with the columns that they share."""
    common = [name for name in tables[0] if all(name in table for table in tables)]
    return {name: np.concatenate([table[name] for table in tables]) for name in common}


def _read_hdf5(path: Path, form: CatalogueFormat) -> Table:
    with open_hdf5(path) as file:
        if RADLER_SOURCES in file:
            sources = [
                ({"Name": name, **group}, {key: group[key].attrs.get("Units") for key in group})
                for name, group in file[RADLER_SOURCES].items()
                if form.mark in group
            ]
        else:
            datasets = [file[name] for name in form.sangria_tables if name in file]
            sources = [(_records(dataset, path), dict(dataset.attrs)) for dataset in datasets]
        if not sources:
            places = ", ".join((*form.sangria_tables, RADLER_SOURCES))
            raise InputError(f"{path} holds no {form.plural} in any of {places}")
        return concatenate([_columns(*source, form, path) for source in sources])


def _records(dataset: h5py.Dataset, path: Path) -> Table:
    if not isinstance(dataset, h5py.Dataset) or dataset.size > MAX_BINARIES:
        raise InputError(f"{path}: {dataset.name} must be a table of at most {MAX_BINARIES} rows")
    rows = np.ravel(dataset[()])
    return {name: rows[name] for name in rows.dtype.names or ()}


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _columns(
    source: Mapping[str, np.ndarray], units: Mapping[str, object], form: CatalogueFormat, path: Path
) -> Table:
    required = [column.name for column in form.columns if column.required]
    if missing := [name for name in required if name not in source]:
        raise InputError(f"{path}: the catalogue has no {', '.join(missing)}")
    if any(np.size(values) > MAX_BINARIES for values in source.values()):
        raise InputError(f"{path}: a catalogue may hold at most {MAX_BINARIES} binaries")
    table = {name: np.ravel(source[name]) for name in form.limits if name in source}
    size = table[form.mark].size
    if any(values.dtype.kind not in "fiu" or values.size != size for values in table.values()):
        raise InputError(f"{path}: the parameters must be numbers, equally many of each")
    table = {name: values.astype(np.float64, copy=False) for name, values in table.items()}
    for name, factors in form.conversions.items():
        if units.get(name) is not None:
            if (unit := _text(units[name])).lower() not in factors:
                raise InputError(f"{path}: {name} is in {unit}; give it in {form.limits[name][2]}")
            table[name] = table[name] * factors[unit.lower()]
    for name, value in form.defaults.items():
        table.setdefault(name, np.full(size, value))
    if "Name" in source and np.size(source["Name"]) == size:
        names = map(_text, np.ravel(source["Name"]).tolist())
        table = {"Name": np.array(list(names), object), **table}
    return table
