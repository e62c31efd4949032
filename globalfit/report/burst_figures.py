"""The figures of a burst run, from its tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from globalfit.report.figures import BLUE, GREY, ORANGE, WIDTH_INCHES, draw_interval, panels
from globalfit.tables import Table

_SHORTEST_VIEW = 0.1
_SPECTROGRAM_QUALITY = 6.0
_SPECTROGRAM_ROWS = 60


def _view(table: Table, summary: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Seconds from the trigger, and which of them hold most of the fit."""
    time = table["time"] - summary["gps"]
    power = np.cumsum(sum(table[f"{name}_median"] ** 2 for name in summary["detectors"]))
    if power[-1] < 9:
        return time, np.abs(time) <= summary["settings"]["model"]["priors"]["window"] / 2
    first, last = np.interp([0.03, 0.97], power / power[-1], time)
    return time, np.abs(time - (first + last) / 2) <= max(last - first, _SHORTEST_VIEW)


def waveform_figure(table: Table, summary: Mapping[str, Any]) -> Figure:
    detectors, (time, near) = summary["detectors"], _view(table, summary)
    figure, axes = panels(len(detectors), 2, height=2.2)
    table = {name: values[near] for name, values in table.items()}
    for name, whitened, physical in zip(detectors, axes[::2], axes[1::2], strict=True):
        whitened.plot(time[near], table[f"{name}_data"], color=GREY, linewidth=0.8)
        draw_interval(whitened, time[near], table, name)
        draw_interval(physical, time[near], table, f"{name}_strain", ORANGE)
        whitened.set_ylabel(f"{name}, whitened")
        physical.set_ylabel("Strain")
    for panel in axes[-2:]:
        panel.set_xlabel("Seconds from the trigger")
        panel.locator_params(axis="x", nbins=5)
    return figure


def spectrogram_figure(table: Table, summary: Mapping[str, Any]) -> Figure:
    detectors, (time, near) = summary["detectors"], _view(table, summary)
    model = summary["settings"]["model"]
    centres = np.geomspace(model["fmin"], model["sample_rate"] / 2, _SPECTROGRAM_ROWS)[:, None]
    frequency = np.fft.fftfreq(time.size, 1 / model["sample_rate"])
    filters = np.exp(-((_SPECTROGRAM_QUALITY * (frequency / centres - 1) / 2) ** 2)) * (
        frequency > 0
    )
    filters /= np.sqrt(np.mean(filters**2, axis=1, keepdims=True))
    parts = {"data": "data", "median": "fit", "residual": "residual"}
    columns = {f"{d}_{part}": f"{d} {title}" for d in detectors for part, title in parts.items()}
    powers = [np.abs(np.fft.ifft(filters * np.fft.fft(table[c]))[:, near]) ** 2 for c in columns]

    figure, axes = panels(len(detectors), len(parts), height=2.0)
    extent = (*time[near][[0, -1]], *np.log2(centres[[0, -1], 0]))
    octaves = np.arange(np.ceil(extent[2]), extent[3] + 0.01)
    brightest = np.clip(np.max(powers), 12, 50)
    for panel, title, power in zip(axes, columns.values(), powers, strict=True):
        image = panel.imshow(
            power, extent=extent, origin="lower", aspect="auto", vmin=0, vmax=brightest
        )
        panel.set_title(title, fontsize=10)
        panel.set_yticks([])
    for panel in axes[:: len(parts)]:
        panel.set_yticks(octaves, [f"{2**octave:g}" for octave in octaves])
        panel.set_ylabel("Frequency / Hz")
    axes[-2].set_xlabel("Seconds from the trigger")
    figure.colorbar(image, ax=axes, label="Power", pad=0.01)
    return figure


def spectrum_figure(psd: Table, periodogram: Table, detectors: Sequence[str]) -> Figure:
    figure, axes = panels(len(detectors), height=2.4)
    frequency, amplitude = psd["frequency"], {name: np.sqrt(values) for name, values in psd.items()}
    for name, panel in zip(detectors, axes, strict=True):
        panel.plot(frequency, np.sqrt(periodogram[name]), color=GREY, linewidth=0.5, zorder=0)
        draw_interval(panel, frequency, amplitude, name, BLUE)
        median = amplitude[f"{name}_median"]
        panel.set(xscale="log", yscale="log", ylim=(median.min() / 4, median.max() * 2))
        panel.set(ylabel=f"{name} / Hz$^{{-1/2}}$", xlim=frequency[[0, -1]])
        panel.minorticks_off()
    octaves = 2 ** np.arange(np.ceil(np.log2(frequency[0])), np.log2(frequency[-1]))
    axes[-1].set_xticks(octaves, [f"{octave:g}" for octave in octaves])
    axes[-1].set_xlabel("Frequency / Hz")
    return figure


def sky_figure(path: Path) -> Figure:
    import healpy
    from ligo.skymap.io import read_sky_map

    probability = read_sky_map(str(path), nest=True)[0]
    longitude, latitude = np.linspace(-np.pi, np.pi, 541), np.linspace(-np.pi / 2, np.pi / 2, 271)
    # Right ascension grows to the left, as the sky is seen from the ground.
    colatitude, ra = np.meshgrid(np.pi / 2 - latitude, np.pi - longitude, indexing="ij")
    nside = healpy.npix2nside(probability.size)
    density = probability[healpy.ang2pix(nside, colatitude, ra, nest=True)]
    descending = np.sort(probability)[::-1]
    levels = descending[np.searchsorted(np.cumsum(descending), [0.9, 0.5])]

    figure = Figure(figsize=(WIDTH_INCHES, 4.6), layout="constrained")
    panel = figure.add_subplot(projection="mollweide")
    bounds = [levels[0] * (1 - 1e-9), levels[1], 2.0]
    panel.contourf(longitude, latitude, density, bounds, colors=["#9cc8e4", BLUE])
    hours = np.arange(4, 24, 4)
    panel.set_xticks(np.pi - hours * np.pi / 12, [f"{hour}h" for hour in hours])
    panel.set_yticks(np.radians([-60, -30, 0, 30, 60]))
    panel.grid(color=GREY, linewidth=0.5)
    return figure
