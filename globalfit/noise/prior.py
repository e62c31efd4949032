"""The prior of one channel's spectrum, and a first fit within it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from globalfit.noise import knots, lines
from globalfit.noise.channel import Channel, LineShapes
from globalfit.noise.estimate import rough_spectrum
from globalfit.noise.spline import new_nodes
from globalfit.noise.whittle import Whittle
from samplers.replica import MAX_CHANGE
from samplers.target import Configuration, Floats, Gaussians, Kind, Move

_CERTAIN_LINE, _POSSIBLE_LINE = 10.0, 4.0  # a bin's power over the smooth spectrum


@dataclass(frozen=True, kw_only=True)
class NoisePrior:
    """Counts are uniform, as are the knots in log frequency, given their least spacing.

    Attributes
    ----------
    min_knots
        A floor that keeps the spline supple. It gives way in a band too narrow for that many.
    knot_spacing
        The least distance between nodes in log frequency, as bins at the bottom of the band. It
        keeps the spline from passing a signal off as noise.
    knot_ratio
        The least ratio of neighbouring nodes' frequencies, if that is the stricter limit.
    margin
        The nodes' values are log-uniform, reaching this factor beyond the reference's extremes.
    line_widths
        The log-uniform range of a line's half width, in Hz.
    line_heights
        The log-uniform range of its peak, over the reference spectrum there.
    line_reach
        How far a narrow line extends, in Hz.
    """

    min_knots: int = 0
    max_knots: int = 40
    knot_spacing: float = 128.0
    knot_ratio: float = 1.0
    margin: float = 30.0
    max_lines: int = 0
    line_widths: tuple[float, float] = (0.02, 2.0)
    line_heights: tuple[float, float] = (1.0, 1e7)
    line_reach: float = 2.0

    def __post_init__(self) -> None:
        for name in ("max_knots", "max_lines"):
            if not 0 <= getattr(self, name) <= 1000:
                raise ValueError(f"{name} must be from 0 to 1000, not {getattr(self, name)}")
        if not 0 <= self.min_knots <= self.max_knots:
            raise ValueError(f"min_knots must be from 0 to max_knots, not {self.min_knots}")
        for name in ("knot_spacing", "knot_ratio", "margin", "line_reach"):
            if not (name == "margin") < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be finite and above {int(name == 'margin')}")
        for name in ("line_widths", "line_heights"):
            low, high = getattr(self, name)
            if not 0 < low < high < math.inf:
                raise ValueError(f"{name} must be two positive numbers, the smaller first")


class ChannelModel:
    """The prior of one channel's spectrum, over its own bins."""

    def __init__(
        self, name: str, frequency: Floats, duration: float, reference: Floats, prior: NoisePrior
    ) -> None:
        self.frequency, self.duration, self.prior = frequency, duration, prior
        self.reference = reference
        self.log_span = math.log(frequency[-1] / frequency[0])
        self.grid = np.log(frequency / frequency[0]) / self.log_span
        self.grid[-1] = 1.0
        self.lowest = math.log(reference.min() / prior.margin)
        self.value_range = math.log(reference.max() * prior.margin) - self.lowest
        ratio = max(1 + prior.knot_spacing / (duration * frequency[0]), prior.knot_ratio)
        spacing = math.log(ratio) / self.log_span
        self.least_spacing = min(spacing, 1.0)
        self.max_knots = min(prior.max_knots, max(int(0.9 / spacing) - 1, 0))
        self.min_knots = min(prior.min_knots, max(int(0.5 / spacing) - 1, 0))
        self.log_widths, self.log_heights = np.log([prior.line_widths, prior.line_heights])
        self.kinds = self._spline_kinds(name) + [self._lines_kind(name)] * (prior.max_lines > 0)

    def _spline_kinds(self, name: str) -> list[Kind]:
        edges = Kind(
            name=f"edges_{name}",
            parameters=(f"log_psd_{name}_bottom", f"log_psd_{name}_top"),
            amplitudes=2,
            count_prior=(0, 1),
            evaluate=knots.evaluate,
            commit=knots.commit,
            redraw=knots.refit_values,
            moves=[
                Move("refit_values", knots.refit_values, 1.0),
                Move("nudge_value", knots.nudge_value, 0.5),
            ],
            rates={"amplitude_step": 0},
            tempered=False,
        )
        unused = ("split_or_merge", "fisher_step", "differential_evolution", "amplitude_step")
        interior = Kind(
            name=f"knots_{name}",
            parameters=("frequency", "log_psd"),
            amplitudes=1,
            count_prior=(np.arange(self.max_knots + 1) >= self.min_knots).astype(float),
            reach=[2 * self.least_spacing + 0.04],
            evaluate=knots.evaluate,
            commit=knots.commit,
            redraw=knots.redraw,
            rates=dict.fromkeys((*unused, "kernel_step"), 0.0)
            | {"birth_or_death": 0.6, "regroup": 0.2, "coordinate_step": 0.3},
            tempered=False,
        )
        return [edges, interior]

    def _lines_kind(self, name: str) -> Kind:
        return Kind(
            name=f"lines_{name}",
            parameters=("frequency", "half_width", "height"),
            count_prior=np.ones(self.prior.max_lines + 1),
            reach=[self.prior.line_reach / np.ptp(self.frequency), 10.0, 10.0],
            evaluate=lines.evaluate,
            commit=lines.commit,
            rates={
                "birth_or_death": 2.0,
                "split_or_merge": 0.2,
                "regroup": 1.2,
                "fisher_step": 0.0,
                "kernel_step": 0.7,
                "coordinate_step": 0.6,
            },
            tempered=False,
        )

    def workspace(self, whittle: Whittle, channel: int, first_kind: int) -> Channel:
        bins, to_variance = self.frequency.size, self.duration / 4
        capacity = self.max_knots + 2 + MAX_CHANGE
        shared = ("data_real", "data_imag", "residual_real", "residual_imag", "weights")
        own = ("log_smooth", "smooth", "lines", "new_log_smooth", "new_smooth", "new_lines")
        arrays: dict[str, Any] = {name: getattr(whittle, name)[channel, -bins:] for name in shared}
        arrays |= {name: np.zeros(bins) for name in own}
        return Channel(
            **arrays,
            duty=whittle.duty,
            edges_kind=first_kind,
            knots_kind=first_kind + 1,
            lines_kind=first_kind + 2 if self.prior.max_lines else -1,
            grid=self.grid,
            lowest=self.lowest + math.log(to_variance),
            value_range=self.value_range,
            least_spacing=self.least_spacing,
            line_shapes=LineShapes(
                narrowest=self.prior.line_widths[0] * self.duration,
                log_width_range=np.ptp(self.log_widths),
                log_lowest=self.log_heights[0],
                log_height_range=np.ptp(self.log_heights),
                reach=self.prior.line_reach * self.duration,
                floor=self.reference * to_variance,
            ),
            nodes=new_nodes(capacity),
            new_nodes=new_nodes(capacity),
            precision=np.zeros((knots.MOST_REDRAWN, knots.MOST_REDRAWN)),
            scratch=np.zeros((2 + knots.MOST_REDRAWN, capacity)),
        )

    def physical(self, kind: int, unit: Floats) -> Floats:
        """Edges and knots in Hz and ln S; lines in Hz and the units of S."""
        if kind < 2:
            values = self.lowest + self.value_range * unit
            if kind == 1:
                values[:, 0] = self.frequency[0] * np.exp(self.log_span * unit[:, 0])
            return values
        nearest = np.rint(unit[:, 0] * (self.frequency.size - 1)).astype(int)
        return np.column_stack(
            [
                np.interp(unit[:, 0], [0, 1], self.frequency[[0, -1]]),
                np.exp(np.interp(unit[:, 1], [0, 1], self.log_widths)),
                np.exp(np.interp(unit[:, 2], [0, 1], self.log_heights)) * self.reference[nearest],
            ]
        )

    def draw_prior(self, rng: np.random.Generator) -> Configuration:
        while True:
            state = [kind.draw_prior(rng) for kind in self.kinds]
            if np.diff(np.sort([0, 1, *state[1][:, 0]])).min() >= self.least_spacing:
                return state

    def start(self, power: Floats, rng: np.random.Generator) -> Configuration:
        rough = rough_spectrum(self.frequency, power)
        count = int(min(self.max_knots, 0.4 / self.least_spacing, 3 * self.log_span))
        count = max(count, self.min_knots)
        positions = (np.arange(1, count + 1) + rng.uniform(-0.1, 0.1, count)) / (count + 1)
        levels = np.interp([0, 1, *positions], self.grid, np.log(rough))
        values = np.clip((levels - self.lowest) / self.value_range, 0, 1)
        state = [values[None, :2], np.column_stack([positions, values[2:]])]
        if self.prior.max_lines:
            state.append(self._spikes(power, rough, _CERTAIN_LINE)[: self.prior.max_lines])
        return state

    def _spikes(self, power: Floats, smooth: Floats, threshold: float) -> Floats:
        """Lines, in the unit cube, on the periodogram's peaks, tallest first."""
        padded = np.pad(power, 2)
        highest_nearby = np.lib.stride_tricks.sliding_window_view(padded, 5).max(axis=1)
        peaks = np.flatnonzero((power == highest_nearby) & (power > threshold * smooth))
        peaks = peaks[np.argsort(-power[peaks] / smooth[peaks])]
        width = np.interp(math.log(0.5 / self.duration), self.log_widths, [0, 1])
        heights = np.interp(np.log(power[peaks] / self.reference[peaks]), self.log_heights, [0, 1])
        return np.column_stack([peaks / (power.size - 1), np.full(peaks.size, width), heights])

    def line_suggestions(self, power: Floats) -> Gaussians:
        means = self._spikes(power, rough_spectrum(self.frequency, power), _POSSIBLE_LINE)
        widths = [0.5 / power.size, 1 / np.ptp(self.log_widths), 1.5 / np.ptp(self.log_heights)]
        precisions = np.tile(np.diag(np.power(widths, -2.0)), (len(means), 1, 1))
        return Gaussians(np.ones(len(means)), means, precisions)
