"""The front door: a model in, a diagnosed posterior out."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Callable
from typing import Any, Protocol

from tqdm.auto import tqdm

from samplers.engine import Progress, run
from samplers.result import Result
from samplers.settings import Settings
from samplers.target import Target


class HasTarget(Protocol):
    def target(self) -> Target: ...


class ConvergenceWarning(UserWarning):
    """A run stopped before its chains agreed."""


def sample(
    model: HasTarget,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | Callable[[Progress], None] = True,
    tempering: bool = True,
    **settings: Any,
) -> Result:
    """Sample a model until independent chains agree.

    Parameters
    ----------
    checkpoint
        A file that is kept up to date during the run, and on Ctrl-C. The same call resumes it.
    progress
        Whether to show a bar on a terminal or in a notebook, or a function to tell instead.
    tempering
        False drops the ladder: faster, but there is no evidence and a far mode may be missed.
    settings
        Fields of `Settings`, such as `seed`, `method`, `workers`, `max_time`, `effective_samples`.
    """
    known = [field.name for field in dataclasses.fields(Settings)]
    if unknown := set(settings) - set(known):
        raise TypeError(f"unknown option {', '.join(sorted(unknown))}; known: {', '.join(known)}")
    chosen, target = Settings(**settings), model.target()
    if not tempering:
        if chosen.method == "nested":
            raise ValueError("tempering=False has no meaning for nested sampling")
        target.max_rungs = 1
    layout = "{desc} {bar} {elapsed}{postfix}"
    with tqdm(total=1.0, disable=None if progress is True else True, bar_format=layout) as bar:

        def show(state: Progress) -> None:
            bar.n = state.fraction
            bar.set_description_str(state.stage, refresh=False)
            bar.set_postfix_str(state.message)

        report = progress if callable(progress) else show
        result = run(target, chosen, checkpoint=checkpoint, progress=report)
    if not result.converged:
        warnings.warn(f"not converged: {'; '.join(result.shortfalls)}", ConvergenceWarning, 2)
    return result
