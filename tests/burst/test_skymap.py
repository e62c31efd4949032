import numpy as np
import pytest
from ligo.skymap.io import read_sky_map

from globalfit.burst.skymap import sky_map


@pytest.mark.parametrize(("length", "width"), [(2.0, 2.0), (15.0, 0.5)])
def test_areas_of_a_gaussian_patch(length, width, tmp_path):
    offsets = np.radians([length, width]) * np.random.default_rng(0).standard_normal((3000, 2))
    found = sky_map(offsets[:, 0] % (2 * np.pi), offsets[:, 1])
    for level in (0.5, 0.9):
        wanted = -2 * np.pi * length * width * np.log(1 - level)
        assert found.area(level) == pytest.approx(wanted, rel=0.2)
    assert found.credible_level(0.0, np.radians(width)) == pytest.approx(1 - np.exp(-0.5), abs=0.12)
    found.write(tmp_path / "skymap.fits", 1e9, ("H1", "L1"))
    probability, header = read_sky_map(str(tmp_path / "skymap.fits"), nest=True)
    assert np.array_equal(probability, found.probability) and header["gps_time"] == 1e9


def test_isotropic_draws_cover_the_sky():
    rng = np.random.default_rng(0)
    found = sky_map(rng.uniform(0, 2 * np.pi, 2000), np.arcsin(rng.uniform(-1, 1, 2000)))
    assert found.area(0.9) == pytest.approx(0.9 * 41253, rel=0.05)
