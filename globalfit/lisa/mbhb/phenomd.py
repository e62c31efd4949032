"""LAL's IMRPhenomD, the dominant mode of an aligned-spin merger, and when it has each frequency."""

import lal
import lalsimulation
import numpy as np

from globalfit.errors import InputError
from globalfit.lisa.mbhb.tables import MAX_MASS_RATIO, Merger

REFERENCE_FREQUENCY = 1e-3
# The model ends at this frequency, in units of the inverse total mass.
CUTOFF = 0.2
# The phase turns by about this many cycles between the two frequencies that give its slope.
SLOPE_CYCLES = 1e-4


def highest_frequency(merger: Merger) -> float:
    return CUTOFF / ((merger.mass1 + merger.mass2) * lal.MTSUN_SI)


def phenomd(merger: Merger, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face-on plus polarisation (1/Hz) at the barycentre, and the time (s) of each frequency.

    `frequency` is a positive vector, in any order. The strain is zero above `highest_frequency`.
    """
    masses = merger.mass1, merger.mass2
    if not (
        np.isfinite(merger).all()
        and 0 < max(masses) <= MAX_MASS_RATIO * min(masses)
        and max(abs(merger.chi1), abs(merger.chi2)) <= 1
        and merger.distance > 0
    ):
        raise InputError(
            f"IMRPhenomD needs positive masses within a ratio of {MAX_MASS_RATIO}, spins from -1 "
            f"to 1 and a positive distance, not {merger}"
        )
    chirp_mass = lal.MTSUN_SI * (masses[0] * masses[1]) ** 0.6 / sum(masses) ** 0.2
    time_left = 5 / 256 * chirp_mass * (np.pi * chirp_mass * frequency) ** (-8 / 3)
    step = SLOPE_CYCLES / (time_left + 100 / frequency)
    sequence = lal.CreateREAL8Sequence(2 * frequency.size)
    sequence.data = np.concatenate([frequency, frequency + step])
    series = lalsimulation.SimIMRPhenomDFrequencySequence(
        sequence,
        merger.phase,
        REFERENCE_FREQUENCY,
        masses[0] * lal.MSUN_SI,
        masses[1] * lal.MSUN_SI,
        merger.chi1,
        merger.chi2,
        merger.distance * 1e6 * lal.PC_SI,
        None,
        lalsimulation.NoNRT_V,
    )
    strain, above = series.data.data.reshape(2, -1)
    time = merger.time - np.angle(above * strain.conj()) / (2 * np.pi * step)
    delay = np.exp(-2j * np.pi * frequency * merger.time)
    return strain * delay * (frequency <= highest_frequency(merger)), time
