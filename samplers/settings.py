"""How a run is seeded, where it runs, and when it stops."""

from __future__ import annotations

import math
from dataclasses import dataclass

METHODS = ("rjmcmc", "nested")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Options of a run. `workers`, `scheduler` and `max_time` change no finished result.

    Attributes
    ----------
    workers
        How many chains run at once; by default, one for each core.
    scheduler
        The address of a Dask cluster to run on.
    max_time
        Seconds after which this call returns what it has, as unconverged.
    chains
        Independent chains, each with a ladder of its own.
    effective_samples, r_hat
        What ln L, every count and every observable must reach.
    evidence_error
        What the error of ln Z must fall below, if there is a ladder.
    max_sweeps
        The sweeps per chain after which a run gives up, as unconverged.
    """

    seed: int = 0
    method: str = "rjmcmc"
    workers: int | None = None
    scheduler: str | None = None
    max_time: float | None = None
    chains: int = 4
    effective_samples: float = 400
    r_hat: float = 1.02
    evidence_error: float = 0.5
    max_sweeps: int = 250_000

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        whole_numbers = {"seed": 0, "workers": 1, "chains": 2, "max_sweeps": 1}
        for name, least in whole_numbers.items():
            value = getattr(self, name)
            if value is not None and (value != int(value) or value < least):
                raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
        floors = {"max_time": 0, "effective_samples": 0, "r_hat": 1, "evidence_error": 0}
        for name, floor in floors.items():
            value = getattr(self, name)
            if value is not None and not floor < value < math.inf:
                raise ValueError(f"{name} must be finite and above {floor}, not {value}")
