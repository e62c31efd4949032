"""Jumps between a binary's false modes. Both are symmetric in the shape, and redraw amplitudes."""

import math

import numpy as np

from globalfit.lisa.kind import BinaryWorkspace
from globalfit.lisa.orbits import ORBIT_TIME, YEAR
from globalfit.lisa.prior import FREQUENCY, LATITUDE, LONGITUDE
from samplers.compiled import hook, kernel
from samplers.replica import Replica, random_member, redraw_amplitudes, replace
from samplers.target import Move


@kernel
def _nudge(
    workspace: BinaryWorkspace, replica: Replica, slot: int, size: float, rng: np.random.Generator
) -> None:
    """A Gaussian step that shifts the Doppler phase by about `size` radians."""
    prior = workspace.bench.prior
    doppler = 1 + 2 * math.pi * ORBIT_TIME * prior.lowest / prior.detector.duration
    replica.values[slot, FREQUENCY] += 0.15 * size / prior.span * rng.standard_normal()
    replica.values[slot, LONGITUDE] += size / (2 * math.pi * doppler) * rng.standard_normal()
    replica.values[slot, LATITUDE] += size / doppler * rng.standard_normal()


@hook
def mirror(workspace: BinaryWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    """Reflect a binary in the ecliptic, which keeps its Doppler shift, and nudge it."""
    old = random_member(replica, rng)
    if old < 0:
        return -np.inf
    new = replace(replica, old)
    replica.values[new, LATITUDE] = 1.0 - replica.values[new, LATITUDE]
    _nudge(workspace, replica, new, 30.0 ** -rng.random(), rng)
    return redraw_amplitudes(replica, rng)


@hook
def sideband(workspace: BinaryWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    """Shift by one or two cycles a year, with a step on the sky that can feed that sideband."""
    old, prior = random_member(replica, rng), workspace.bench.prior
    if old < 0:
        return -np.inf
    new, harmonic = replace(replica, old), 1.0 if rng.random() < 0.7 else 2.0
    shift = harmonic * prior.detector.duration / (YEAR * prior.span)
    replica.values[new, FREQUENCY] += shift if rng.random() < 0.5 else -shift
    _nudge(workspace, replica, new, 1.3 * harmonic, rng)
    return redraw_amplitudes(replica, rng)


MOVES = (Move("mirror", mirror, 0.05), Move("sideband", sideband, 0.02))
# Within a mode the chains mix fast, so most of the effort goes to changes of mode and of count.
RATES = {
    "birth_or_death": 1.0,
    "regroup": 1.8,
    "split_or_merge": 0.04,
    "kernel_step": 0.6,
    "fisher_step": 0.1,
    "pair_step": 0.06,
    "differential_evolution": 0.1,
    "coordinate_step": 0.05,
    "amplitude_step": 0.05,
}
