"""A cubic spline with local support, linear in its values.

The slope at a node is that of the chord between its neighbours (Catmull-Rom), so a node bends only
the two intervals on either side of it, and close nodes cannot fling the curve far.
"""

from __future__ import annotations

import numpy as np

from samplers.compiled import inline_kernel, kernel
from samplers.mixture import first_above
from samplers.structs import IntVector, Struct, Vector

Cubic = tuple[float, float, float, float]


class Nodes(Struct):
    """The two edges, at 0 and 1, and the knots between them, in order."""

    positions: Vector
    values: Vector
    slots: IntVector
    count: int = 0


def new_nodes(capacity: int) -> Nodes:
    return Nodes(
        positions=np.zeros(capacity), values=np.zeros(capacity), slots=np.zeros(capacity, np.int64)
    )


@kernel
def set_edges(nodes: Nodes, low: float, high: float, slot: int) -> None:
    nodes.positions[0], nodes.values[0], nodes.slots[0] = 0.0, low, slot
    nodes.positions[1], nodes.values[1], nodes.slots[1] = 1.0, high, slot
    nodes.count = 2


@kernel
def insert_knot(nodes: Nodes, position: float, value: float, slot: int) -> None:
    index = nodes.count
    while index > 1 and (index == nodes.count or nodes.positions[index - 1] > position):
        nodes.positions[index] = nodes.positions[index - 1]
        nodes.values[index], nodes.slots[index] = nodes.values[index - 1], nodes.slots[index - 1]
        index -= 1
    nodes.positions[index], nodes.values[index], nodes.slots[index] = position, value, slot
    nodes.count += 1


@kernel
def are_spaced(nodes: Nodes, least: float) -> bool:
    spaced = True
    for index in range(nodes.count - 1):
        spaced &= nodes.positions[index + 1] - nodes.positions[index] >= least
    return spaced


@kernel
def cubic(nodes: Nodes, values: Vector, interval: int) -> Cubic:
    """The coefficients on one interval, lowest power first, in its own coordinate from 0 to 1."""
    positions, left, right = nodes.positions, interval, interval + 1
    before, after = max(left - 1, 0), min(right + 1, nodes.count - 1)
    length, rise = positions[right] - positions[left], values[right] - values[left]
    leaving = length * (values[right] - values[before]) / (positions[right] - positions[before])
    arriving = length * (values[after] - values[left]) / (positions[after] - positions[left])
    return values[left], leaving, 3 * rise - 2 * leaving - arriving, leaving + arriving - 2 * rise


@inline_kernel
def cubic_at(coefficients: Cubic, along: float) -> float:
    constant, linear, square, cube = coefficients
    return constant + along * (linear + along * (square + along * cube))


@kernel
def first_point(nodes: Nodes, grid: Vector, node: int) -> int:
    """The first point of an ascending grid on [0, 1] that lies in the interval after `node`."""
    return first_above(grid, nodes.positions[node]) if node else 0


@kernel
def fill_curve(nodes: Nodes, first: int, last: int, grid: Vector, curve: Vector) -> None:
    """Evaluate the spline at the grid's points between the nodes `first` and `last`."""
    start = first_point(nodes, grid, first)
    for interval in range(first, last):
        end = first_point(nodes, grid, interval + 1)
        coefficients, origin = cubic(nodes, nodes.values, interval), nodes.positions[interval]
        scale = 1.0 / (nodes.positions[interval + 1] - origin)
        points, values = grid[start:end], curve[start:end]
        for point in range(points.size):
            values[point] = cubic_at(coefficients, (points[point] - origin) * scale)
        start = end
