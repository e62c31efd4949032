"""The confusion noise of a whole Galaxy, after perfect and after imperfect subtraction.

Robson & Cornish's Figs 1 and 7-10 and eq 53, with their instrument and the built-in Galaxy. Errors
come from resampling stretches of the spectrum, sample bands or binaries. The quick study has half
a year of a narrower band, so it leaves out what holds only for the paper's four years.
"""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from globalfit.lisa import estimate_confusion
from globalfit.lisa.confusion_figure import STRAIN_LABEL, confusion_figure, strain
from globalfit.lisa.subtraction import smoothed
from globalfit.report.figures import BLUE, COLOURS, GREY, ORANGE, panels
from globalfit.run_folder import strict_json
from globalfit.tables import Table
from studies import Check
from studies._estimates import mean_check, statistic_check
from studies._ranks import run_trials
from studies._subtraction import (
    Region,
    idealised_checks,
    ratio_check,
    real_fit_checks,
    spectrum_checks,
)

OBSERVATIONS: dict[str, dict[str, Any]] = {
    "full": {"years": 4.0},
    "quick": {"years": 0.5, "fmin": 2.9e-3, "fmax": 13e-3},
}
# In units of the frequency at which resolved binaries are densest.
REGIONS = {"sparse": (2.0, 3.0), "densest": (0.92, 1.08)}
# How many bands of each region get real fits, and their width in bins.
SAMPLE_BANDS = {
    "full": {"sparse": (100, 500), "densest": (24, 500)},
    "quick": {"sparse": (20, 200), "densest": (10, 50)},
}
CHANNELS = "X", "AE"
MARKER = 1.96e-3, 2.04e-3


def densest_frequency(frequency: np.ndarray) -> float:
    counts, edges = np.histogram(frequency, 1000, (0, 1e-2))
    return float(edges[gaussian_filter1d(counts.astype(float), 10).argmax()] + edges[1] / 2)


def four_year_checks(channels: str, densest: Region) -> list[Check]:
    """What the paper reads off its figures. Its Galaxy is another, so these are its own values."""
    resolved = densest.subtraction.resolved
    peak = statistic_check(
        f"Fig 8: frequency (mHz) at which resolved binaries are densest, {channels}",
        lambda frequency: 1e3 * densest_frequency(frequency),
        (resolved["Frequency"],),
        predicted=2.0,
    )
    early = mean_check(
        f"Fig 7: share of the resolved binaries that six passes find, {channels}",
        resolved["pass"] <= 6,
        predicted=0.99,
        printed=1.0,
    )
    # Neighbours see the same noise, so they are resampled together.
    parts = np.array_split(resolved["error_power"], 100)
    checks = [
        replace(peak, printed=2.0, relation="at least"),
        replace(peak, printed=3.0, predicted=3.0, relation="at most"),
        replace(early, relation="at least"),
        ratio_check(
            f"Fig 3: mean squared SNR of the error over the Galaxy's resolved binaries, {channels}",
            [part.sum() for part in parts],
            [part.size for part in parts],
            predicted=resolved["error_power_predicted"].mean(),
            printed=7.6,
        ),
    ]
    if channels == "AE":
        error = densest.density / np.sqrt(densest.sources["snr"].size)
        quantity = "Fig 8: resolved binaries per bin where densest, AE"
        checks.append(
            Check(
                quantity=quantity, printed=0.1, predicted=0.1, measured=densest.density, error=error
            )
        )
    return checks


def trial(output: Path, channels: str, size: str) -> dict[str, Any]:
    folder = output / f"{size}-{channels}"
    confusion = estimate_confusion(
        output=folder, channels=channels, instrument="robson-cornish", **OBSERVATIONS[size]
    )
    result = confusion.imperfect
    noise = smoothed(result.background, confusion.instrument)
    centre = densest_frequency(result.resolved["Frequency"])
    absorbed = result.background - result.residual
    regions = {n: Region(result, noise, centre * a, centre * b) for n, (a, b) in REGIONS.items()}
    densest, checks = regions["densest"], []
    for name, region in regions.items():
        checks += spectrum_checks(f"{channels} where {name}", region, result.background, absorbed)
    checks += idealised_checks(f"{channels} where densest", densest, np.random.default_rng(1))
    if channels == "AE":
        for name, region in regions.items():
            checks += real_fit_checks(name, region, *SAMPLE_BANDS[size][name])
    at_marker = None
    if size == "full":
        checks += four_year_checks(channels, densest)
        at_marker = Region(result, confusion.instrument, *MARKER).power(result.residual)
    levels = [
        np.interp(confusion.spectrum["frequency"], result.frequency, s) for s in result.spectra
    ]
    return {
        "checks": [asdict(check) for check in checks],
        "spectrum": confusion.spectrum,
        "passes": np.array(levels) * confusion.spectrum["instrument"],
        "resolved": result.resolved["snr"].size,
        "at_marker": at_marker,
    }


def joint_checks(trials: dict[str, Any], spectrum: Table) -> list[Check]:
    """Fig 1, from the `spectrum` of X, and X against A and E."""
    excess, checks = spectrum["data"] / spectrum["instrument"] - 1, []
    for low, high in ((0.3, 0.4), (15, 20)):
        rows = (1e3 * spectrum["frequency"] > low) & (1e3 * spectrum["frequency"] < high)
        quantity = f"Fig 1: the Galaxy's power over the instrument's from {low} to {high} mHz, X"
        checks.append(replace(mean_check(quantity, excess[rows], 1.0, 1.0), relation="at least"))
    x, ae = trials["X"], trials["AE"]
    quantity = "Fig 9: residual at 2 mHz, in A and E over that in X"
    lower = ratio_check(quantity, ae["at_marker"], x["at_marker"], predicted=1.0, printed=1.0)
    share = x["resolved"] / ae["resolved"]
    fewer = Check(
        quantity="Fig 8: binaries resolved in X over those in A and E",
        printed=1.0,
        predicted=1.0,
        measured=share,
        error=np.sqrt(abs(share * (1 - share)) / ae["resolved"]),
    )
    return checks + [replace(check, relation="at most") for check in (fewer, lower)]


def draw_figures(output: Path, trials: dict[str, Any], spectra: dict[str, Table]) -> None:
    confusion_figure(spectra).savefig(output / "fig8_fig9_subtraction.png")
    figure, (whole, passes) = panels(columns=2, height=3.2)
    spectrum, levels = spectra["X"], np.array(trials["X"]["passes"])
    frequency = 1e3 * spectrum["frequency"]
    whole.loglog(frequency, strain(spectrum, "data"), color=BLUE, label="X with the Galaxy")
    for number, colour in zip((0, 1, 2, 3, len(levels) - 1), (GREY, *COLOURS), strict=False):
        smooth = strain({**spectrum, "level": levels[number]}, "level")
        passes.loglog(
            frequency, smooth, color=colour, label=f"after pass {number}" if number else "at first"
        )
    for panel in (whole, passes):
        panel.loglog(frequency, strain(spectrum, "instrument"), color="black", label="instrument")
        panel.set(xlabel="Frequency (mHz)", ylabel=STRAIN_LABEL)
        panel.legend(frameon=False, fontsize="small")
    figure.savefig(output / "fig1_fig7_passes.png")

    figure, axes = panels(columns=2, height=3.2)
    for panel, (channels, spectrum) in zip(axes, spectra.items(), strict=True):
        printed = {**spectrum, "printed": len(channels) * spectrum["fit_error_predicted"]}
        draw = partial(panel.loglog, 1e3 * spectrum["frequency"])
        draw(strain(printed, "printed"), color=GREY, label="eq 53 as printed")
        draw(strain(spectrum, "fit_error_predicted"), color=BLUE, label="eq 53 corrected")
        draw(strain(spectrum, "fit_error"), color=ORANGE, linewidth=0.9, label="measured")
        floor = strain(spectrum, "instrument").min() / 100
        panel.set(title=channels, xlabel="Frequency (mHz)", ylabel=STRAIN_LABEL, ylim=(floor, None))
        panel.legend(frameon=False, fontsize="small")
    figure.savefig(output / "fig10_fit_error.png")


def run(output: Path, quick: bool) -> list[Check]:
    size = "quick" if quick else "full"
    path = output / f"{size}.json"
    done = run_trials(lambda i: strict_json(trial(output, CHANNELS[i], size)), len(CHANNELS), path)
    trials: dict[str, Any] = dict(zip(CHANNELS, done, strict=True))
    spectra = {
        channels: {name: np.array(values) for name, values in each["spectrum"].items()}
        for channels, each in trials.items()
    }
    draw_figures(output, trials, spectra)
    checks = [Check(**fields) for each in trials.values() for fields in each["checks"]]
    return checks if quick else checks + joint_checks(trials, spectra["X"])
