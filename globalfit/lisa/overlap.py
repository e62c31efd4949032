"""Matches and signal-to-noise ratios of many binaries at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from globalfit.lisa.waveform import binary_templates, occupied_bins

# Windows are rounded up to a multiple of this, so that binaries can be computed in batches.
WINDOW_STEP = 16
BATCH_BINS = 2**17
# A window of n bins misses about 0.2/n of a binary's squared SNR.
PRECISE_MARGIN = 128


@dataclass(frozen=True, eq=False)
class InnerProduct:
    """(a|b) = 4 Re sum a b* / (duration S) over A and E.

    `psd` has axes [channel, bin] and starts at `first_bin`; its end values hold beyond it.
    """

    duration: float
    tdi_generation: int
    first_bin: int
    psd: np.ndarray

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
            mismatch=mismatch,
        )
        return templates * self.whitening(np.add.outer(first_bins, np.arange(bins)))

    def unit_vectors(
        self, rows: np.ndarray, margin: int = PRECISE_MARGIN
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Each binary's whitened waveform at unit norm, as a sparse row, and its SNR.

        Re(u @ v.conj().T) is then the match, maximised over nothing. Column 2 k + c is channel c
        at bin k above the lowest bin of any row. Each row keeps `margin` bins of tail each side.
        """
        if not len(rows):
            return sparse.csr_array((0, 0), dtype=np.complex64), np.empty(0)
        first, stop = occupied_bins(rows, self.duration)
        first = np.maximum(first - margin, 1)
        widths = -((first - stop - margin) // WINDOW_STEP) * WINDOW_STEP
        starts = np.concatenate([[0], np.cumsum(2 * widths)])
        index_type = np.int32 if starts[-1] < 2**31 else np.int64
        values, columns = np.empty(starts[-1], np.complex64), np.empty(starts[-1], index_type)
        snr, lowest = np.empty(len(rows)), first.min()
        for width in np.unique(widths).tolist():
            alike = np.flatnonzero(widths == width)
            for batch in np.array_split(
                alike, min(alike.size * width // BATCH_BINS + 1, alike.size)
            ):
                whitened = self.templates(rows[batch], first[batch], width, mismatch=0.02 / margin)
                flat = whitened.transpose(0, 2, 1).reshape(batch.size, -1)
                snr[batch] = np.sqrt(np.vecdot(flat, flat).real)
                places = np.add.outer(starts[batch], np.arange(2 * width))
                values[places] = flat * (1 / np.maximum(snr[batch, None], 1e-300))
                columns[places] = np.add.outer(2 * (first[batch] - lowest), np.arange(2 * width))
        return sparse.csr_array((values, columns, starts.astype(index_type))), snr

    def snr(self, rows: np.ndarray) -> np.ndarray:
        batches = np.array_split(rows, len(rows) * PRECISE_MARGIN // BATCH_BINS + 1)
        return np.concatenate([self.unit_vectors(batch)[1] for batch in batches])
