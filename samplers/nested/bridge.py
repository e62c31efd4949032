"""Letting dynesty replace its worst live points by batches of compiled walks."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from dynesty.bounding import Bound
from dynesty.internal_samplers import InternalSampler, SamplerReturn
from dynesty.sampler import Sampler

from samplers.draws import Draws
from samplers.target import Floats


class Points(NamedTuple):
    states: Draws
    levels: Floats


Walker = Callable[[Draws, float], Points]
"""Takes starting points and a floor on their levels, and gives where the walks from them end."""


class Layout(NamedTuple):
    """dynesty's vector: level, `log_ratio`, counts, `log_base`, observables, and padded rows."""

    kinds: int
    observables: int
    capacity: int
    width: int

    def vectors(self, points: Points) -> Floats:
        states, levels = points
        rows = np.zeros((states.length, self.capacity, self.width))
        rows[self._used(states.counts[:, 0])] = states.rows
        parts = states.log_ratio, states.counts[:, 0], states.log_base, states.observables
        return np.column_stack([levels, *parts, rows.reshape(states.length, -1)])

    def points(self, vectors: Floats) -> Points:
        ends = np.cumsum([1, 1, self.kinds, 1, self.observables])
        levels, log_ratio, sizes, log_base, observables, rows = np.split(vectors, ends, axis=1)
        counts = sizes.astype(np.int64)
        rows = rows.reshape(len(vectors), self.capacity, self.width)[self._used(counts)]
        traces = log_ratio.copy(), log_base[:, 0].copy(), observables.copy()
        return Points(Draws(counts[:, None], *traces, rows, 1), levels[:, 0].copy())

    def _used(self, counts: np.ndarray) -> np.ndarray:
        return np.arange(self.capacity) < counts.sum(axis=1, keepdims=True)


class _NoBound(Bound):
    """The walks bring their own proposals, so they need no ellipsoids."""

    def contains(self, x: Floats) -> bool:
        return True


class _CompiledWalks(InternalSampler):
    """Fills dynesty's whole queue of replacements with one entry into compiled code."""

    def __init__(self, walker: Walker, layout: Layout) -> None:
        super().__init__()
        self.walker, self.layout = walker, layout

    def prepare_sampler(self, *, loglstar: float, points: list[Floats], **_: Any) -> list[Any]:
        starts = self.layout.points(np.array(points)).states
        ends = self.layout.vectors(self.walker(starts, loglstar))
        return [SamplerReturn(end, end, float(end[0]), 1, [], None, None) for end in ends]

    @staticmethod
    def sample(finished: Any) -> Any:
        return finished


def replace_worst(
    live: Points, iterations: int, walker: Walker, layout: Layout, rng: np.random.Generator
) -> tuple[Points, Points]:
    """Run dynesty for about `iterations`, and return the dead points and the living."""
    vectors = layout.vectors(live)
    sampler = Sampler(
        loglikelihood=SimpleNamespace(save_evaluation_history=False),
        prior_transform=None,
        ndim=vectors.shape[1],
        live_points=(vectors, vectors, vectors[:, 0].copy()),
        sampling=_CompiledWalks(walker, layout),
        bounding=_NoBound(vectors.shape[1]),
        rstate=rng,
        pool=SimpleNamespace(map=map),
        use_pool={},
        # The floor rises while the queue drains: this length wastes an eighth of the walks.
        queue_size=max(min(len(vectors), iterations) // 4, 1),
        bound_update_interval=np.inf,
        first_bound_update={},
        bound_enlarge=1.0,
    )
    sampler.update_bound_if_needed(-np.inf, force=True)  # so as to skip its own first sampler
    dead = []
    for step in sampler.sample(dlogz=None, save_bounds=False):
        dead.append(step.ustar)
        if len(dead) >= 0.9 * iterations and not sampler.queue:
            break
    return layout.points(np.array(dead)), layout.points(sampler.live_u)
