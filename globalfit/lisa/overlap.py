"""Matches and signal-to-noise ratios of many binaries at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from globalfit.lisa.waveform import binary_templates, occupied_bins

# Windows are rounded up to a multiple of this, so that binaries can be computed in batches.
WINDOW_STEP = 16
BATCH_BINS = 2**17
# A window of n bins misses about 0.2/n of a binary's squared SNR.
PRECISE_MARGIN = 128


def windows(rows: np.ndarray, duration: float, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """The first bin and the width of a window about each binary, with `margin` bins each side."""
    first, stop = occupied_bins(rows, duration)
    first = np.maximum(first - margin, 1)
    return first, -((first - stop - margin) // WINDOW_STEP) * WINDOW_STEP


def batches_by_width(widths: np.ndarray, most_bins: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each width, with the indices of enough of its windows to hold about `most_bins` bins."""
    for width in np.unique(widths).tolist():
        alike = np.flatnonzero(widths == width)
        for batch in np.array_split(alike, min(alike.size * width // most_bins + 1, alike.size)):
            yield width, batch


@dataclass(frozen=True, eq=False)
class InnerProduct:
    """(a|b) = 4 Re sum a b* / (duration S) over the channels.

    `psd` has axes [channel, bin] and starts at `first_bin`; its end values hold beyond it.
    """

    duration: float
    tdi_generation: int
    first_bin: int
    psd: np.ndarray
    channels: str = "AE"

    def whitening(self, bins: np.ndarray) -> np.ndarray:
        """The factors, with axes [..., channel, bin], after which (a|b) is a plain sum."""
        nearest = np.clip(bins - self.first_bin, 0, self.psd.shape[1] - 1)
        return np.moveaxis(np.sqrt(4 / (self.duration * self.psd[:, nearest])), 0, -2)

    def templates(
        self, rows: np.ndarray, first_bins: np.ndarray | int, bins: int, mismatch: float
    ) -> np.ndarray:
        """Whitened waveforms with axes [binary, channel, bin]."""
        templates = binary_templates(
            rows,
            self.duration,
            first_bins,
            bins,
            tdi_generation=self.tdi_generation,
            channels=self.channels,
            mismatch=mismatch,
        )
        return templates * self.whitening(np.add.outer(first_bins, np.arange(bins)))

    def unit_vectors(
        self, rows: np.ndarray, margin: int = PRECISE_MARGIN
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Each binary's whitened waveform at unit norm, as a sparse row, and its SNR.

        Re(u @ v.conj().T) is then the match, maximised over nothing. Columns run over the
        channels within each bin, from the lowest of any row. Each row keeps `margin` bins of tail
        each side.
        """
        if not len(rows):
            return sparse.csr_array((0, 0), dtype=np.complex64), np.empty(0)
        (first, widths), count = windows(rows, self.duration, margin), len(self.channels)
        starts = np.concatenate([[0], np.cumsum(count * widths)])
        index_type = np.int32 if starts[-1] < 2**31 else np.int64
        values, columns = np.empty(starts[-1], np.complex64), np.empty(starts[-1], index_type)
        snr, lowest = np.empty(len(rows)), first.min()
        for width, batch in batches_by_width(widths, BATCH_BINS):
            whitened = self.templates(rows[batch], first[batch], width, mismatch=0.02 / margin)
            flat = whitened.transpose(0, 2, 1).reshape(batch.size, -1)
            snr[batch] = np.sqrt(np.vecdot(flat, flat).real)
            offsets = np.arange(count * width)
            places = np.add.outer(starts[batch], offsets)
            values[places] = flat * (1 / np.maximum(snr[batch, None], 1e-300))
            columns[places] = np.add.outer(count * (first[batch] - lowest), offsets)
        return sparse.csr_array((values, columns, starts.astype(index_type))), snr

    def snr(self, rows: np.ndarray) -> np.ndarray:
        batches = np.array_split(rows, len(rows) * PRECISE_MARGIN // BATCH_BINS + 1)
        return np.concatenate([self.unit_vectors(batch)[1] for batch in batches])
