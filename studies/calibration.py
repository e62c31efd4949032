"""Simulation-based calibration of whole fits: counts, parameters and spectrum."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from studies import Check


def run(output: Path, quick: bool) -> list[Check]:
    parts = sorted(Path(__file__).parent.glob("_calibration_*.py"))
    modules = [import_module(f"studies.{part.stem}") for part in parts]
    return [check for module in modules for check in module.calibrate(output, quick)]
