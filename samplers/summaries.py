"""Tables, corner plots and predictive bands made from a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from samplers.model import FIXED
from samplers.relabel import relabel
from samplers.target import Floats

if TYPE_CHECKING:
    from samplers.result import Components, Result


class Band(NamedTuple):
    lower: Floats
    median: Floats
    upper: Floats


def _flat(array: Floats) -> Floats:
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])


def _periodic(kind: Components) -> np.ndarray:
    return np.isin(kind.parameters, kind.periodic)


def entry_draws(kind: Components) -> list[pd.DataFrame]:
    """For each catalogue entry, its draws, with periodic parameters unwrapped about their peak."""
    unit, values = _flat(kind.unit), _flat(kind.values)
    labels = relabel(unit, _periodic(kind))
    return [
        _frame(kind, values[labels == label], unit[labels == label])
        for label in np.unique(labels[labels >= 0])
    ]


def _frame(kind: Components, values: Floats, unit: Floats) -> pd.DataFrame:
    frame = pd.DataFrame(values, columns=list(kind.parameters))
    for column in np.flatnonzero(_periodic(kind)):
        peak = np.angle(np.exp(2j * np.pi * unit[:, column]).mean()) / (2 * np.pi) % 1
        turns = np.rint(unit[:, column] - peak)
        if turns.any():  # then there are draws at both ends, whose extremes give the period
            frame.iloc[:, column] -= turns * np.ptp(kind.values[kind.present][:, column])
    return frame


def catalog(kind: Components, entries: Sequence[pd.DataFrame]) -> pd.DataFrame:
    suffixes = {"": 0.5, "_lower": 0.05, "_upper": 0.95}
    columns = {"probability": [len(draws) / kind.counts.size for draws in entries]}
    for name in kind.parameters:
        for suffix, level in suffixes.items():
            columns[name + suffix] = [draws[name].quantile(level) for draws in entries]
    return pd.DataFrame(columns).rename_axis("component")


def draws_at_count(kind: Components, count: int) -> pd.DataFrame:
    """The draws with exactly `count` components, side by side and consistently labelled."""
    chosen = kind.counts.ravel() == count
    if count < 1 or not chosen.any():
        raise ValueError(f"no draw has parameters at a count of {count}")
    unit, values = _flat(kind.unit)[chosen, :count], _flat(kind.values)[chosen, :count]
    labels = relabel(unit, _periodic(kind), same_count=True)
    frames = [
        _frame(kind, values[labels == label], unit[labels == label]).add_suffix(f" {label}")
        for label in range(count)
    ]
    return pd.concat(frames, axis=1)


def corner_plot(draws: pd.DataFrame, **options: Any) -> Any:
    import corner

    varying = draws.loc[:, draws.nunique() > 1]
    if varying.shape[1] == 0 or len(varying) <= varying.shape[1]:
        raise ValueError("there are too few distinct draws to plot")
    defaults = {"labels": list(varying.columns), "quantiles": [0.05, 0.5, 0.95], "quiet": True}
    return corner.corner(varying.to_numpy(), **defaults | options)


def predictive_band(
    result: Result, function: Callable[..., Any], kinds: Sequence[str], level: float, draws: int
) -> Band:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level}")
    shape = result.log_likelihood.shape
    chosen = np.unique(np.linspace(0, shape[0] * shape[1] - 1, draws).astype(int))
    curves = []
    for place in zip(*np.unravel_index(chosen, shape), strict=True):
        rows = {n: result.kind(n).values[place][: result.kind(n).counts[place]] for n in kinds}
        given = [np.array(part[0] if n == FIXED else part) for n, part in rows.items()]
        curves.append(function(*given))
    return Band(*np.quantile(curves, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0))
