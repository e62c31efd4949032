"""Errors that a user can put right."""

from __future__ import annotations

from typing import Any


class RunError(ValueError):
    """A run cannot start or go on, for the reason given."""


class ModelError(ValueError):
    """A model is ill-defined. This is raised before any sampling."""


class LikelihoodError(ValueError):
    """A user's function raised, or returned something unusable, at the given `parameters`."""

    def __init__(self, message: str, parameters: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.parameters = parameters
