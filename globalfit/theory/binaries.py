"""Galactic binaries as a differentiable template, in coordinates that keep a fit well behaved.

Inclination, polarisation and phase are degenerate for a binary seen face-on. The waveform is linear
in its two complex amplitudes, R and L, so those are used instead.
"""

from dataclasses import dataclass

import numpy as np

from globalfit.lisa.waveform import band_signal, binary_templates, to_rows, to_shapes

# `centre` is the frequency at mid-observation, alpha = (df/dt) T^2 at t = 0 and beta = (d2f/dt2)
# T^3, all in bins. The phases of R and L are those at mid-observation.
COORDINATES = (
    "right_real",
    "right_imag",
    "left_real",
    "left_imag",
    "centre",
    "latitude",
    "longitude",
    "alpha",
    "beta",
)
CENTRE, LATITUDE, LONGITUDE, ALPHA, BETA = range(4, 9)
_STEP = 1e-4
_MISMATCH = 1e-10


def to_coordinates(rows: np.ndarray, duration: float) -> np.ndarray:
    """Catalogue rows [binary, 8 or 9 parameters] as as many `COORDINATES`."""
    shapes, hands = to_shapes(rows, duration)
    centre, drift, beta, longitude, _ = shapes.T
    columns = [hands.view(float), centre, rows[:, 3], longitude, drift - beta / 2, beta]
    return np.column_stack(columns)[:, : rows.shape[1]]


def from_coordinates(coordinates: np.ndarray, duration: float) -> np.ndarray:
    """Rows with the same waveforms."""
    centre, latitude, longitude, alpha = coordinates[:, CENTRE:BETA].T
    beta = coordinates[:, BETA:].sum(axis=1)
    hands = coordinates[:, 0:CENTRE:2] + 1j * coordinates[:, 1:CENTRE:2]
    shapes = np.column_stack([centre - beta / 8, alpha, beta, longitude, np.zeros_like(beta)])
    rows = to_rows(shapes, hands * np.exp(-2j * np.pi * beta / 48)[:, None], duration)
    rows[:, 3] = latitude
    return np.column_stack([rows, coordinates[:, BETA:] / duration**3])


def catalogue_widths(row: np.ndarray, root: np.ndarray, duration: float) -> np.ndarray:
    """The widths of a row's parameters, from the rows of a `Fisher.root` for its coordinates."""
    steps = _STEP * np.array([1 / duration, duration**-2, row[2], 1, 1, 1, 1, 1, duration**-3])
    offsets = np.diag(steps[: row.size])
    change = (to_coordinates(row + offsets, duration) - to_coordinates(row - offsets, duration)) / 2
    scale = np.abs(change).max(axis=0)[:, None]
    return np.linalg.norm(offsets @ np.linalg.solve(change.T / scale, root / scale), axis=1)


@dataclass(frozen=True)
class Binaries:
    """A and E, [channel, bin], of binaries with `dimension` coordinates each: 8, or 9 with beta.

    The parameters are the binaries' coordinates, one after another.
    """

    duration: float
    first_bin: int
    bins: int
    dimension: int = 8
    tdi_generation: int = 1

    def __call__(self, parameters: np.ndarray) -> np.ndarray:
        return self.signal(from_coordinates(self._table(parameters), self.duration))

    def signal(self, rows: np.ndarray) -> np.ndarray:
        """The sum of catalogue rows."""
        return band_signal(
            rows, *self._grid, tdi_generation=self.tdi_generation, mismatch=_MISMATCH
        )

    def templates(self, rows: np.ndarray) -> np.ndarray:
        """Each of the catalogue rows apart."""
        generation = self.tdi_generation
        return binary_templates(rows, *self._grid, tdi_generation=generation, mismatch=_MISMATCH)

    def gradients(self, parameters: np.ndarray) -> np.ndarray:
        """The derivatives [parameter, channel, bin]."""
        table = self._table(parameters)
        offsets = _STEP * np.eye(self.dimension)[CENTRE:]
        hands = np.repeat(table[:, None], 2, axis=1)
        hands[..., :CENTRE] = [[1, 0, 0, 0], [0, 0, 1, 0]]
        points = np.concatenate([hands, table[:, None] + offsets, table[:, None] - offsets], axis=1)
        spectra = self.templates(from_coordinates(self._table(points), self.duration))
        spectra = spectra.reshape(len(table), -1, *spectra.shape[1:])
        right, left, above, below = np.split(spectra, [1, 2, 2 + len(offsets)], axis=1)
        parts = [right, 1j * right, left, 1j * left, (above - below) / (2 * _STEP)]
        return np.concatenate(parts, axis=1).reshape(table.size, *spectra.shape[2:])

    @property
    def _grid(self) -> tuple[float, int, int]:
        return self.duration, self.first_bin, self.bins

    def _table(self, parameters: np.ndarray) -> np.ndarray:
        return np.reshape(parameters, (-1, self.dimension))
