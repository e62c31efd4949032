"""Small simulated bands for the tests of the binary model."""

import numpy as np

from globalfit.lisa.data import LisaData
from globalfit.lisa.fit import band_target
from globalfit.lisa.options import BinaryOptions
from globalfit.lisa.survey import design_spectrum
from globalfit.lisa.waveform import band_signal

DURATION = 31_457_280.0


def noise_like(spectrum, rng):
    return np.sqrt(DURATION * spectrum / 4) * (rng.normal(size=(*spectrum.shape, 2)) @ [1, 1j])


def empty_band(frequency, bins, generation=1):
    first_bin = round(frequency * DURATION) - bins // 2
    return LisaData(first_bin, DURATION, generation, np.zeros((2, bins), complex))


def signal_of(rows, data):
    rows, generation = np.reshape(rows, (-1, 8)), data.tdi_generation
    return band_signal(
        rows, DURATION, data.first_bin, data.bins, tdi_generation=generation, mismatch=1e-10
    )


def squared_snr(signal, data):
    return np.sum(4 / (DURATION * design_spectrum(data)) * np.abs(signal) ** 2)


def binary(data, offset, snr, latitude=-0.2, longitude=4.6, inclination=1.0, drift=1e-7):
    """A row that starts `offset` bins from the middle of the data."""
    frequency = (data.first_bin + data.bins // 2 + offset) / DURATION
    angles = [latitude, longitude, inclination, offset % 1.5, offset % 6]
    row = np.array([frequency, drift * frequency ** (11 / 3), 1.0, *angles])
    wide = empty_band(frequency, 4096, data.tdi_generation)
    row[2] = snr / np.sqrt(squared_snr(signal_of(row, wide), wide))
    return row


def simulated(data, rows, seed=0):
    noise = noise_like(design_spectrum(data), np.random.default_rng(seed))
    return LisaData(data.first_bin, DURATION, data.tdi_generation, noise + signal_of(rows, data))


def middle(data, half_width):
    centre = data.first_bin + data.bins // 2
    return (centre - half_width) / DURATION, (centre + half_width) / DURATION


def plain_target(data, half_width, **options):
    """The model of the middle of the data, with the spectrum fixed and no look at the data."""
    options = BinaryOptions(subtract_outside=False, **options)
    return band_target(
        data, *middle(data, half_width), options=options, noise=design_spectrum(data)
    )
