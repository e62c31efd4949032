"""A run's comparison with the theory, as a section of its report and as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from globalfit.report.page import Listing, Picture, Section
from globalfit.run_folder import Run
from globalfit.theory.prediction import TABLE_FILE, Prediction, read_prediction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Against the Fisher approximation"
TOTALS = {
    "best_fit_residual": "Residual of the best fit",
    "draw_residual": "Residual of a posterior draw",
    "draw_scatter": "Scatter of the draws about their mean",
    "waveform_error": "Error of the paired sources' mean waveforms",
}
WIDTHS = {"Frequency": "Frequency", "EclipticLatitude": "Latitude", "Amplitude": "Amplitude"}


def prediction_sections(run: Run) -> list[Section]:
    """Nothing, unless `predict` has been run on this result."""
    if (prediction := read_prediction(run)) is None:
        return []
    picture = Picture(
        _figure(prediction),
        "Above, the power of the draws' scatter about their mean waveform as a share of the noise "
        "spectrum, which is also the share of the noise that a best fit absorbs. Below, each "
        "source's posterior width over its predicted one.",
    )
    listings = [each for each in (_totals(prediction), _sources(prediction)) if each.rows]
    return [Section(TITLE, [_verdict(prediction), picture, *listings])]


def describe(prediction: Prediction) -> str:
    """The same in plain text."""
    lines = []
    for listing in (_sources(prediction), _totals(prediction)):
        cells = [listing.headings, *listing.rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        if listing.rows:
            lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells] + [""]
    return "\n".join([*lines, _verdict(prediction)])


def _verdict(prediction: Prediction) -> str:
    fails = prediction.sources["fisher_fails"]
    text = f"The Fisher approximation fails for {fails.sum():.0f} of {fails.size} sources."
    caution = " The run has not converged, so its widths are not to be relied on."
    return (text if fails.size else "The run lists no source.") + caution * (
        not prediction.converged
    )


def _totals(prediction: Prediction) -> Listing:
    rows = [
        (
            TOTALS[name],
            f"{total.measured:.1f}",
            f"{total.predicted:.1f}" + (f" ± {total.spread:.1f}" if total.spread else ""),
        )
        for name, total in prediction.totals.items()
    ]
    caption = (
        "A draw leaves a residual of N, the number of real samples; a best fit absorbs D of them, "
        "the effective dimension; and the draws scatter by D. Faint binaries that come and go add "
        "to the scatter. ± is the spread from one draw of the noise to another."
    )
    return Listing(("Squared SNR", "Measured", "Predicted"), rows, caption)


def _sources(prediction: Prediction) -> Listing:
    table = prediction.sources

    def shown(values: np.ndarray, form: str) -> list[str]:
        return [format(value, form) if np.isfinite(value) else "-" for value in values]

    def pair(left: np.ndarray, right: np.ndarray, form: str) -> list[str]:
        return list(map(" / ".join, zip(shown(left, form), shown(right, form), strict=True)))

    nanohertz = 1e9 * table["Frequency_width"], 1e9 * table["Frequency_fisher"]
    columns = {
        "Name": table["Name"].tolist(),
        "SNR": shown(table["snr"], ".1f"),
        "σ(f) / Fisher (nHz)": pair(*nanohertz, "#.3g"),
        "Inflation": shown(table["Frequency_inflation"], ".2f"),
        "Scatter / predicted": pair(table["scatter"], table["scatter_predicted"], ".1f"),
    }
    caption = (
        "The Fisher width is that of the source alone in known noise; the inflation is the factor "
        "on its variance from the other sources and the fitted spectrum. Scatter is the mean "
        "squared SNR of a draw's waveform less the mean waveform."
    )
    if "error_mean" in table:
        columns["Error"] = shown(table["error_mean"], ".1f")
        caption += " The error, of the mean waveform against the truth, has the same prediction."
    columns["Fisher"] = [
        f"fails: {reason}" if reason else "holds" + (poor and f", but not for {poor}")
        for reason, poor in zip(table["reason"], table["poor_widths"], strict=True)
    ]
    rows = list(zip(*columns.values(), strict=True))
    return Listing(list(columns), rows, f"{caption} {TABLE_FILE} has every parameter.")


def _figure(prediction: Prediction) -> Figure:
    from globalfit.report.figures import BLUE, COLOURS, GREY, ORANGE, panels

    figure, (above, below) = panels(rows=2, height=2.3)
    spectrum, table = prediction.spectrum, prediction.sources
    millihertz = 1e3 * spectrum["frequency"]
    above.plot(millihertz, spectrum["scatter"], color=BLUE, label="measured")
    above.plot(millihertz, spectrum["scatter_predicted"], "--", color=ORANGE, label="predicted")
    above.set(ylabel="Scatter / spectrum", xlim=millihertz[[0, -1]], ylim=(0, None))
    below.axhline(1, color=GREY)
    for (name, label), colour, marker in zip(WIDTHS.items(), COLOURS, "os^", strict=False):
        predicted = table[f"{name}_fisher"] * np.sqrt(table[f"{name}_inflation"])
        ratio = np.clip(table[f"{name}_width"] / predicted, 1 / 8, 8)
        below.plot(1e3 * table["Frequency"], ratio, marker, color=colour, ms=5, label=label)
    below.set(yscale="log", ylim=(0.1, 10), ylabel="Width / predicted", xlabel="Frequency (mHz)")
    below.set_yticks([1 / 8, 1 / 2, 1, 2, 8], ["≤ 1/8", "1/2", "1", "2", "≥ 8"])
    below.minorticks_off()
    below.ticklabel_format(axis="x", useOffset=False)
    for panel in (above, below):
        panel.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
