import json

import lal
import numpy as np
import pytest

from globalfit.burst import detectors, sky_moves
from globalfit.burst.settings import DETECTORS
from samplers.compiled import entry_point


@entry_point
def response(network, site, sky, angle):
    source = detectors.direction(network, sky[detectors.COSINE], sky[detectors.AZIMUTH])
    return detectors.antenna(network, site, source, angle), detectors.delay(network, site, source)


@entry_point
def solved_ratio(network, sky, wanted):
    if wanted != 0:
        sky_moves.solve_polarization(network, sky, wanted)
    return sky_moves.ratio_and_log_jacobian(network, sky)


def test_response_matches_the_reference_file(shared):
    cases = json.loads((shared / "reference" / "detector_reference.json").read_text())["cases"]
    assert len(cases) == 20
    for case in cases:
        network = detectors.make_network(DETECTORS, case["gps"], sky=(case["ra"], case["dec"]))
        assert network.sidereal_time == pytest.approx(case["gmst"], abs=1e-7)
        for site, name in enumerate(DETECTORS):
            pattern, delay = response(network, site, np.full(4, 0.3), case["psi"])
            wanted = case["detectors"][name]
            assert pattern == pytest.approx(complex(wanted["fplus"], wanted["fcross"]), abs=1e-6)
            first = case["detectors"]["H1"]["delay"]
            assert delay == pytest.approx(wanted["delay"] - first, abs=1e-9)


@pytest.mark.parametrize("names", [("L1", "H1"), ("V1", "K1", "H1")])
def test_reported_angles_give_the_same_response_in_lal(names):
    gps, skies = 1187008882.4, np.random.default_rng(0).random((20, 4))
    network = detectors.make_network(names, gps)
    sidereal = lal.GreenwichMeanSiderealTime(gps)
    for sky, (ra, dec, psi, _), delays in zip(
        skies, *detectors.describe_sky(network, skies), strict=True
    ):
        sites = [lal.cached_detector_by_prefix[name] for name in names]
        for index, site in enumerate(sites):
            wanted = complex(*lal.ComputeDetAMResponse(site.response, ra, dec, psi, sidereal))
            assert response(network, index, sky, psi)[0] == pytest.approx(wanted, abs=1e-6)
            lag = lal.ArrivalTimeDiff(site.location, sites[0].location, ra, dec, gps)
            assert delays[index] == pytest.approx(lag, abs=1e-9)


def test_unit_square_is_isotropic():
    network = detectors.make_network(("H1", "L1"), 1e9)
    ra, dec, _, _ = detectors.describe_sky(network, np.random.default_rng(0).random((20000, 4)))[
        0
    ].T
    points = detectors.direction_of(ra, dec, 0.0)
    assert np.abs(points.mean(axis=1)).max() < 0.02
    assert np.abs(np.cov(points) - np.eye(3) / 3).max() < 0.01


def test_polarisation_is_solved_for_any_ratio_with_the_right_jacobian():
    network, rng = detectors.make_network(("H1", "V1"), 1e9), np.random.default_rng(1)
    offsets = []
    for sky in rng.random((20, 4)):
        wanted = complex(*rng.normal(size=2))
        ratio, log_jacobian = solved_ratio(network, sky, wanted)
        assert ratio == pytest.approx(wanted)
        slopes = [
            np.log(solved_ratio(network, sky + 1e-8 * step, 0j)[0] / ratio) / 1e-8
            for step in np.eye(4)[2:]
        ]
        offsets.append(np.log(abs((slopes[0].conjugate() * slopes[1]).imag)) - log_jacobian)
    assert np.ptp(offsets) < 1e-3
