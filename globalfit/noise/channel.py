"""One channel's spectrum in one replica, and what a change to it does to the likelihood.

The spectrum is held as a variance, T S / 4, whose inverse is the Whittle weight. It is the sum of
a smooth part, the exponential of a spline in log frequency, and of lines.
"""

from __future__ import annotations

from globalfit.noise.spline import Nodes
from samplers import vector_math
from samplers.compiled import kernel
from samplers.replica import Replica
from samplers.structs import Matrix, Struct, Vector


class LineShapes(Struct):
    """The map from the unit cube to a line. Lengths are in bins."""

    narrowest: float
    log_width_range: float
    log_lowest: float
    log_height_range: float
    reach: float
    floor: Vector  # the reference variance, in which heights are counted


class Channel(Struct):
    """Vectors run over the channel's bins; the first five are views into the Whittle arrays."""

    data_real: Vector
    data_imag: Vector
    residual_real: Vector
    residual_imag: Vector
    weights: Vector
    duty: float

    edges_kind: int
    knots_kind: int
    lines_kind: int  # -1 without lines
    grid: Vector  # log frequency, scaled to [0, 1]
    lowest: float  # the prior range of the spline's values
    value_range: float
    least_spacing: float
    line_shapes: LineShapes

    nodes: Nodes
    log_smooth: Vector
    smooth: Vector
    lines: Vector

    # The proposed spectrum, valid on the bins from `start` up to `end`.
    new_nodes: Nodes
    new_log_smooth: Vector
    new_smooth: Vector
    new_lines: Vector
    start: int = 0
    end: int = 0

    precision: Matrix
    scratch: Matrix


@kernel
def score_change(
    channel: Channel, replica: Replica, smooth: Vector, lines: Vector, start: int, end: int
) -> None:
    """Add to the replica's new likelihood the effect of this variance on a range of bins."""
    base, ratio, duty = 0.0, 0.0, channel.duty
    for index in range(max(start, 0), end):
        variance, old_weight = smooth[index] + lines[index], channel.weights[index]
        half_gain = 0.5 * (1.0 / variance - old_weight)
        data = channel.data_real[index] ** 2 + channel.data_imag[index] ** 2
        residual = channel.residual_real[index] ** 2 + channel.residual_imag[index] ** 2
        base -= duty * vector_math.log(variance * old_weight) + half_gain * data
        ratio += half_gain * (data - residual)
    replica.new_log_base += base
    replica.new_log_ratio += ratio


@kernel
def copy_bins(source: Vector, destination: Vector, start: int, end: int) -> None:
    for index in range(max(start, 0), end):
        destination[index] = source[index]


@kernel
def update_weights(channel: Channel, start: int, end: int) -> None:
    for index in range(max(start, 0), end):
        channel.weights[index] = 1.0 / (channel.smooth[index] + channel.lines[index])
