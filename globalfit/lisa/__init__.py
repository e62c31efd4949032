"""Sources in LISA data. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from globalfit.lisa.analysis import analyse as analyse
    from globalfit.lisa.comparison import compare as compare
    from globalfit.lisa.confusion import estimate_confusion as estimate_confusion
    from globalfit.lisa.data import LisaData as LisaData
    from globalfit.lisa.data import read_data as read_data
    from globalfit.lisa.demonstration import demo as demo
    from globalfit.lisa.galaxy import Galaxy as Galaxy
    from globalfit.lisa.options import BinaryOptions as BinaryOptions
    from globalfit.lisa.simulation import simulate as simulate
    from globalfit.lisa.tables import read_binaries as read_binaries

_MODULES = {
    "BinaryOptions": "options",
    "Galaxy": "galaxy",
    "LisaData": "data",
    "analyse": "analysis",
    "compare": "comparison",
    "demo": "demonstration",
    "estimate_confusion": "confusion",
    "read_binaries": "tables",
    "read_data": "data",
    "simulate": "simulation",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
