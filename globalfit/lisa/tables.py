"""Tables of galactic binaries, in the names and units of the LISA Data Challenge."""

import math
from collections.abc import Mapping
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
SANGRIA_TABLES = ("data", "sky/dgb/cat", "sky/igb/cat", "sky/vgb/cat")

_ROUNDING = 1e-3
_ANGLE = (-4 * math.pi, 4 * math.pi, "radians, not degrees")
# Wide enough for any galactic binary, narrow enough to catch the wrong unit.
LIMITS = {
    "Frequency": (1e-6, 0.0999, "Hz, not mHz"),
    "FrequencyDerivative": (-1e-10, 1e-10, "Hz/s"),
    SECOND_DERIVATIVE: (-1e-18, 1e-18, "Hz/s^2"),
    "Amplitude": (0.0, 1e-15, "strain"),
    "EclipticLatitude": (-math.pi / 2 - _ROUNDING, math.pi / 2 + _ROUNDING, _ANGLE[2]),
    "EclipticLongitude": _ANGLE,
    "Inclination": (-math.pi - _ROUNDING, math.pi + _ROUNDING, _ANGLE[2]),
    "Polarization": _ANGLE,
    "InitialPhase": _ANGLE,
}


def read_binaries(path: str | Path) -> Table:
    """Read a text table, or an HDF5 catalogue in the Sangria or Radler layout."""
    path = Path(path)
    require_file(path)
    table = _read_hdf5(path) if h5py.is_hdf5(path) else read_table(path, COLUMNS)
    for name in filter(table.__contains__, LIMITS):
        low, high, unit = LIMITS[name]
        outside = ~((table[name] >= low) & (table[name] <= high))
        if outside.any():
            raise InputError(
                f"{path}: {name} of binary {outside.argmax() + 1} is "
                f"{table[name][outside.argmax()]:g}, outside {low:.3g} to {high:.3g} (in {unit})"
            )
    return table


def parameter_rows(table: Table) -> np.ndarray:
    """Axes [binary, parameter], as the waveform takes them."""
    names = [name for name in (*PARAMETER_NAMES, SECOND_DERIVATIVE) if name in table]
    return np.column_stack([table[name] for name in names])


def select(table: Table, which: np.ndarray) -> Table:
    return {name: values[which] for name, values in table.items()}


def _read_hdf5(path: Path) -> Table:
    with open_hdf5(path) as file:
        if RADLER_SOURCES in file:
            groups = file[RADLER_SOURCES].items()
            sources = [{"Name": name, **group} for name, group in groups if "Frequency" in group]
        else:
            records = [_records(file[name], path) for name in SANGRIA_TABLES if name in file]
            sources = [{name: rows[name] for name in rows.dtype.names or ()} for rows in records]
        if not sources:
            places = ", ".join((*SANGRIA_TABLES, RADLER_SOURCES))
            raise InputError(f"{path} holds no galactic binaries in any of {places}")
        parts = [_columns(source, path) for source in sources]
    for part in parts:
        part.setdefault(SECOND_DERIVATIVE, np.zeros_like(part["Frequency"]))
    common = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in common}


def _records(dataset: h5py.Dataset, path: Path) -> np.ndarray:
    if not isinstance(dataset, h5py.Dataset) or dataset.size > MAX_BINARIES:
        raise InputError(f"{path}: {dataset.name} must be a table of at most {MAX_BINARIES} rows")
    return np.ravel(dataset[()])


def _columns(source: Mapping[str, np.ndarray], path: Path) -> Table:
    missing = [name for name in PARAMETER_NAMES if name not in source]
    if missing:
        raise InputError(f"{path}: the catalogue has no {', '.join(missing)}")
    if any(np.size(values) > MAX_BINARIES for values in source.values()):
        raise InputError(f"{path}: a catalogue may hold at most {MAX_BINARIES} binaries")
    table = {name: np.ravel(source[name]) for name in LIMITS if name in source}
    size = table["Frequency"].size
    if any(values.dtype.kind not in "fiu" or values.size != size for values in table.values()):
        raise InputError(f"{path}: the parameters must be numbers, equally many of each")
    table = {name: values.astype(np.float64) for name, values in table.items()}
    if "Name" in source and np.size(source["Name"]) == size:
        names = np.ravel(source["Name"]).tolist()
        texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
        table = {"Name": np.array(texts, object), **table}
    return table
