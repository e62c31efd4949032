"""Spectral lines: (frequency, width, height), each a Lorentzian that is tapered to a finite reach.

A tapered segment leaks a line's power over a hertz or so and hardly at all beyond, whereas the
wings of a bare Lorentzian would raise the spectrum far from a loud line.
"""

from __future__ import annotations

import math

import numpy as np

from globalfit.noise.channel import Channel, LineShapes, copy_bins, score_change, update_weights
from samplers.compiled import hook, kernel
from samplers.replica import Replica
from samplers.structs import Vector

REACH_IN_WIDTHS = 6.0


@kernel
def _geometry(shapes: LineShapes, unit: Vector) -> tuple[float, float, float]:
    """A line's centre, half width and reach, in bins."""
    width = shapes.narrowest * math.exp(shapes.log_width_range * unit[1])
    return unit[0] * (shapes.floor.size - 1), width, shapes.reach + REACH_IN_WIDTHS * width


@kernel
def _support(shapes: LineShapes, unit: Vector) -> tuple[int, int]:
    centre, _, reach = _geometry(shapes, unit)
    return max(math.ceil(centre - reach), 0), min(int(centre + reach) + 1, shapes.floor.size)


@kernel
def add_line(shapes: LineShapes, unit: Vector, sign: float, variance: Vector) -> None:
    centre, width, reach = _geometry(shapes, unit)
    start, end = _support(shapes, unit)
    height = math.exp(shapes.log_lowest + shapes.log_height_range * unit[2])
    height *= sign * shapes.floor[int(centre + 0.5)] * width * width
    for index in range(max(start, 0), end):
        square = (index - centre) ** 2
        taper = 1.0 - square / (reach * reach)
        variance[index] += height * taper * taper / (width * width + square)


@kernel
def _changed_slot(replica: Replica, index: int) -> int:
    is_added = index < replica.added_count
    return replica.added[index] if is_added else replica.removed[index - replica.added_count]


@kernel
def _next_stretch(channel: Channel, replica: Replica, done: int) -> tuple[int, int]:
    """The first stretch of bins from `done` on that a changed line touches; empty if none."""
    start = end = channel.lines.size
    for index in range(replica.added_count + replica.removed_count):
        low, high = _support(channel.line_shapes, replica.values[_changed_slot(replica, index)])
        if high > done and max(low, done) < start:
            start, end = max(low, done), high
    return start, end


@hook
def evaluate(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    shapes, changed = channel.line_shapes, replica.added_count + replica.removed_count
    for index in range(changed):
        start, end = _support(shapes, replica.values[_changed_slot(replica, index)])
        copy_bins(channel.lines, channel.new_lines, start, end)
    for index in range(changed):
        sign = 1.0 if index < replica.added_count else -1.0
        add_line(shapes, replica.values[_changed_slot(replica, index)], sign, channel.new_lines)
    start, end = _next_stretch(channel, replica, int(0))
    while start < end:
        score_change(channel, replica, channel.smooth, channel.new_lines, start, end)
        start, end = _next_stretch(channel, replica, end)
    return 0.0


@hook
def commit(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    for index in range(replica.added_count + replica.removed_count):
        start, end = _support(channel.line_shapes, replica.values[_changed_slot(replica, index)])
        copy_bins(channel.new_lines, channel.lines, start, end)
        update_weights(channel, start, end)
    return 0.0
