"""Errors that a user can put right."""

from __future__ import annotations


class RunError(ValueError):
    """A run cannot start or go on, for the reason given."""
