"""The report of a LISA band."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from globalfit.lisa.data import CHANNELS, LisaData, read_data
from globalfit.report.page import Listing, Page, Picture, Section
from globalfit.run_folder import Run
from globalfit.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CORNER_PLOTS = 2
LEAST_CORNER_DRAWS = 20
COUNT_LABELS = {"n_binaries": "Binaries in the band", "n_knots": "Knots of the spectrum"}


def answer(summary: Mapping[str, Any]) -> str:
    count, settings = summary["probable_sources"], summary["settings"]
    found = {0: "No galactic binary", 1: "1 galactic binary"}.get(
        count, f"{count} galactic binaries"
    )
    return f"{found} found between {1e3 * settings['fmin']:g} and {1e3 * settings['fmax']:g} mHz."


def page(run: Run) -> Page:
    from globalfit.report.figures import count_figure

    summary, catalog, spectrum = run.summary, run.table("catalog.csv"), run.table("psd.csv")
    data, residual = read_data(run.path / "band.h5"), read_data(run.path / "residual.h5")
    posterior, count, check = run.posterior(), summary["n_binaries"], summary["residual"]
    counts = {
        label: posterior[name].values for name, label in COUNT_LABELS.items() if name in posterior
    }
    facts = {
        "Binaries in a draw (90%)": f"{count['median']} ({count['lower']} to {count['upper']})",
        "Loudest SNR": f"{catalog['snr'].max():.1f}" if catalog["snr"].size else "none",
        "Residual": "consistent with noise" if check["consistent"] else "not consistent with noise",
        "Data": f"{data.duration / 86400:.0f} days, TDI {data.tdi_generation}",
    }
    fit = Picture(
        fit_figure(data, residual, spectrum, catalog),
        "The data, the sum of the sources present in most draws (marked along the top), "
        "and the median noise spectrum.",
    )
    noise = Picture(
        _noise_figure(residual, spectrum),
        "The residual after those sources, under the spectrum and its 90% interval; and the "
        "distribution of its power over the spectrum's, under that of Gaussian noise.",
    )
    tests = (
        f"In the residuals of posterior draws, the mean power is {check['mean_power']:.3f} times "
        f"the spectrum's (p = {check['mean_power_p_value']:.2g}), the loudest bin "
        f"{check['largest_power']:.1f} times (p = {check['largest_power_p_value']:.2g}), and a "
        f"Kolmogorov-Smirnov test gives p = {check['distribution_p_value']:.2g}."
    )
    number = Picture(
        count_figure(counts),
        "Posterior of the counts. A draw may also hold faint binaries that no other draw repeats.",
    )
    sections = [
        Section("Data and fit", [fit]),
        Section("Catalogue", [_listing(catalog), number]),
        Section("Residual and spectrum", [noise, tests]),
    ]
    if corners := _corner_plots(run, catalog):
        sections.append(Section("The loudest sources", corners))
    return Page("globalfit: galactic binaries in a LISA band", sections, facts)


def fit_figure(data: LisaData, residual: LisaData, spectrum: Table, catalog: Table) -> Figure:
    from globalfit.report.figures import BLUE, GREY, ORANGE, draw_interval, panels

    figure, axes = panels(rows=len(CHANNELS), height=2.2)
    millihertz = 1e3 * data.frequency
    fitted = 2 * np.abs(data.channels - residual.channels) ** 2 / data.duration
    present = 1e3 * catalog["Frequency"][catalog["presence"] > 0.5]
    for panel, channel, power, signal in zip(axes, CHANNELS, data.periodogram, fitted, strict=True):
        panel.plot(millihertz, power, color=GREY, linewidth=1.6, label="data")
        panel.plot(millihertz, signal, color=BLUE, linewidth=0.8, label="binaries")
        draw_interval(panel, millihertz, spectrum, channel, ORANGE, "noise")
        along_top = panel.get_xaxis_transform()
        panel.plot(present, np.full(present.size, 0.97), "v", color=BLUE, ms=4, transform=along_top)
        floor = 0.03 * spectrum[f"{channel}_median"].min()
        panel.set(yscale="log", ylim=(floor, max(4 * power.max(), 100 * floor)))
        panel.set(ylabel=f"Power in {channel} (1/Hz)", xlim=millihertz[[0, -1]])
        panel.ticklabel_format(axis="x", useOffset=False)
        panel.minorticks_off()
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    axes[-1].set_xlabel("Frequency (mHz)")
    return figure


def _noise_figure(residual: LisaData, spectrum: Table) -> Figure:
    from globalfit.report.figures import GREY, ORANGE, draw_interval, panels

    figure, axes = panels(len(CHANNELS), 2, height=2.1, share_x=False, widths=(3, 1))
    millihertz = 1e3 * residual.frequency
    rows = zip(axes[::2], axes[1::2], CHANNELS, residual.periodogram, strict=True)
    for panel, histogram, channel, power in rows:
        median = spectrum[f"{channel}_median"]
        panel.plot(millihertz, power, color=GREY, linewidth=0.7)
        draw_interval(panel, millihertz, spectrum, channel, ORANGE)
        panel.set(yscale="log", ylim=(0.03 * median.min(), max(2 * power.max(), 2 * median.max())))
        panel.set(ylabel=f"Power in {channel} (1/Hz)", xlim=millihertz[[0, -1]])
        panel.ticklabel_format(axis="x", useOffset=False)
        edges = np.linspace(0, max(8, np.max(power / median)), 25)
        histogram.stairs(np.histogram(power / median, edges)[0], edges, fill=True, color=GREY)
        histogram.stairs(-power.size * np.diff(np.exp(-edges)), edges, color=ORANGE)
        histogram.set(yscale="log", ylim=(0.5, power.size), ylabel="Bins")
        panel.minorticks_off()
        histogram.minorticks_off()
    axes[-2].set_xlabel("Frequency (mHz)")
    axes[-1].set_xlabel("Power / spectrum")
    return figure


def _listing(catalog: Table) -> Listing | str:
    if not catalog["snr"].size:
        return "No source is in a tenth of the draws or more."

    def spans(name: str, form: str, scale: float = 1.0) -> list[str]:
        bounds = scale * np.array([catalog[f"{name}_lower"], catalog[f"{name}_upper"]])
        return [f"{lower:{form}} to {upper:{form}}" for lower, upper in bounds.T]

    columns = {
        "Name": catalog["Name"].tolist(),
        "Probability": [f"{value:.2f}" for value in catalog["probability"]],
        "Presence": [f"{value:.2f}" for value in catalog["presence"]],
        "SNR": [f"{value:.1f}" for value in catalog["snr"]],
        "Frequency (mHz)": spans("Frequency", ".6f", 1e3),
        "Amplitude (10⁻²³)": spans("Amplitude", ".2f", 1e23),
        "Latitude (rad)": spans("EclipticLatitude", ".3f"),
        "Longitude (rad)": spans("EclipticLongitude", ".3f"),
    }
    caption = (
        "Presence is the share of draws that hold the source in any form; probability, the share "
        "in which it matches the listed waveform above 0.8. Intervals are 90%. catalog.csv has "
        "every parameter and the best-fitting values."
    )
    return Listing(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _corner_plots(run: Run, catalog: Table) -> list[Picture]:
    from globalfit.report.figures import corner_figure

    sources, pictures = run.dataset("sources.nc"), []
    for index in np.argsort(-catalog["snr"] * catalog["probability"])[:CORNER_PLOTS]:
        source = sources.isel(source=index)
        present = np.isfinite(source["Frequency"].values)
        if present.sum() < LEAST_CORNER_DRAWS:
            continue
        draws = {name: source[name].values[present] for name in source.data_vars}
        frequency = catalog["Frequency"][index]
        shown = {
            "f − best fit (nHz)": 1e9 * (draws["Frequency"] - frequency),
            "Amplitude (10⁻²³)": 1e23 * draws["Amplitude"],
            "cos(inclination)": np.cos(draws["Inclination"]),
            "Latitude (rad)": draws["EclipticLatitude"],
            "Longitude (rad)": draws["EclipticLongitude"],
        }
        caption = (
            f"{catalog['Name'][index]} at {1e3 * frequency:.6f} mHz, SNR "
            f"{catalog['snr'][index]:.1f}, with 50% and 90% contours. sources.nc has the draws of "
            "every source and parameter."
        )
        pictures.append(Picture(corner_figure(shown), caption))
    return pictures
