"""Telling which component of one draw is which of another.

Each catalogue entry is a blob that is present with some probability, and whatever matches none is
clutter (after Roodaki, Bect and Fleury 2014). Draws are matched to entries one to one, entries are
refitted to their matches, and clumps in the clutter become new entries.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from samplers.clustering import fit_kernels
from samplers.target import Floats

Labels = NDArray[np.int64]
RAREST_ENTRY = 0.05
_DEGREES = 5  # heavy tails, as a posterior is rarely Gaussian
_PASSES = 5
_TRAINING_DRAWS = 1000
_LEAST_CONTRAST = 1.5  # ln of how much denser than the prior an entry must be


class _Entry(NamedTuple):
    probability: float
    centre: Floats
    covariance: Floats


def relabel(unit: Floats, periodic: NDArray[np.bool_], *, same_count: bool = False) -> Labels:
    """Labels [draw, place] of NaN-padded components [draw, place, parameter]; -1 for clutter.

    With `same_count`, every draw is full and every component gets a label.
    """
    training = unit[:: 1 + len(unit) // _TRAINING_DRAWS]
    entries = _first_entries(training, periodic)
    for growing in (not same_count, not same_count, False):
        for _ in range(_PASSES):
            labels = _match(training, periodic, entries, same_count)
            entries = _refit(training, periodic, entries, labels, same_count)
        if growing:
            labels = _match(training, periodic, entries, same_count)
            entries += _clumps(training[(labels < 0) & ~np.isnan(training[..., 0])], len(training))
    entries.sort(key=lambda entry: (-round(entry.probability, 1), entry.centre[0]))
    return _match(unit, periodic, entries, same_count)


def _offsets(points: Floats, centre: Floats, periodic: NDArray[np.bool_]) -> Floats:
    apart = points - centre
    return np.where(periodic, apart - np.rint(apart), apart)


def _first_entries(unit: Floats, periodic: NDArray[np.bool_]) -> list[_Entry]:
    """One typical draw's components, each as wide as its nearest matches in the other draws."""
    counts = np.isfinite(unit[..., 0]).sum(axis=1) if unit.shape[1] else np.zeros(1, int)
    count, entries = np.bincount(counts).argmax(), []
    for centre in unit[np.flatnonzero(counts == count)[-1], :count]:
        offsets = _offsets(unit[counts > 0], centre, periodic)
        closest = np.nanmin(np.abs(offsets), axis=1)
        widths = 1.5 * np.median(closest, axis=0) + 1e-9
        nearest = np.nanargmin(np.square(offsets / widths).sum(axis=-1), axis=1)
        matches = offsets[np.arange(len(offsets)), nearest]
        widths = 1.5 * np.median(np.abs(matches), axis=0) + 1e-9
        entries.append(_Entry(0.9, centre + np.median(matches, axis=0), np.diag(widths**2)))
    return entries


def _log_density(points: Floats, entry: _Entry, periodic: NDArray[np.bool_]) -> Floats:
    root, dimension = np.linalg.cholesky(entry.covariance), points.shape[-1]
    length = np.square(_offsets(points, entry.centre, periodic) @ np.linalg.inv(root).T).sum(-1)
    half = (_DEGREES + dimension) / 2
    log_norm = special.gammaln(half) - special.gammaln(_DEGREES / 2) - np.log(np.diag(root)).sum()
    return log_norm - dimension / 2 * np.log(_DEGREES * np.pi) - half * np.log1p(length / _DEGREES)


def _match(
    unit: Floats, periodic: NDArray[np.bool_], entries: list[_Entry], same_count: bool
) -> Labels:
    labels = np.full(unit.shape[:2], -1)
    if not entries:
        return labels
    presence = np.clip([entry.probability for entry in entries], 0.01, 0.99)
    clutter = max(np.isfinite(unit[..., 0]).sum(axis=1).mean() - presence.sum(), 0.05)
    gains = np.stack([_log_density(unit, entry, periodic) for entry in entries], axis=-1)
    if not same_count:
        gains = np.nan_to_num(gains + special.logit(presence) - np.log(clutter)).clip(0)
    for draw, gain in enumerate(gains):
        places, chosen = optimize.linear_sum_assignment(gain, maximize=True)
        labels[draw, places] = np.where(same_count | (gain[places, chosen] > 0), chosen, -1)
    return labels


def _refit(
    unit: Floats,
    periodic: NDArray[np.bool_],
    entries: list[_Entry],
    labels: Labels,
    same_count: bool,
) -> list[_Entry]:
    refitted = []
    for label, entry in enumerate(entries):
        offsets = _offsets(unit[labels == label], entry.centre, periodic)
        probability, dimension = len(offsets) / len(unit), unit.shape[-1]
        if not same_count and (probability < RAREST_ENTRY or len(offsets) <= dimension):
            continue
        length = np.einsum("pi,ij,pj->p", offsets, np.linalg.inv(entry.covariance), offsets)
        weights = (_DEGREES + dimension) / (_DEGREES + length)
        shift = weights @ offsets / weights.sum()
        covariance = (weights * (offsets - shift).T) @ (offsets - shift) / weights.sum()
        covariance += np.diag(1e-6 * np.diag(covariance) + 1e-20)
        is_distinct = -0.5 * np.linalg.slogdet(12 * covariance)[1] > _LEAST_CONTRAST
        if same_count or is_distinct or probability > 0.9:
            refitted.append(_Entry(probability, entry.centre + shift, covariance))
    return refitted


def _clumps(clutter: Floats, draws: int) -> list[_Entry]:
    kernels, _ = fit_kernels(clutter)
    return [
        _Entry(min(weight / draws, 0.9), centre, np.linalg.inv(precision))
        for weight, centre, precision in zip(*kernels, strict=True)
        if weight > RAREST_ENTRY * draws
    ]
