"""Computing the spectra from nothing but their components."""

from __future__ import annotations

import math

import numpy as np

from globalfit.noise.channel import Channel
from globalfit.noise.knots import adopt_new_curve, draw_new_curve, gather_nodes
from globalfit.noise.lines import add_line
from globalfit.noise.spline import are_spaced, insert_knot, set_edges
from globalfit.noise.whittle import Whittle
from samplers import vector_math
from samplers.compiled import entry_point, kernel
from samplers.mixture import first_above
from samplers.replica import Replica
from samplers.structs import Matrix, Struct, Vector

LEVEL_POSITIONS = ("low", "middle", "high")
"""The mean of ln S over each third of the band is watched for convergence.

That is the whole spectrum: under a broad line, the data say nothing of the spline alone.
"""


class NoiseWorkspace(Struct):
    whittle: Whittle
    channels: list[Channel]  # none if the spectrum is fixed
    duration: float


@kernel
def _clear_lines(channel: Channel) -> None:
    for index in range(channel.lines.size):
        channel.lines[index] = 0.0


@kernel
def _adopt_whole_curve(channel: Channel) -> None:
    draw_new_curve(channel, int(0), channel.new_nodes.count - 1)
    adopt_new_curve(channel)


@kernel
def reset_noise(noise: NoiseWorkspace, replica: Replica) -> None:
    """Set the weights and the first observables; `log_base` becomes 0, or -inf if forbidden."""
    replica.log_base, places = 0.0, len(LEVEL_POSITIONS)
    for index in range(len(noise.channels)):
        channel = noise.channels[index]
        _clear_lines(channel)
        for member in range(replica.counts[channel.lines_kind] if channel.lines_kind >= 0 else 0):
            line = replica.values[replica.members[channel.lines_kind, member]]
            add_line(channel.line_shapes, line, 1.0, channel.lines)
        gather_nodes(channel, channel.new_nodes, replica)
        if not are_spaced(channel.new_nodes, channel.least_spacing):
            replica.log_base = -np.inf
        _adopt_whole_curve(channel)
        for place in range(places):
            start = min(first_above(channel.grid, place / places), channel.grid.size - 1)
            weights = channel.weights[start : first_above(channel.grid, (place + 1) / places) + 1]
            level = 0.0
            for weight in range(weights.size):
                level -= vector_math.log(weights[weight]) / weights.size
            replica.observables[index * places + place] = level + math.log(4.0 / noise.duration)


@entry_point
def fill_variance(channel: Channel, edges: Vector, knots: Matrix, lines: Matrix) -> None:
    """Set one channel's weights from components in the unit cube."""
    _clear_lines(channel)
    for line in range(lines.shape[0]):
        add_line(channel.line_shapes, lines[line], 1.0, channel.lines)
    lowest, span, no_slot = channel.lowest, channel.value_range, int(-1)
    set_edges(channel.new_nodes, lowest + span * edges[0], lowest + span * edges[1], no_slot)
    for knot in range(knots.shape[0]):
        insert_knot(channel.new_nodes, knots[knot, 0], lowest + span * knots[knot, 1], no_slot)
    _adopt_whole_curve(channel)
