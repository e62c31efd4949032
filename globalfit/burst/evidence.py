"""Bayes factors against noise, from a ladder that ends where the wavelets vanish.

The state with no wavelets has a likelihood ratio of one at every temperature. So the share of
draws that are empty fixes the evidence of a rung outright, and the ladder need only reach the
temperature at which such draws are common, not the prior.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from samplers.diagnostics import error_of_mean
from samplers.evidence import Evidence, LadderDraws
from samplers.target import Floats

FAVOURED = 3.0
"""The lead in ln B over every other model that a verdict needs."""


def anchored_evidence(draws: LadderDraws, empty: NDArray[np.bool_], weights: Floats) -> Evidence:
    """ln B of a model against the empty state, which `empty` [chain, draw, rung] marks.

    `weights` [chain, draw] is, for the cold draws, the model's prior over the sampled prior, times
    the sampled prior of the empty state. The error is the larger of the chains' scatter and that
    from the autocorrelation of the estimate's linear term.
    """
    value, linear_term = _estimate(draws.betas, draws.log_ratio, empty, weights)
    by_chain = np.array(
        [
            _estimate(draws.betas, ratios[None], its_empty[None], its_weights[None])[0]
            for ratios, its_empty, its_weights in zip(draws.log_ratio, empty, weights, strict=True)
        ]
    )
    error = np.inf
    if np.isfinite(by_chain).all():
        error = max(by_chain.std(ddof=1) / np.sqrt(by_chain.size), error_of_mean(linear_term))
    return Evidence(value, float(error), tuple(by_chain.tolist()))


def _estimate(
    betas: Floats, log_ratio: Floats, empty: NDArray[np.bool_], weights: Floats
) -> tuple[float, Floats]:
    if not (empty.any() and weights.any()):
        return np.nan, weights
    # For each rung, ln Z(1) - ln Z(beta) and each draw's effect on it.
    drops, effects = [0.0], [np.zeros(weights.shape)]
    for rung, gap in enumerate(-np.diff(betas)):
        step, effect = _bridge(gap * log_ratio[..., rung], gap * log_ratio[..., rung + 1])
        drops.append(drops[-1] + step)
        effects.append(effects[-1] + effect)
    empties = empty.sum(axis=-1)
    value = special.logsumexp(drops) + np.log(weights.mean() / empties.mean())
    linear_term = np.tensordot(special.softmax(drops), effects, 1)
    return float(value), linear_term + weights / weights.mean() - empties / empties.mean()


def _bridge(colder: Floats, hotter: Floats) -> tuple[float, Floats]:
    """Bennett's (1976) estimate of ln Z(colder) - ln Z(hotter), and its linear term."""

    def imbalance(step: float) -> Floats:
        return special.expit(hotter - step) - special.expit(step - colder)

    low, high = min(colder.min(), hotter.min()) - 1, max(colder.max(), hotter.max()) + 1
    step = optimize.brentq(lambda step: imbalance(step).mean(), low, high, xtol=1e-4)
    return step, imbalance(step) / max(special.expit(hotter - step).mean(), 1e-300)


def any_glitch(by_detector: Sequence[Evidence], probability: float) -> Evidence:
    """The glitch model's ln B, from each detector's own against noise.

    Detectors are independent, and each holds a glitch with `probability`, given that one does.
    """
    subsets = np.array(list(itertools.product((0, 1), repeat=len(by_detector)))[1:])
    log_priors = subsets.sum(axis=1) * special.logit(probability)
    log_priors -= special.logsumexp(log_priors)
    terms = log_priors + subsets @ [evidence.value for evidence in by_detector]
    shares = special.softmax(terms) @ subsets
    by_chain = log_priors[:, None] + subsets @ [evidence.by_chain for evidence in by_detector]
    return Evidence(
        float(special.logsumexp(terms)),
        float(np.linalg.norm(shares * [evidence.error for evidence in by_detector])),
        tuple(special.logsumexp(by_chain, axis=0).tolist()),
    )


def compare(evidences: Mapping[str, Evidence]) -> dict[str, dict[str, float]]:
    """ln B for each pair of the models that were run, as `first_second`."""
    order = [name for name in ("joint", "signal", "glitch", "noise") if name in evidences]
    return {
        f"{first}_{second}": {
            "value": evidences[first].value - evidences[second].value,
            "error": float(np.hypot(evidences[first].error, evidences[second].error)),
        }
        for first, second in itertools.combinations(order, 2)
    }


def verdict(evidences: Mapping[str, Evidence], detectors: int) -> tuple[str, str]:
    """A word for tables, and the same in a sentence."""
    names = {
        "signal": "a coherent signal",
        "glitch": "a glitch",
        "noise": "Gaussian noise alone",
        "joint": "a signal together with a glitch",
        "transient": "a transient",
    }
    values = {name: evidence.value for name, evidence in evidences.items()}
    if not np.isfinite(list(values.values())).all():
        return "unknown", "The chains have not yet measured every Bayes factor."
    caveat = ""
    if detectors == 1:
        caveat = " With one detector, a signal and a glitch cannot be told apart."
        best = max(values.keys() - {"noise"}, key=values.__getitem__)
        values = {"transient": values[best], "noise": 0.0}
    best, second = sorted(values, key=values.__getitem__, reverse=True)[:2]
    lead = values[best] - values[second]
    if lead >= FAVOURED:
        return (
            best,
            f"The data favour {names[best]}, by {lead:.1f} in ln B over {names[second]}.{caveat}",
        )
    if max(values.values()) < FAVOURED:
        return (
            "noise",
            f"Nothing stands out: no model beats Gaussian noise by {FAVOURED:g} in ln B.{caveat}",
        )
    return "inconclusive", (
        f"The data cannot decide between {names[best]} and {names[second]}: "
        f"ln B is only {lead:.1f}.{caveat}"
    )
