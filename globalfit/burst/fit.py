"""Sampling each model of a segment, and the Bayes factors between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

import numpy as np

from globalfit.burst.evidence import any_glitch
from globalfit.burst.search import clean_spectrum
from globalfit.burst.segment import Segment
from globalfit.burst.settings import BurstSettings
from globalfit.burst.target import BurstTarget
from samplers import engine
from samplers.diagnostics import Diagnostics
from samplers.evidence import Evidence
from samplers.result import Result
from samplers.settings import Settings
from samplers.target import Configuration, Floats


@dataclass(frozen=True)
class Sampled:
    """One run of the engine."""

    model: str
    target: BurstTarget
    result: Result

    @property
    def weights(self) -> Floats:
        """[chain, draw]: what makes the draws those of the model's own prior."""
        counts = np.stack([kind.counts for kind in self.result.components.values()], axis=-1)
        weights = self.target.prior_weights(counts)
        return weights if weights.any() else np.ones(weights.shape)

    def states(self, count: int) -> list[Configuration]:
        """Equal-weight draws, evenly spaced through the chains."""
        weights = self.weights
        chosen = np.searchsorted(
            np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum()
        )
        return [self.result.configuration(*divmod(index, weights.shape[1])) for index in chosen]


@dataclass(frozen=True)
class BurstFit:
    """Given the spectrum the detectors' glitches are independent, so each has a run of its own."""

    segment: Segment
    settings: BurstSettings
    runs: dict[str, Sampled]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(run.model for run in self.runs.values()))

    def of(self, model: str) -> list[Sampled]:
        return [run for run in self.runs.values() if run.model == model]

    @property
    def evidences(self) -> dict[str, Evidence]:
        """ln B against noise of each model that was run, or nothing if none was wanted."""
        if not self.settings.bayes_factors or self.models == ["noise"]:
            return {}
        found, unmeasured = {}, Evidence(np.nan, np.inf, (np.nan,))
        for model in self.models:
            parts = [run.result.evidence for run in self.of(model)]
            measured = [part for part in parts if part and np.isfinite(part.value)]
            if len(measured) < len(parts):
                found[model] = unmeasured
            elif model == "glitch":
                found[model] = any_glitch(measured, self.settings.priors.glitch_probability)
            else:
                found[model] = measured[0]
        return found | {"noise": Evidence(0.0, 0.0, ())}

    @property
    def result(self) -> Result:
        """The first run's draws, with the diagnostics and cost of all the runs."""
        results = {name: run.result for name, run in self.runs.items()}
        first = next(iter(results.values()))
        ess, r_hat, shortfalls = {}, {}, []
        for name, result in results.items():
            prefix = "" if result is first else f"{name}."
            ess |= {prefix + quantity: value for quantity, value in result.ess.items()}
            r_hat |= {prefix + quantity: value for quantity, value in result.r_hat.items()}
            shortfalls += [f"{name}: {shortfall}" for shortfall in result.shortfalls]
        return replace(
            first,
            diagnostics=Diagnostics(ess, r_hat, tuple(shortfalls)),
            likelihood_calls=sum(result.likelihood_calls for result in results.values()),
            cpu_seconds=sum(result.cpu_seconds for result in results.values()),
            wall_seconds=sum(result.wall_seconds for result in results.values()),
        )


def fit_burst(
    segment: Segment,
    model: BurstSettings | None = None,
    settings: Settings | None = None,
    *,
    psd: Floats | None = None,
    checkpoint: Path | None = None,
    progress: Callable[[engine.Progress], None] | None = None,
) -> BurstFit:
    """Fit the chosen models. `psd` [detector, bin] replaces the sampled spectrum.

    The first run saves to `checkpoint`, and the others beside it. `settings.max_time` is shared among the runs.
    """
    model, settings, started = model or BurstSettings(), settings or Settings(), monotonic()
    targets, runs = _targets(segment, model, psd, settings.method), {}
    for done, (name, target) in enumerate(targets.items()):
        # Each run has its own streams, so that the errors of the Bayes factors are independent.
        seed = np.random.SeedSequence([settings.seed, *name.encode()]).generate_state(1).item()
        time_left = settings.max_time and max(started + settings.max_time - monotonic(), 1e-3)
        share = 1 if done == len(targets) - 1 else 0.5

        def report(state: engine.Progress, name: str = name) -> None:
            if progress:
                progress(state._replace(stage=f"{name.replace('_', ' in ')}: {state.stage}"))

        result = engine.run(
            target,
            replace(settings, seed=seed, max_time=time_left and share * time_left),
            checkpoint=checkpoint
            and checkpoint.with_name(checkpoint.name + f"_{name}" * bool(done)),
            progress=report,
        )
        runs[name] = Sampled(name.partition("_")[0], target, result)
    return BurstFit(segment, model, runs)


def _targets(
    segment: Segment, model: BurstSettings, psd: Floats | None, method: str = "rjmcmc"
) -> dict[str, BurstTarget]:
    reference = clean_spectrum(segment, model) if psd is None else psd

    def target(part: Segment, spectrum: Floats, signal: bool, glitches: bool) -> BurstTarget:
        return BurstTarget(
            part,
            model,
            spectrum,
            signal=signal,
            glitches=glitches,
            known_spectrum=psd is not None,
            may_be_empty=method != "nested",
        )

    targets = {}
    for name in ("joint", "signal"):
        if name in model.models:
            targets[name] = target(segment, reference, True, name == "joint")
    for index, first in enumerate(segment.first_indices if "glitch" in model.models else ()):
        name = f"glitch_{segment.detectors[index]}"
        targets[name] = target(segment.only(index), reference[index, None, first:], False, True)
    return targets or {"noise": target(segment, reference, False, False)}
