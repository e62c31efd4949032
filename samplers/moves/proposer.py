"""The workspace of the engine's own moves, and the local Gaussian that several of them use."""

from __future__ import annotations

import numpy as np

from samplers.compiled import call, kernel
from samplers.linear_algebra import factorise
from samplers.mixture import Mixture, densest_kernel
from samplers.replica import Replica
from samplers.structs import IntMatrix, IntVector, Struct, Vector

_PRIOR_PRECISION = 12.0  # of a uniform distribution on [0, 1]


class JointProposal(Struct):
    """The compiled form of `samplers.joint_learning.JointModels`, with two states of scratch."""

    sort_by: IntVector
    counts: IntMatrix
    cumulative: Vector
    mixtures: list[Mixture]
    old: Vector
    new: Vector


class Proposer(Struct):
    """The mixtures of every rung and kind, and scratch space for one thread."""

    mixtures: list[Mixture]  # [rung * kinds + kind]
    joint: JointProposal
    offset: Vector
    jump: Vector


@kernel
def mixture_of(proposer: Proposer, replica: Replica) -> Mixture:
    return proposer.mixtures[replica.rung * replica.counts.size + replica.kind]


@kernel
def factorise_local_precision(
    proposer: Proposer, replica: Replica, rng: np.random.Generator
) -> bool:
    """Leave in `replica.information` the Cholesky factor of the group's posterior precision.

    It comes from the kind's Fisher matrix or, without one, from the densest learned kernel.
    """
    rules, matrix = replica.kinds[replica.kind], replica.information
    size = replica.group_count * rules.shape_dimension
    if rules.has_information:
        call(rules.information, replica.workspaces[replica.kind], replica, rng)
        for row in range(size):
            for column in range(row + 1):
                matrix[row, column] *= replica.beta
            matrix[row, row] += _PRIOR_PRECISION
        return factorise(matrix, size)
    for row in range(size):
        for column in range(row):
            matrix[row, column] = 0.0
        matrix[row, row] = _PRIOR_PRECISION**0.5
    mixture = mixture_of(proposer, replica)
    for member in range(replica.group_count):
        index = densest_kernel(mixture, replica.values[replica.group[member]], proposer.offset)
        corner = member * rules.shape_dimension
        for row in range(rules.shape_dimension if index >= 0 else 0):
            for column in range(row + 1):
                matrix[corner + row, corner + column] = mixture.factors[index, row, column]
    return True
