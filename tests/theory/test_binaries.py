import numpy as np
import pytest

from globalfit import theory
from globalfit.lisa.instrument import YEAR
from globalfit.theory.binaries import Binaries, catalogue_widths, to_coordinates

ROWS = np.array(
    [
        [4.0001e-3, 2e-15, 3e-23, -0.4, 4.6, 1.0, 0.5, 1.0, 1e-22],
        [4.0004e-3, -1e-15, 5e-23, 0.9, 1.3, 0.0, 2.5, 4.0, -2e-22],
    ]
)
NOISE = theory.Noise(np.full((2, 96), 1e-42), YEAR)


@pytest.mark.parametrize("dimension", [8, 9])
def test_coordinates_keep_the_waveform_and_a_face_on_binary_regular(dimension):
    model, rows = Binaries(YEAR, round(4e-3 * YEAR) - 40, 96, dimension), ROWS[:, :dimension]
    point, signal = to_coordinates(rows, YEAR).ravel(), model.signal(rows)
    assert NOISE.inner(model(point) - signal) < 1e-14 * NOISE.inner(signal)
    fast, slow = model.gradients(point), theory.gradients(model, point, NOISE)
    assert np.all(NOISE.inner(fast - slow) < 1e-8 * NOISE.inner(slow))
    assert theory.Fisher(fast, NOISE).effective_dimension == pytest.approx(2 * dimension)


def test_widths_in_the_catalogues_parameters():
    model, row = Binaries(YEAR, round(4e-3 * YEAR) - 40, 96), ROWS[0, :8]
    root = theory.Fisher(model.gradients(to_coordinates(row[None], YEAR)), NOISE).root
    direct = theory.Fisher.of(model.signal, row, NOISE).widths
    np.testing.assert_allclose(catalogue_widths(row, root, YEAR), direct, rtol=1e-3)
