"""The compiled wavelets against their definition in the time domain."""

import lal
import numpy as np
import pytest
from scipy import integrate, stats

from globalfit.burst import simulate
from globalfit.burst.family import ANY_SKY, Family, render
from globalfit.burst.gaussianity import anderson_darling, residual_tests
from globalfit.burst.scan import find_peaks, pursue
from globalfit.burst.search import first_fit
from globalfit.burst.settings import BurstSettings, WaveletPriors


def make_family(detectors, is_signal, **options):
    settings = BurstSettings(**options)
    segment = simulate.empty_segment(detectors, settings)
    psd = simulate.design_spectrum(segment)
    return Family(segment, settings, psd, detectors, is_signal), psd


def quadratures(segment, time, frequency, quality, chirp=0.0):
    """Transforms of the cosine and minus-sine wavelets, sampled finely enough not to alias."""
    times = np.arange(8 * segment.samples) / (8 * segment.sample_rate)
    s = (times - (segment.trigger - segment.start) - time) * 2 * np.pi * frequency / quality
    wavelet = np.exp(-(s**2) + 1j * quality * s * (1 + chirp * s / 2))
    # The model's phase is that of the transform at f0, to which a chirp adds a constant.
    wavelet *= np.exp(-0.5j * np.arctan(quality * chirp / 2))
    return np.fft.rfft([wavelet.real, -wavelet.imag])[:, segment.bins]


@pytest.mark.parametrize("chirplets", [False, True])
def test_a_signal_is_the_time_domain_wavelet_projected_by_lal(chirplets):
    priors = WaveletPriors(frequency=(30, 512))
    family, _ = make_family(("H1", "L1", "V1"), True, chirplets=chirplets, priors=priors)
    segment, rng = family.segment, np.random.default_rng(0)
    sidereal = lal.GreenwichMeanSiderealTime(segment.trigger)
    sites = [lal.cached_detector_by_prefix[name] for name in segment.detectors]
    for trial in range(12):
        unit, sky = rng.random((1, 5 + chirplets)), rng.random(4)
        unit[0, 2] *= 0.03 if trial % 2 else 1  # low Q needs the negative-frequency term
        *shape, snr, phase = family.physical(unit)[0]
        ra, dec, psi, ellipticity = family.physical_sky(sky[None])[0]
        transfer = []
        for site in sites:
            plus, cross = lal.ComputeDetAMResponse(site.response, ra, dec, psi, sidereal)
            lag = lal.ArrivalTimeDiff(site.location, sites[0].location, ra, dec, segment.trigger)
            delay = np.exp(-2j * np.pi * segment.frequency * lag)
            transfer.append((plus - 1j * ellipticity * cross) * delay)
        basis = quadratures(segment, *shape)[:, None] * transfer
        phase -= np.angle(transfer[0][0])
        wanted = snr * (np.cos(phase) * basis[0] + np.sin(phase) * basis[1])
        wanted /= np.sqrt(np.sum(family.weights * np.abs(basis) ** 2) / 2)
        error = render(family.workspace(), unit, sky) - wanted
        assert np.sqrt(np.sum(family.weights * np.abs(error) ** 2)) < 1e-3 * snr


@pytest.mark.parametrize(
    ("is_signal", "density"),
    [
        (True, lambda snr: 3 * snr / (4 * 25 * (1 + snr / 20) ** 5)),
        (False, lambda snr: snr / (2 * 25 * (1 + snr / 10) ** 3)),
    ],
)
def test_snr_follows_the_published_prior(is_signal, density):
    family, _ = make_family(("H1",), is_signal)
    unit = np.tile([[1e-9], [0.01], [0.39], [0.41], [0.9], [0.9999]], 5)
    for wanted, snr in zip(unit[:, 3], family.physical(unit)[:, 3], strict=True):
        assert integrate.quad(density, 0, snr, limit=200)[0] == pytest.approx(wanted, rel=1e-8)


def test_pursuit_and_the_residual_tests_find_injected_wavelets():
    family, psd = make_family(("L1",), False)
    truth = np.array([[0.3, 0.2, 0.15, 0.6, 0.1], [0.7, 0.5, 0.6, 0.36, 0.7]])
    injection = render(family.workspace(), truth, ANY_SKY)
    segment = simulate.with_noise(family.segment, psd, np.random.default_rng(0), injection)
    stream = family.single_stream(segment.data, 0)
    np.testing.assert_allclose(find_peaks(stream, 6, 1)[0, 0], family.physical(truth)[0, 3], 0.15)
    shapes, total = pursue(stream, 6, 10)
    found = family.fit_amplitudes(shapes, ANY_SKY, segment.data)
    np.testing.assert_allclose(found[:, :2], truth[:, :2], atol=0.01)
    error = render(family.workspace(), found, ANY_SKY) - injection
    assert np.sum(family.weights * np.abs(error) ** 2) < stats.chi2.isf(1e-3, 10)
    assert residual_tests(segment, segment.data - total, psd, family.prior)["L1"]["consistent"]
    assert not residual_tests(segment, segment.data, psd, family.prior)["L1"]["consistent"]


def test_p_values_of_the_residual_tests_are_uniform_in_gaussian_noise():
    family, psd = make_family(("L1",), False)
    rng = np.random.default_rng(0)
    segments = [simulate.with_noise(family.segment, psd, rng) for _ in range(60)]
    results = [residual_tests(each, each.data, psd, family.prior)["L1"] for each in segments]
    for name in ("anderson_darling_p", "kolmogorov_smirnov_p", "loudest_wavelet_p"):
        assert stats.kstest([result[name] for result in results], "uniform").pvalue > 0.005
    assert anderson_darling(1.1 * rng.standard_normal(4000)) < 1e-3


def test_a_loud_signal_in_three_detectors_starts_on_its_true_peak():
    priors = WaveletPriors(window=0.2, frequency=(50, 200), quality=(2, 12), signal_snr_peak=60)
    settings = BurstSettings(duration=1, sample_rate=512, fmin=32, taper=0.1, priors=priors)
    empty = simulate.empty_segment(("H1", "L1", "V1"), settings)
    psd, rng = simulate.design_spectrum(empty), np.random.default_rng(0)
    family = Family(empty, settings, psd, empty.detectors, is_signal=True)
    weights, left = empty.weights(psd), []
    for _ in range(20):
        truth = render(family.workspace(), rng.random((1, 5)), rng.random(4))
        start = render(family.workspace(), *first_fit(family, truth, rng))
        if np.sum(weights[0] * np.abs(truth[0]) ** 2) > 15**2:
            left.append(
                np.sum(weights * abs(truth - start) ** 2) / np.sum(weights * abs(truth) ** 2)
            )
    assert len(left) > 10 and max(left) < 0.02
