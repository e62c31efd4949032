"""The posterior, evidence and diagnostics of a run, whichever method made them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from samplers.diagnostics import Diagnostics, Floats
from samplers.evidence import Evidence, LadderDraws

if TYPE_CHECKING:
    import pandas as pd

    from samplers.summaries import Band
    from samplers.target import Configuration, Target


@dataclass(frozen=True)
class Components:
    """The draws of one kind. Components come in no order, and places past the count hold NaN."""

    parameters: tuple[str, ...]
    periodic: tuple[str, ...]
    is_fixed: bool  # always exactly one: ordinary parameters
    counts: NDArray[np.int64]  # [chain, draw]
    values: Floats  # [chain, draw, component, parameter]
    unit: Floats  # the same in the unit cube

    @property
    def present(self) -> NDArray[np.bool_]:
        """[chain, draw, component]: whether the place holds a component."""
        return np.arange(self.values.shape[2]) < self.counts[..., None]

    @functools.cached_property
    def entries(self) -> list[pd.DataFrame]:
        """The draws of each row of the catalogue."""
        from samplers.summaries import entry_draws

        return entry_draws(self)


def gather_components(
    target: Target, index: int, counts: NDArray[np.int64], rows: Floats
) -> Components:
    """Lay out one kind's unit-cube rows, which run over chain, draw and component."""
    kind = target.kinds[index]
    unit = np.full((*counts.shape, counts.max(), kind.dimension), np.nan)
    gathered = Components(
        tuple(kind.parameters), tuple(kind.periodic), kind.is_fixed, counts, unit.copy(), unit
    )
    rows = np.ascontiguousarray(rows[:, : kind.dimension])
    unit[gathered.present] = rows
    gathered.values[gathered.present] = target.physical(index, rows)
    return gathered


@dataclass(frozen=True)
class Tempering:
    draws: LadderDraws
    swap_rejection: Floats
    round_trips: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Equal-weight draws, indexed [chain, draw], from independent chains or nested runs."""

    method: str
    components: dict[str, Components]
    log_likelihood: Floats
    observables: dict[str, Floats]
    diagnostics: Diagnostics
    evidence: Evidence | None = None
    tempering: Tempering | None = None
    acceptance: dict[str, float] = field(default_factory=dict)  # of the cold chain, by kind.move
    likelihood_calls: int
    cpu_seconds: float
    wall_seconds: float

    @property
    def converged(self) -> bool:
        return self.diagnostics.converged

    @property
    def shortfalls(self) -> list[str]:
        """In words, each thing that keeps the run from counting as converged."""
        return list(self.diagnostics.shortfalls)

    @property
    def ess(self) -> dict[str, float]:
        return self.diagnostics.ess

    @property
    def r_hat(self) -> dict[str, float]:
        return self.diagnostics.r_hat

    @property
    def log_evidence(self) -> float | None:
        return self.evidence.value if self.evidence else None

    @property
    def log_evidence_error(self) -> float | None:
        return self.evidence.error if self.evidence else None

    @property
    def round_trips(self) -> int | None:
        return self.tempering.round_trips if self.tempering else None

    @property
    def parameters(self) -> dict[str, Floats]:
        """The draws of each fixed parameter."""
        return {
            name: kind.values[:, :, 0, column]
            for kind in self.components.values()
            if kind.is_fixed
            for column, name in enumerate(kind.parameters)
        }

    def kind(self, name: str) -> Components:
        if name not in self.components:
            raise KeyError(f"no kind of component is called {name!r}: try {list(self.components)}")
        return self.components[name]

    def count_probabilities(self, name: str) -> dict[int, float]:
        """The posterior probability of each count of a kind that was visited."""
        counts, visits = np.unique(self.kind(name).counts, return_counts=True)
        return dict(zip(counts.tolist(), (visits / visits.sum()).tolist(), strict=True))

    def configuration(self, chain: int, draw: int) -> Configuration:
        """One draw in the unit cube, as its target takes it."""
        kinds = self.components.values()
        return [kind.unit[chain, draw, : kind.counts[chain, draw]] for kind in kinds]

    def resampled(self, weights: Floats) -> Result:
        """Each chain's draws, repeated in proportion to `weights` [chain, draw], and in order.

        The diagnostics, evidence and ladder stay those of the chains as they were sampled.
        """
        totals = np.cumsum(weights + ~weights.any(axis=1, keepdims=True), axis=1)
        marks = (np.arange(weights.shape[1]) + 0.5) / weights.shape[1]
        draws = np.array([np.searchsorted(total, marks * total[-1]) for total in totals])
        chosen = np.arange(len(draws))[:, None], draws
        components = {
            name: replace(
                kind, counts=kind.counts[chosen], values=kind.values[chosen], unit=kind.unit[chosen]
            )
            for name, kind in self.components.items()
        }
        return replace(
            self,
            components=components,
            log_likelihood=self.log_likelihood[chosen],
            observables={name: trace[chosen] for name, trace in self.observables.items()},
        )

    def catalog(self, name: str) -> pd.DataFrame:
        """A row for each recurring component: its probability, medians and 90% intervals."""
        from samplers.summaries import catalog

        return catalog(self.kind(name), self.kind(name).entries)

    def draws(
        self, name: str | None = None, *, component: int | None = None, count: int | None = None
    ) -> pd.DataFrame:
        """A table of the fixed parameters' draws or, given the name of a kind, of that kind's.

        `component` picks a row of the catalogue, and `count` the draws with that many components.
        With neither, all components are pooled.
        """
        import pandas as pd

        from samplers.summaries import draws_at_count

        if component is not None and count is not None:
            raise ValueError("give component or count, not both")
        if name is None and self.parameters and component is None and count is None:
            return pd.DataFrame({key: draws.ravel() for key, draws in self.parameters.items()})
        varying = [key for key, kind in self.components.items() if not kind.is_fixed]
        if name is None and len(varying) != 1:
            raise ValueError(f"name the kind of component: one of {varying}")
        kind = self.kind(name or varying[0])
        if count is not None:
            return draws_at_count(kind, count)
        if component is None:
            return pd.DataFrame(kind.values[kind.present], columns=list(kind.parameters))
        if not 0 <= component < len(kind.entries):
            raise IndexError(f"the catalogue has {len(kind.entries)} rows, so no row {component}")
        return kind.entries[component].copy()

    def corner(
        self,
        name: str | None = None,
        *,
        component: int | None = None,
        count: int | None = None,
        **options: Any,
    ) -> Any:
        """A corner plot of what `draws` gives. `options` go to `corner.corner`."""
        from samplers.summaries import corner_plot

        figure = corner_plot(self.draws(name, component=component, count=count), **options)
        if not self.converged:
            figure.suptitle("Not converged", color="firebrick")
        return figure

    def predictive(
        self,
        function: Callable[..., Any],
        *,
        kinds: Sequence[str] | None = None,
        level: float = 0.9,
        draws: int = 1000,
    ) -> Band:
        """The median and credible band of an array that `function` computes from a draw.

        It takes what the likelihood does, or the `kinds` named. To predict data, add noise in it.
        """
        from samplers.summaries import predictive_band

        return predictive_band(self, function, kinds or list(self.components), level, draws)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file that `samplers.load` and `arviz.from_netcdf` both open."""
        from samplers.result_file import save

        save(self, path)

    def to_arviz(self) -> Any:
        """Counts, fixed parameters and observables: InferenceData, or a DataTree in arviz 1."""
        from samplers.result_file import to_arviz

        return to_arviz(self)

    def __repr__(self) -> str:
        lines = ["Converged" if self.converged else f"NOT converged: {'; '.join(self.shortfalls)}"]
        if self.evidence:
            lines.append(f"ln Z = {self.evidence.value:.2f} +- {self.evidence.error:.2f}")
        for name, kind in self.components.items():
            if not kind.is_fixed:
                likely = {n: p for n, p in self.count_probabilities(name).items() if p >= 0.01}
                lines.append(f"n_{name}: " + ", ".join(f"{n} ({p:.0%})" for n, p in likely.items()))
        for name, draws in self.parameters.items():
            low, median, high = np.quantile(draws, [0.05, 0.5, 0.95])
            lines.append(f"{name} = {median:.6g} (90%: {low:.6g} to {high:.6g})")
        return "\n".join(lines)
