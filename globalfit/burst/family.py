"""A kind of wavelet seen from Python: the signal's, or one detector's glitch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from globalfit.burst import amplitudes, projection, sky_moves
from globalfit.burst.detectors import describe_sky, make_network, responses
from globalfit.burst.information import information
from globalfit.burst.projection import NO_SKY, Wavelets, new_scratch, new_view
from globalfit.burst.scan import Stream
from globalfit.burst.segment import Segment
from globalfit.burst.settings import BurstSettings
from globalfit.burst.wavelets import (
    GLITCH_TAIL,
    SIGNAL_TAIL,
    WaveletPrior,
    snr_from_unit,
    snr_to_unit,
)
from globalfit.noise.whittle import Whittle, new_whittle
from samplers.compiled import entry_point
from samplers.structs import ComplexMatrix, Matrix, Vector
from samplers.target import Floats, Kind, Move

COMPANIONS = 2
"""How many overlapping wavelets have their amplitudes drawn again with those that change."""
_RATES = {
    "birth_or_death": 1.1,
    "split_or_merge": 0.1,
    "regroup": 0.3,
    "fisher_step": 0.4,
    "pair_step": 0.2,
    "kernel_step": 0.6,
    "differential_evolution": 0.1,
    "coordinate_step": 0.1,
    "amplitude_step": 0.0,
}
ANY_SKY = np.full(4, 0.5)


def wavelet_prior(segment: Segment, settings: BurstSettings, is_signal: bool) -> WaveletPrior:
    priors = settings.priors
    centre = segment.trigger - segment.start
    limits = [
        (centre - priors.window / 2, centre + priors.window / 2),
        priors.frequency or (segment.frequency[0], segment.sample_rate / 2),
        priors.quality,
        *[(-priors.max_chirp, priors.max_chirp)] * settings.chirplets,
    ]
    lowest, highest = np.transpose(limits)
    return WaveletPrior(
        lowest=lowest,
        widths=highest - lowest,
        snr_peak=priors.signal_snr_peak if is_signal else priors.glitch_snr_peak,
        snr_tail=SIGNAL_TAIL if is_signal else GLITCH_TAIL,
    )


class Family:
    """Wavelets seen by `detectors`, whose first sets their times and phases.

    `reference` is the spectrum [detector of the segment, bin] that defines a wavelet's SNR.
    """

    def __init__(
        self,
        segment: Segment,
        settings: BurstSettings,
        reference: Floats,
        detectors: Sequence[str],
        is_signal: bool,
    ) -> None:
        self.segment, self.settings, self.is_signal = segment, settings, is_signal
        self.detectors = tuple(detectors)
        self.name = "wavelets" if is_signal else f"glitch_wavelets_{detectors[0]}"
        self.channels = np.array([segment.detectors.index(name) for name in detectors])
        self.weights = segment.weights(reference)
        self.prior = wavelet_prior(segment, settings, is_signal)
        self.network = make_network(
            detectors, segment.trigger, settings.priors.ellipticity, settings.sky
        )
        self.has_sky = is_signal and len(detectors) > 1
        self.polarizations = 2 if self.has_sky and settings.general_polarization else 1
        self.shape_dimension = len(self.prior.lowest)

    def kinds(self, count_prior: Floats, alone: bool) -> list[Kind]:
        """The wavelets, and then the sky if they have one. `alone`: there is no other family."""
        shape = ("time", "frequency", "quality", "chirp")[: self.shape_dimension]
        amplitude = ("snr", "phase", "cross_snr", "cross_phase")[: 2 * self.polarizations]
        wavelets = Kind(
            name=self.name,
            parameters=shape + amplitude,
            count_prior=count_prior,
            evaluate=amplitudes.evaluate,
            commit=amplitudes.commit,
            amplitudes=len(amplitude),
            redraw=amplitudes.redraw,
            information=information,
            periodic=amplitude[1::2],
            reach=[0.03, 80.0, 20.0, 1.0][: len(shape)] / self.prior.widths,
            moves=[Move("amplitudes", amplitudes.redraw_cluster, 0.1)],
            rates=_RATES,
            joint=alone,
        )
        return [wavelets, self._sky_kind()] if self.has_sky else [wavelets]

    def _sky_kind(self) -> Kind:
        moves = []
        if self.polarizations == 1:
            moves.append(Move("ratio_step", sky_moves.ratio_step, 1.0, target_acceptance=0.3))
            if not self.network.fixed:
                ring, mirror = (0.5, 0.1) if len(self.detectors) == 2 else (0.1, 0.2)
                moves.append(Move("ring_jump", sky_moves.ring_jump, ring))
                moves.append(Move("mirror_jump", sky_moves.mirror_jump, mirror))
        return Kind(
            name="sky",
            parameters=("ra", "dec", "psi", "ellipticity"),
            count_prior=(0, 1),
            evaluate=sky_moves.evaluate,
            commit=sky_moves.commit,
            periodic=("ra", "psi"),
            moves=moves,
            rates={"fisher_step": 0.0, "kernel_step": 0.5, "regroup": 0.3} if moves else {},
        )

    def workspace(self, whittle: Whittle | None = None, kind: int = 0) -> Wavelets:
        """Caches for the wavelets of kind number `kind`; by default, just for rendering."""
        segment = self.segment
        sizes = self.polarizations, len(self.detectors), segment.bins.size
        return Wavelets(
            whittle=whittle or new_whittle(segment.data, self.weights, segment.first_indices),
            prior=self.prior,
            network=self.network,
            channels=self.channels,
            reference_weights=self.weights,
            first_frequency=segment.frequency[0],
            spacing=1 / segment.duration,
            polarizations=self.polarizations,
            kind=kind,
            sky_kind=kind + 1 if self.has_sky else NO_SKY,
            companions=COMPANIONS,
            views=[new_view(*sizes) for _ in range(1 + self.has_sky)],
            scratch=new_scratch(*sizes),
        )

    def physical(self, unit: Floats) -> Floats:
        """Times are in seconds from the trigger."""
        values, shapes = np.array(unit), self.shape_dimension
        values[:, :shapes] = self.prior.lowest + self.prior.widths * unit[:, :shapes]
        values[:, 0] -= self.segment.trigger - self.segment.start
        values[:, shapes::2] = _map_snrs(self.prior, values[:, shapes::2].copy(), False)
        values[:, shapes + 1 :: 2] *= 2 * np.pi
        return values

    def physical_sky(self, unit: Floats) -> Floats:
        return describe_sky(self.network, np.array(unit))[0]

    def stream(self, data: NDArray[np.complex128], transfer: NDArray[np.complex128]) -> Stream:
        """The detectors combined with the responses `transfer`; both are [detector, bin]."""
        return Stream(
            weighted=np.sum(transfer.conj() * self.weights * data, axis=0),
            weights=np.sum(np.abs(transfer) ** 2 * self.weights, axis=0),
            first_frequency=self.segment.frequency[0],
            spacing=1 / self.segment.duration,
            prior=self.prior,
        )

    def single_stream(self, data: NDArray[np.complex128], channel: int) -> Stream:
        return self.stream(data, np.eye(len(data), dtype=complex)[:, channel, None])

    def coherent_stream(self, data: NDArray[np.complex128], sky: Floats) -> Stream:
        transfer, skies = np.zeros_like(data), np.array([sky])
        delays = describe_sky(self.network, skies)[1].T
        response = responses(self.network, skies).T if self.has_sky else 1
        transfer[self.channels] = response * np.exp(-2j * np.pi * delays * self.segment.frequency)
        return self.stream(data, transfer)

    def fit_amplitudes(self, shapes: Floats, sky: Floats, data: NDArray[np.complex128]) -> Floats:
        """Wavelets in the unit cube with these (t0, f0, Q), and the amplitudes that best fit."""
        unit = np.full((len(shapes), self.shape_dimension + 2 * self.polarizations), 0.5)
        unit[:, :3] = np.clip((shapes - self.prior.lowest[:3]) / self.prior.widths[:3], 0, 1)
        if not len(shapes):
            return unit
        workspace, columns = self.workspace(), []
        for row in unit:
            for at in range(self.shape_dimension, row.size, 2):
                for turns in (0, 0.25):
                    row[self.shape_dimension :] = 0
                    row[at : at + 2] = _map_snrs(self.prior, np.ones((1, 1)), True).item(), turns
                    columns.append(render(workspace, row[None], sky) * np.sqrt(self.weights))
        design = np.reshape(columns, (len(columns), -1)).view(float)
        projections = design @ (data * np.sqrt(self.weights)).ravel().view(float)
        ridge = np.eye(len(design)) / max(np.max(projections**2), 1)
        best = np.linalg.solve(design @ design.T + ridge, projections)
        best = best.view(complex).reshape(len(unit), -1)
        unit[:, self.shape_dimension :: 2] = _map_snrs(self.prior, np.abs(best), True)
        unit[:, self.shape_dimension + 1 :: 2] = np.angle(best) / (2 * np.pi) % 1
        return unit


@entry_point
def _map_snrs(prior: WaveletPrior, values: Matrix, to_unit: bool) -> Matrix:
    mapped = np.empty_like(values)
    for index, value in np.ndenumerate(values):
        mapped[index] = snr_to_unit(prior, value) if to_unit else snr_from_unit(prior, value)
    return mapped


@entry_point
def render(wavelets: Wavelets, unit: Matrix, sky: Vector) -> ComplexMatrix:
    """[detector of the segment, bin]: the strain of wavelets given as rows in the unit cube."""
    view = wavelets.views[0]
    projection.aim(wavelets, view, sky)
    projection.clear_strain(view)
    for row in range(len(unit)):
        projection.add_wavelet(wavelets, view, unit[row])
    channels, bins = wavelets.reference_weights.shape
    seen = np.zeros((channels, bins), np.complex128)
    for site in range(len(wavelets.channels)):
        for polarization in range(wavelets.polarizations):
            transfer, strain = view.transfer[polarization, site], view.strain[polarization]
            for index in range(bins):
                seen[wavelets.channels[site], index] += complex(
                    transfer[0, index], transfer[1, index]
                ) * complex(strain[0, index], strain[1, index])
    return seen
