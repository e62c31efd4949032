"""The move that stands in for births and deaths while a count cannot change."""

from __future__ import annotations

import numpy as np

from samplers.compiled import hook
from samplers.moves.jumps import _draw_shape, _log_birth_density, _window, birth_or_death
from samplers.moves.proposer import Proposer, mixture_of
from samplers.replica import Replica, random_member, redraw_amplitudes, replace

_birth_or_death = birth_or_death.compiled


@hook
def relocate(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """A death and a birth from the mixture g in one, with the ratio g(old) / g(new).

    The other moves are local, so without it a spare component could not reach a far peak.
    """
    old, mixture = random_member(replica, rng), mixture_of(proposer, replica)
    if old < 0:
        return -np.inf
    everywhere, shape = _window(mixture, 0.0, 1.0), replica.values[replace(replica, old)]
    if not _draw_shape(mixture, everywhere, shape, proposer.offset, rng):
        return -np.inf
    log_back = _log_birth_density(mixture, everywhere, replica.values[old], proposer.offset)
    log_forth = _log_birth_density(mixture, everywhere, shape, proposer.offset)
    return log_back - log_forth + redraw_amplitudes(replica, rng)


_relocate = relocate.compiled


@hook
def birth_or_relocate(proposer: Proposer, replica: Replica, rng: np.random.Generator) -> float:
    """Even where the count is free, tilts hold it still for most of a run."""
    rules = replica.kinds[replica.kind]
    if rules.fewest == rules.most or rng.random() < 0.5:
        return _relocate(proposer, replica, rng)
    return _birth_or_death(proposer, replica, rng)
