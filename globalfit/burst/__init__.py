"""Short transients in ground-based detectors. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from globalfit.burst.analysis import analyse as analyse
    from globalfit.burst.batch import analyse_triggers as analyse_triggers
    from globalfit.burst.settings import BurstSettings as BurstSettings
    from globalfit.burst.settings import WaveletPriors as WaveletPriors

_MODULES = {
    "BurstSettings": "settings",
    "WaveletPriors": "settings",
    "analyse": "analysis",
    "analyse_triggers": "batch",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
