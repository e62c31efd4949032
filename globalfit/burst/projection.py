"""A sum of wavelets as the detectors see it. A glitch is one that a single detector sees."""

import cmath
import math

import numpy as np

from globalfit.burst import detectors
from globalfit.burst.detectors import AZIMUTH, COSINE, Network
from globalfit.burst.wavelets import (
    WaveletPrior,
    exponential_of_quadratic,
    shape_of,
    snr_from_unit,
    span,
    synthesise,
)
from globalfit.noise.whittle import Whittle
from samplers.compiled import kernel
from samplers.replica import MAX_CHANGE, Replica
from samplers.structs import Array3, Array4, ComplexMatrix, IntVector, Matrix, Struct, Vector

NO_SKY = -1
REAL, IMAG = 0, 1


class View(Struct):
    """All that depends on the sky position. Elliptical polarisation counts as one polarisation."""

    response: ComplexMatrix  # [polarisation, detector]
    phase: float  # makes a wavelet's phase that at the first detector
    transfer: Array4  # [polarisation, detector, part, bin]: the response with its delay
    snr_weights: Matrix  # [polarisation, bin]: the network's weights for the reference spectrum
    strain: Array3  # [polarisation, part, bin]: the sum of the wavelets


class Scratch(Struct):
    """Room for one change, whose distinct shapes are its items."""

    bases: Array3  # [item, row of `synthesise`, bin]
    recurrence: Matrix
    network_data: Array3  # [polarisation, part, bin]
    network_weights: Array3  # [polarisation, polarisation, bin]
    change: Array3  # [polarisation or detector, part, bin]
    first: IntVector  # [item]
    last: IntVector
    old_slots: IntVector  # [item], -1 if it is only added
    new_slots: IntVector
    items: int = 0
    gain: float = 0.0
    # An amplitude's index is 2 * (item * polarisations + polarisation) + quadrature.
    scales: Vector  # strain per unit of SNR
    gram: Matrix
    projections: Vector
    old_amplitudes: Vector
    new_amplitudes: Vector
    chosen: IntVector
    factor: Matrix
    mean: Vector
    offset: Vector
    polynomials: ComplexMatrix


class Wavelets(Struct):
    """The workspace of one kind of wavelet, and of its sky position if it has one."""

    whittle: Whittle
    prior: WaveletPrior
    network: Network
    channels: IntVector  # [detector of the network] -> channel of `whittle`
    reference_weights: Matrix  # [channel, bin]
    first_frequency: float
    spacing: float
    polarizations: int
    kind: int
    sky_kind: int
    companions: int
    views: list[View]
    current: int = 0  # the other view is that of a proposed sky position
    scratch: Scratch


def new_view(polarizations: int, sites: int, bins: int) -> View:
    return View(
        response=np.zeros((polarizations, sites), complex),
        phase=0.0,
        transfer=np.zeros((polarizations, sites, 2, bins)),
        snr_weights=np.zeros((polarizations, bins)),
        strain=np.zeros((polarizations, 2, bins)),
    )


def new_scratch(polarizations: int, sites: int, bins: int) -> Scratch:
    items = 2 * MAX_CHANGE
    amplitudes = 2 * polarizations * items
    return Scratch(
        bases=np.zeros((items, 4, bins)),
        recurrence=np.zeros((2, bins)),
        network_data=np.zeros((polarizations, 2, bins)),
        network_weights=np.zeros((polarizations, polarizations, bins)),
        change=np.zeros((max(polarizations, sites), 2, bins)),
        first=np.zeros(items, int),
        last=np.zeros(items, int),
        old_slots=np.zeros(items, int),
        new_slots=np.zeros(items, int),
        scales=np.zeros(amplitudes),
        gram=np.zeros((amplitudes, amplitudes)),
        projections=np.zeros(amplitudes),
        old_amplitudes=np.zeros(amplitudes),
        new_amplitudes=np.zeros(amplitudes),
        chosen=np.zeros(amplitudes, int),
        factor=np.zeros((amplitudes, amplitudes)),
        mean=np.zeros(amplitudes),
        offset=np.zeros(amplitudes),
        polynomials=np.zeros((amplitudes, 3), complex),
    )


@kernel
def amplitude_of(prior: WaveletPrior, unit: Vector, polarization: int) -> complex:
    """snr * exp(i phase)"""
    at = len(prior.lowest) + 2 * polarization
    return cmath.rect(snr_from_unit(prior, unit[at]), 2.0 * math.pi * unit[at + 1])


@kernel
def clear(values: Vector) -> None:
    for index in range(values.size):
        values[index] = 0.0


@kernel
def aim(wavelets: Wavelets, view: View, sky: Vector) -> None:
    """Point a view at a sky position, given in the unit cube."""
    network = wavelets.network
    source = detectors.direction(network, sky[COSINE], sky[AZIMUTH])
    angle, ellipticity = detectors.polarization_of(network, sky)
    for site in range(len(wavelets.channels)):
        pattern = detectors.antenna(network, site, source, angle)
        if wavelets.sky_kind == NO_SKY:
            view.response[0, site] = 1.0
        elif wavelets.polarizations == 1:
            view.response[0, site] = detectors.elliptical_response(pattern, ellipticity)
        else:
            view.response[0, site], view.response[1, site] = pattern.real, pattern.imag
    view.phase = -cmath.phase(view.response[0, 0]) if wavelets.polarizations == 1 else 0.0

    for polarization in range(wavelets.polarizations):
        weights = view.snr_weights[polarization]
        clear(weights)
        for site in range(len(wavelets.channels)):
            size, phase = cmath.polar(view.response[polarization, site])
            winding = -2.0 * math.pi * detectors.delay(network, site, source)
            exponential_of_quadratic(
                view.transfer[polarization, site, REAL],
                view.transfer[polarization, site, IMAG],
                complex(math.log(size + 1e-100), phase + winding * wavelets.first_frequency),
                complex(0.0, winding * wavelets.spacing),
                complex(0.0, 0.0),
                wavelets.scratch.recurrence,
            )
            reference = wavelets.reference_weights[wavelets.channels[site]]
            for index in range(weights.size):
                weights[index] += size * size * reference[index]


@kernel
def prepare_item(wavelets: Wavelets, view: View, item: int, unit: Vector) -> None:
    """Synthesise a shape, and scale it so that its phase-averaged squared SNR is one."""
    scratch = wavelets.scratch
    basis = scratch.bases[item]
    first, last = synthesise(
        basis,
        shape_of(wavelets.prior, unit),
        view.phase,
        wavelets.first_frequency,
        wavelets.spacing,
        scratch.recurrence,
    )
    scratch.first[item], scratch.last[item] = first, last
    for polarization in range(wavelets.polarizations):
        total = 0.0
        for index in span(first, last):
            cosine = basis[0, index] ** 2 + basis[1, index] ** 2
            sine = basis[2, index] ** 2 + basis[3, index] ** 2
            total += view.snr_weights[polarization, index] * (cosine + sine)
        at = 2 * (item * wavelets.polarizations + polarization)
        scale = math.sqrt(2.0 / total) if total > 0.0 else 0.0
        scratch.scales[at] = scratch.scales[at + 1] = scale


@kernel
def add_item(scratch: Scratch, item: int, strain_amplitude: complex, strain: Matrix) -> None:
    basis, cosine, sine = scratch.bases[item], strain_amplitude.real, strain_amplitude.imag
    for index in span(scratch.first[item], scratch.last[item]):
        strain[REAL, index] += cosine * basis[0, index] + sine * basis[2, index]
        strain[IMAG, index] += cosine * basis[1, index] + sine * basis[3, index]


@kernel
def add_wavelet(wavelets: Wavelets, view: View, unit: Vector) -> None:
    scratch = wavelets.scratch
    item = int(0)
    prepare_item(wavelets, view, item, unit)
    for polarization in range(wavelets.polarizations):
        amplitude = amplitude_of(wavelets.prior, unit, polarization)
        scale = scratch.scales[2 * polarization]
        add_item(scratch, item, amplitude * scale, view.strain[polarization])


@kernel
def clear_strain(view: View) -> None:
    for polarization in range(len(view.strain)):
        clear(view.strain[polarization, REAL])
        clear(view.strain[polarization, IMAG])


@kernel
def rebuild(wavelets: Wavelets, view: View, replica: Replica, sky: Vector) -> None:
    """Make a view show the replica's wavelets from a sky position."""
    aim(wavelets, view, sky)
    clear_strain(view)
    for index in range(replica.counts[wavelets.kind]):
        add_wavelet(wavelets, view, replica.values[replica.members[wavelets.kind, index]])


@kernel
def add_projected(
    real: Vector, imag: Vector, sign: float, transfer: Matrix, strain: Matrix, first: int, last: int
) -> None:
    for index in span(first, last):
        seen = complex(transfer[REAL, index], transfer[IMAG, index]) * complex(
            strain[REAL, index], strain[IMAG, index]
        )
        real[index] += sign * seen.real
        imag[index] += sign * seen.imag


@kernel
def subtract(wavelets: Wavelets, view: View, strain: Array3, first: int, last: int) -> None:
    """Take [polarisation, part, bin] of strain out of every detector's residual."""
    whittle = wavelets.whittle
    for site in range(len(wavelets.channels)):
        channel = wavelets.channels[site]
        real, imag = whittle.residual_real[channel], whittle.residual_imag[channel]
        for polarization in range(wavelets.polarizations):
            transfer = view.transfer[polarization, site]
            add_projected(real, imag, -1.0, transfer, strain[polarization], first, last)
