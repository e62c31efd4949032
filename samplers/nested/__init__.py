"""Nested sampling of any `Target`: dynesty outside, the engine's compiled moves inside."""

from samplers.nested.driver import run_nested
from samplers.nested.pilot import MAX_DIMENSION

__all__ = ["MAX_DIMENSION", "run_nested"]
