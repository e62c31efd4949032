"""A noise spectrum that the user supplies in place of the sampled one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from globalfit.errors import InputError
from globalfit.tables import Column, Table, read_table

# Power spectra of strain and of fractional frequency lie far below this, amplitude spectra above.
LARGEST_POWER = 1e-30


@dataclass(frozen=True, eq=False)
class GivenSpectrum:
    """A one-sided power spectrum, with axes [channel, point], at rising frequencies in hertz."""

    frequency: np.ndarray
    power: np.ndarray

    def at(self, frequency: np.ndarray) -> np.ndarray:
        """Interpolate in log-log, holding the end values outside. Axes [channel, frequency]."""
        wanted, known = np.log(np.maximum(frequency, self.frequency[0])), np.log(self.frequency)
        return np.exp([np.interp(wanted, known, np.log(power)) for power in self.power])


def read_spectrum(
    path: str | Path, channels: Sequence[str], fmin: float, fmax: float
) -> GivenSpectrum:
    """Read a table of `frequency` and power that covers [fmin, fmax].

    Channel C is taken from the column `C` or `C_median` (so a run's psd.csv can be given), or
    else from `psd` or the square of `asd`, which serve all channels. Two columns of numbers
    without a header are frequency and power.
    """
    names = [name for channel in channels for name in _column_names(channel)]
    columns = [Column(name, required=False) for name in dict.fromkeys(names)]
    table = read_table(path, [Column("frequency", ("Hz",)), *columns], ("frequency", "psd"))
    try:
        power = np.array([_power(table, channel) for channel in channels])
        return _checked(table["frequency"], power, fmin, fmax)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _column_names(channel: str) -> list[str]:
    return [channel, f"{channel}_median", "psd", "asd"]


def _power(table: Table, channel: str) -> np.ndarray:
    for name in _column_names(channel):
        if name in table:
            return table[name] * np.abs(table[name]) if name == "asd" else table[name]
    raise InputError(f"no column for {channel}: expected {' or '.join(_column_names(channel))}")


def _checked(frequency: np.ndarray, power: np.ndarray, fmin: float, fmax: float) -> GivenSpectrum:
    order = np.argsort(frequency)
    order = order[frequency[order] > 0]
    frequency, power = frequency[order], power[:, order]
    if frequency.size < 2:
        raise InputError("a spectrum needs at least two rows at positive frequencies")
    repeated = np.diff(frequency) == 0
    if repeated.any():
        raise InputError(f"the frequency {frequency[repeated.argmax()]:g} Hz appears twice")

    # The band's edges need not be on the table's grid: allow one step at each end.
    low, high = 2 * frequency[0] - frequency[1], 2 * frequency[-1] - frequency[-2]
    low, high = max(low, 0.99 * frequency[0]), min(high, 1.01 * frequency[-1])
    if not low <= fmin <= fmax <= high:
        in_millihertz = low <= 1e3 * fmin and 1e3 * fmax <= high
        raise InputError(
            f"the spectrum covers {frequency[0]:g} to {frequency[-1]:g} Hz, but the fit needs "
            f"{fmin:g} to {fmax:g} Hz"
            + ("; if its frequencies are in mHz, divide them by 1000" if in_millihertz else "")
        )

    # Tables often hold zeros outside a detector's band, where they do no harm.
    first = max(int(np.searchsorted(frequency, fmin, side="right")) - 1, 0)
    needed = slice(first, int(np.searchsorted(frequency, fmax)) + 1)
    positive = power.min(axis=0) > 0
    if not positive[needed].all():
        where = frequency[needed][positive[needed].argmin()]
        raise InputError(f"the spectrum must be positive, but is not at {where:g} Hz")
    typical = np.median(power[:, needed], axis=1).max()
    if typical > LARGEST_POWER:
        raise InputError(
            f"values near {typical:.2g} are too large for a power spectrum in 1/Hz; if this is an "
            "amplitude spectrum, square it or name its column asd"
        )
    return GivenSpectrum(frequency[positive], power[:, positive])
