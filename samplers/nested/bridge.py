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

Walker = Callable[[Draws, float], Draws]
"""Takes starting points and a floor on `log_ratio`, and gives where the walks from them end."""


class Layout(NamedTuple):
    """dynesty's vector: ln L, counts, `log_base`, observables, then rows padded to `capacity`."""

    kinds: int
    observables: int
    capacity: int
    width: int

    def vectors(self, points: Draws) -> Floats:
        rows = np.zeros((points.length, self.capacity, self.width))
        rows[self._used(points.counts[:, 0])] = points.rows
        parts = points.log_ratio, points.counts[:, 0], points.log_base, points.observables
        return np.column_stack([*parts, rows.reshape(points.length, -1)])

    def points(self, vectors: Floats) -> Draws:
        ends = np.cumsum([1, self.kinds, 1, self.observables])
        log_ratio, counts, log_base, observables, rows = np.split(vectors, ends, axis=1)
        counts = counts.astype(np.int64)
        rows = rows.reshape(len(vectors), self.capacity, self.width)[self._used(counts)]
        traces = log_ratio.copy(), log_base[:, 0].copy(), observables.copy()
        return Draws(counts[:, None], *traces, rows, 1)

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
        ends = self.layout.vectors(self.walker(self.layout.points(np.array(points)), loglstar))
        return [SamplerReturn(end, end, float(end[0]), 1, [], None, None) for end in ends]

    @staticmethod
    def sample(finished: Any) -> Any:
        return finished


def replace_worst(
    live: Draws, iterations: int, walker: Walker, layout: Layout, rng: np.random.Generator
) -> tuple[Draws, Draws]:
    """Run dynesty for about `iterations`, or up to a last plateau; return the dead and the living.

    The live points must not all be tied.
    """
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
        queue_size=max(min(live.length, iterations) // 4, 1),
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
        if sampler.live_logl.min() == sampler.live_logl.max():
            break
    return layout.points(np.array(dead)), layout.points(sampler.live_u)
