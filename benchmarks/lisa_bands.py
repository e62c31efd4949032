"""Blind fits of bands of a simulated Galaxy, with default settings, scored against its truth.

    python benchmarks/lisa_bands.py DATA.h5 TRUTH.csv                  the three standard bands
    python benchmarks/lisa_bands.py DATA.h5 TRUTH.csv --random 3       bands drawn at random
    python benchmarks/lisa_bands.py DATA.h5 TRUTH.csv --band 12 12.1   any band, in mHz

Each fit runs in a process of its own, so its memory is its own. Run it twice: the first fit after
an install also compiles.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from globalfit.lisa import BinaryOptions, analyse, compare
from globalfit.lisa.tables import read_binaries
from samplers.settings import Settings

STANDARD_BANDS = [(3.0, 3.02), (4.0, 4.02), (6.0, 6.1)]
HEADER = "band (mHz)       converged  CPU s  wall s    MB   found    true  twice  residual  ESS"


def random_bands(truth: Path, count: int, seed: int) -> list[tuple[float, float]]:
    """The bands of binaries above SNR 10, drawn evenly; as wide as the standard band nearest."""
    table = read_binaries(truth)
    loud = 1e3 * table["Frequency"][table["snr"] > 10]
    frequencies = np.random.default_rng(seed).choice(loud, count)
    widths = np.where(frequencies < 5, 0.02, 0.1)
    return [(f // w * w, (f // w + 1) * w) for f, w in zip(frequencies, widths, strict=True)]


def fit_band(arguments: argparse.Namespace, low: float, high: float) -> str:
    settings = Settings(seed=arguments.seed, workers=2, max_time=arguments.max_time)
    model = BinaryOptions(crowding=arguments.crowding)
    with tempfile.TemporaryDirectory() as folder:
        cpu, wall = time.process_time(), time.perf_counter()
        output = Path(folder) / "run"
        run = analyse(arguments.data, output, low / 1e3, high / 1e3, settings=settings, model=model)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        summary, scores = run.summary, compare(run, arguments.truth).scores
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"{low:6.2f} - {high:6.2f}  {summary['converged']!s:>9}  {cpu:5.0f}  {wall:6.0f}  "
        f"{megabytes:4.0f}  {scores.found:3}/{scores.loud:<3} "
        f"{scores.genuine:3}/{scores.confident:<3}  {scores.duplicates:4}"
        f"  {summary['residual']['consistent']!s:>8}"
        f"  {min(summary['ess'].values()):3.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--band", nargs=2, type=float, action="append", default=[])
    parser.add_argument("--random", type=int, default=0, help="how many bands to draw")
    parser.add_argument("--seed", type=int, default=0, help="of the draw and of the fits")
    parser.add_argument("--crowding", type=float, default=BinaryOptions().crowding)
    parser.add_argument("--max-time", type=float, default=300.0)
    arguments = parser.parse_args()
    bands = arguments.band + random_bands(arguments.truth, arguments.random, arguments.seed)
    print(HEADER)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for low, high in bands or STANDARD_BANDS:
            print(pool.submit(fit_band, arguments, low, high).result(), flush=True)


if __name__ == "__main__":
    main()
