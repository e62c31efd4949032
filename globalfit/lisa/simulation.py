"""Simulated LISA data: a table of binaries, and Gaussian instrument noise."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from globalfit.errors import InputError, writing_to
from globalfit.lisa.data import CHANNELS, MAX_BINS, LisaData, write_data
from globalfit.lisa.instrument import YEAR, instrument_psd
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.tables import PARAMETER_NAMES, parameter_rows, read_binaries
from globalfit.lisa.waveform import band_signal
from globalfit.tables import Table, write_table

MAX_YEARS = 20
LOWEST_FREQUENCY, HIGHEST_FREQUENCY = 1e-5, 0.1
# The squared SNR that the cut tails of each binary may hold.
LOST_POWER = 0.01
SPECTRUM_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Simulation:
    """The data, the binaries in them with their `snr`, and the spectrum, [channel, bin]."""

    data: LisaData
    binaries: Table
    psd: np.ndarray

    def save(self, path: str | Path) -> None:
        """Write the data to `path`, and the truth to the two `truth_paths` beside it."""
        binaries_path, psd_path = truth_paths(path)
        with writing_to(path):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            write_data(path, self.data)
        write_table(binaries_path, self.binaries)
        frequency = self.data.frequency
        wanted = np.geomspace(frequency[0], frequency[-1], SPECTRUM_ROWS)
        rows = np.unique(np.searchsorted(frequency, wanted))
        spectra = dict(zip(CHANNELS, self.psd[:, rows], strict=True))
        write_table(psd_path, {"frequency": frequency[rows], **spectra})


def truth_paths(path: str | Path) -> tuple[Path, Path]:
    """Where the true binaries and the true spectrum of the data file `path` are written."""
    path = Path(path)
    return (
        path.with_name(f"{path.stem}_true_binaries.csv"),
        path.with_name(f"{path.stem}_true_psd.csv"),
    )


def simulate(
    catalog: str | Path | Table | None = None,
    *,
    years: float = 1.0,
    fmin: float = 1e-4,
    fmax: float = 3e-2,
    noise: bool = True,
    tdi_generation: int = 1,
    seed: int = 0,
) -> Simulation:
    """TDI A and E between `fmin` and `fmax` hertz, with the noise of the Sangria challenge."""
    if catalog is None and not noise:
        raise InputError("with no catalogue and no noise there is nothing to simulate")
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
    if catalog is None:
        binaries = {name: np.empty(0) for name in PARAMETER_NAMES}
    else:
        binaries = catalog if isinstance(catalog, dict) else read_binaries(catalog)
        if not binaries["Frequency"].size:
            raise InputError("the catalogue holds no binaries; leave it out for noise alone")

    frequency = (first_bin + np.arange(bins)) / duration
    psd = np.array([instrument_psd(frequency, tdi_generation=tdi_generation)] * len(CHANNELS))
    rows = parameter_rows(binaries)
    snr = InnerProduct(duration, tdi_generation, first_bin, psd).snr(rows)
    channels = np.zeros(psd.shape, np.complex128)
    if len(rows):
        mismatch = np.clip(LOST_POWER / np.maximum(snr, 1) ** 2, 1e-9, 1e-3)
        channels += band_signal(
            rows, duration, first_bin, bins, tdi_generation=tdi_generation, mismatch=mismatch
        )
    if noise:
        real, imaginary = np.random.default_rng(seed).standard_normal((2, *psd.shape))
        channels += np.sqrt(duration * psd / 4) * (real + 1j * imaginary)
    data = LisaData(first_bin, duration, tdi_generation, channels)
    return Simulation(data, {**binaries, "snr": snr}, psd)
