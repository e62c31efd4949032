"""LISA data in the frequency domain, and the HDF5 layouts that they are read from."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from globalfit.errors import InputError
from globalfit.hdf5 import open_hdf5
from samplers.atomic import replacing

CHANNELS = ("A", "E")
UNITS = "fractional_frequency"
MAX_BINS = 2**26
MAX_SAMPLES = 2 * MAX_BINS
SANGRIA_SERIES = "obs/tdi"
RADLER_SERIES = "H5LISA/PreProcess/TDIdata"
# Templates span [0, duration]. A series that starts this share of its length later differs from
# them by twice that share of a source's squared SNR.
MAX_START_SHARE = 1e-5


@dataclass(frozen=True, eq=False)
class LisaData:
    """Consecutive frequency bins of TDI A and E, in fractional frequency.

    `channels` is complex128 with axes [A or E, bin]. Its values are the sampling interval times
    the untapered DFT, so noise of one-sided spectrum S has E|n|^2 = duration * S / 2. Column j
    lies at (first_bin + j) / duration hertz.
    """

    first_bin: int
    duration: float
    tdi_generation: int
    channels: np.ndarray

    @property
    def bins(self) -> int:
        return self.channels.shape[1]

    @property
    def frequency(self) -> np.ndarray:
        return (self.first_bin + np.arange(self.bins)) / self.duration

    @property
    def periodogram(self) -> np.ndarray:
        """The power in each bin, whose mean for noise is the one-sided spectrum."""
        return 2 * np.abs(self.channels) ** 2 / self.duration

    def band(self, fmin: float, fmax: float) -> "LisaData":
        """A copy of the bins in [fmin, fmax], as far as the data reach."""
        rounding = 1e-6
        start = max(math.ceil(fmin * self.duration - rounding) - self.first_bin, 0)
        stop = min(math.floor(fmax * self.duration + rounding) - self.first_bin + 1, self.bins)
        if stop <= start:
            raise InputError(f"the data hold no frequency between {fmin:g} and {fmax:g} Hz")
        channels = self.channels[:, start:stop].copy()
        return replace(self, first_bin=self.first_bin + start, channels=channels)


def read_data(path: str | Path) -> LisaData:
    """Read the frequency-domain layout, or a Sangria or Radler time series of the challenge."""
    path = Path(path)
    with open_hdf5(path) as file:
        try:
            if "frequency" in file:
                return _read_spectrum(file)
            for name in (SANGRIA_SERIES, RADLER_SERIES):
                if name in file:
                    return _transform(*_read_series(file, name))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        raise InputError(
            f"{path} has no LISA data layout: expected the datasets frequency, A and E, or "
            f"{SANGRIA_SERIES}, or {RADLER_SERIES}, but it holds {', '.join(list(file)[:8])}"
        )


def write_data(path: str | Path, data: LisaData) -> None:
    """Write the frequency-domain layout."""
    with replacing(Path(path)) as temporary, h5py.File(temporary, "w") as file:
        file["frequency"] = data.frequency
        for name, values in zip(CHANNELS, data.channels, strict=True):
            file[name] = values
        file.attrs.update(duration=data.duration, tdi_generation=data.tdi_generation, units=UNITS)


def _dataset(file: h5py.File, name: str, max_rows: int) -> h5py.Dataset:
    dataset = file.get(name)
    if not isinstance(dataset, h5py.Dataset) or not dataset.shape or dataset.size < 2:
        raise InputError(f"the dataset {name} is missing or empty")
    if dataset.shape[0] > max_rows or dataset.size > 4 * max_rows:
        raise InputError(f"{name} has shape {dataset.shape}; the limit is {max_rows} rows")
    return dataset


def _attribute(file: h5py.File, name: str) -> str:
    """A root attribute as text, however the writing program stored it."""
    if name not in file.attrs or np.size(file.attrs[name]) != 1:
        raise InputError(f"the root attribute {name} is missing or is not one value")
    value = np.asarray(file.attrs[name]).item()
    return value.decode() if isinstance(value, bytes) else str(value)


def _read_spectrum(file: h5py.File) -> LisaData:
    grid = _dataset(file, "frequency", MAX_BINS)
    if grid.ndim != 1 or grid.dtype.kind != "f":
        raise InputError("frequency must be a one-dimensional array of real numbers")
    datasets = [_dataset(file, name, MAX_BINS) for name in CHANNELS]
    for name, dataset in zip(CHANNELS, datasets, strict=True):
        if dataset.shape != grid.shape or dataset.dtype.kind != "c":
            raise InputError(
                f"{name} must be complex with the shape of frequency, {grid.shape}, "
                f"but is {dataset.dtype} with shape {dataset.shape}"
            )
    duration_text, generation, units = (
        _attribute(file, name) for name in ("duration", "tdi_generation", "units")
    )
    try:
        duration = float(duration_text)
    except ValueError:
        duration = math.nan
    if not 0 < duration < math.inf:
        raise InputError(f"duration must be a positive number of seconds, not {duration_text}")
    if generation not in ("1", "2", "1.0", "2.0"):
        raise InputError(f"tdi_generation must be 1 or 2, not {generation}")
    if units != UNITS:
        raise InputError(f"units must be {UNITS!r}, not {units!r}")

    frequency = grid[()].astype(np.float64)
    first_bin = _first_bin(frequency, duration)
    channels = np.array([dataset[()] for dataset in datasets], dtype=np.complex128)
    for name, values in zip(CHANNELS, channels, strict=True):
        _check_values(name, values, frequency, "Hz")
    return LisaData(first_bin, duration, int(float(generation)), channels)


def _first_bin(frequency: np.ndarray, duration: float) -> int:
    if not np.isfinite(frequency).all() or frequency[0] < 0:
        raise InputError("frequency holds NaN, infinite or negative values")
    bins = frequency * duration
    first_bin = round(bins[0])
    off_grid = np.abs(bins - float(first_bin) - np.arange(bins.size)) > 0.01
    if off_grid.any():
        in_millihertz = math.isclose(bins[1] - bins[0], 1000, rel_tol=1e-3)
        raise InputError(
            f"frequency must be consecutive multiples of 1/duration = {1 / duration:.6g} Hz, but "
            f"entry {off_grid.argmax()} is {frequency[off_grid.argmax()]:.12g}"
            + ("; it seems to be in mHz, not Hz" if in_millihertz else "")
        )
    return first_bin


def _check_values(name: str, values: np.ndarray, axis: np.ndarray, unit: str) -> None:
    bad = ~np.isfinite(values)
    if bad.any():
        raise InputError(
            f"{name} holds NaN or infinite values ({bad.sum()} of them, the first at "
            f"{axis[bad.argmax()]:.9g} {unit})"
        )
    if not values.any():
        raise InputError(f"{name} is zero everywhere")


def _read_series(file: h5py.File, name: str) -> list[np.ndarray]:
    """The columns t, X, Y and Z."""
    dataset = _dataset(file, name, MAX_SAMPLES)
    if set("tXYZ") <= set(dataset.dtype.names or ()):
        records = dataset[()].ravel()
        return [records[column].astype(np.float64) for column in "tXYZ"]
    if dataset.ndim == 2 and dataset.shape[1] == 4 and dataset.dtype.kind == "f":
        return list(dataset[()].astype(np.float64).T)
    raise InputError(f"{name} must have the four columns t, X, Y and Z")


def _transform(time: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> LisaData:
    """Transform first-generation X, Y, Z without a taper, as the templates have none."""
    step = (time[-1] - time[0]) / max(time.size - 1, 1)
    if not (step > 0 and np.all(np.abs(np.diff(time) - step) < 1e-4 * step)):
        raise InputError("the times must rise in equal steps, with no gap")
    for name, values in zip("XYZ", (x, y, z), strict=True):
        _check_values(name, values, time, "s")
    duration = float(step * time.size)
    if abs(time[0]) > max(MAX_START_SHARE * duration, 2 * step):
        raise InputError(f"the series starts at t = {time[0]:g} s, but the orbits start at t = 0")
    series = np.array([(z - x) / math.sqrt(2), (x - 2 * y + z) / math.sqrt(6)])
    channels = step * np.fft.rfft(series)[:, 1:]
    frequency = np.arange(1, channels.shape[1] + 1) / duration
    return LisaData(1, duration, 1, channels * np.exp(-2j * np.pi * frequency * time[0]))
