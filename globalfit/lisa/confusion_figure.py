"""The figure of a confusion run."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from globalfit.report.figures import BLUE, GREY, ORANGE, panels
from globalfit.tables import Table

STRAIN_LABEL = "Michelson strain (Hz$^{-1/2}$)"


def strain(spectrum: Table, column: str) -> np.ndarray:
    """A column of confusion.csv as an amplitude spectrum, undefined where it is not positive."""
    power = spectrum[column] / spectrum["michelson_response"]
    return np.sqrt(np.where(power > 0, power, np.nan))


def confusion_figure(spectra: Mapping[str, Table]) -> Figure:
    """A column for each of the tables, titled by its key: the spectra over the resolved density."""
    figure, axes = panels(2, len(spectra), height=3.2)
    for index, (title, spectrum) in enumerate(spectra.items()):
        top, bottom = axes[index :: len(spectra)]
        frequency, floor = 1e3 * spectrum["frequency"], strain(spectrum, "instrument")
        top.loglog(frequency, strain(spectrum, "data"), color=GREY, label="before subtraction")
        top.loglog(frequency, floor, color="black", label="instrument")
        for name, colour in (("perfect", BLUE), ("imperfect", ORANGE)):
            top.loglog(frequency, strain(spectrum, f"{name}_total"), color=colour, label=name)
            confusion = strain(spectrum, f"{name}_confusion")
            top.loglog(frequency, confusion, "--", color=colour, label=f"{name}, less instrument")
            bottom.plot(frequency, spectrum[f"{name}_density"], color=colour)
        top.set(title=title, ylabel=STRAIN_LABEL, ylim=(floor.min() / 3, None))
        bottom.set(xlabel="Frequency (mHz)", ylabel="Resolved binaries per bin")
    axes[0].legend(frameon=False, fontsize=8)
    return figure
