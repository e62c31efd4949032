"""A small simulated band, fitted from start to finish."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from globalfit.lisa.analysis import analyse
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.simulation import simulate, truth_paths
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.run_folder import Run
from samplers.settings import Settings

FMIN, FMAX = 4.000e-3, 4.008e-3
PADDING = 2e-5
DATA_FILE = "data.h5"
# The second and third overlap in frequency.
BINARIES = (
    (4.0011e-3, 1.0e-16, 4.0e-23, -0.10, 4.65, 0.8, 0.5, 1.0),
    (4.0032e-3, 2.0e-16, 2.8e-23, 0.40, 4.90, 1.1, 1.3, 2.5),
    (4.0036e-3, 0.5e-16, 1.8e-23, -0.60, 4.20, 0.6, 2.2, 4.0),
    (4.0054e-3, 1.5e-16, 1.7e-23, 0.90, 5.50, 2.3, 0.9, 5.5),
    (4.0069e-3, 3.0e-16, 7.0e-23, -0.25, 1.30, 1.3, 2.7, 0.3),
)


def demo(
    output: str | Path,
    *,
    settings: Settings | None = None,
    model: BinaryOptions | None = None,
    progress: Callable[[Any], None] | None = None,
) -> Run:
    """Simulate a year of five binaries near 4 mHz, and fit them blind.

    The folder also gets the data and the truth, as `globalfit lisa simulate` writes them.
    """
    truth = dict(zip(PARAMETER_NAMES, np.array(BINARIES).T, strict=True))
    simulation = simulate(truth, fmin=FMIN - PADDING, fmax=FMAX + PADDING)
    return analyse(
        simulation.data,
        output,
        FMIN,
        FMAX,
        settings=settings,
        model=model,
        progress=progress,
        annotate=lambda run: simulation.save(run.path / DATA_FILE),
    )


def demo_truth(output: str | Path) -> Path:
    """The table of true binaries in the folder of a demonstration."""
    return truth_paths(Path(output) / DATA_FILE)[0]
