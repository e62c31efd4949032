"""CPU time of making a catalogue from 4000 draws of 100 binaries: python benchmarks/catalog.py"""

import resource
import time

import numpy as np

from globalfit.lisa import simulate
from globalfit.lisa.catalog import make_catalog
from globalfit.lisa.tables import PARAMETER_NAMES

CHAINS, DRAWS, SOURCES, STRAYS = 4, 1000, 90, 10
FMIN, FMAX = 4.0e-3, 4.1e-3
LOWEST = np.array([FMIN, 0, 1e-23, -1.2, 0, 0.3, 0, 0])
HIGHEST = np.array([FMAX, 3e-16, 6e-23, 1.2, 2 * np.pi, 2.8, np.pi, 2 * np.pi])
WIDTHS = np.array([1e-9, 3e-17, 1e-24, 0.02, 0.01, 0.05, 0.05, 0.1])


def main() -> None:
    rng = np.random.default_rng(0)
    truth = rng.uniform(LOWEST, HIGHEST, (SOURCES, 8))
    simulation = simulate(dict(zip(PARAMETER_NAMES, truth.T, strict=True)), fmin=FMIN, fmax=FMAX)
    sources = truth + WIDTHS * rng.standard_normal((CHAINS, DRAWS, SOURCES, 8))
    # Faint binaries that no other draw repeats.
    strays = rng.uniform(LOWEST, HIGHEST, (CHAINS, DRAWS, STRAYS, 8))
    strays[..., 2] /= 10
    binaries, log_likelihood = np.concatenate([sources, strays], 2), rng.random((CHAINS, DRAWS))

    started = time.process_time()
    catalog = make_catalog(binaries, log_likelihood, simulation.data, simulation.psd, FMIN, FMAX)
    seconds = time.process_time() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    rows = catalog.table["snr"].size
    print(f"{rows} rows for {SOURCES} sources in {seconds:.1f} CPU-s; peak {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
