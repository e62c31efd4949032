"""Scoring a run's catalogue against the true binaries."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from globalfit.errors import InputError
from globalfit.lisa.data import CHANNELS
from globalfit.lisa.grouping import IDENTIFYING_MATCH, PROBABLE
from globalfit.lisa.overlap import InnerProduct
from globalfit.lisa.tables import parameter_rows, read_binaries, select
from globalfit.run_folder import Run, open_run
from globalfit.tables import Table

CONFIDENT = 0.9
# A source this near the band's edge, in bins, may have been fitted on the other side of it.
EDGE_BINS = 16


@dataclass(frozen=True)
class Scores:
    """A share is None when there is nothing to count.

    `loud` true binaries lie in the band, above the SNR threshold; those paired with a row of
    probability above a half are `found`. `confident` rows have a probability above 0.9; those
    paired with any true binary are `genuine`. `duplicates` counts the unpaired rows that match a
    true binary which another row has taken, or which match a more probable row.
    """

    min_match: float
    min_snr: float
    loud: int
    found: int
    completeness: float | None
    confident: int
    genuine: int
    purity: float | None
    duplicates: int


@dataclass(frozen=True, eq=False)
class Comparison:
    """`matches` has a line for each catalogue row and each loud binary that has no row."""

    scores: Scores
    matches: Table


def compare(
    run: str | Path | Run,
    truth: str | Path | Table,
    *,
    min_match: float = IDENTIFYING_MATCH,
    min_snr: float = 10.0,
) -> Comparison:
    """Pair rows and true binaries one to one by their match, maximised over nothing.

    The match uses the run's median spectrum, as does the true SNR if `truth` has no `snr` column.
    """
    run = open_run(run.path if isinstance(run, Run) else run)
    summary = run.summary
    if summary["kind"] != "lisa":
        raise InputError(f"{run.path} holds a {summary['kind']} run, not a LISA one")
    if not 0 < min_match < 1:
        raise InputError(f"the least match must lie between 0 and 1, not {min_match:g}")
    settings, spectrum = summary["settings"], run.table("psd.csv")
    product = InnerProduct(
        settings["duration"],
        settings["tdi_generation"],
        round(spectrum["frequency"][0] * settings["duration"]),
        np.array([spectrum[f"{channel}_median"] for channel in CHANNELS]),
    )
    return compare_tables(
        run.table("catalog.csv"),
        truth if isinstance(truth, dict) else read_binaries(truth),
        product,
        (settings["fmin"], settings["fmax"]),
        min_match=min_match,
        min_snr=min_snr,
    )


def compare_tables(
    catalog: Table,
    truth: Table,
    product: InnerProduct,
    band: tuple[float, float],
    *,
    min_match: float,
    min_snr: float,
) -> Comparison:
    edge = EDGE_BINS / product.duration
    truth = select(truth, _within(truth["Frequency"], band[0] - edge, band[1] + edge))
    listed = catalog["Frequency"].size
    both = {name: np.concatenate([catalog.get(name, np.zeros(listed)), truth[name]])
            for name in truth if name != "Name"}  # fmt: skip
    vectors, snr = product.unit_vectors(parameter_rows(both))
    true_snr = truth.get("snr", snr[listed:])
    overlaps = (vectors[:listed] @ vectors.conj().T).real.tocoo()
    row, other, match = overlaps.row, overlaps.col, overlaps.data

    probability = catalog["probability"]
    partner, best_match = np.full(listed, -1), np.zeros(listed)
    np.maximum.at(best_match, row[other >= listed], match[other >= listed])
    paired_probability = np.zeros(true_snr.size)
    pairs = np.flatnonzero((other >= listed) & (match > min_match))
    for pair in pairs[np.lexsort((-match[pairs], probability[row[pairs]] <= PROBABLE))]:
        if partner[row[pair]] < 0 and not paired_probability[other[pair] - listed]:
            partner[row[pair]], best_match[row[pair]] = other[pair] - listed, match[pair]
            paired_probability[other[pair] - listed] = probability[row[pair]]

    # Of two rows that match each other, the repeat is the one with the lesser claim.
    claim = np.argsort(np.lexsort((probability, partner >= 0)))
    twins = np.flatnonzero((other < listed) & (match > min_match))
    repeats = np.union1d(row[pairs], row[twins][claim[row[twins]] < claim[other[twins]]])
    loud = _within(truth["Frequency"], *band) & (true_snr > min_snr)
    found, confident = loud & (paired_probability > PROBABLE), probability > CONFIDENT
    genuine = confident & (partner >= 0)
    scores = Scores(
        min_match=min_match,
        min_snr=min_snr,
        loud=int(loud.sum()),
        found=int(found.sum()),
        completeness=float(found[loud].mean()) if loud.any() else None,
        confident=int(confident.sum()),
        genuine=int(genuine.sum()),
        purity=float(genuine[confident].mean()) if confident.any() else None,
        duplicates=int(np.sum(partner[repeats] < 0)),
    )

    missed = np.flatnonzero(loud & (paired_probability == 0))
    blank = np.full(missed.size, np.nan)
    # Index -1, no partner, picks the NaN appended to each true column.
    true_index = np.concatenate([partner, missed])
    matches = {
        "Name": np.concatenate([catalog["Name"], np.full(missed.size, "", object)]),
        **{name: np.append(catalog[name], blank) for name in ("Frequency", "snr", "probability")},
        "true_frequency": np.append(truth["Frequency"], np.nan)[true_index],
        "true_snr": np.append(true_snr, np.nan)[true_index],
        "match": np.append(best_match, blank),
    }
    order = np.argsort(np.fmin(matches["Frequency"], matches["true_frequency"]))
    return Comparison(scores, select(matches, order))


def _within(frequency: np.ndarray, fmin: float, fmax: float) -> np.ndarray:
    return (frequency >= fmin) & (frequency < fmax)
