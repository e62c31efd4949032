"""The smooth spectrum's two kinds: knots (position, value) and edges (low value, high value).

A knot's value is its amplitude. Whenever knots come, go or shift, their values and those of the
next node on each side are drawn together from the data, so that the curve stays where it should.
"""

from __future__ import annotations

import math

import numpy as np

from globalfit.noise.channel import Channel, copy_bins, score_change, update_weights
from globalfit.noise.spline import (
    Nodes,
    are_spaced,
    cubic,
    cubic_at,
    fill_curve,
    first_point,
    insert_knot,
    set_edges,
)
from samplers import vector_math
from samplers.compiled import hook, kernel
from samplers.linear_algebra import (
    draw_offset,
    factorise,
    log_peak,
    solve_lower,
    solve_upper,
    squared_length,
)
from samplers.replica import Replica, is_removed, random_index, replace
from samplers.structs import Vector

MOST_REDRAWN = 7
_DEGREES = 12  # Student's t rather than a Gaussian, so that a poorly fitted curve can still move
_LARGEST_PULL = 12.0  # a bin with more power than this times its variance is an unfitted line


@kernel
def _insert(channel: Channel, nodes: Nodes, replica: Replica, slot: int) -> None:
    value = channel.lowest + channel.value_range * replica.values[slot, 1]
    insert_knot(nodes, replica.values[slot, 0], value, slot)


@kernel
def gather_nodes(channel: Channel, nodes: Nodes, replica: Replica) -> None:
    """List the nodes as they will be after the replica's change, if it has one."""
    edges = replica.members[channel.edges_kind, 0]
    for index in range(replica.added_count):
        if replica.kind_of[replica.added[index]] == channel.edges_kind:
            edges = replica.added[index]
    low = channel.lowest + channel.value_range * replica.values[edges, 0]
    set_edges(nodes, low, channel.lowest + channel.value_range * replica.values[edges, 1], edges)
    for index in range(replica.counts[channel.knots_kind]):
        if not is_removed(replica, replica.members[channel.knots_kind, index]):
            _insert(channel, nodes, replica, replica.members[channel.knots_kind, index])
    for index in range(replica.added_count):
        if replica.kind_of[replica.added[index]] == channel.knots_kind:
            _insert(channel, nodes, replica, replica.added[index])


@kernel
def draw_new_curve(channel: Channel, first: int, last: int) -> None:
    """Fill the proposed smooth spectrum for a change of the new nodes `first` to `last`."""
    nodes = channel.new_nodes
    first, last = max(first - 2, 0), min(last + 2, nodes.count - 1)
    fill_curve(nodes, first, last, channel.grid, channel.new_log_smooth)
    channel.start = start = first_point(nodes, channel.grid, first)
    channel.end = end = first_point(nodes, channel.grid, last)
    for index in range(max(start, 0), end):
        channel.new_smooth[index] = vector_math.exp(channel.new_log_smooth[index])


@kernel
def _same_node(old: Nodes, old_index: int, new: Nodes, new_index: int) -> bool:
    same_place = old.positions[old_index] == new.positions[new_index]
    return same_place and old.values[old_index] == new.values[new_index]


@hook
def evaluate(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    old, new = channel.nodes, channel.new_nodes
    gather_nodes(channel, new, replica)
    if not are_spaced(new, channel.least_spacing):
        replica.new_log_base = -np.inf
        return 0.0
    first, last, shift = 0, new.count - 1, old.count - new.count
    while first < min(old.count, new.count) - 1 and _same_node(old, first, new, first):
        first += 1
    while last >= first and last + shift >= first and _same_node(old, last + shift, new, last):
        last -= 1
    draw_new_curve(channel, first, last)
    score_change(channel, replica, channel.new_smooth, channel.lines, channel.start, channel.end)
    return 0.0


@kernel
def adopt_new_curve(channel: Channel) -> None:
    old, new, start, end = channel.nodes, channel.new_nodes, channel.start, channel.end
    old.count = new.count
    for index in range(new.count):
        old.positions[index], old.values[index] = new.positions[index], new.values[index]
        old.slots[index] = new.slots[index]
    copy_bins(channel.new_log_smooth, channel.log_smooth, start, end)
    copy_bins(channel.new_smooth, channel.smooth, start, end)
    update_weights(channel, start, end)


@hook
def commit(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    adopt_new_curve(channel)
    return 0.0


@kernel
def _interval_moments(
    channel: Channel, nodes: Nodes, interval: int, log_smooth: Vector, smooth: Vector, beta: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Expand ln L about a spectrum, and sum its curvature and slope against powers of position.

    The slope is the one at the curve of `nodes`, which need not be that spectrum.
    """
    origin, coefficients = nodes.positions[interval], cubic(nodes, nodes.values, interval)
    scale, duty = 1.0 / (nodes.positions[interval + 1] - origin), channel.duty
    bend0 = bend1 = bend2 = bend3 = bend4 = bend5 = bend6 = pull0 = pull1 = pull2 = pull3 = 0.0
    start = first_point(nodes, channel.grid, interval)
    for index in range(max(start, 0), first_point(nodes, channel.grid, interval + 1)):
        along = (channel.grid[index] - origin) * scale
        weight = 1.0 / (smooth[index] + channel.lines[index])
        data = channel.data_real[index] ** 2 + channel.data_imag[index] ** 2
        residual = channel.residual_real[index] ** 2 + channel.residual_imag[index] ** 2
        power = 0.5 * weight * ((1.0 - beta) * data + beta * residual)
        share = smooth[index] * weight
        bend = duty * share * share
        pull = share * ((power if power < _LARGEST_PULL else _LARGEST_PULL) - duty)
        pull += bend * (log_smooth[index] - cubic_at(coefficients, along))
        square, cube = along * along, along * along * along
        bend0, bend1, bend2 = bend0 + bend, bend1 + bend * along, bend2 + bend * square
        bend3, bend4 = bend3 + bend * cube, bend4 + bend * cube * along
        bend5, bend6 = bend5 + bend * cube * square, bend6 + bend * cube * cube
        pull0, pull1 = pull0 + pull, pull1 + pull * along
        pull2, pull3 = pull2 + pull * square, pull3 + pull * cube
    return (bend0, bend1, bend2, bend3, bend4, bend5, bend6), (pull0, pull1, pull2, pull3)


@kernel
def _fit_values(
    channel: Channel, nodes: Nodes, first: int, size: int, about_new: bool, beta: float
) -> bool:
    """One Newton step for the values of `size` nodes from `first`.

    Leaves the factor of their precision in `precision`, and the step in the first scratch row.
    """
    precision, step, basis = channel.precision, channel.scratch[0], channel.scratch[1]
    log_smooth = channel.new_log_smooth if about_new else channel.log_smooth
    smooth = channel.new_smooth if about_new else channel.smooth
    for row in range(size):
        for column in range(row):
            precision[row, column] = 0.0
        precision[row, row] = 12.0 / channel.value_range**2
        middle = channel.lowest + 0.5 * channel.value_range
        step[row] = precision[row, row] * (middle - nodes.values[first + row])
    for index in range(nodes.count):
        basis[index] = 0.0
    cubics = channel.scratch[2:]
    for interval in range(max(first - 2, 0), min(first + size + 1, nodes.count - 1)):
        bends, pulls = _interval_moments(channel, nodes, interval, log_smooth, smooth, beta)
        lowest_row = max(interval - 1 - first, 0)
        for row in range(lowest_row, min(interval + 3 - first, size)):
            basis[first + row] = 1.0
            coefficients = cubic(nodes, basis, interval)
            basis[first + row] = 0.0
            for power in range(4):
                cubics[row, power] = coefficients[power]
                step[row] += coefficients[power] * pulls[power]
            for power in range(4):
                bent = 0.0
                for other in range(4):
                    bent += coefficients[other] * bends[power + other]
                for column in range(lowest_row, row + 1):
                    precision[row, column] += bent * cubics[column, power]
    if not factorise(precision, size):
        return False
    solve_lower(precision, step, size)
    solve_upper(precision, step, size)
    return True


@kernel
def _log_student(channel: Channel, offset: Vector, size: int) -> float:
    """The density, on the unit cube, of values this far from the end of the Newton step."""
    half = 0.5 * (_DEGREES + size)
    log_norm = math.lgamma(half) + size * math.log(channel.value_range / math.sqrt(_DEGREES / 2))
    length = squared_length(channel.precision, offset, size)
    return log_norm + log_peak(channel.precision, size) - half * math.log1p(length / _DEGREES)


@kernel
def _renew(channel: Channel, replica: Replica, first: int, last: int) -> None:
    """Make part of the change the present nodes from `first` to `last` that are not yet."""
    for index in range(first, last + 1):
        if not is_removed(replica, channel.nodes.slots[index]):
            replace(replica, channel.nodes.slots[index])


@kernel
def _redraw_run(
    channel: Channel, replica: Replica, first: int, last: int, rng: np.random.Generator
) -> float:
    """Draw new values for all that replaces the present nodes from `first` to `last`."""
    old, new = channel.nodes, channel.new_nodes
    old_size = last - first + 1
    size = old_size + replica.added_count - replica.removed_count
    if max(old_size, size) > MOST_REDRAWN:
        return -np.inf
    _renew(channel, replica, first, last)
    gather_nodes(channel, new, replica)
    if not are_spaced(new, channel.least_spacing):
        return -np.inf
    step, offset, about_new = channel.scratch[0], channel.scratch[1], bool(False)
    if not _fit_values(channel, new, first, size, about_new, replica.beta):
        return -np.inf
    draw_offset(channel.precision, offset, size, rng)
    product = 1.0
    for _ in range(_DEGREES // 2):
        product *= 1.0 - rng.random()
    widening = math.sqrt(_DEGREES / (-2.0 * math.log(product)))
    for row in range(size):
        offset[row] *= widening
        new.values[first + row] += step[row] + offset[row]
        unit = (new.values[first + row] - channel.lowest) / channel.value_range
        replica.values[new.slots[first + row], min(first + row, 1)] = unit
    log_forth = _log_student(channel, offset, size)
    draw_new_curve(channel, first, first + size - 1)
    if not _fit_values(channel, old, first, old_size, not about_new, replica.beta):
        return -np.inf
    return _log_student(channel, step, old_size) - log_forth


@hook
def redraw(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    low, high = 1.0, 0.0
    for index in range(replica.added_count + replica.removed_count):
        is_added = index < replica.added_count
        slot = replica.added[index] if is_added else replica.removed[index - replica.added_count]
        low, high = min(low, replica.values[slot, 0]), max(high, replica.values[slot, 0])
        if is_added:
            replica.values[slot, 1] = 0.5  # whatever the slot held must not enter the rounding
    nodes, first = channel.nodes, int(0)
    while nodes.positions[first + 1] < low:
        first += 1
    last = first + 1
    while last < nodes.count - 1 and nodes.positions[last] <= high:
        last += 1
    return _redraw_run(channel, replica, first, last, rng)


@hook
def refit_values(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    """Redraw the values of up to five nodes in a row, edges included."""
    count = channel.nodes.count
    first = random_index(count + 2, rng) - 3
    return _redraw_run(channel, replica, max(first, 0), min(first + 4, count - 1), rng)


@hook
def nudge_value(channel: Channel, replica: Replica, rng: np.random.Generator) -> float:
    """A symmetric step in one value, which works however far the curve is from the data."""
    node = random_index(channel.nodes.count, rng)
    step = 0.3 * math.exp(rng.standard_normal()) * rng.standard_normal() / channel.value_range
    replica.values[replace(replica, channel.nodes.slots[node]), min(node, 1)] += step
    return 0.0
