"""Eryn's side of user_model.py: `pulses_eryn.py SEED STEPS OUT.npz`, at its tutorial's settings."""

import sys
import time

import numpy as np
from eryn.ensemble import EnsembleSampler
from eryn.moves import GaussianMove
from eryn.prior import uniform_dist
from eryn.state import State
from pulses import LIMITS, MOST_PULSES, TRUTH, log_likelihood

TEMPERATURES, WALKERS = 8, 20


def main(seed: int, steps: int, output: str) -> None:
    np.random.seed(seed)
    started = time.process_time()
    # As in the tutorial, Eryn starts on the true pulses.
    start = np.zeros((TEMPERATURES, WALKERS, MOST_PULSES, 3))
    start[:, :, : len(TRUTH)] = np.random.normal(TRUTH, 0.01, (TEMPERATURES, WALKERS, *TRUTH.shape))
    sampler = EnsembleSampler(
        WALKERS,
        {"pulse": 3},
        log_likelihood,
        {"pulse": {index: uniform_dist(*limits) for index, limits in enumerate(LIMITS.values())}},
        tempering_kwargs={"ntemps": TEMPERATURES},
        branch_names=["pulse"],
        nleaves_max={"pulse": MOST_PULSES},
        nleaves_min={"pulse": 0},
        moves=GaussianMove({"pulse": 1e-5 * np.eye(3)}),
        rj_moves=True,
        fill_zero_leaves_val=log_likelihood(np.empty((0, 3))),
    )
    state = State({"pulse": start}, inds={"pulse": start[..., 0] > 0})
    sampler.run_mcmc(state, steps, burn=steps // 2, progress=False)
    np.savez(
        output,
        count=sampler.get_nleaves()["pulse"][:, 0].T,
        log_likelihood=sampler.get_log_like()[:, 0].T,
        seconds=time.process_time() - started,
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
