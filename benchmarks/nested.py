"""CPU time for ln Z on Eryn's pulse tutorial: nested sampling here, and stock dynesty in bilby.

Both get the same compiled likelihood of four pulses. The error of ln Z falls as the square root of
the time spent, so each time is also scaled to an error of 0.1. Run `python -m benchmarks.nested`.
"""

import argparse
import tempfile
import time

import bilby
import numba
import numpy as np
from scipy import stats

import samplers
from benchmarks import pulses

COUNT = len(pulses.TRUTH)
COMMON_ERROR = 0.1
WALKS = {"rslice": {"sample": "rslice", "bound": "multi"}, "default": {}}
log_likelihood = numba.njit(pulses.log_likelihood)


class Pulses(bilby.Likelihood):
    limits = {f"{name}_{n}": ends for n in range(COUNT) for name, ends in pulses.LIMITS.items()}

    def log_likelihood(self, parameters=None):
        return log_likelihood(np.array([parameters[name] for name in self.limits]).reshape(-1, 3))


def stock_dynesty(seed, **options):
    priors = {name: bilby.core.prior.Uniform(*ends) for name, ends in Pulses.limits.items()}
    with tempfile.TemporaryDirectory() as folder:
        result = bilby.run_sampler(
            Pulses(),
            priors,
            sampler="dynesty",
            seed=seed,
            outdir=folder,
            save=False,
            check_point=False,
            print_progress=False,
            **options,
        )
    return result.log_evidence, result.log_evidence_err


def ours(seed, count, **settings):
    priors = {name: stats.uniform(low, high - low) for name, (low, high) in pulses.LIMITS.items()}
    model = samplers.Model(log_likelihood, {"pulses": samplers.Component(priors, count)})
    result = samplers.sample(
        model, method="nested", seed=seed, workers=1, progress=False, **settings
    )
    if not result.converged:
        raise SystemExit(f"no comparison: {result}")
    return result.log_evidence, result.log_evidence_error


def timed(label, function, *arguments, **options):
    started = time.process_time()
    value, error = function(*arguments, **options)
    seconds = time.process_time() - started
    scaled = seconds * (error / COMMON_ERROR) ** 2
    print(f"{label:<32}{value:9.2f} +- {error:.2f}{seconds:9.1f} s{scaled:12.1f} s", flush=True)
    return scaled


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nlive", type=int, default=100, help="stock dynesty's live points")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--walks", nargs="*", choices=WALKS, default=list(WALKS))
    parser.add_argument("--all-counts", action="store_true", help="also fit the count, here only")
    options = parser.parse_args()
    bilby.core.utils.logger.setLevel("ERROR")
    ours(0, 1, effective_samples=10)  # compiles
    print(f"{'':<32}{'ln Z':>17}{'CPU':>11}{f'at {COMMON_ERROR}':>14}")
    mine = timed("globalfit, 4 pulses", ours, options.seed, COUNT)
    for label in options.walks:
        stock = timed(
            f"dynesty ({label}), 4 pulses",
            stock_dynesty,
            options.seed,
            nlive=options.nlive,
            **WALKS[label],
        )
        print(f"    globalfit takes 1/{stock / mine:.0f} of that")
    if options.all_counts:
        timed("globalfit, 0 to 8 pulses", ours, options.seed, range(pulses.MOST_PULSES + 1))


if __name__ == "__main__":
    main()
