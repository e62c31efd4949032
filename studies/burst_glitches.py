"""Glitches in real strain: a blip, an injected one of SNR 1000, and a signal across the blip."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from gwpy.timeseries import TimeSeries

from globalfit.burst import BurstSettings, analyse, simulate
from globalfit.burst.outputs import subtract_glitch
from globalfit.burst.search import Bins, clean_spectrum
from globalfit.burst.segment import Segment, condition
from globalfit.burst.strain import Strain
from globalfit.run_folder import Run
from samplers.settings import Settings
from studies import Check
from studies._bursts import at_least, at_most, real_strain

MODEL = BurstSettings(subtract_glitch=True)
SPECTRUM = replace(MODEL, models=("glitch",), bayes_factors=False)
_MOST_SWEEPS = 4000


def run(output: Path, quick: bool) -> list[Check]:
    if quick:
        return real_blip(output)
    return [*real_blip(output), *loud_glitch(output), *overlap(output, 0.05), *overlap(output, 0.0)]


def injected(strain: Strain, segment: Segment, bins: Bins) -> Strain:
    return {
        name: subtract_glitch(series, segment, -row, MODEL.taper)
        for (name, series), row in zip(strain.items(), bins, strict=True)
    }


def spectra(fitted: Run) -> np.ndarray:
    table = fitted.table("psd.csv")
    return np.array([table[f"{name}_median"] for name in fitted.summary["detectors"]])


def cleaned(fitted: Run) -> Strain:
    names = fitted.summary["detectors"]
    return {name: TimeSeries.read(fitted.path / f"cleaned_{name}.hdf5") for name in names}


def real_blip(output: Path) -> list[Check]:
    strain, gps = real_strain("blip")
    fitted = analyse(strain, gps, output / "blip", model=MODEL)
    again = analyse(
        cleaned(fitted), gps, output / "blip-cleaned", model=BurstSettings(models=("glitch",))
    )
    factors, tests = fitted.summary["ln_bayes"], fitted.summary["residual_tests"]["L1"]
    return [
        at_least("blip: converged", fitted.converged, 1),
        at_least("blip: ln B glitch/signal", -factors["signal_glitch"]["value"], 0),
        at_least("blip: ln B glitch/noise", factors["glitch_noise"]["value"], 0),
        at_least("blip: residual is Gaussian", tests["consistent"], 1),
        at_most(
            "cleaned blip: ln B glitch/noise", again.summary["ln_bayes"]["glitch_noise"]["value"], 0
        ),
    ]


def loud_glitch(output: Path) -> list[Check]:
    """A blip that is Gaussian in log frequency, and so not a sum of a few wavelets."""
    strain, gps = real_strain("GW150914")
    gps -= 8
    quiet = analyse(strain, gps, output / "quiet", model=SPECTRUM)
    segment, psd = condition(strain, gps, MODEL), spectra(quiet)
    shape = -(np.log(segment.frequency / 90) ** 2) / 0.3
    glitch = np.outer(
        [0, 1], np.exp(shape - 2j * np.pi * segment.frequency * (gps - segment.start))
    )
    glitch *= 1000 / np.sqrt(np.sum(segment.weights(psd) * np.abs(glitch) ** 2))
    fitted = analyse(injected(strain, segment, glitch), gps, output / "loud", model=SPECTRUM)
    left = condition(cleaned(fitted), gps, MODEL).data - segment.data
    change = np.abs(np.log(spectra(fitted) / psd))[1]
    return [
        at_least("SNR 1000: converged", fitted.converged, 1),
        at_most(
            "SNR 1000: SNR left", np.sqrt(np.sum(segment.weights(psd) * np.abs(left) ** 2)), 10
        ),
        at_least(
            "SNR 1000: residual is Gaussian",
            fitted.summary["residual_tests"]["L1"]["consistent"],
            1,
        ),
        at_most("SNR 1000: 90th percentile of |change in ln S|", np.quantile(change, 0.9), 0.1),
    ]


def overlap(output: Path, lag: float) -> list[Check]:
    """A binary whose peak comes `lag` seconds after the blip's."""
    strain, gps = real_strain("blip")
    segment, label = condition(strain, gps, MODEL), f"signal {1e3 * lag:.0f} ms after the blip"
    psd = clean_spectrum(segment, MODEL)
    binary = simulate.binary_signal(segment, psd, (35, 30), 20, sky=(1.0, -0.6), inclination=0.5)
    binary *= np.exp(-2j * np.pi * segment.frequency * lag)
    fitted = analyse(
        injected(strain, segment, binary), gps, output / f"overlap-{lag}",
        model=BurstSettings(models=("joint",)), settings=Settings(max_sweeps=_MOST_SWEEPS),
    )  # fmt: skip
    truth, table = segment.whiten(binary, spectra(fitted)), fitted.table("waveform.csv")
    median = np.array([table[f"{name}_median"] for name in segment.detectors])
    match = np.sum(truth * median) / np.linalg.norm(truth) / np.linalg.norm(median)
    return [
        at_least(f"{label}: converged", fitted.converged, 1),
        at_least(f"{label}: match", match, 0.9),
        at_least(f"{label}: L1 glitch SNR", fitted.summary["glitch_snr"]["L1"], 20),
        at_most(f"{label}: H1 glitch SNR", fitted.summary["glitch_snr"]["H1"], 5),
    ]
