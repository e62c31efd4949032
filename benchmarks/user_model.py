"""Effective samples per CPU-second on Eryn's pulse tutorial, beside Eryn itself.

    python benchmarks/user_model.py --eryn PYTHON

PYTHON is an interpreter that has Eryn. Both sides run on one core, one after the other, with
warm-up counted and imports and compilation left out. The figure is the lower of the count's and
ln L's. For both, it is the variance of the draws over the squared error of their mean, from
independent chains. Eryn's walkers trade places at every swap, so its chains are whole ensembles.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
from pulses import DATA, LIMITS, MOST_PULSES, SIGMA, TIMES, log_likelihood
from scipy import stats

import samplers
from samplers.diagnostics import error_of_mean
from samplers.vector_math import exp

ERYN_STEPS = 2000
PULSE = samplers.Component(
    {name: stats.uniform(low, high - low) for name, (low, high) in LIMITS.items()},
    range(MOST_PULSES + 1),
)


@numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")
def looped_log_likelihood(pulses: np.ndarray) -> float:
    """The same function as one writes it for numba: loops, and an exponential that vectorises."""
    residual, total = DATA.copy(), 0.0
    for row in range(len(pulses)):
        amplitude, centre, sharpness = pulses[row, 0], pulses[row, 1], 0.5 / pulses[row, 2] ** 2
        for index in range(TIMES.size):
            residual[index] -= amplitude * exp(-sharpness * (TIMES[index] - centre) ** 2)
    for index in range(TIMES.size):
        total += residual[index] ** 2
    return -0.5 * total / SIGMA**2


def effective_samples(*traces: np.ndarray) -> float:
    """The fewest among traces [chain, walker, draw]."""
    return min(trace.var() / error_of_mean(trace.mean(axis=1)) ** 2 for trace in traces)


def describe(label: str, rate: float, baseline: float, counts: np.ndarray, note: str) -> None:
    shares = np.bincount(counts.ravel(), minlength=7)[3:7] / counts.size
    row = f"{label:34}{rate:8.1f}{rate / baseline:8.1f}   {np.array2string(shares, precision=3)}"
    print(f"{row}  {note}", flush=True)


def run_eryn(python: str, seeds: int) -> float:
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(seeds):
            script, output = Path(__file__).with_name("pulses_eryn.py"), f"{folder}/{seed}.npz"
            subprocess.run([python, script, str(seed), str(ERYN_STEPS), output], check=True)
            runs.append(dict(np.load(output)))
    counts, values, seconds = (np.array([run[key] for run in runs]) for key in runs[0])
    rate = effective_samples(counts, values) / seconds.sum()
    describe("Eryn", rate, rate, counts, f"{seconds.sum():.0f} CPU-s")
    return rate


def run_ours(label: str, likelihood: object, seeds: int, baseline: float) -> None:
    model = samplers.Model(likelihood, {"pulse": PULSE})
    samplers.sample(samplers.Model(likelihood, {"pulse": samplers.Component(PULSE.priors, 1)}))
    sizes, seconds, counts = [], [], []
    for seed in range(seeds):
        started = time.process_time()
        result = samplers.sample(model, seed=seed, workers=1, progress=False)
        seconds.append(time.process_time() - started)
        count = result.kind("pulse").counts
        sizes.append(effective_samples(count[:, None] * 1.0, result.log_likelihood[:, None]))
        counts.append(count.ravel())
    rates = np.divide(sizes, seconds)
    note = f"{sum(seconds):.0f} CPU-s; seeds from {rates.min():.0f} to {rates.max():.0f}"
    describe(label, sum(sizes) / sum(seconds), baseline, np.concatenate(counts), note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eryn", required=True, metavar="PYTHON")
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    rows = np.random.default_rng(0).uniform(*np.transpose(list(LIMITS.values())), (4, 3))
    assert np.isclose(looped_log_likelihood(rows), log_likelihood(rows), rtol=1e-12)
    print(f"{'':34}{'ESS/s':>8}{'ratio':>8}   P(3 to 6 pulses)")
    baseline = run_eryn(options.eryn, options.seeds)
    run_ours("numba, written as loops", looped_log_likelihood, options.seeds, baseline)
    run_ours(
        "numba.njit on the NumPy function", numba.njit(log_likelihood), options.seeds, baseline
    )
    run_ours("the NumPy function", log_likelihood, options.seeds, baseline)


if __name__ == "__main__":
    main()
