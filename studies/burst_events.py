"""GW150914 over ten seeds and against its template and BayesWave's spectrum; then GW151226."""

from pathlib import Path

import h5py
import numpy as np
from scipy import signal

from globalfit.burst import analyse
from globalfit.run_folder import Run
from samplers.settings import Settings
from studies import Check
from studies._bursts import at_least, at_most, data_folder, real_strain


def run(output: Path, quick: bool) -> list[Check]:
    strain, gps = real_strain("GW150914")
    runs = [
        analyse(strain, gps, output / f"GW150914-{seed}", settings=Settings(seed=seed))
        for seed in range(1 if quick else 10)
    ]
    checks = first_event(runs[0])
    if not quick:
        checks += repeatability(runs)
        weak = analyse(*real_strain("GW151226"), output / "GW151226")
        checks += [
            at_least("GW151226: converged", weak.converged, 1),
            at_most("GW151226: SNR, against a template's", weak.summary["snr"]["network"], 12.8),
        ]
    return checks


def first_event(fitted: Run) -> list[Check]:
    summary, psd = fitted.summary, fitted.table("psd.csv")
    theirs = np.interp(psd["frequency"], *np.loadtxt(data_folder() / "BW_1126259462.dat").T[:2])
    ratio = np.log(psd["H1_median"] / theirs)
    on_lines = theirs > 10 * signal.medfilt(theirs, 101)
    delay = 1e3 * summary["time_delay"]["H1-L1"]
    return [
        at_least("converged", fitted.converged, 1),
        Check(quantity="H1 - L1 / ms", printed=6.9, predicted=6.9, measured=delay, error=0.2),
        at_least("network SNR", summary["snr"]["network"], 22),
        at_most("network SNR", summary["snr"]["network"], 27),
        *(
            at_least(f"overlap in {name}", template_overlap(fitted, name), 0.9)
            for name in ("H1", "L1")
        ),
        at_most("median |ln S / BayesWave's|", np.median(np.abs(ratio)), 0.2),
        at_most("the same on its lines", np.median(np.abs(ratio[on_lines])), 0.7),
        at_least("ln B signal/glitch", summary["ln_bayes"]["signal_glitch"]["value"], 3),
        at_least("ln B signal/noise", summary["ln_bayes"]["signal_noise"]["value"], 3),
    ]


def template_overlap(fitted: Run, detector: str) -> float:
    """Of the median waveform with the whitened template, at the best time and phase."""
    median, psd = fitted.table("waveform.csv")[f"{detector}_median"], fitted.table("psd.csv")
    with h5py.File(data_folder() / "GW150914_4_template.hdf5") as file:
        plus = file["template"][0, 14 * 4096 : 18 * 4096]
    bins = np.rint(4 * psd["frequency"]).astype(int)
    template = np.fft.rfft(plus * signal.windows.tukey(plus.size, 0.2))[bins]
    template /= np.sqrt(psd[f"{detector}_median"])
    found = np.fft.rfft(median)[bins]
    correlation = np.fft.ifft(found * template.conj(), 2**16, norm="forward")
    return float(np.abs(correlation).max() / np.linalg.norm(found) / np.linalg.norm(template))


def repeatability(runs: list[Run]) -> list[Check]:
    checks = [at_least("share of seeds that converged", np.mean([r.converged for r in runs]), 1)]
    for pair in runs[0].summary["ln_bayes"]:
        values, errors = np.transpose([list(r.summary["ln_bayes"][pair].values()) for r in runs])
        stated = float(np.sqrt(np.mean(errors**2)))
        checks.append(
            Check(
                quantity=f"scatter of ln B {pair} about {values.mean():.1f}",
                predicted=stated,
                measured=float(values.std(ddof=1)),
                error=stated / np.sqrt(2 * (len(runs) - 1)),
            )
        )
    return checks
