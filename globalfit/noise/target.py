"""Fitting a spectrum to data that hold no signal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from globalfit.noise.estimate import periodogram
from globalfit.noise.model import NoiseModel
from globalfit.noise.rebuild import NoiseWorkspace, reset_noise
from globalfit.noise.whittle import clear_signals, set_log_likelihood
from samplers.compiled import hook
from samplers.replica import Replica
from samplers.structs import Struct
from samplers.target import Configuration, Floats, Gaussians, Target


@hook
def reset(noise: NoiseWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    reset_noise(noise, replica)
    clear_signals(noise.whittle)
    set_log_likelihood(noise.whittle, replica)
    return 0.0


class NoiseTarget(Target):
    def __init__(self, noise: NoiseModel) -> None:
        self.noise, self.kinds, self.observables = noise, noise.kinds, noise.observables
        self.reset = reset
        self.power = periodogram(noise.data, noise.duration, noise.duty)

    def workspaces(self, slots: int) -> tuple[Struct, Sequence[Struct]]:
        return self.noise.workspaces()

    def physical(self, kind: int, unit: Floats) -> Floats:
        return self.noise.physical(kind, unit)

    def start(self, rng: np.random.Generator) -> Configuration:
        return self.noise.start(self.power, rng)

    def suggest(
        self, states: Sequence[Configuration], warm_up_round: int, rng: np.random.Generator
    ) -> Mapping[str, Gaussians]:
        return self.noise.suggest(self.power) if warm_up_round == 0 else {}
