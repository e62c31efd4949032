"""Sampling each model of a segment, and the Bayes factors between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np

from globalfit.burst.evidence import any_glitch
from globalfit.burst.search import clean_spectrum, find_transients
from globalfit.burst.segment import Segment
from globalfit.burst.settings import MODELS, BurstSettings
from globalfit.burst.target import BurstTarget
from samplers import engine
from samplers.diagnostics import Diagnostics
from samplers.evidence import Evidence
from samplers.result import Result
from samplers.settings import Settings
from samplers.target import Configuration, Floats

LOUD_SNR = 60.0
"""Above this the noise model would swallow the transient by raising its spectrum, along a path
too long for a ladder. The Bayes factors then hold the spectrum at that of a cleaning run, and
their tolerance grows with the SNR."""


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

    @property
    def posterior(self) -> Result:
        """The result under the model's own prior."""
        return self.result.resampled(self.weights)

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
        return [
            name
            for name in dict.fromkeys(run.model for run in self.runs.values())
            if name in MODELS
        ]

    def of(self, model: str) -> list[Sampled]:
        return [run for run in self.runs.values() if run.model == model]

    def spectra(self, model: str, count: int) -> Floats:
        """[draw, detector, bin]. Below a detector's cutoff its spectrum is held constant."""
        spectra = np.empty((count, *self.segment.data.shape))
        for run in self.of("cleaning") or self.of(model):
            channels, first = self.place_of(run)
            spectra[:, channels, first:] = run.target.noise.spectra(run.states(count))
        for channel, first in enumerate(self.segment.first_indices):
            spectra[:, channel, :first] = spectra[:, channel, first, None]
        return spectra

    def place_of(self, run: Sampled) -> tuple[list[int], int]:
        """The detectors that a run covers, and its first bin, within the whole segment."""
        whole, part = self.segment, run.target.segment
        return list(map(whole.detectors.index, part.detectors)), whole.bins.size - part.bins.size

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
        results = {name: run.posterior for name, run in self.runs.items()}
        first = next(iter(results.values()))
        ess: dict[str, float] = {}
        r_hat: dict[str, float] = {}
        shortfalls = []
        for name, result in results.items():
            prefix = "" if result is first else f"{name}."
            ess |= {prefix + quantity: value for quantity, value in result.ess.items()}
            r_hat |= {prefix + quantity: value for quantity, value in result.r_hat.items()}
            shortfalls += [f"{name}: {shortfall}" for shortfall in result.shortfalls]
        totals = {
            f"n_{noun}": np.sum(counts, axis=0)
            for noun in ("knots", "lines")
            if (counts := [kind.counts for n, kind in first.components.items() if noun in n])
        }
        return replace(
            first,
            observables=first.observables | totals,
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

    The first run saves to `checkpoint`, and the others beside it. All share `settings.max_time`.
    """
    model, settings, started = model or BurstSettings(), settings or Settings(), monotonic()
    runs: dict[str, Sampled] = {}

    def sample(name: str, target: BurstTarget, is_last: bool) -> None:
        def report(state: engine.Progress) -> None:
            if progress:
                progress(state._replace(stage=f"{name.replace('_', ' in ')}: {state.stage}"))

        # Each run has its own streams, so that the errors of the Bayes factors are independent.
        seed = np.random.SeedSequence([settings.seed, *name.encode()]).generate_state(1).item()
        time_left = settings.max_time and max(started + settings.max_time - monotonic(), 1e-3)
        own = replace(
            settings,
            seed=seed,
            max_time=time_left and time_left / (1 if is_last else 1.5),
            evidence_error=settings.evidence_error * max(snr / LOUD_SNR, 1),
        )
        path = checkpoint and checkpoint.with_name(checkpoint.name + f"_{name}" * bool(runs))
        cleanings = [run.result for run in runs.values() if run.model == "cleaning"]
        if not (name.startswith("cleaning") or all(each.converged for each in cleanings)):
            path = None  # a resumed fit will have a better spectrum, and must start this run afresh
        result = engine.run(target, own, checkpoint=path, progress=report)
        runs[name] = Sampled(name.partition("_")[0], target, result)

    reference, known = clean_spectrum(segment, model) if psd is None else psd, psd is not None
    transients = find_transients(segment, model, reference)
    snr = np.sqrt(np.sum(segment.weights(reference) * np.abs(transients) ** 2))
    if snr > LOUD_SNR and not known and model.bayes_factors and set(model.models) != {"noise"}:
        untempered = replace(model, models=("glitch",), bayes_factors=False)
        for name, target in make_targets(segment, untempered, reference).items():
            sample(name.replace("glitch", "cleaning"), target, is_last=False)
        reference, known = (
            np.median(BurstFit(segment, model, runs).spectra("cleaning", 200), 0),
            True,
        )
    targets = make_targets(segment, model, reference, known, settings.method != "nested")
    for number, (name, target) in enumerate(targets.items(), 1):
        sample(name, target, is_last=number == len(targets))
    return BurstFit(segment, model, {name: runs[name] for name in targets} | runs)


def make_targets(
    segment: Segment,
    model: BurstSettings,
    reference: Floats,
    known_spectrum: bool = False,
    may_be_empty: bool = True,
) -> dict[str, BurstTarget]:
    target = partial(BurstTarget, known_spectrum=known_spectrum, may_be_empty=may_be_empty)
    targets: dict[str, BurstTarget] = {}
    for name in ("joint", "signal"):
        if name in model.models:
            targets[name] = target(segment, model, reference, signal=True, glitches=name == "joint")
    for index, first in enumerate(segment.first_indices if "glitch" in model.models else ()):
        part, its_reference = segment.only(index), reference[index, None, first:]
        targets[f"glitch_{part.detectors[0]}"] = target(part, model, its_reference, glitches=True)
    return targets or {"noise": target(segment, model, reference)}
