"""What a model gives the engine: its kinds of component, their hooks, and help with warm-up."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplers.compiled import Hook
from samplers.evidence import Evidence, LadderDraws, stepping_stone
from samplers.structs import Struct

Floats = NDArray[np.float64]
Configuration = list[Floats]
"""The components of one state: for each kind, an array [component, parameter] in the unit cube."""


class Move(NamedTuple):
    """A model's own move.

    `propose` describes a change with `remove`, `add` and `replace` of `samplers.replica`, and
    returns ln q(back) - ln q(forth) with any Jacobian, as densities on the unit cube and with the
    chances of picking the components included; or -inf to give up. The engine supplies the count
    prior and the n! of the labels, so a birth from the prior returns -ln(n + 1).

    `rate` is the number of tries per sweep for each component. With a `target_acceptance`,
    warm-up tunes `replica.step`, which starts at 1, towards it, but never below `smallest_step`.
    """

    name: str
    propose: Hook
    rate: float
    target_acceptance: float | None = None
    smallest_step: float = 1e-7


class Gaussians(NamedTuple):
    """Gaussian kernels over a kind's shape parameters, in unit-cube coordinates."""

    weights: Floats  # [kernel], in any normalisation
    means: Floats  # [kernel, parameter]
    precisions: Floats  # [kernel, parameter, parameter]


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One kind of component. Every parameter is uniform on [0, 1]; the model maps it onward.

    Attributes
    ----------
    name
        A plural noun: the count is reported as `n_<name>`. Fixed parameters are a kind whose
        count is always one.
    parameters
        Shape parameters first, then `amplitudes` more. The engine's moves change the shape and
        leave the amplitudes to `redraw`. Put first the one that best tells components apart.
    count_prior
        The probability of each count from zero up, in any normalisation.
    reach
        For each shape parameter, the distance within which two components interact.
    evaluate
        Sets `replica.new_log_base` and `new_log_ratio` to their totals after the change. Both
        start at the present totals, so an incremental likelihood adds its differences. It must
        leave the present state as it is. A change may hold several kinds; the hooks of the kind
        that proposed it deal with them all.
    commit
        Makes the change just evaluated part of the model's caches. It runs before `members` and
        `counts` are updated.
    redraw
        Draws the amplitudes of the added components, given that the removed ones are gone, and
        returns ln q(removed amplitudes) - ln q(added amplitudes), or -inf. The engine's moves
        remove and add up to three each, or none. It may `replace` further components, by a rule
        that picks the same ones on the way back.
    information
        Writes into `replica.information` the Fisher matrix at beta = 1 of the shape parameters of
        the one or two components in `replica.group`, with their amplitudes marginalised. It may
        be rough, but must depend only on the group's values and on what the move leaves alone.
        Without it, the engine uses the widths that it learned in warm-up.
    moves
        The model's own moves.
    rates
        Replacements for the engine's tries per sweep and component, by the names in
        `samplers.moves.STANDARD_MOVES`. Zero switches a move off.
    joint
        True if the kind's hooks, `redraw` included, can replace all components of all such kinds
        in one change. The engine then also learns to propose the shapes of whole states.
    tempered
        False if beta hardly changes this kind's posterior, so that rungs can share what they learn.
    hot_effort
        A factor on the tries of all its moves on every rung but the coldest.
    hottest_effort
        A further factor on the four hottest rungs, for a ladder that ends at a transition.
    """

    name: str
    parameters: Sequence[str]
    count_prior: Sequence[float] | Floats
    evaluate: Hook
    commit: Hook
    amplitudes: int = 0
    redraw: Hook | None = None
    information: Hook | None = None
    periodic: Sequence[str] = ()
    reach: Sequence[float] | Floats | None = None
    moves: Sequence[Move] = ()
    rates: Mapping[str, float] = field(default_factory=dict)
    tempered: bool = True
    joint: bool = False
    hot_effort: float = 1.0
    hottest_effort: float = 1.0

    @property
    def dimension(self) -> int:
        return len(self.parameters)

    @property
    def shape_dimension(self) -> int:
        return self.dimension - self.amplitudes

    @property
    def fewest(self) -> int:
        return int(np.flatnonzero(self.count_prior)[0])

    @property
    def most(self) -> int:
        return int(np.flatnonzero(self.count_prior)[-1])

    @property
    def is_fixed(self) -> bool:
        return self.fewest == self.most == 1

    def draw_prior(self, rng: np.random.Generator) -> Floats:
        weights = np.asarray(self.count_prior, float)
        return rng.random((rng.choice(weights.size, p=weights / weights.sum()), self.dimension))


class Target(ABC):
    """A model, as the engine sees it. It must pickle, and its methods must be thread-safe.

    Attributes
    ----------
    reset
        Rebuilds every cache from `replica.members` and `values`, whatever the workspace held
        before, and sets `log_base`, `log_ratio` and `observables`. It runs after each recorded
        draw, which ends any drift and makes a resumed run equal an uninterrupted one.
    observables
        Names of label-free quantities, which are stored and must converge like the counts.
    max_rungs
        The ladder grows to what the model needs, up to this; 1 means no tempering or evidence.
    hottest_beta
        Where the ladder ends. Above zero, the model must supply its own `evidence`.
    exploring_trips
        Round trips to make before stopping, unless they take over a million likelihood calls.
        Each is a fresh chance to find a mode that all the chains have missed.
    search_calls
        Likelihood calls that the first `suggest` spent, to be counted with the run's.
    needs_round_trips
        False if the model's own moves cross every transition of the ladder. The chains must
        still agree on every rung and on the evidence.
    sweeps_per_draw
        The thinning that a run starts with. Swaps are tried once per sweep.
    releases_gil
        False if the hooks call Python, so that chains need processes rather than threads.
    """

    kinds: Sequence[Kind]
    reset: Hook
    observables: Sequence[str] = ()
    max_rungs: int = 1
    hottest_beta: float = 0.0
    needs_round_trips: bool = True
    exploring_trips: int = 0
    search_calls: int = 0
    sweeps_per_draw: int = 1
    releases_gil: bool = True

    @abstractmethod
    def workspaces(self, slots: int) -> tuple[Struct, Sequence[Struct]]:
        """Fresh caches for one replica: the workspace of `reset`, and that of each kind's hooks."""

    @abstractmethod
    def physical(self, kind: int, unit: Floats) -> Floats:
        """Map rows [component, parameter] from the unit cube to the values that users see."""

    def draw_allowed(self, kind: int, count: int, rng: np.random.Generator) -> Floats:
        """Rows of a tempered kind from its prior, within any constraints."""
        return rng.random((count, self.kinds[kind].dimension))

    def count_probabilities(self, kind: int) -> Floats:
        """The prior of each count of a tempered kind, after any constraints."""
        weights = np.asarray(self.kinds[kind].count_prior, float)
        return weights / weights.sum()

    def start(self, rng: np.random.Generator) -> Configuration:
        """A state of non-zero probability for one chain to start from; may search greedily."""
        return [kind.draw_prior(rng) for kind in self.kinds]

    def suggest(
        self, states: Sequence[Configuration], warm_up_round: int, rng: np.random.Generator
    ) -> Mapping[str, Gaussians]:
        """Where births may succeed, by kind name, given each chain's cold state.

        It is asked before every round of warm-up; a kind left out keeps its earlier kernels.
        """
        return {}

    def improve(
        self,
        state: Configuration,
        others: Sequence[Configuration],
        warm_up_round: int,
        rng: np.random.Generator,
    ) -> Configuration:
        """Repair a chain's cold state, irreversibly, between rounds of warm-up."""
        return state

    def evidence(self, draws: LadderDraws) -> Evidence | None:
        """ln of the mean of exp(`log_ratio`) at beta = 0; the run goes on until it is precise."""
        return stepping_stone(draws) if draws.betas[-1] == 0 else None

    def fingerprint(self) -> str:
        """Text that changes with the data and priors, so that a stale checkpoint is refused."""
        return ""
