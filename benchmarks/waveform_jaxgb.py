"""jaxgb's side of waveform.py: reads template lengths, and prints likelihoods per CPU-second."""

import functools
import sys
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxgb.jaxgb import JaxGB
from lisaorbits import EqualArmlengthOrbits

DURATION, FREQUENCY, BINS = 31_457_280.0, 2e-3, 2048
BATCHES = (100, 1000)


@functools.cache
def compiled_likelihood(size: int) -> Callable[[jax.Array], jax.Array]:
    generator = JaxGB(EqualArmlengthOrbits(), t_obs=DURATION, n=size)
    data = jnp.asarray(1e-18 * np.random.default_rng(0).normal(size=(2, BINS, 2)) @ [1, 1j])
    weights, first_bin = jnp.full((2, BINS), 1e35), round(FREQUENCY * DURATION) - BINS // 2

    @jax.jit
    def likelihood(binaries: jax.Array) -> jax.Array:
        signal = jnp.stack(generator.get_tdi(binaries, tdi_combination="AET")[:2])
        bins = generator.get_kmin(binaries[:, 0]).reshape(-1, 1) - first_bin + jnp.arange(size)
        gain = weights[:, bins] * (signal.conj() * (data[:, bins] - signal / 2)).real
        return gain.sum(axis=(0, 2))

    return likelihood


def rate(size: int, batch: int) -> float:
    low = [FREQUENCY - 1e-5, 0, 1e-23, 0, -1.5, 0, 0, 0]
    high = [FREQUENCY + 1e-5, 1e-16, 1e-22, 6.28, 1.5, 3.14, 3.14, 6.28]
    binaries = jnp.asarray(np.random.default_rng(1).uniform(low, high, (batch, 8)))
    likelihood = compiled_likelihood(size)
    assert jnp.isfinite(likelihood(binaries)).all()
    started, calls = time.process_time(), 0
    while time.process_time() < started + 0.15:
        likelihood(binaries).block_until_ready()
        calls += batch
    return calls / (time.process_time() - started)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for line in sys.stdin:
        print(max(rate(int(line), batch) for batch in BATCHES), flush=True)
