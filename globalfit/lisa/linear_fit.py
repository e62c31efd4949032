"""Many binaries, each fitted on its own to the same noise, to first order about its true signal.

This is the block-diagonal approximation of Robson & Cornish (2017), section 7. It does what
`theory.Fisher` does for one signal, for tens of thousands at once.
"""

from dataclasses import dataclass

import numpy as np

from globalfit.lisa.overlap import InnerProduct, batches_by_width, windows
from globalfit.lisa.waveform import binary_templates
from globalfit.tables import Table
from globalfit.theory.binaries import ALPHA, COORDINATES, Binaries, to_coordinates
from globalfit.theory.fisher import LEAST_EIGENVALUE
from samplers.parallel import Workers
from samplers.settings import Settings

DIMENSION = len(COORDINATES)
# The paper's Gaussian priors on the two frequency derivatives, in bins. They centre on the truth.
PRIOR_WIDTHS = np.where(np.arange(DIMENSION) >= ALPHA, 10.0, np.inf)
# A cut derivative is still one direction in the data, and absorbs as much noise as a whole one.
MARGIN = 16
BATCH_BINS = 2**12
BATCHES_PER_ROUND = 64
COLUMNS = ("error_power", "error_power_predicted", "effective_dimension")


@dataclass(frozen=True, eq=False)
class LinearFit:
    """`absorbed` [channel, bin] is the fitted less the true signal, summed over the binaries.

    `sources` gives each one's `error_power`, the squared SNR of its part of that, its mean in
    Gaussian noise of the given spectrum, `error_power_predicted`, and its `effective_dimension`.
    """

    absorbed: np.ndarray
    sources: Table


def all_coordinates(rows: np.ndarray, duration: float) -> np.ndarray:
    """The nine coordinates of each row, whether or not it has a second derivative."""
    return to_coordinates(np.pad(rows, ((0, 0), (0, DIMENSION - rows.shape[1]))), duration)


def fit_separately(
    rows: np.ndarray, background: np.ndarray, noise: InnerProduct, workers: int | None = 1
) -> LinearFit:
    """Fit each of `rows` to its own true signal plus `background`, on the bins of `noise`."""
    absorbed, columns = np.zeros(background.shape, complex), np.empty((len(COLUMNS), len(rows)))
    first, widths = windows(rows, noise.duration, MARGIN)
    batches = list(batches_by_width(widths, BATCH_BINS))
    with Workers(Settings(workers=workers), releases_gil=True) as pool:
        for done in range(0, len(batches), BATCHES_PER_ROUND):
            some = batches[done : done + BATCHES_PER_ROUND]
            tasks = [(rows[each], first[each], width, background, noise) for width, each in some]
            for (_, each), (places, values, results) in zip(
                some, pool.map(_fit_batch, tasks), strict=True
            ):
                for channel, spectrum in enumerate(absorbed):
                    np.add.at(spectrum, places, values[:, channel])
                columns[:, each] = results
    return LinearFit(absorbed, dict(zip(COLUMNS, columns, strict=True)))


@dataclass(frozen=True, kw_only=True)
class _InOwnWindows(Binaries):
    """Binaries in any channels, each over the bins from its own start above `first_bin`."""

    starts: np.ndarray
    channels: str

    def templates(self, rows: np.ndarray) -> np.ndarray:
        return binary_templates(
            rows,
            self.duration,
            self.first_bin + np.repeat(self.starts, len(rows) // len(self.starts)),
            self.bins,
            tdi_generation=self.tdi_generation,
            channels=self.channels,
            mismatch=0.0,
        )


def _fit_batch(
    rows: np.ndarray, first: np.ndarray, width: int, background: np.ndarray, noise: InnerProduct
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns [binary, bin], what is absorbed there [binary, channel, bin], and the `COLUMNS`."""
    bins = np.add.outer(first, np.arange(width))
    places = np.clip(bins - noise.first_bin, 0, background.shape[1] - 1)
    observed = (places == bins - noise.first_bin)[:, None]
    grid = noise.duration, 0, width, DIMENSION, noise.tdi_generation
    model = _InOwnWindows(*grid, starts=first, channels=noise.channels)
    whitening = noise.whitening(bins)
    gradients = model.gradients(all_coordinates(rows, noise.duration))
    gradients = gradients.reshape(len(rows), DIMENSION, -1, width) * (whitening * observed)[:, None]
    gradients = gradients.reshape(len(rows), DIMENSION, -1).view(float)
    data = np.ascontiguousarray(background[:, places].swapaxes(0, 1) * whitening)

    fisher = gradients @ gradients.mT
    augmented = fisher + np.diag(PRIOR_WIDTHS**-2.0)
    scale = 1 / np.sqrt(np.diagonal(augmented, axis1=1, axis2=2))
    scale = scale[:, None] * scale[..., None]
    covariance = scale * np.linalg.pinv(augmented * scale, LEAST_EIGENVALUE, hermitian=True)
    shift = covariance @ (gradients @ data.view(float).reshape(len(rows), -1, 1))
    error = (shift.mT @ gradients)[:, 0]
    measured_share = fisher @ covariance
    results = [
        np.vecdot(error, error),
        np.sum(measured_share * measured_share.mT, axis=(1, 2)),
        np.trace(measured_share, axis1=1, axis2=2),
    ]
    return places, error.view(complex).reshape(data.shape) / whitening, np.array(results)
