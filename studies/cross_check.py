"""Reversible jump against nested sampling, and against bilby's dynesty, on small LISA bands."""

import math
import tempfile
from pathlib import Path

import bilby
import numpy as np

from globalfit.lisa.bilby_likelihood import BinaryLikelihood
from globalfit.lisa.fit import band_target, fit_binaries
from globalfit.lisa.model import KIND_NAME
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.simulation import Simulation, simulate
from globalfit.lisa.tables import PARAMETER_NAMES
from samplers.result import Result
from samplers.settings import Settings
from studies import Check

BAND, ONE_SOURCE_BAND = (3.0e-3, 3.002e-3), (3.0003e-3, 3.0007e-3)
# In the order of PARAMETER_NAMES.
BINARIES = np.array(
    [
        [3.0005e-3, 1e-16, 1.1e-23, -0.2, 4.6, 0.9, 0.4, 1.0],
        [3.0014e-3, 2e-16, 6.0e-24, 0.4, 5.0, 2.3, 1.1, 4.0],
    ]
)
MOST_RUNGS = 40
QUANTILES = (0.1, 0.5, 0.9)
_LADDER = Settings(seed=1, effective_samples=3000, evidence_error=0.15)


def run(output: Path, quick: bool) -> list[Check]:
    return [*two_sources(quick), *one_source(quick)]


def band_with(count: int) -> Simulation:
    catalog = dict(zip(PARAMETER_NAMES, BINARIES[:count].T, strict=True))
    return simulate(catalog, fmin=2.98e-3, fmax=3.02e-3, seed=1)


def _converged(label: str, results: list[Result]) -> Check:
    for result in results:
        print(f"{label}, {result.method}, {result.cpu_seconds:.0f} CPU-s:\n{result}", flush=True)
    count = sum(result.converged for result in results)
    return Check(quantity=f"{label}: converged", predicted=len(results), measured=count, error=0)


def two_sources(quick: bool) -> list[Check]:
    """The spline is sampled too. The tempered chains' values stand as the prediction."""
    data, options = (
        band_with(2).data,
        BinaryOptions(max_rungs=MOST_RUNGS),
    )
    settings = Settings(seed=1, method="nested", effective_samples=100 if quick else 400)
    ladder, nested = (
        fit_binaries(data, *BAND, s, options=options).result for s in (_LADDER, settings)
    )
    checks = [_converged("two sources", [ladder, nested])]
    if not (ladder.evidence and nested.evidence):
        return checks
    checks.append(
        Check(
            quantity="two sources: ln Z",
            predicted=ladder.evidence.value,
            measured=nested.evidence.value,
            error=math.hypot(ladder.evidence.error, nested.evidence.error),
        )
    )
    name, table = f"n_{KIND_NAME}", nested.evidence.by_count
    prior = band_target(data, *BAND, options=options).count_probabilities(-1)
    for count, chance in ladder.count_probabilities(KIND_NAME).items():
        if chance < 0.005:
            continue
        row = table[name].index(count)
        checks.append(
            Check(
                quantity=f"two sources: P({count} binaries)",
                predicted=chance,
                measured=table["probability"][row],
                error=math.sqrt(
                    chance * (1 - chance) * (1 / ladder.ess[name] + 1 / nested.ess[name])
                ),
            )
        )
        if math.isnan(table["fixed_log_evidence"][row]):  # only the shared runs held this count
            continue
        checks.append(
            Check(
                quantity=f"two sources: ln Z of {count} binaries, from runs at that count alone",
                predicted=ladder.evidence.value + math.log(chance / prior[count]),
                measured=table["fixed_log_evidence"][row],
                error=math.hypot(
                    ladder.evidence.error,
                    table["fixed_error"][row],
                    math.sqrt((1 / chance - 1) / ladder.ess[name]),
                ),
            )
        )
    return checks


def one_source(quick: bool) -> list[Check]:
    """The spectrum is known. dynesty searches the whole prior, with bilby's own walk."""
    simulation = band_with(1)
    options = BinaryOptions(max_binaries=1, padding=0, max_rungs=MOST_RUNGS)
    problem = simulation.data, *ONE_SOURCE_BAND
    ours = fit_binaries(*problem, _LADDER, options=options, noise=simulation.psd).result
    likelihood = BinaryLikelihood(*problem, options=options, noise=simulation.psd)
    with tempfile.TemporaryDirectory() as folder:
        theirs = bilby.run_sampler(
            likelihood,
            likelihood.priors,
            sampler="dynesty",
            sample="acceptance-walk",
            naccept=10 if quick else 20,
            nlive=100 if quick else 250,
            seed=1,
            outdir=folder,
            save=False,
            check_point=False,
            print_progress=False,
        )
    prior = band_target(*problem, options=options, noise=simulation.psd).count_probabilities(-1)
    assert ours.evidence is not None
    checks = [
        _converged("one source", [ours]),
        Check(
            quantity="one source: ln B",
            predicted=theirs.log_bayes_factor,
            measured=ours.evidence.value
            + math.log(ours.count_probabilities(KIND_NAME)[1] / prior[1]),
            error=math.hypot(ours.evidence.error, theirs.log_evidence_err),
        ),
    ]
    binaries = ours.kind(KIND_NAME)
    our_rows = binaries.values[binaries.present]
    their_rows = np.concatenate(
        [likelihood.rows(row) for row in theirs.posterior.to_dict("records")]
    )
    # A walk of a few steps leaves neighbouring points related, so count each draw as a half.
    inverse_size = 2 / len(their_rows) + 1 / min(ours.ess.values())
    for column, name in enumerate(PARAMETER_NAMES):
        checks += [
            Check(
                quantity=f"one source: our mass below dynesty's {share:.0%} point of {name}",
                predicted=share,
                measured=np.mean(our_rows[:, column] < np.quantile(their_rows[:, column], share)),
                error=math.sqrt(share * (1 - share) * inverse_size),
            )
            for share in QUANTILES
        ]
    return checks
