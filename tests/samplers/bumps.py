"""A small model with every hook: Gaussian bumps on a ring, with linear heights, in white noise."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from samplers.compiled import hook, kernel
from samplers.replica import Replica
from samplers.structs import Struct, Vector
from samplers.target import Gaussians, Kind, Target

POINTS = 24
TALLEST = 3.0


class Workspace(Struct):
    data: Vector
    residual: Vector
    trial: Vector


@kernel
def profile(centre, width, point):
    apart = point / POINTS - centre
    return math.exp(-0.5 * ((apart - np.rint(apart)) / (0.02 + 0.08 * width)) ** 2)


@kernel
def add_bump(array, values, sign):
    for point in range(POINTS):
        array[point] += sign * TALLEST * values[2] * profile(values[0], values[1], point)


@kernel
def without_removed(work, replica):
    for point in range(POINTS):
        work.trial[point] = work.residual[point]
    for index in range(replica.removed_count):
        add_bump(work.trial, replica.values[replica.removed[index]], 1.0)


@kernel
def log_likelihood(residual):
    total = 0.0
    for value in residual:
        total -= 0.5 * value * value
    return total


@hook
def reset(work: Workspace, replica: Replica, rng):
    for point in range(POINTS):
        work.residual[point] = work.data[point]
    for index in range(replica.counts[0]):
        add_bump(work.residual, replica.values[replica.members[0, index]], -1.0)
    replica.log_base, replica.log_ratio = 0.0, log_likelihood(work.residual)
    replica.observables[0] = work.residual[POINTS // 4]
    return 0.0


@hook
def evaluate(work: Workspace, replica: Replica, rng):
    without_removed(work, replica)
    for index in range(replica.added_count):
        add_bump(work.trial, replica.values[replica.added[index]], -1.0)
    replica.new_log_ratio = log_likelihood(work.trial)
    return 0.0


@hook
def commit(work: Workspace, replica: Replica, rng):
    for point in range(POINTS):
        work.residual[point] = work.trial[point]
    return 0.0


@kernel
def height_gaussian(work, values):
    overlap, norm = 2.0, 4.0
    for point in range(POINTS):
        shape = TALLEST * profile(values[0], values[1], point)
        overlap += 0.3 * shape * work.trial[point]
        norm += 0.3 * shape * shape
    return overlap / norm, norm**-0.5


@hook
def redraw(work: Workspace, replica: Replica, rng):
    without_removed(work, replica)
    log_ratio = 0.0
    for index in range(replica.removed_count):
        values = replica.values[replica.removed[index]]
        mean, spread = height_gaussian(work, values)
        log_ratio -= 0.5 * ((values[2] - mean) / spread) ** 2 + math.log(spread * 2.5066282746)
    for index in range(replica.added_count):
        values = replica.values[replica.added[index]]
        mean, spread = height_gaussian(work, values)
        normal = rng.standard_normal()
        values[2] = mean + spread * normal
        log_ratio += 0.5 * normal**2 + math.log(spread * 2.5066282746)
    return log_ratio


@hook
def information(work: Workspace, replica: Replica, rng):
    """Deliberately uneven, so that a move which ignored its variation would be caught."""
    for row in range(2 * replica.group_count):
        values = replica.values[replica.group[row // 2]]
        for column in range(row):
            replica.information[row, column] = 5.0 * values[1]
        replica.information[row, row] = 20.0 + 3000.0 * values[1] ** 3 * abs(values[2])
    return 0.0


def signal(bumps):
    apart = np.arange(POINTS) / POINTS - bumps[:, :1]
    profiles = np.exp(-0.5 * ((apart - np.rint(apart)) / (0.02 + 0.08 * bumps[:, 1:2])) ** 2)
    return TALLEST * bumps[:, 2] @ profiles


class Bumps(Target):
    observables = ("residual",)
    max_rungs = 16

    def __init__(self, count_prior=(3, 2, 2, 1, 1), linear=True, reach=0.2):
        truth = np.array([[0.25, 0.4, 0.9], [0.98, 0.7, 0.6]])
        self.data = signal(truth) + np.random.default_rng(5).standard_normal(POINTS)
        self.reset = reset
        self.kinds = [
            Kind(
                name="bumps",
                parameters=("centre", "width", "height"),
                amplitudes=int(linear),
                joint=not linear,
                periodic=("centre",),
                reach=(reach, 1.0) if linear else (reach, 1.0, 1.0),
                count_prior=count_prior,
                evaluate=evaluate,
                commit=commit,
                redraw=redraw,
                information=information if linear else None,
            )
        ]

    def workspaces(self, slots):
        work = Workspace(data=self.data.copy(), residual=np.zeros(POINTS), trial=np.zeros(POINTS))
        return work, [work]

    def physical(self, kind, unit):
        return unit * [1, 0.08, TALLEST] + [0, 0.02, 0]

    def suggest(self, states, warm_up_round, rng):
        if self.kinds[0].joint:
            return {}
        precisions = np.array([[[900.0, 40], [40, 30]], [[100, 0], [0, 20]]])
        return {"bumps": Gaussians(np.ones(2), np.array([[0.01, 0.3], [0.6, 0.8]]), precisions)}

    def brute_force(self, draws=400_000):
        """ln Z and the count posterior, by plain Monte Carlo over the prior."""
        rng, prior = np.random.default_rng(0), np.array(self.kinds[0].count_prior, float)
        residual, log_evidences = np.tile(self.data, (draws, 1)), []
        for _ in prior:
            log_evidences.append(special.logsumexp(-0.5 * (residual**2).sum(axis=1), b=1 / draws))
            centre, width, height = rng.random((3, draws, 1))
            apart = np.arange(POINTS) / POINTS - centre
            scaled = (apart - np.rint(apart)) / (0.02 + 0.08 * width)
            residual -= TALLEST * height * np.exp(-0.5 * scaled**2)
        terms = np.array(log_evidences) + np.log(prior / prior.sum())
        return special.logsumexp(terms), special.softmax(terms)
