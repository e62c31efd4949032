"""A bilby model of fixed dimension, a damped oscillation, sampled by the globalfit plug-in."""

import tempfile

import bilby
import numpy as np
from bilby.core.prior import LogUniform, Uniform


def ringing(time, amplitude, frequency, lifetime, phase):
    return amplitude * np.exp(-time / lifetime) * np.cos(2 * np.pi * frequency * time + phase)


truth = {"amplitude": 3.0, "frequency": 4.0, "lifetime": 0.5, "phase": 0.2}
time = np.linspace(0, 2, 200)
data = ringing(time, **truth) + np.random.default_rng(1).standard_normal(time.size)

priors = {
    "amplitude": Uniform(0, 10),
    "frequency": Uniform(1, 10),
    "lifetime": LogUniform(0.1, 2),
    "phase": Uniform(0, 2 * np.pi, boundary="periodic"),
}
likelihood = bilby.likelihood.GaussianLikelihood(time, data, ringing, sigma=1.0)

with tempfile.TemporaryDirectory() as folder:
    # Add method="nested" for nested sampling in place of the tempered chains.
    result = bilby.run_sampler(likelihood, priors, sampler="globalfit", seed=1, outdir=folder)

print(result.posterior[list(truth)].describe())
print(f"ln Z = {result.log_evidence:.2f} +- {result.log_evidence_err:.2f}")
assert result.meta_data["globalfit"]["converged"]
