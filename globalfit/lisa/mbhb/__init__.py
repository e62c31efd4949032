"""Massive black-hole binaries: their tables, and their waveforms in the TDI channels."""

from globalfit.lisa.mbhb.phenomd import phenomd
from globalfit.lisa.mbhb.tables import PARAMETER_NAMES, Merger, mergers_of, read_mergers
from globalfit.lisa.mbhb.waveform import merger_signal, merger_waveform

__all__ = [
    "PARAMETER_NAMES",
    "Merger",
    "merger_signal",
    "merger_waveform",
    "mergers_of",
    "phenomd",
    "read_mergers",
]
