"""Both methods against a closed-form evidence and count posterior, and their errors over seeds."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

import samplers
from samplers.settings import METHODS
from studies import Check
from studies._known_models import random_walk

SCATTER_FACTOR = 1.5


def run(output: Path, quick: bool) -> list[Check]:
    model, log_evidence, probabilities = random_walk()
    seeds, checks = 5 if quick else 20, []
    for method in METHODS:
        results = [samplers.sample(model, method=method, seed=seed) for seed in range(seeds)]
        values, errors = np.array([[r.log_evidence, r.log_evidence_error] for r in results]).T
        stated = math.sqrt(np.mean(errors**2))
        ratio = values.std(ddof=1) / stated
        print(f"{method}: stated error {stated:.3f}, scatter {values.std(ddof=1):.3f}")
        checks += [
            Check(
                quantity=f"{method}: converged runs",
                predicted=seeds,
                measured=sum(result.converged for result in results),
                error=0,
            ),
            Check(
                quantity=f"{method}: mean ln Z",
                predicted=log_evidence,
                measured=values.mean(),
                error=stated / math.sqrt(seeds),
            ),
            Check(
                quantity=f"{method}: largest miss of ln Z, in stated errors",
                predicted=3,
                measured=np.abs((values - log_evidence) / errors).max(),
                error=0,
                relation="at most",
            ),
            Check(
                quantity=f"{method}: factor between the scatter of ln Z and its stated error",
                predicted=SCATTER_FACTOR,
                measured=max(ratio, 1 / ratio),
                error=ratio / math.sqrt(2 * seeds) if quick else 0,
                relation="at most",
            ),
        ]
        for count, expected in enumerate(probabilities):
            found = [result.count_probabilities("step").get(count, 0) for result in results]
            effective = sum(result.ess["n_step"] for result in results)
            checks.append(
                Check(
                    quantity=f"{method}: P({count} steps)",
                    predicted=expected,
                    measured=float(np.mean(found)),
                    error=math.sqrt(expected * (1 - expected) / effective),
                )
            )
    return checks
