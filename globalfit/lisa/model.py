"""A band of galactic binaries and its noise, as the engine's target."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from globalfit.lisa import kind
from globalfit.lisa.data import CHANNELS
from globalfit.lisa.moves import MOVES, RATES
from globalfit.lisa.options import BinaryOptions, expected_binaries
from globalfit.lisa.prior import (
    LATITUDE,
    LONGITUDE,
    PARAMETERS,
    SHAPE_DIMENSION,
    make_prior,
    physical_rows,
    shape_of,
)
from globalfit.lisa.repair import adopt_clearly_better
from globalfit.lisa.search import Search
from globalfit.lisa.sky import draw_sky
from globalfit.lisa.suggestions import likely_births, rivals
from globalfit.lisa.survey import Window, find_binaries, smooth_spectrum
from globalfit.noise.estimate import periodogram
from globalfit.noise.model import NoiseModel
from globalfit.noise.prior import NoisePrior
from globalfit.noise.rebuild import NoiseWorkspace, reset_noise
from globalfit.noise.whittle import clear_signals, set_log_likelihood
from samplers.compiled import hook
from samplers.moves import with_effort
from samplers.replica import Replica
from samplers.structs import Struct
from samplers.target import Configuration, Floats, Gaussians, Kind, Target

KIND_NAME = "binaries_with_padding"
# Closer knots let the spectrum trade bumps with a handful of faint binaries, and slowly.
_NOISE_PRIOR = NoisePrior(knot_spacing=256)
_CROWDED, _BINARIES_PER_NOISE_EFFORT = 50, 8


class BandWorkspace(Struct):
    noise: NoiseWorkspace
    binaries: kind.BinaryWorkspace
    # The binaries that start between these bins are the ones asked for.
    start: float
    stop: float


@hook
def reset(workspace: BandWorkspace, replica: Replica, rng: np.random.Generator) -> float:
    whittle, last = workspace.noise.whittle, replica.counts.size - 1
    reset_noise(workspace.noise, replica)
    clear_signals(whittle)
    kind.subtract_binaries(workspace.binaries, replica, last)
    set_log_likelihood(whittle, replica)
    wanted = 0
    for index in range(replica.counts[last]):
        shape = shape_of(
            workspace.binaries.bench.prior, replica.values[replica.members[last, index]]
        )
        wanted += workspace.start <= shape.centre - shape.drift / 2 < workspace.stop
    replica.observables[replica.observables.size - 1] = wanted
    return 0.0


class BandTarget(Target):
    """The noise's kinds, then the binaries. With `fixed_noise`, the reference is the spectrum."""

    def __init__(
        self, window: Window, fmin: float, fmax: float, options: BinaryOptions, *, fixed_noise: bool
    ) -> None:
        data = window.data
        self.window, self.band = window, (fmin * data.duration, fmax * data.duration)
        self.prior = make_prior(data, window.reference, window.lowest, window.highest, options)
        self.noise = NoiseModel(
            data.frequency,
            data.channels,
            data.duration,
            CHANNELS,
            window.reference,
            prior=_NOISE_PRIOR,
            fixed=window.reference if fixed_noise else None,
        )
        self.log_count_prior = options.log_count_prior(self.prior.span)
        reach = 2 + 0.3 * options.half_width(fmax, data.duration)
        # A sweep's tries go by the count, but a sparse band's births have far to look.
        expected = expected_binaries(fmin, fmax, data.duration)
        effort = float(np.clip(self.prior.span / (100 * (expected + 1)), 1, 10))
        binaries = Kind(
            name=KIND_NAME,
            parameters=PARAMETERS,
            amplitudes=len(PARAMETERS) - SHAPE_DIMENSION,
            periodic=("longitude", "right_phase", "left_phase"),
            count_prior=np.exp(self.log_count_prior),
            reach=(reach / self.prior.span, 1e3, 0.3, 1.0),
            evaluate=kind.evaluate,
            commit=kind.commit,
            redraw=kind.redraw,
            information=kind.information,
            moves=MOVES,
            rates={name: effort * rate for name, rate in RATES.items()},
        )
        # Likewise the few knots of a crowded band would get too small a share.
        noise_effort = max((expected - _CROWDED) / _BINARIES_PER_NOISE_EFFORT, 1.0)
        self.kinds = (*(with_effort(part, noise_effort) for part in self.noise.kinds), binaries)
        self.observables = (*self.noise.observables, "n_binaries")
        self.reset, self.max_rungs = reset, options.max_rungs
        self._options = options

    def workspaces(self, slots: int) -> tuple[Struct, Sequence[Struct]]:
        noise, of_noise_kinds = self.noise.workspaces()
        binaries = kind.make_workspace(self.prior, noise.whittle, self.window.data.first_bin, slots)
        start, stop = self.band
        whole = BandWorkspace(noise=noise, binaries=binaries, start=start, stop=stop)
        return whole, [*of_noise_kinds, binaries]

    def physical(self, kind: int, unit: Floats) -> Floats:
        if kind < len(self.noise.kinds):
            return self.noise.physical(kind, unit)
        return physical_rows(self.prior, unit)

    def draw_allowed(self, kind: int, count: int, rng: np.random.Generator) -> Floats:
        unit = rng.random((count, self.kinds[kind].dimension))
        if kind == len(self.noise.kinds):
            unit[:, [LONGITUDE, LATITUDE]] = draw_sky(self.prior.galactic_share, count, rng)
        return unit

    def fingerprint(self) -> str:
        window = self.window
        described = repr((self._options, self.band, window.data.first_bin, len(self.kinds)))
        arrays = window.data.channels.tobytes() + window.reference.tobytes()
        return hashlib.sha256(described.encode() + arrays).hexdigest()

    def _search(self, state: Configuration, rng: np.random.Generator) -> Search:
        search = Search(
            self.prior, self.window.data, self.noise.spectrum(state), self.log_count_prior, rng
        )
        search.put(state[-1])
        return search

    def start(self, rng: np.random.Generator) -> Configuration:
        data = self.window.data
        search = Search(self.prior, data, self.window.reference, self.log_count_prior, rng)

        def lower_noise() -> None:
            if self.noise.fixed is None:
                search.set_spectrum(smooth_spectrum(data, search.residual, len(search.binaries)))

        find_binaries(search, lower_noise, reworks=2)
        power = periodogram(search.residual, data.duration)
        return [*self.noise.start(power, rng), search.binaries]

    def improve(
        self,
        state: Configuration,
        others: Sequence[Configuration],
        warm_up_round: int,
        rng: np.random.Generator,
    ) -> Configuration:
        search = self._search(state, rng)
        for other in others:
            adopt_clearly_better(search, other[-1])
        return [*state[:-1], search.binaries]

    def suggest(
        self, states: Sequence[Configuration], warm_up_round: int, rng: np.random.Generator
    ) -> Mapping[str, Gaussians]:
        searches = [self._search(state, rng) for state in states]
        parts = [likely_births(search) for search in searches]
        parts += rivals(searches[warm_up_round % len(searches)])
        return {KIND_NAME: Gaussians(*map(np.concatenate, zip(*parts, strict=True)))}
