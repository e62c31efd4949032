"""The summed signal of a population of any size, in memory that only its band decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from globalfit.hdf5 import open_hdf5
from globalfit.lisa.galaxy import Batch
from globalfit.lisa.instrument import michelson_response
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.tables import PARAMETER_NAMES, concatenate, parameter_rows, select
from globalfit.lisa.waveform import band_signal, occupied_bins
from globalfit.tables import Table
from samplers.atomic import replacing
from samplers.engine import Progress
from samplers.parallel import Workers
from samplers.settings import Settings

# The squared SNR that the cut tails of a loud binary may hold.
LOST_POWER = 0.01
# The share of its power that a faint binary may lose, and the bins that its tails then reach.
FAINT_MISMATCH, FAINT_REACH = 1e-3, 1024
BATCHES_PER_ROUND = 32


@dataclass(frozen=True, eq=False)
class Foreground:
    """The `signal` [channel, bin] of `count` binaries, and the `bright` ones with their `snr`."""

    signal: np.ndarray
    bright: Table
    count: int


def listed_signal(table: Table, noise: InnerProduct) -> np.ndarray:
    """The sum of binaries over the bins of `noise`, each with tails as long as its `snr` needs."""
    return band_signal(
        parameter_rows(table),
        noise.duration,
        noise.first_bin,
        noise.psd.shape[1],
        tdi_generation=noise.tdi_generation,
        channels=noise.channels,
        mismatch=np.clip(LOST_POWER / np.maximum(table["snr"], 1) ** 2, 1e-9, FAINT_MISMATCH),
    )


def sum_population(
    batches: Sequence[Batch],
    noise: InnerProduct,
    least_snr: float,
    *,
    workers: int | None = None,
    progress: Callable[[Any], None] | None = None,
) -> Foreground:
    """Add up every binary's own waveform over the bins of `noise`, and list those above an SNR."""
    signal, bright, count = np.zeros(noise.psd.shape, complex), [], 0
    with Workers(Settings(workers=workers), releases_gil=True) as pool:
        for done in range(0, len(batches), BATCHES_PER_ROUND):
            if progress is not None:
                progress(Progress("galaxy", done / len(batches), f"{count:,} binaries"))
            tasks = [(each, noise, least_snr) for each in batches[done : done + BATCHES_PER_ROUND]]
            for column, part in pool.map(_sum_faint, tasks):
                signal[:, column : column + part.signal.shape[1]] += part.signal
                bright.append(part.bright)
                count += part.count
    listed = concatenate(bright or [{name: np.empty(0) for name in (*PARAMETER_NAMES, "snr")}])
    listed = select(listed, np.argsort(listed["Frequency"], kind="stable"))
    signal += listed_signal(listed, noise)
    return Foreground(signal, listed, count)


def save_foreground(path: Path, foreground: Foreground) -> None:
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        file["signal"], file["count"] = foreground.signal, foreground.count
        bright = file.create_group("bright", track_order=True)
        for name, values in foreground.bright.items():
            bright[name] = values.astype(h5py.string_dtype()) if name == "Name" else values


def load_foreground(path: Path) -> Foreground:
    with open_hdf5(path) as file:
        bright = {
            name: (values.asstr() if name == "Name" else values)[()]
            for name, values in file["bright"].items()
        }
        return Foreground(file["signal"][()], bright, int(file["count"][()]))


def snr_ceiling(table: Table, noise: InnerProduct) -> np.ndarray:
    """The SNR that each binary would have if it stayed overhead and the arms were short."""
    frequency = table["Frequency"]
    whitening = noise.whitening(np.rint(frequency * noise.duration).astype(int))
    response = [michelson_response(frequency, c, noise.tdi_generation) for c in noise.channels]
    plus = table["Amplitude"] * (1 + np.cos(table["Inclination"]) ** 2)
    # Overhead, the squares of the two antenna patterns add up to 3/4.
    return plus * noise.duration / 2 * np.sqrt(0.75 * np.sum(response * whitening**2, axis=0))


def _sum_faint(batch: Batch, noise: InnerProduct, least_snr: float) -> tuple[int, Foreground]:
    """A batch's bright binaries, and the signal of the others, which starts at the given column."""
    table = batch()
    rows, snr = parameter_rows(table), snr_ceiling(table, noise)
    doubtful = np.flatnonzero(snr > least_snr)
    doubtful = doubtful[np.argsort(rows[doubtful, 0])]
    snr[doubtful] = noise.snr(rows[doubtful])
    bright = select({**table, "snr": snr}, snr > least_snr)
    faint = rows[snr <= least_snr]

    lowest, highest = noise.first_bin, noise.first_bin + noise.psd.shape[1]
    first, stop = occupied_bins(faint, noise.duration)
    start = max(int(first.min(initial=highest)) - FAINT_REACH, lowest)
    bins = max(min(int(stop.max(initial=0)) + FAINT_REACH, highest) - start, 0)
    signal = band_signal(
        faint,
        noise.duration,
        start,
        bins,
        tdi_generation=noise.tdi_generation,
        channels=noise.channels,
        mismatch=FAINT_MISMATCH,
    )
    return start - lowest, Foreground(signal, bright, len(rows))
