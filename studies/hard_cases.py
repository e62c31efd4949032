"""Standard hard posteriors with known answers, at default settings."""

from __future__ import annotations

from pathlib import Path

import numpy as np

import samplers
from samplers.diagnostics import error_of_mean
from studies import Check
from studies._known_models import HARD_CASES


def run(output: Path, quick: bool) -> list[Check]:
    checks = []
    for make in HARD_CASES[:2] if quick else HARD_CASES:
        case, name = make(), make.__name__.replace("_", " ")
        checkpoint = output / f"{make.__name__}.checkpoint"
        result = samplers.sample(case.model, checkpoint=checkpoint)
        print(f"{name}: {result.cpu_seconds:.0f} CPU-s, {result.likelihood_calls} calls")
        values = case.statistic(np.stack(list(result.parameters.values()), axis=-1)).astype(float)
        evidence = result.evidence
        checks += [
            Check(quantity=f"{name}: converged", predicted=1, measured=result.converged, error=0),
            Check(
                quantity=f"{name}: ln Z",
                predicted=case.log_evidence,
                measured=evidence.value if evidence else np.nan,
                error=evidence.error if evidence else np.inf,
            ),
            Check(
                quantity=f"{name}: {case.description}",
                predicted=case.expected,
                measured=values.mean(),
                error=error_of_mean(values),
            ),
        ]
    return checks
