from dataclasses import replace

import numpy as np
import pytest

from globalfit.burst.evidence import any_glitch, verdict
from globalfit.burst.fit import fit_burst
from globalfit.burst.simulate import design_spectrum, empty_segment
from samplers.evidence import Evidence
from samplers.settings import Settings
from studies import burst_evidence


@pytest.mark.parametrize(("count", "snr"), [(1, 5), (2, 10)])
def test_ladder_agrees_with_direct_integration(count, snr):
    segment, psd = burst_evidence.simulated(count, snr)
    model = replace(burst_evidence.MODEL, priors=replace(burst_evidence.PRIORS, max_wavelets=count))
    found = fit_burst(segment, model, Settings(evidence_error=0.15), psd=psd).evidences["glitch"]
    value, error = burst_evidence.integrate(segment, psd, count, snr)
    assert error < 0.15
    assert found.value == pytest.approx(value, abs=3.5 * np.hypot(error, found.error))


def test_every_model_has_a_bayes_factor_of_one_when_no_wavelet_is_loud_enough_to_see():
    faint = {"signal_snr_peak": 1e-4, "glitch_snr_peak": 1e-4, "glitch_probability": 0.3}
    priors = replace(burst_evidence.PRIORS, max_wavelets=2, **faint)
    model = replace(burst_evidence.MODEL, priors=priors, models=("joint", "signal", "glitch"))
    segment = empty_segment(("H1", "L1"), model)
    fit = fit_burst(segment, model, Settings(evidence_error=0.1), psd=design_spectrum(segment))
    assert set(fit.evidences) == {"joint", "signal", "glitch", "noise"}
    for found in fit.evidences.values():
        assert abs(found.value) <= 3.5 * found.error


def test_detectors_glitches_combine_over_the_non_empty_subsets():
    parts = [Evidence(np.log(6), 0.3, (0.0,)), Evidence(np.log(2), 0.4, (0.0,))]
    combined = any_glitch(parts, 0.5)
    assert np.exp(combined.value) == pytest.approx((6 + 2 + 12) / 3)
    assert combined.error == pytest.approx(np.hypot(0.3 * 18 / 20, 0.4 * 14 / 20))


@pytest.mark.parametrize(
    ("signal", "glitch", "word"),
    [(20, 10, "signal"), (10, 20, "glitch"), (20, 19, "inconclusive"), (2, -9, "noise"),
     (-5, -20, "noise"), (np.nan, 3, "unknown")],
)  # fmt: skip
def test_verdicts(signal, glitch, word):
    values = {"signal": signal, "glitch": glitch, "noise": 0}
    assert verdict({name: Evidence(x, 0.1, ()) for name, x in values.items()}, 2)[0] == word
