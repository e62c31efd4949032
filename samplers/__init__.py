"""Trans-dimensional inference: reversible-jump MCMC and nested sampling from one model."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from samplers.errors import LikelihoodError, ModelError, RunError
    from samplers.model import Component, Model
    from samplers.result import Result
    from samplers.result_file import load
    from samplers.sampling import ConvergenceWarning, sample
    from samplers.settings import Settings

__all__ = [
    "Component",
    "ConvergenceWarning",
    "LikelihoodError",
    "Model",
    "ModelError",
    "Result",
    "RunError",
    "Settings",
    "load",
    "sample",
]
_HOMES = {
    "errors": ("LikelihoodError", "ModelError", "RunError"),
    "model": ("Component", "Model"),
    "result": ("Result",),
    "result_file": ("load",),
    "sampling": ("ConvergenceWarning", "sample"),
    "settings": ("Settings",),
}


def __getattr__(name: str) -> Any:
    # Lazy, so that a command's --help need not wait for numba.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"samplers.{module}"), name)
    raise AttributeError(f"module 'samplers' has no attribute {name!r}")
