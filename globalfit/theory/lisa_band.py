"""A LISA run's band, spectrum and draws, and the joint Fisher matrix of its binaries."""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

import samplers
from globalfit.errors import InputError, require_file
from globalfit.lisa.data import CHANNELS, read_data
from globalfit.lisa.model import KIND_NAME
from globalfit.lisa.options import DRIFT_POWER
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.lisa.waveform import occupied_bins
from globalfit.run_folder import Run
from globalfit.theory.binaries import ALPHA, LATITUDE, LONGITUDE, Binaries, to_coordinates
from globalfit.theory.fisher import Fisher
from globalfit.theory.noise import Noise, spline_basis

DIMENSION = len(PARAMETER_NAMES)
MAX_DRAWS = 400
# The tails of a derivative hold a few per cent of its power beyond ten bins, and fall as 1/bins.
TAIL_BINS = 128
NEIGHBOUR_SNR, SAME_SOURCE_MATCH = 7.0, 0.5


class FittedBand:
    """The `noise` reaches beyond the band, at its end values, as the sampler's data did."""

    def __init__(self, run: Run) -> None:
        self.settings, self.data = run.summary["settings"], read_data(run.path / "band.h5")
        require_file(run.path / "posterior.nc")
        try:
            self.result = samplers.load(run.path / "posterior.nc")
        except samplers.RunError as error:
            raise InputError(str(error)) from None
        data, spectrum, model = self.data, run.table("psd.csv"), self.settings["model"]
        psd = np.array([spectrum[f"{channel}_median"] for channel in CHANNELS])
        self.drift_range = model["max_drift"] - model["min_drift"]
        top = self.settings["fmax"]
        widest = np.zeros(DIMENSION)
        widest[:2] = top, max(model["max_drift"], -model["min_drift"]) * top**DRIFT_POWER
        half_width = np.ptp(occupied_bins(widest, data.duration)) / 2
        self.padding = math.ceil((model["padding"] + 1) * half_width)
        margin = self.padding + TAIL_BINS
        self.first_bin = max(data.first_bin - margin, 1)
        below = data.first_bin - self.first_bin
        self.inside = slice(below, below + data.bins)
        self.noise = Noise(np.pad(psd, ((0, 0), (below, margin)), mode="edge"), data.duration)
        self.band_noise = Noise(psd, data.duration)

    def draws(self) -> list[np.ndarray]:
        """The binaries, padding included, of evenly spaced posterior draws."""
        values = self.result.kind(KIND_NAME).values
        flat = values.reshape(self.result.log_likelihood.size, *values.shape[2:])
        return [rows[np.isfinite(rows[:, 0])] for rows in thinned(flat)]

    def neighbours(self, listed: np.ndarray) -> np.ndarray:
        """The likeliest draw's binaries in the padding, unless they are faint or `listed`."""
        best = np.unravel_index(
            self.result.log_likelihood.argmax(), self.result.log_likelihood.shape
        )
        rows = self.result.kind(KIND_NAME).values[best]
        rows = rows[(rows[:, 0] < self.settings["fmin"]) | (rows[:, 0] >= self.settings["fmax"])]
        if not len(rows):
            return rows
        data = self.data
        product = InnerProduct(data.duration, data.tdi_generation, self.first_bin, self.noise.level)
        vectors, snr = product.unit_vectors(np.concatenate([rows, listed]))
        matches = (vectors[: len(rows)] @ vectors[len(rows) :].conj().T).real.toarray()
        is_new = matches.max(axis=1, initial=0) < SAME_SOURCE_MATCH
        return rows[is_new & (snr[: len(rows)] > NEIGHBOUR_SNR)]

    def model(self, window: slice) -> Binaries:
        """The template over those bins of `noise`."""
        data, bins = self.data, window.stop - window.start
        first_bin = self.first_bin + window.start
        return Binaries(data.duration, first_bin, bins, DIMENSION, data.tdi_generation)

    def window(self, row: np.ndarray) -> slice:
        """The bins of `noise` that a binary touches."""
        first, stop = np.ravel(occupied_bins(row, self.data.duration)) - self.first_bin
        return slice(max(first - TAIL_BINS, 0), min(stop + TAIL_BINS, self.noise.level.shape[1]))

    def fisher(self, rows: np.ndarray) -> Fisher:
        """In the binaries' `COORDINATES`. The ranges of drift and sky position act as priors."""
        ranges = np.full(rows.shape, np.inf)
        ranges[:, [LATITUDE, LONGITUDE]] = np.pi, 2 * np.pi
        ranges[:, ALPHA] = self.drift_range * rows[:, 0] ** DRIFT_POWER * self.data.duration**2
        derivatives = sparse.vstack([self._gradients(row) for row in rows], format="csr")
        return Fisher(derivatives, self.noise, ranges.ravel() / math.sqrt(12))

    def noise_basis(self) -> np.ndarray | None:
        """A spline for each channel with as many nodes as the run's usually has, evenly spaced."""
        knots = [kind.counts for name, kind in self.result.components.items() if "knots" in name]
        if not knots:
            return None
        start = max(self.inside.start - self.padding, 0)
        stop = self.inside.stop + self.padding
        nodes = 2 + round(np.median(knots))
        basis = spline_basis((len(CHANNELS), stop - start), nodes, shared=False)
        return np.pad(basis, ((0, 0), (0, 0), (start, self.noise.level.shape[1] - stop)))

    def _gradients(self, row: np.ndarray) -> sparse.csr_array:
        window, point = self.window(row), to_coordinates(row[None], self.data.duration)
        dense = np.zeros((DIMENSION, *self.noise.level.shape), complex)
        dense[..., window] = self.model(window).gradients(point)
        return sparse.csr_array(self.noise.flatten(dense))


def thinned(draws: np.ndarray) -> np.ndarray:
    return draws[:: -(-len(draws) // MAX_DRAWS)]
