"""Noise, a signal and glitches, in any combination, as one model for the engine."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from globalfit.burst import projection, search
from globalfit.burst.detectors import AZIMUTH, COSINE, delay, direction
from globalfit.burst.evidence import anchored_evidence
from globalfit.burst.family import ANY_SKY, Family, render
from globalfit.burst.projection import NO_SKY, Wavelets
from globalfit.burst.search import Bins
from globalfit.burst.segment import Segment
from globalfit.burst.settings import BurstSettings
from globalfit.noise.estimate import periodogram, rough_spectrum
from globalfit.noise.model import NoiseModel
from globalfit.noise.rebuild import NoiseWorkspace, reset_noise
from globalfit.noise.whittle import clear_signals, set_log_likelihood
from globalfit.run_folder import digest
from samplers.compiled import hook
from samplers.evidence import Evidence, LadderDraws
from samplers.moves import with_effort
from samplers.replica import Replica
from samplers.structs import Struct, Vector
from samplers.target import Configuration, Floats, Gaussians, Kind, Target

_MOST_RUNGS = 48
_COLDEST_END = 0.4
_TYPICAL_SNR = 15.0
# A few knots far apart are better moved by whole jumps than by steps.
_KNOT_RATES = {"birth_or_death": 0.2, "regroup": 0.7, "coordinate_step": 0.1}
_EFFORT = {
    "edges": (3.0, 0.35, 0.35),
    "knots": (6.0, 0.07, 0.07),
    "lines": (10.0, 0.07, 0.07),
    "wavelets": (10.0, 0.7, 6.0),
    "glitch": (10.0, 0.7, 3.0),
    "sky": (5.0, 0.5, 5.0),
}
"""Factors on each kind's moves: for the cold rung, for the others, and for the hottest few, where
the evidence waits on the last wavelet to vanish and come back."""


class Workspace(Struct):
    noise: NoiseWorkspace
    families: list[Wavelets]
    any_sky: Vector
    first_observable: int


@hook
def reset(workspace: Workspace, replica: Replica, rng: np.random.Generator) -> float:
    whittle, observables = (
        workspace.noise.whittle,
        replica.observables[workspace.first_observable :],
    )
    reset_noise(workspace.noise, replica)
    clear_signals(whittle)
    channels, bins = whittle.weights.shape
    for index in range(len(workspace.families)):
        wavelets, sky = workspace.families[index], workspace.any_sky
        if wavelets.sky_kind != NO_SKY:
            sky = replica.values[replica.members[wavelets.sky_kind, 0]]
            source = direction(wavelets.network, sky[COSINE], sky[AZIMUTH])
            observables[1] = delay(wavelets.network, int(1), source)
            observables[2] = math.sin(2.0 * math.pi * sky[AZIMUTH])
        view = wavelets.views[wavelets.current]
        projection.rebuild(wavelets, view, replica, sky)
        projection.subtract(wavelets, view, view.strain, int(0), bins)
    set_log_likelihood(whittle, replica)
    power = 0.0
    for channel in range(channels):
        for index in range(bins):
            real = whittle.data_real[channel, index] - whittle.residual_real[channel, index]
            imag = whittle.data_imag[channel, index] - whittle.residual_imag[channel, index]
            power += whittle.weights[channel, index] * (real * real + imag * imag)
    if len(workspace.families):
        observables[0] = math.sqrt(power)
    return 0.0


def _with_effort(kind: Kind, snr: float) -> Kind:
    """The cold rung must give the posterior, the hot ones only an evidence, which needs less."""
    cold, hot, hottest = _EFFORT[kind.name.partition("_")[0]]
    if not kind.tempered:  # a faint transient has a short ladder, and so makes many more sweeps
        cold *= min(max(snr / _TYPICAL_SNR, 0.25), 1.0)
    if kind.name.startswith("knots"):
        kind = replace(kind, rates={**kind.rates, **_KNOT_RATES})
    return replace(with_effort(kind, cold), hot_effort=hot / cold, hottest_effort=hottest / hot)


class BurstTarget(Target):
    """A signal, if `signal`, and a glitch in each detector, if `glitches`, in the segment's noise.

    Every count is sampled uniformly from zero, because the empty state anchors the evidence;
    `prior_weights` turns that into the models' own priors. Nested sampling needs no anchor, and
    counts from one. `reference` is a rough spectrum, or the
    true one if `known_spectrum`.
    """

    needs_round_trips = False  # births and deaths cross between counts on every rung

    def __init__(
        self,
        segment: Segment,
        settings: BurstSettings,
        reference: Floats,
        *,
        signal: bool = False,
        glitches: bool = False,
        known_spectrum: bool = False,
        may_be_empty: bool = True,
    ) -> None:
        self.segment, self.settings, self.reset = segment, settings, reset
        self.has_signal, self.has_glitches = signal, glitches
        self.noise = NoiseModel(
            segment.frequency,
            segment.data,
            segment.duration,
            segment.detectors,
            rough_spectrum(segment.frequency, math.log(2) * reference),  # without its lines
            prior=settings.noise,
            fixed=reference if known_spectrum else None,
            first_bins=segment.first_indices,
            duty=segment.duty,
        )
        self.transients = search.find_transients(segment, settings, reference)
        powers = np.sum(segment.weights(reference) * np.abs(self.transients) ** 2, axis=1)
        self.families = []
        if signal:
            # The loudest detector best fixes times and phases, unless a glitch made it so.
            order = np.argsort(powers if glitches else -powers, kind="stable")
            order = np.roll(order, -np.argmax(powers[order] > 0))
            names = [segment.detectors[index] for index in order]
            self.families.append(Family(segment, settings, reference, names, is_signal=True))
        for name in segment.detectors if glitches else ():
            self.families.append(Family(segment, settings, reference, [name], is_signal=False))

        count_prior = np.r_[float(may_be_empty), np.ones(settings.priors.max_wavelets)]
        self.kinds, self.first_kinds = list(self.noise.kinds), []
        for family in self.families:
            self.first_kinds.append(len(self.kinds))
            self.kinds += family.kinds(count_prior, alone=len(self.families) == 1)
        self.kinds = [_with_effort(kind, math.sqrt(powers.sum())) for kind in self.kinds]
        self.observables = [*self.noise.observables, *["snr"] * bool(self.families)]
        if any(family.has_sky for family in self.families):
            self.observables += ["time_delay", "ring_position"]
        if settings.bayes_factors and self.families:
            self.max_rungs, self.hottest_beta = _MOST_RUNGS, self._vanishing_beta(powers.sum())

    def _vanishing_beta(self, squared_snr: float) -> float:
        """Where all the wavelets together gain less than a single one pays for its place."""
        duration, bandwidth = self.families[0].prior.widths[:2]
        return min(2 * (math.log1p(duration * bandwidth) + 4) / (squared_snr + 1), _COLDEST_END)

    def workspaces(self, slots: int) -> tuple[Struct, Sequence[Struct]]:
        noise, by_kind = self.noise.workspaces()
        by_kind, families = list(by_kind), []
        for family, kind in zip(self.families, self.first_kinds, strict=True):
            families.append(family.workspace(noise.whittle, kind))
            by_kind += [families[-1]] * (1 + family.has_sky)
        first = len(self.noise.observables)
        workspace = Workspace(
            noise=noise, families=families, any_sky=ANY_SKY, first_observable=first
        )
        return workspace, by_kind

    def physical(self, kind: int, unit: Floats) -> Floats:
        if kind < len(self.noise.kinds):
            return self.noise.physical(kind, unit)
        if kind in self.first_kinds:
            return self.families[self.first_kinds.index(kind)].physical(unit)
        return self.families[0].physical_sky(unit)

    def waveforms(self, states: Sequence[Configuration], index: int) -> Iterator[Bins]:
        """For each state, the strain [detector, bin] of one of the `families`."""
        family, kind = self.families[index], self.first_kinds[index]
        workspace = family.workspace()
        for state in states:
            sky = state[kind + 1][0] if family.has_sky else ANY_SKY
            yield render(workspace, np.array(state[kind]), np.array(sky))

    def residual(self, state: Configuration) -> Bins:
        seen = [next(self.waveforms([state], index)) for index in range(len(self.families))]
        return self.segment.data - sum(seen)

    def _power(self, residual: Bins) -> Floats:
        return periodogram(residual, self.segment.duration, self.segment.duty)

    def start(self, rng: np.random.Generator) -> Configuration:
        residual, parts = self.segment.data, []
        for family in self.families:
            wavelets, sky = search.first_fit(family, residual, rng)
            residual = residual - render(family.workspace(), wavelets, sky)
            parts += [wavelets, sky[None]] if family.has_sky else [wavelets]
        return [*self.noise.start(self._power(residual), rng), *parts]

    def suggest(
        self, states: Sequence[Configuration], warm_up_round: int, rng: np.random.Generator
    ) -> Mapping[str, Gaussians]:
        state = states[warm_up_round % len(states)]
        residual = self.residual(state)
        suggestions = dict(self.noise.suggest(self._power(residual)))
        for family, kind in zip(self.families, self.first_kinds, strict=True):
            streams = [family.single_stream(self.segment.data, at) for at in family.channels]
            sky = state[kind + 1][0] if family.has_sky else ANY_SKY
            streams.append(family.coherent_stream(residual, sky))
            suggestions[family.name] = search.suggest_births(family, streams, rng)
        return suggestions

    def prior_weights(self, counts: NDArray[np.int64]) -> Floats:
        """For `counts` [..., kind]: the prior over the sampled one, up to a constant.

        A signal has at least one wavelet, and a detector has a glitch with its own probability.
        """
        priors = self.settings.priors
        no_glitch = priors.max_wavelets * (1 / priors.glitch_probability - 1)
        when_empty = [0.0 if family.is_signal else no_glitch for family in self.families]
        return np.prod(np.where(counts[..., self.first_kinds] > 0, 1.0, when_empty), axis=-1)

    def fingerprint(self) -> str:
        return digest(self.segment.data, self.noise.reference) + repr(self.settings)

    def evidence(self, draws: LadderDraws) -> Evidence | None:
        """ln B against noise, where a model with glitches must have at least one."""
        if self.max_rungs == 1 or self.kinds[self.first_kinds[0]].fewest:
            return None
        present, cold = draws.counts[..., self.first_kinds] > 0, draws.counts[:, :, 0]
        weights, most = self.prior_weights(cold), self.settings.priors.max_wavelets
        total = float(most) ** self.has_signal
        if self.has_glitches:
            weights = weights * present[:, :, 0, int(self.has_signal) :].any(axis=-1)
            detectors, chance = len(self.segment.detectors), self.settings.priors.glitch_probability
            total *= (most / chance) ** detectors * (1 - (1 - chance) ** detectors)
        return anchored_evidence(draws, present.sum(axis=-1) == 0, weights / total)
