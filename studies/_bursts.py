"""What the burst studies share: real strain, and trials that survive an interruption."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, SupportsFloat

from globalfit.burst.strain import Strain, load_strain
from globalfit.errors import InputError
from globalfit.run_folder import write_json
from studies import Check

EVENTS = {
    "GW150914": ("?-?1_LOSC_4_V2-1126259446-32.hdf5", 1126259462.42),
    "GW151226": ("?-?1_LOSC_4_V2-1135136334-32.hdf5", 1135136350.65),
    "blip": ("?-?1_GWOSC_4KHZ_R1-1186741846-14.hdf5", 1186741855.769),
}


def data_folder() -> Path:
    return Path(os.environ.get("GLOBALFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def real_strain(event: str) -> tuple[Strain, float]:
    pattern, gps = EVENTS[event]
    if not (files := sorted(data_folder().glob(pattern))):
        raise InputError(f"set GLOBALFIT_DATA to a folder with GWOSC's files {pattern}")
    return load_strain(files, [gps]), gps


def remembered(path: Path, trial: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """A trial's result, which is kept in `path` so that a repeated study does not run it again."""
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        write_json(path, trial(*arguments))
    return json.loads(path.read_text())


def at_least(quantity: str, measured: SupportsFloat, bound: float) -> Check:
    return Check(
        quantity=quantity, predicted=bound, measured=float(measured), error=0, relation="at least"
    )


def at_most(quantity: str, measured: SupportsFloat, bound: float) -> Check:
    return replace(at_least(quantity, measured, bound), relation="at most")
