"""Trans-dimensional inference: reversible-jump MCMC and nested sampling from one model."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from samplers.result import Result
    from samplers.result_file import load
    from samplers.settings import Settings

_HOMES = {"Result": "result", "Settings": "settings", "load": "result_file"}
__all__ = ["Result", "Settings", "load"]


def __getattr__(name: str) -> Any:
    # Lazy, so that a command's --help need not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module 'samplers' has no attribute {name!r}")
    return getattr(importlib.import_module(f"samplers.{_HOMES[name]}"), name)
