"""How much sampling the noise level widens a signal's posterior.

Robson & Cornish's eqs 25 to 27, 33 and 34. The signals are linear, so that the noise is the only
cause of any widening: a cubic, and a binary's nine derivatives. The sampler draws all parameters.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numba
import numpy as np
from scipy import stats

import samplers
from globalfit import theory
from globalfit.lisa.instrument import YEAR
from globalfit.report.figures import BLUE, ORANGE, panels
from globalfit.theory.binaries import Binaries, to_coordinates
from studies import Check
from studies._binaries import isotropic_rows
from studies._estimates import Trials, converged_check, mean_check, repeat

FREQUENCY = 3e-3
# The likelihood is compiled once with this many draws of the noise in it, and each run picks one.
DATA_SETS = 20_000


@dataclass(frozen=True)
class Case:
    """`design` [sample, parameter] is orthonormal, and equal runs of samples share a level."""

    label: str
    design: np.ndarray
    prior: Literal["jeffreys", "flat"]
    printed: float
    levels: int = 1
    printed_margin: float = 0.0

    @property
    def basis(self) -> np.ndarray:
        return np.repeat(np.eye(self.levels), len(self.design) // self.levels, axis=1)

    @property
    def fisher(self) -> theory.Fisher:
        return theory.Fisher(self.design.T, theory.Noise(np.ones(len(self.design))))

    @property
    def predicted(self) -> float:
        samples, dimension = (size // self.levels for size in self.design.shape)
        one_level = theory.level_inflation(samples, dimension, self.prior)
        if self.levels == 1:
            return one_level
        # A flat prior raises each level as it would if that level stood alone.
        raised = one_level / theory.level_inflation(samples, dimension)
        return raised * theory.noise_inflation(self.fisher, self.basis).posterior.mean()


def binary_design(years: int, channels: int) -> np.ndarray:
    """A binary's derivatives over the 0.6 microhertz that the paper gives it, bin by bin."""
    duration, bins = years * YEAR, 19 * years
    rows = isotropic_rows(FREQUENCY, np.random.default_rng(1))
    rows[0, 3] = 0.3
    model = Binaries(duration, round(FREQUENCY * duration) - bins // 2, bins, dimension=9)
    gradients = model.gradients(to_coordinates(rows, duration))[:, :channels]
    return np.linalg.qr(gradients.transpose(0, 2, 1).reshape(9, -1).copy().view(float).T)[0]


def cases() -> dict[str, Case]:
    cubic = np.linalg.qr(np.vander(np.linspace(-1, 1, 20), 4))[0]
    one, two, long = binary_design(1, 1), binary_design(1, 2), binary_design(4, 1)
    four = Case("", long, "jeffreys", 1, levels=4)
    hessian = theory.noise_inflation(four.fisher, four.basis).hessian.mean()
    # The paper quotes eq 34 to the nearest per cent.
    flat = partial(Case, prior="flat", printed_margin=0.005)
    return {
        "jeffreys": Case("Eq 27: N = 20, D = 4, Jeffreys prior", cubic, "jeffreys", 1 + 2 / 20),
        "flat": Case("Eq 27: N = 20, D = 4, flat prior", cubic, "flat", 1 + 2 / 20),
        "four": Case(
            "Eqs 33, 61: 76 bins, four levels, Jeffreys prior", long, "jeffreys", 2 * hessian - 1, 4
        ),
        "year": flat("Eq 34: 19 bins, one channel, flat prior", one, printed=1.10),
        "channels": flat("Eq 34: 19 bins, two channels, flat prior", two, printed=1.10),
        "years": flat("Eq 34: 76 bins, one channel, flat prior", long, printed=1.03),
        "limit": flat("Eq 34: 76 bins, four levels, flat prior", long, printed=1.03, levels=4),
    }


def sampling_trial(case: Case, effective_samples: int) -> Callable[[Any], dict[str, Any]]:
    design, levels, (samples, dimension) = case.design.copy(), case.levels, case.design.shape
    data_sets = np.random.default_rng(samples).standard_normal((DATA_SETS, samples))
    each = samples // levels
    # The levels are sampled log-uniformly; one more power of each makes the prior flat.
    power = each / 2 - (case.prior == "flat")

    @numba.njit(fastmath=True)
    def log_likelihood(parameters: np.ndarray) -> float:
        total, chosen = 0.0, int(parameters[-1])
        for level in range(levels):
            squares = 0.0
            for sample in range(level * each, (level + 1) * each):
                residual = data_sets[chosen, sample]
                for index in range(dimension):
                    residual -= design[sample, index] * parameters[index]
                squares += residual * residual
            variance = parameters[dimension + level]
            total -= squares / (2 * variance) + power * np.log(variance)
        return total

    priors = {f"signal{index}": stats.uniform(-15, 30) for index in range(dimension)}
    priors |= {f"variance{index}": stats.loguniform(0.02, 50) for index in range(levels)}

    def trial(rng: np.random.Generator) -> dict[str, Any]:
        chosen = int(rng.integers(DATA_SETS))
        model = samplers.Model(log_likelihood, parameters={**priors, "data_set": chosen})
        result = samplers.sample(
            model,
            seed=chosen,
            workers=1,
            tempering=False,
            progress=False,
            effective_samples=effective_samples,
        )
        # Correlated draws understate a variance by one part in the effective sample size.
        names = list(priors)[:dimension]
        variance = np.mean([result.parameters[n].var() / (1 - 1 / result.ess[n]) for n in names])
        # The residual's variance has mean one and is independent of the ratio below, whose mean is
        # therefore that of the posterior's variance, with far less scatter.
        residual_variance = np.linalg.lstsq(design, data_sets[chosen])[1][0] / (samples - dimension)
        return {"inflation": variance / residual_variance, "converged": result.converged}

    return trial


def scatter_check(output: Path, case: Case, count: int) -> tuple[Check, Trials]:
    fisher = case.fisher
    noise, start = fisher.noise, np.ones(case.design.shape[1])

    def trial(rng: np.random.Generator) -> dict[str, Any]:
        data = noise.draw(rng)
        known, fitted = (
            theory.maximum_likelihood(
                lambda point: case.design @ point,
                start,
                data,
                noise,
                basis=basis,
                gradients=lambda _: case.design.T,
            )
            for basis in (None, case.basis)
        )
        # The change from fitting the levels is independent of the error when they are known.
        excess = np.mean((fitted.parameters - known.parameters) ** 2)
        return {"inflation": 1 + excess, "converged": known.converged and fitted.converged}

    fits = repeat(output, "scatter", trial, count)
    inflation = theory.noise_inflation(fisher, case.basis)
    quantity = "Eq 33: scatter of the best fit, 76 bins, four levels"
    return mean_check(quantity, fits["inflation"], inflation.scatter.mean()), fits


def run(output: Path, quick: bool) -> list[Check]:
    every, checks, trials = cases(), [], []
    for name in ("flat", "four") if quick else every:
        case = every[name]
        # With one level every draw of the noise gives the same ratio, so few long runs are best.
        runs, effective_samples = (20, 1500) if case.levels == 1 else (150, 300)
        if quick:
            runs, effective_samples = 5, 300
        trials.append(repeat(output, name, sampling_trial(case, effective_samples), runs))
        printed = case.printed, case.printed_margin
        checks.append(mean_check(case.label, trials[-1]["inflation"], case.predicted, *printed))
    draw_figure(output, checks)
    scatter, fits = scatter_check(output, every["four"], 100 if quick else 1000)
    four = next(check for check in checks if check.quantity == every["four"].label)
    both = replace(
        four,
        quantity="Eq 33: the two excesses added, against the equation with its 2 removed",
        predicted=four.predicted + scatter.predicted - 1,
        measured=four.measured + scatter.measured - 1,
        error=math.hypot(four.error, scatter.error),
    )
    return [*checks, scatter, both, converged_check("runs", *trials), converged_check("fits", fits)]


def draw_figure(output: Path, checks: list[Check]) -> None:
    figure, (panel,) = panels(height=3.0)
    names = [check.quantity for check in checks]
    measured, errors = np.array([(check.measured, check.error) for check in checks]).T
    panel.plot(
        np.array([check.printed for check in checks]), names, "x", color=BLUE, label="printed"
    )
    panel.plot(
        [check.predicted for check in checks], names, "|", ms=16, color=ORANGE, label="predicted"
    )
    panel.errorbar(measured, names, xerr=errors, fmt=".", color="black", label="posteriors")
    panel.set(xlabel="Posterior variance over the Fisher one")
    panel.invert_yaxis()
    panel.legend(frameon=False, fontsize="small", loc="lower right")
    figure.savefig(output / "eq27_inflation.png")
