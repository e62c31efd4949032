"""Small Gaussians, described by the Cholesky factor of their precision, without allocating."""

from __future__ import annotations

import math

import numpy as np

from samplers.compiled import kernel
from samplers.structs import Matrix, Vector

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@kernel
def factorise(matrix: Matrix, size: int) -> bool:
    """Overwrite the lower triangle with C, where matrix = C C^T; False if not positive definite."""
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner]
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
            elif 0.0 < rest < np.inf:
                matrix[row, row] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def solve_lower(factor: Matrix, vector: Vector, size: int) -> None:
    """Overwrite `vector` with C^-1 vector."""
    for row in range(size):
        rest = vector[row]
        for column in range(row):
            rest -= factor[row, column] * vector[column]
        vector[row] = rest / factor[row, row]


@kernel
def solve_upper(factor: Matrix, vector: Vector, size: int) -> None:
    """Overwrite `vector` with C^-T vector."""
    for row in range(size - 1, -1, -1):
        solved = vector[row] / factor[row, row]
        vector[row] = solved
        for column in range(row):
            vector[column] -= factor[row, column] * solved


@kernel
def draw_offset(factor: Matrix, offset: Vector, size: int, rng: np.random.Generator) -> None:
    """Fill `offset` from the centred Gaussian of precision C C^T."""
    for row in range(size):
        offset[row] = rng.standard_normal()
    solve_upper(factor, offset, size)


@kernel
def squared_length(factor: Matrix, offset: Vector, size: int) -> float:
    """offset^T C C^T offset."""
    total = 0.0
    for column in range(size):
        whitened = 0.0
        for row in range(column, size):
            whitened += factor[row, column] * offset[row]
        total += whitened * whitened
    return total


@kernel
def log_peak(factor: Matrix, size: int) -> float:
    """ln of the density, at its centre, of the Gaussian of precision C C^T."""
    total = 0.0
    for row in range(size):
        total += math.log(factor[row, row]) - HALF_LOG_TWO_PI
    return total


@kernel
def log_density(factor: Matrix, offset: Vector, size: int) -> float:
    """ln of the density at `offset` of the centred Gaussian of precision C C^T."""
    return log_peak(factor, size) - 0.5 * squared_length(factor, offset, size)
