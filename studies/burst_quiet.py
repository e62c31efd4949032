"""Thirty stretches of real strain with no known event: none may favour a signal."""

from pathlib import Path
from typing import Any

import numpy as np

from globalfit.burst import BurstSettings
from globalfit.burst.fit import fit_burst
from globalfit.burst.segment import condition
from samplers.settings import Settings
from studies import Check
from studies._bursts import at_least, at_most, real_strain, remembered

# Seconds from each event. No segment holds the event, and no two search the same second.
OFFSETS = (-13, 4, -11.5, 5.5, -10, 7, -8.5, 8.5, -7, 10, -5.5, 11.5, -4, 13)
STRETCHES = [
    *((event, offset) for offset in OFFSETS for event in ("GW150914", "GW151226")),
    ("blip", -7),
    ("blip", -4),
]
# Only the Bayes factors are wanted, so the posterior may be rough.
SETTINGS = Settings(workers=1, effective_samples=50, r_hat=1.1)


def trial(event: str, offset: float) -> dict[str, Any]:
    strain, gps = real_strain(event)
    fit = fit_burst(condition(strain, gps + offset, BurstSettings()), settings=SETTINGS)
    values = {name: evidence.value for name, evidence in fit.evidences.items()}
    return {"gps": gps + offset, "converged": fit.result.converged, **values}


def run(output: Path, quick: bool) -> list[Check]:
    trials = [
        remembered(output / "trials" / f"{event}{offset:+}.json", trial, event, offset)
        for event, offset in STRETCHES[: 3 if quick else None]
    ]
    leads = [each["signal"] - max(each["glitch"], 0) for each in trials]
    return [
        at_least(
            f"share of {len(trials)} that converged", np.mean([t["converged"] for t in trials]), 1
        ),
        at_most("largest lead of the signal model in ln B", max(leads), 3),
    ]
