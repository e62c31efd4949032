"""Judging nested runs: the evidence with its error, and whatever keeps them from converging."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from samplers.diagnostics import FEWEST_DRAWS, Diagnostics, diagnose
from samplers.draws import Draws
from samplers.evidence import Evidence
from samplers.nested.combine import Estimate, equal_weight_draws, estimate, groups
from samplers.nested.counts import Cell, counted_kinds, log_prior
from samplers.nested.integral import integrate
from samplers.nested.pilot import Pilot
from samplers.nested.plan import uncovered
from samplers.nested.run import Run
from samplers.rounds import traces
from samplers.settings import Settings
from samplers.target import Target

_FALSE_ALARM = 1e-3
_TOLERATED_EXCESS = 2.0  # of the scatter over the predicted error; less only widens the error


class Verdict(NamedTuple):
    draws: list[Draws]  # [chain]
    diagnostics: Diagnostics
    evidence: Evidence | None
    growth: float = 2.0  # the factor by which the live points must multiply
    disagrees: bool = False  # if so, the walks are too short and more of them will not help
    is_truncated: bool = False


def judge(
    target: Target, settings: Settings, pilot: Pilot, runs: Sequence[Run], rng: np.random.Generator
) -> Verdict:
    """`runs` are finished, and every chain has its share of each kind of them."""
    pooled = estimate(target, runs)
    own = [estimate(target, [r for r in runs if r.chain == c]) for c in range(settings.chains)]
    chains = [chain for chain in own if chain]
    if pooled is None or len(chains) < settings.chains:
        return from_pilot(target, settings, pilot, "too few draws from the prior have a likelihood")
    draws = equal_weight_draws(chains, FEWEST_DRAWS, rng)
    found = diagnose(traces(target, draws), 0, settings.r_hat)
    scatter = _scatter(target, runs, pooled)
    excess = max(1.0, scatter[0] / max(scatter[1], 1))
    ess = dict(found.ess)
    for column, kind in enumerate(counted_kinds(target)):
        name = f"n_{target.kinds[kind].name}"
        ess[name] = min(ess[name], pooled.count_samples(column) / excess)
    error = float(np.sqrt(excess * pooled.variance))

    conflicts = []
    if _is_significant(*scatter):
        conflicts.append(f"independent runs scatter {excess**0.5:.1f} times more than they should")
    if _is_significant(pooled.misfit[0] / excess, pooled.misfit[1]):
        conflicts.append("runs at fixed counts disagree with those that share several counts")
    if pooled.points.log_ratio.max() < pilot.typical_log_ratio - 1:
        conflicts.append("a short chain found a peak of the likelihood that no nested run reached")
    shortfalls = [*conflicts, *found.shortfalls] + [
        f"{name} has {value:.0f} effective samples, fewer than {settings.effective_samples:g}"
        for name, value in ess.items()
        if not value >= settings.effective_samples
    ]
    if not error <= settings.evidence_error:
        shortfalls.append(f"the error of ln Z is {error:.2f}, above {settings.evidence_error:g}")
    if missing := uncovered(target, pilot, runs, pooled):
        counts = ", ".join("/".join(map(str, cell)) for cell in missing)
        shortfalls.append(f"no run has covered the count {counts}, which may be probable")
    growth = max(
        settings.effective_samples / min(ess.values()),
        (error / settings.evidence_error) ** 2,
        (max(found.r_hat.values()) - 1) / (settings.r_hat - 1),
    )
    by_chain = tuple(chain.log_evidence for chain in chains)
    evidence = Evidence(
        pooled.log_evidence, error, by_chain, by_count=_table(target, pooled, excess)
    )
    diagnostics = Diagnostics(ess, found.r_hat, tuple(shortfalls))
    return Verdict(draws, diagnostics, evidence, growth, bool(conflicts), bool(missing))


def from_pilot(target: Target, settings: Settings, pilot: Pilot, reason: str) -> Verdict:
    """What there is to show when nested runs cannot yet give a posterior."""
    found = diagnose(traces(target, pilot.posterior), 0, settings.r_hat)
    shortfall = f"{reason}, so there is no evidence and the draws come from short chains"
    return Verdict(pilot.posterior, Diagnostics(found.ess, found.r_hat, (shortfall,)), None)


def _scatter(target: Target, runs: Sequence[Run], pooled: Estimate) -> tuple[float, int]:
    """Chi-square of the runs' ln Z about their groups' means, with its degrees of freedom."""
    chances = dict(zip(pooled.cells, pooled.probabilities, strict=True))
    total, freedom = 0.0, 0
    for cell, group in groups(target, runs).items():
        integrals = [integrate([run.record]) for run in group if run.record]
        values, variances = np.array([(one.log_evidence, one.variance) for one in integrals]).T
        if (cell is None or chances.get(cell, 0) > 0.01) and variances.min() > 1e-12:
            total += np.sum((values - np.average(values, weights=1 / variances)) ** 2 / variances)
            freedom += len(group) - 1
    return total, freedom


def _is_significant(chi_square: float, freedom: int) -> bool:
    large = chi_square > _TOLERATED_EXCESS**2 * freedom
    return freedom > 0 and large and special.chdtrc(freedom, chi_square) < _FALSE_ALARM


def _table(target: Target, pooled: Estimate, excess: float) -> dict[str, list[float]]:
    cells: list[Cell] = pooled.cells
    if not counted_kinds(target):
        return {}
    log_priors = np.array([log_prior(target, cell) for cell in cells])
    names = [f"n_{target.kinds[kind].name}" for kind in counted_kinds(target)]
    columns = {
        **dict(zip(names, np.array(cells).T, strict=True)),
        "probability": pooled.probabilities,
        "log_evidence": pooled.terms - log_priors,
        "error": np.sqrt(excess * np.diag(pooled.covariance).clip(0)),
        "fixed_log_evidence": pooled.fixed_terms - log_priors,
        "fixed_error": np.sqrt(excess * pooled.fixed_variances),
    }
    return {name: column.tolist() for name, column in columns.items()}
