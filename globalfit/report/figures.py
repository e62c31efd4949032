"""Figures that every kind of report uses. None of them touches pyplot's state."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from globalfit.tables import Table

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PURPLE, SKY, YELLOW = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00",
)  # fmt: skip
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, YELLOW)
GREY = "#b4bac4"
WIDTH_INCHES = 9.0


def panels(
    rows: int = 1,
    columns: int = 1,
    height: float = 2.6,
    share_x: bool = True,
    widths: tuple[float, ...] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A page-wide figure and its axes, row by row. `height` is in inches per row."""
    figure = Figure(figsize=(WIDTH_INCHES, height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=share_x, squeeze=False, width_ratios=widths)
    axes = list(grid.flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw_interval(
    panel: Axes, x: np.ndarray, table: Table, name: str, colour: str = BLUE, label: str = ""
) -> None:
    """The line `name_median` over the band from `name_lower` to `name_upper`."""
    lower, upper = table[f"{name}_lower"], table[f"{name}_upper"]
    panel.fill_between(x, lower, upper, color=colour, alpha=0.3, linewidth=0)
    panel.plot(x, table[f"{name}_median"], color=colour, linewidth=1.2, label=label)


def count_figure(counts: Mapping[str, np.ndarray]) -> Figure:
    """The posterior of each count, from its draws, labelled by its key."""
    figure, axes = panels(columns=len(counts), height=2.3, share_x=False)
    for panel, (label, draws) in zip(axes, counts.items(), strict=True):
        values, occurrences = np.unique(draws, return_counts=True)
        panel.bar(values, occurrences / np.size(draws), color=BLUE)
        panel.set(xlabel=label, xlim=(values[0] - 1.5, values[-1] + 1.5))
        panel.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    axes[0].set_ylabel("Probability")
    return figure


def trace_figure(log_likelihood: np.ndarray) -> Figure:
    """`log_likelihood` has axes [chain, draw]."""
    figure, (panel,) = panels(height=2.3)
    panel.set_prop_cycle(color=COLOURS)
    panel.plot((log_likelihood - np.median(log_likelihood)).T, linewidth=0.5, alpha=0.8)
    panel.set(xlabel="Draw", ylabel="ln L − median")
    return figure


def corner_figure(draws: Mapping[str, np.ndarray]) -> Figure:
    """A corner plot of finite draws, labelled by their keys. Constant ones are left out."""
    import corner

    varying = {label: np.ravel(values) for label, values in draws.items() if np.ptp(values) > 0}
    side = min(1.0 + 1.4 * len(varying), WIDTH_INCHES)
    figure = Figure(figsize=(side, side))
    if varying:
        corner.corner(
            np.column_stack(list(varying.values())),
            labels=list(varying),
            fig=figure,
            color=BLUE,
            levels=(0.5, 0.9),
            smooth=1.0,
            plot_datapoints=False,
            plot_density=False,
            fill_contours=True,
            max_n_ticks=3,
            quiet=True,
            label_kwargs={"fontsize": 9},
            labelpad=0.12,
        )
        for panel in figure.axes:
            panel.tick_params(labelsize=8)
        margin = 0.95 / side
        figure.subplots_adjust(left=margin, bottom=margin, right=0.98, top=0.98)
    return figure
