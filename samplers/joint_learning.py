"""Fitting the mixtures over whole states that `samplers.moves.joint` draws from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samplers.clustering import Learned, learn
from samplers.draws import Draws, Integers
from samplers.mixture import build_mixture, with_tails
from samplers.moves.joint import stretch_all
from samplers.moves.proposer import JointProposal
from samplers.necks import with_neck
from samplers.replica import MAX_CHANGE
from samplers.target import Floats, Kind

_MOST_MODELS = 24
_REDUNDANCY = 3.0  # successive states share most of their components


class JointModels(NamedTuple):
    """The sets of counts that the cold chains dwelt in, each with a mixture over its states."""

    sort_by: Integers  # [kind]: the parameter that orders its components; -1 if not joint
    counts: Integers  # [model, kind]
    chances: Floats  # [model]
    learned: list[Learned]

    def compiled(self) -> JointProposal:
        sizes = [kernels.means.shape[1] for kernels, _ in self.learned]
        return JointProposal(
            sort_by=self.sort_by,
            counts=self.counts,
            cumulative=np.concatenate([[0], np.cumsum(self.chances / self.chances.sum())]),
            mixtures=[
                build_mixture(with_tails(with_neck(kernels)), history, np.zeros(size, bool))
                for (kernels, history), size in zip(self.learned, sizes, strict=True)
            ],
            old=np.zeros(max(sizes, default=0)),
            new=np.zeros(max(sizes, default=0)),
        )


def no_joint_models(kinds: Sequence[Kind]) -> JointModels:
    sort_by = np.array([0 if kind.joint else -1 for kind in kinds])
    return JointModels(sort_by, np.empty((0, len(kinds)), np.int64), np.empty(0), [])


def learn_joint(kinds: Sequence[Kind], chains: Sequence[Draws], past: JointModels) -> JointModels:
    """Fit the cold draws, with a share of what `past` was fitted to so as not to forget a mode."""
    is_joint = past.sort_by >= 0
    if not is_joint.any():
        return past
    counts = np.concatenate([draws.counts[:, 0] for draws in chains]) * is_joint
    rows = [
        np.concatenate([draws.components(0, index) for draws in chains])[:, : kind.shape_dimension]
        for index, kind in enumerate(kinds)
    ]
    starts = np.cumsum(counts, axis=0) - counts

    def groups(draws: np.ndarray, kind: int) -> Floats:
        return rows[kind][starts[draws, kind, None] + np.arange(counts[draws[0], kind])]

    _, model_of, visits = np.unique(counts, axis=0, return_inverse=True, return_counts=True)
    members = [np.flatnonzero(model_of == model) for model in np.argsort(-visits)[:_MOST_MODELS]]
    members = [draws for draws in members if 0 < counts[draws[0]].sum() <= MAX_CHANGE]
    sort_by = past.sort_by.copy()
    for kind in np.flatnonzero(is_joint):
        several = [draws for draws in members if counts[draws[0], kind] > 1]
        if several:
            sort_by[kind] = _best_order(groups(several[0], kind))
    states = {
        tuple(counts[draws[0]]): _stretched(
            np.hstack([_in_order(groups(draws, k), sort_by[k]) for k in np.flatnonzero(is_joint)])
        )
        for draws in members
    }
    if np.array_equal(sort_by, past.sort_by):
        for key, (_, history) in zip(map(tuple, past.counts), past.learned, strict=True):
            states[key] = np.vstack([states.get(key, history.shapes[:0]), history.shapes[::2]])
    fits = {key: learn(points, redundancy=_REDUNDANCY) for key, points in states.items()}
    kept = [key for key, fit in fits.items() if fit.kernels.weights.size]
    # Rare counts get more than their share of tries, which lets the chain leave them.
    chances = np.array([len(states[key]) ** 0.75 for key in kept])
    model_counts = np.array(kept, np.int64).reshape(-1, len(kinds))
    return JointModels(sort_by, model_counts, chances, [fits[key] for key in kept])


def _in_order(groups: Floats, key: int) -> Floats:
    """[draw, component, parameter] as a vector for each draw."""
    order = np.argsort(groups[:, :, key, None], axis=1)
    return np.take_along_axis(groups, order, axis=1).reshape(len(groups), -1)


def _best_order(groups: Floats) -> int:
    """The parameter by which sorting leaves the components least spread."""
    spreads = [
        np.log(_in_order(groups, key).var(axis=0) + 1e-30).sum() for key in range(groups.shape[2])
    ]
    return int(np.argmin(spreads))


def _stretched(unit: Floats) -> Floats:
    values = unit.flatten()
    stretch_all(values)
    return values.reshape(unit.shape)
