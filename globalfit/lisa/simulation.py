"""Simulated LISA data: galactic binaries, black-hole mergers and Gaussian instrument noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from globalfit.errors import InputError, writing_to
from globalfit.lisa.data import CHANNELS, MAX_BINS, LisaData, write_data
from globalfit.lisa.foreground import listed_signal, sum_population
from globalfit.lisa.galaxy import Galaxy
from globalfit.lisa.instrument import SANGRIA, YEAR, NoiseLevels, confusion_psd, instrument_psd
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.tables import (
    PARAMETER_NAMES,
    SECOND_DERIVATIVE,
    concatenate,
    parameter_rows,
    read_binaries,
    select,
)
from globalfit.tables import Table, write_table

MAX_YEARS = 20
LOWEST_FREQUENCY, HIGHEST_FREQUENCY = 1e-5, 0.1
# The fit of the confusion noise, which sets the Galaxy's SNRs, ends here.
MAX_GALAXY_YEARS = 10
LEAST_LISTED_SNR = 3.0
# Binaries beyond the band reach into it from this share of its frequency plus so many bins.
MARGIN_SHARE, MARGIN_BINS = 0.03, 64
SPECTRUM_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Simulation:
    """The data, the sources in them with their `snr`, and the instrument's `psd` [channel, bin]."""

    data: LisaData
    binaries: Table
    psd: np.ndarray
    mergers: Table | None = None

    def save(self, path: str | Path) -> None:
        """Write the data to `path`, and the truth to the `truth_paths` beside it."""
        binaries_path, psd_path, mergers_path = truth_paths(path)
        with writing_to(path):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            write_data(path, self.data)
        write_table(binaries_path, self.binaries)
        frequency = self.data.frequency
        wanted = np.geomspace(frequency[0], frequency[-1], SPECTRUM_ROWS)
        rows = np.unique(np.searchsorted(frequency, wanted))
        spectra = dict(zip(CHANNELS, self.psd[:, rows], strict=True))
        write_table(psd_path, {"frequency": frequency[rows], **spectra})
        if self.mergers is None:
            mergers_path.unlink(missing_ok=True)  # it would describe the data just replaced
        else:
            write_table(mergers_path, self.mergers)


def truth_paths(path: str | Path) -> tuple[Path, ...]:
    """Where the true binaries, spectrum and mergers of the data file `path` are written."""
    path = Path(path)
    return tuple(
        path.with_name(f"{path.stem}_true_{part}.csv") for part in ("binaries", "psd", "mbhb")
    )


def simulate(
    catalog: str | Path | Table | None = None,
    *,
    mbhb: str | Path | Table | None = None,
    galaxy: bool = False,
    years: float = 1.0,
    fmin: float = 1e-4,
    fmax: float = 3e-2,
    noise: bool = True,
    tdi_generation: int = 1,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[Any], None] | None = None,
) -> Simulation:
    """TDI A and E between `fmin` and `fmax` hertz, with the noise of the Sangria challenge.

    `catalog` is a table of galactic binaries and `mbhb` one of mergers. `galaxy` adds the 26
    million binaries of `Galaxy(seed)`, and lists those above SNR 3. Every `snr` is then against
    the instrument and the confusion noise together.
    """
    if catalog is None and mbhb is None and not (galaxy or noise):
        raise InputError("with no source and no noise there is nothing to simulate")
    if galaxy and years > MAX_GALAXY_YEARS:
        raise InputError(f"with the Galaxy, years must be at most {MAX_GALAXY_YEARS}")
    instrument = instrument_noise(years, fmin, fmax, tdi_generation=tdi_generation)
    empty = {name: np.empty(0) for name in PARAMETER_NAMES}
    binaries = empty if catalog is None else load_binaries(catalog)
    mergers = None if mbhb is None else _load_mergers(mbhb)

    duration, channels = instrument.duration, np.zeros(instrument.psd.shape, complex)
    data = LisaData(instrument.first_bin, duration, tdi_generation, channels)
    total = instrument
    if galaxy:
        confusion = confusion_psd(data.frequency, duration, tdi_generation=tdi_generation)
        total = replace(total, psd=np.broadcast_to(total.psd[0] + confusion, channels.shape))
    binaries = {**binaries, "snr": total.snr(parameter_rows(binaries))}
    if catalog is not None:
        channels += listed_signal(binaries, total)
    if galaxy:
        low = fmin * (1 - MARGIN_SHARE) - MARGIN_BINS / duration
        high = fmax * (1 + MARGIN_SHARE) + MARGIN_BINS / duration
        batches = Galaxy(seed).batches(low, high, duration)
        summed = sum_population(
            batches, total, LEAST_LISTED_SNR, workers=workers, progress=progress
        )
        channels += summed.signal
        count = summed.bright["snr"].size
        blanks = {"Name": np.full(count, "", object), SECOND_DERIVATIVE: np.zeros(count)}
        binaries = concatenate([binaries, blanks | summed.bright])
    if mergers is not None:
        mergers = {**mergers, "snr": _add_mergers(mergers, total, channels)}
    if noise:
        channels += draw_noise(instrument, np.random.default_rng(seed))
    return Simulation(data, binaries, instrument.psd, mergers)


def instrument_noise(
    years: float,
    fmin: float,
    fmax: float,
    levels: NoiseLevels = SANGRIA,
    *,
    tdi_generation: int = 1,
    channels: str = "AE",
) -> InnerProduct:
    """The bins of an observation, with the instrument's spectrum in X, or in A and E."""
    if not 0 < years <= MAX_YEARS:
        raise InputError(f"years must be above 0 and at most {MAX_YEARS}, not {years:g}")
    if not LOWEST_FREQUENCY <= fmin < fmax <= HIGHEST_FREQUENCY:
        raise InputError(
            f"the band {fmin:g} to {fmax:g} Hz must rise, and lie between {LOWEST_FREQUENCY:g} "
            f"and {HIGHEST_FREQUENCY:g} Hz"
        )
    if tdi_generation not in (1, 2):
        raise InputError(f"tdi_generation must be 1 or 2, not {tdi_generation}")
    duration = years * YEAR
    first_bin = math.ceil(fmin * duration)
    bins = math.floor(fmax * duration) + 1 - first_bin
    if not 2 <= bins <= MAX_BINS:
        raise InputError(
            f"{years:g} years give {bins} bins in the band; 2 to {MAX_BINS} are needed"
        )
    frequency = (first_bin + np.arange(bins)) / duration
    psd = instrument_psd(frequency, levels, channel=channels[0], tdi_generation=tdi_generation)
    spectra = np.broadcast_to(psd, (len(channels), bins))
    return InnerProduct(duration, tdi_generation, first_bin, spectra, channels)


def draw_noise(noise: InnerProduct, rng: np.random.Generator) -> np.ndarray:
    """Stationary Gaussian noise of the spectrum `noise.psd`, with axes [channel, bin]."""
    values = np.empty(noise.psd.shape, complex)
    for part in (values.real, values.imag):
        part[:] = rng.standard_normal(part.shape)
    values *= np.sqrt(noise.duration * noise.psd / 4)
    return values


def load_binaries(catalog: str | Path | Table) -> Table:
    """A table of at least one binary, which is read if it is a file."""
    binaries = catalog if isinstance(catalog, dict) else read_binaries(catalog)
    if not binaries["Frequency"].size:
        raise InputError("the catalogue holds no binaries; give some, or leave it out")
    return binaries


def _load_mergers(mbhb: str | Path | Table) -> Table:
    from globalfit.lisa.mbhb import read_mergers  # loads LAL, which a band fit does without

    mergers = mbhb if isinstance(mbhb, dict) else read_mergers(mbhb)
    if not mergers["Mass1"].size:
        raise InputError("the table of black holes is empty; give some, or leave it out")
    return mergers


def _add_mergers(mergers: Table, noise: InnerProduct, channels: np.ndarray) -> np.ndarray:
    """Add the mergers to `channels`, and return the SNR that each has there."""
    from globalfit.lisa.mbhb import merger_signal

    snr = np.empty(mergers["Mass1"].size)
    for row in range(snr.size):
        signal = merger_signal(
            select(mergers, slice(row, row + 1)),
            noise.duration,
            noise.first_bin,
            channels.shape[1],
            tdi_generation=noise.tdi_generation,
        )
        channels += signal
        snr[row] = math.sqrt(4 / noise.duration * np.sum(np.abs(signal) ** 2 / noise.psd))
    return snr
