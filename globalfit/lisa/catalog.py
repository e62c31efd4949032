"""The catalogue of sources, made from the posterior draws of a band."""

from dataclasses import dataclass

import numpy as np

from globalfit.lisa.data import LisaData
from globalfit.lisa.grouping import IDENTIFYING_MATCH, PROBABLE, group_binaries
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.residual import subtract
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.lisa.waveform import occupied_bins
from globalfit.tables import Table

# More draws than this add little to the few hundred effective samples that a run collects.
MAX_DRAWS = 1000
# The best fit is sought among a source's most typical samples, and so not in a minor mode.
CANDIDATE_SHARE = 0.25
MARGIN_BINS = 32
LONGITUDE, POLARIZATION, PHASE = map(
    PARAMETER_NAMES.index, ("EclipticLongitude", "Polarization", "InitialPhase")
)


@dataclass(frozen=True, eq=False)
class Catalog:
    """`table` has a row per source, by rising frequency.

    A source's `presence` is the share of draws that hold it in any form, and its `probability`
    the share in which it matches the row's own waveform above 0.8. They differ in a blend, where
    something is surely there but the data leave open what.

    `draws` has axes [source, chain, draw, parameter] and is NaN where a draw lacks the source.
    `residual` is the data less every source, in or out of the band, of presence above a half.
    """

    table: Table
    draws: np.ndarray
    residual: LisaData


def make_catalog(
    binaries: np.ndarray,
    log_likelihood: np.ndarray,
    data: LisaData,
    psd: np.ndarray,
    fmin: float,
    fmax: float,
) -> Catalog:
    """List the sources in [fmin, fmax).

    `binaries` has axes [chain, draw, slot, parameter] with NaN in empty slots, `log_likelihood`
    [chain, draw], and `psd` [channel, bin of the data].
    """
    step = max(-(-log_likelihood.size // MAX_DRAWS), 1)
    binaries, log_likelihood = binaries[:, ::step], log_likelihood[:, ::step]
    chains, length, slots, parameters = binaries.shape
    flat = binaries.reshape(chains * length, slots, parameters)
    draw, slot = np.nonzero(np.isfinite(flat[..., 0]))
    rows = flat[draw, slot]

    product = InnerProduct(data.duration, data.tdi_generation, data.first_bin, psd)
    sources = group_binaries(rows, draw, len(flat), product)
    presence = np.array([source.members.size / len(flat) for source in sources])
    subtracted = presence > PROBABLE
    candidates = []
    for source in sources:
        central = source.central(CANDIDATE_SHARE)
        candidates.append(central[np.argsort(-log_likelihood.flat[draw[source.members[central]]])])
    samples = [rows[s.members[c]] for s, c in zip(sources, candidates, strict=True)]
    choices, best = _best_fits(samples, subtracted, data, product)

    listed = np.flatnonzero((best[:, 0] >= fmin) & (best[:, 0] < fmax))
    listed = listed[np.argsort(best[listed, 0])]
    draws = np.full((listed.size, len(flat), parameters), np.nan)
    bounds, probability = np.empty((listed.size, 2, parameters)), np.empty(listed.size)
    for position, index in enumerate(listed):
        source = sources[index]
        aligned = align_angles(rows[source.members], best[index])
        draws[position, draw[source.members]] = aligned
        bounds[position] = np.quantile(aligned, (0.05, 0.95), axis=0)
        matches = source.matches(candidates[index][choices[index]])
        probability[position] = np.sum(matches > IDENTIFYING_MATCH) / len(flat)

    table = {
        "Name": np.array([f"GB{1e10 * frequency:010.0f}" for frequency in best[listed, 0]], object),
        **dict(zip(PARAMETER_NAMES, best[listed].T, strict=True)),
        "probability": probability,
        "presence": presence[listed],
        "snr": product.snr(best[listed]),
    }
    for name, (lower, upper) in zip(PARAMETER_NAMES, bounds.T, strict=True):
        table |= {f"{name}_lower": lower, f"{name}_upper": upper}
    residual = subtract(data, best[subtracted])
    return Catalog(table, draws.reshape(listed.size, chains, length, parameters), residual)


def align_angles(rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The same waveforms, with the angles on one branch: the one nearest to `reference`.

    Besides whole turns, adding pi/2 to the polarisation and pi to the phase changes nothing.
    The angles may end outside their usual ranges, which keeps an interval in one piece.
    """
    aligned = rows.copy()

    def remove_periods(column: int, period: float) -> np.ndarray:
        turns = (aligned[:, column] - reference[column]) / period
        centre = np.angle(np.exp(2j * np.pi * turns).sum()) / (2 * np.pi)
        whole = np.round(turns - centre)
        aligned[:, column] -= whole * period
        return whole

    quarter_turns = remove_periods(POLARIZATION, np.pi / 2)
    aligned[:, PHASE] -= np.pi * quarter_turns
    remove_periods(PHASE, 2 * np.pi)
    remove_periods(LONGITUDE, 2 * np.pi)
    return aligned


def _best_fits(
    candidates: list[np.ndarray], subtracted: np.ndarray, data: LisaData, product: InnerProduct
) -> tuple[list[int], np.ndarray]:
    """For each source in turn, the candidate of highest likelihood given the others' choices.

    Returns the choices and their rows. The first candidates, from the best draws, are only a
    start: in a crowded band the best draw is a typical one of each source.
    """
    best = np.array([rows[0] for rows in candidates]).reshape(-1, len(PARAMETER_NAMES))
    bins = data.first_bin + np.arange(data.bins)
    residual = subtract(data, best[subtracted]).channels * product.whitening(bins)
    choices = []
    for source, rows in enumerate(candidates):
        first, stop = occupied_bins(rows, data.duration)
        start = int(np.clip(first.min() - MARGIN_BINS - data.first_bin, 0, data.bins - 1))
        end = int(np.clip(stop.max() + MARGIN_BINS - data.first_bin, start + 1, data.bins))
        templates = product.templates(rows, data.first_bin + start, end - start, mismatch=1e-6)
        without_source = residual[:, start:end] + subtracted[source] * templates[0]
        choice = np.sum(np.abs(without_source - templates) ** 2, axis=(1, 2)).argmin()
        best[source] = rows[choice]
        choices.append(int(choice))
        residual[:, start:end] = without_source - subtracted[source] * templates[choice]
    return choices, best
