"""Changing the sky position and polarisation while the first detector's waveform stays put.

Two detectors measure only their delay and the complex ratio r of their responses. With
z = exp(-4 i psi) (1 - e) / (1 + e) for ellipticity e, and A = F+ + i Fx at psi = 0,

    r = (z A1 + A1*) / (z A0 + A0*),

so at any direction one polarisation gives any ratio. These moves are symmetric in the direction
and ln r, and solve for the polarisation. Their Jacobian is

    |d ln r / d(psi, e)| = constant * Im(A1 A0*)^2 (1 - e^2) / |response0 response1|^2.
"""

import cmath
import math

import numpy as np

from globalfit.burst import detectors, projection
from globalfit.burst.detectors import AZIMUTH, COSINE, ELLIPTICITY, POLARIZATION, Network
from globalfit.burst.projection import IMAG, REAL, Wavelets
from globalfit.burst.wavelets import FREQUENCY, shape_of, snr_from_unit
from samplers.compiled import hook, kernel
from samplers.replica import Replica, replace, wrap_added
from samplers.structs import Vector


@kernel
def _pair(network: Network, sky: Vector) -> tuple[complex, complex, float]:
    """A0, A1 and the second detector's delay."""
    source = detectors.direction(network, sky[COSINE], sky[AZIMUTH])
    first, second = int(0), int(1)
    return (
        detectors.antenna(network, first, source, 0.0),
        detectors.antenna(network, second, source, 0.0),
        detectors.delay(network, second, source),
    )


@kernel
def ratio_and_log_jacobian(network: Network, sky: Vector) -> tuple[complex, float]:
    first, second, _ = _pair(network, sky)
    angle, ellipticity = detectors.polarization_of(network, sky)
    turn = cmath.rect(1.0, -2.0 * angle)
    near = detectors.elliptical_response(first * turn, ellipticity)
    far = detectors.elliptical_response(second * turn, ellipticity)
    volume = (second * first.conjugate()).imag ** 2 * (1.0 - ellipticity**2)
    return far * near.conjugate() / abs(near) ** 2, math.log(volume / abs(near * far) ** 2)


@kernel
def solve_polarization(network: Network, sky: Vector, ratio: complex) -> None:
    first, second, _ = _pair(network, sky)
    above, below = second.conjugate() - ratio * first.conjugate(), ratio * first - second
    ellipticity = (abs(below) - abs(above)) / (abs(below) + abs(above))
    sky[POLARIZATION] = cmath.phase(below * above.conjugate()) / (2.0 * math.pi)
    sky[ELLIPTICITY] = (ellipticity - network.lowest_ellipticity) / network.ellipticity_range


@kernel
def _loudness(wavelets: Wavelets, replica: Replica) -> tuple[float, float]:
    """A rough tempered SNR and mean frequency, from coordinates that no sky move changes."""
    prior = wavelets.prior
    power = moment = 0.0
    for index in range(replica.counts[wavelets.kind]):
        unit = replica.values[replica.members[wavelets.kind, index]]
        squared_snr = snr_from_unit(prior, unit[len(prior.lowest)]) ** 2
        power += squared_snr
        moment += squared_snr * shape_of(prior, unit)[FREQUENCY]
    return math.sqrt(1.0 + replica.beta * power), (moment + 100.0) / (power + 1.0)


@kernel
def _begin(wavelets: Wavelets, replica: Replica) -> int:
    return replace(replica, replica.members[wavelets.sky_kind, 0])


@kernel
def _keep_ratio(wavelets: Wavelets, replica: Replica, frequency: float, nudge: complex) -> float:
    """Finish a change of direction so that the second detector's phase at `frequency` is kept."""
    network = wavelets.network
    old, new = replica.values[replica.removed[0]], replica.values[replica.added[0]]
    if not 0.0 < new[COSINE] < 1.0:
        return -np.inf
    ratio, old_log_jacobian = ratio_and_log_jacobian(network, old)
    later = _pair(network, new)[2] - _pair(network, old)[2]
    solve_polarization(network, new, ratio * cmath.exp(nudge + 2j * math.pi * frequency * later))
    if not wrap_added(replica, bool(False)):
        return -np.inf
    return old_log_jacobian - ratio_and_log_jacobian(network, new)[1]


@hook
def ring_jump(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    """Jump anywhere on the ring of equal delay between the first two detectors."""
    replica.values[_begin(wavelets, replica), AZIMUTH] = rng.random()
    return _keep_ratio(wavelets, replica, 0.0, 0j)


@hook
def mirror_jump(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    """Reflect the source in the plane of the first three detectors, which keeps their delays."""
    sky = replica.values[_begin(wavelets, replica)]
    sky[AZIMUTH] = 1.0 - sky[AZIMUTH]
    return _keep_ratio(wavelets, replica, 0.0, 0j)


@hook
def ratio_step(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    """A step in the direction and in ln r, of a size drawn over a decade and a half."""
    snr, frequency = _loudness(wavelets, replica)
    size = replica.step * 30.0 ** (rng.random() - 0.5) / snr
    sky = replica.values[_begin(wavelets, replica)]
    sky[COSINE] += size * rng.standard_normal() * 30.0 / frequency
    sky[AZIMUTH] += size * rng.standard_normal() * 10.0 / frequency
    nudge = complex(rng.standard_normal(), rng.standard_normal()) * min(1.5 * size, 2.0 / snr)
    return _keep_ratio(wavelets, replica, frequency, nudge)


@hook
def evaluate(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    old, new = wavelets.views[wavelets.current], wavelets.views[1 - wavelets.current]
    projection.rebuild(wavelets, new, replica, replica.values[replica.added[0]])
    whittle, bins = wavelets.whittle, old.strain.shape[2]
    for site in range(len(wavelets.channels)):
        channel, change = wavelets.channels[site], wavelets.scratch.change[site]
        real, imag = change[REAL], change[IMAG]
        projection.clear(real)
        projection.clear(imag)
        for polarization in range(wavelets.polarizations):
            for view, sign in ((old, 1.0), (new, -1.0)):
                transfer, strain = view.transfer[polarization, site], view.strain[polarization]
                projection.add_projected(real, imag, sign, transfer, strain, int(0), bins)
        loss = 0.0
        for index in range(bins):
            loss += whittle.weights[channel, index] * (
                real[index] * (whittle.residual_real[channel, index] + 0.5 * real[index])
                + imag[index] * (whittle.residual_imag[channel, index] + 0.5 * imag[index])
            )
        replica.new_log_ratio -= loss
    return 0.0


@hook
def commit(wavelets: Wavelets, replica: Replica, rng: np.random.Generator) -> float:
    wavelets.current = 1 - wavelets.current
    whittle = wavelets.whittle
    for site in range(len(wavelets.channels)):
        channel, change = wavelets.channels[site], wavelets.scratch.change[site]
        for index in range(change.shape[1]):
            whittle.residual_real[channel, index] += change[REAL, index]
            whittle.residual_imag[channel, index] += change[IMAG, index]
    return 0.0
