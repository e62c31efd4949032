"""The priors and padding of a galactic-binary fit, and the bands that it accepts."""

import math
from dataclasses import dataclass

import numpy as np

from globalfit.errors import InputError
from globalfit.lisa.data import LisaData
from globalfit.lisa.orbits import half_width

REFERENCES = ("data", "design")
MIN_FREQUENCY, MAX_FREQUENCY = 1e-4, 0.03
MIN_BINS = 32
MAX_BINS = 16_384
MAX_HALF_WIDTH = 8192
MAX_EXPECTED_BINARIES = 150
DRIFT_POWER = 11 / 3
_FEWEST_CROWDED_BINS = 200
_NEGLIGIBLE = -700.0


@dataclass(frozen=True, kw_only=True)
class BinaryOptions:
    """The `[model]` table of a LISA fit.

    Attributes
    ----------
    snr_peak
        The mode of the prior on SNR, whose density is proportional to x / (1 + x)^5 for
        x = SNR / (4 snr_peak). The SNR is averaged over the sky, against the reference spectrum.
    crowding
        The prior on the count is flat while binaries are sparse, and then falls: one more costs
        crowding * (binaries per bin)^2 in its logarithm. This leaves the faintest binaries of a
        confused band in the spectrum, as foreground. At zero the fit digs deeper and mixes slowly.
    min_drift, max_drift
        The limits of the uniform prior on FrequencyDerivative / Frequency^(11/3), in SI units.
    galactic_share
        The share of the sky prior that follows the Milky Way; the rest is isotropic.
    max_binaries
        The limit on the count, padding included. By default, one for every
        three bins, and between 20 and 300.
    padding
        How far beyond each edge binaries are sampled too, in half-widths of a template.
    reference
        The spectrum that centres the noise prior and scales the SNR prior: a smooth estimate from
        the `"data"`, or the `"design"` curve with the Galaxy. A fixed spectrum is its own.
    subtract_outside
        Whether to fit and remove, before sampling, what leaks in from beyond the padding. With
        this off and the design reference, the priors and the likelihood's data are untouched by
        any look at the data.
    max_rungs
        The most temperatures for each chain. More than one gives an evidence, which is practical
        for a few binaries only.
    """

    snr_peak: float = 10.0
    crowding: float = 2000.0
    min_drift: float = -2e-7
    max_drift: float = 8e-7
    galactic_share: float = 0.85
    max_binaries: int | None = None
    padding: float = 1.5
    reference: str = "data"
    subtract_outside: bool = True
    max_rungs: int = 1

    def __post_init__(self) -> None:
        limits = {
            "snr_peak": (1, 1000),
            "crowding": (0, 1e5),
            "min_drift": (-1e-4, 1e-4),
            "max_drift": (-1e-4, 1e-4),
            "galactic_share": (0, 0.99),
            "max_binaries": (1, 1000),
            "padding": (0, 10),
            "max_rungs": (1, 100),
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise InputError(f"{name} must be between {least:g} and {most:g}, not {value}")
        if not self.min_drift < self.max_drift:
            raise InputError("min_drift must be below max_drift")
        if self.reference not in REFERENCES:
            raise InputError(f"reference must be 'data' or 'design', not {self.reference!r}")

    def log_count_prior(self, bins: float) -> np.ndarray:
        """For each count from zero up to the limit, in a stretch of so many bins."""
        counts = np.arange((self.max_binaries or int(np.clip(bins / 3, 20, 300))) + 1)
        log_prior = -self.crowding * counts**3 / (3 * max(bins, _FEWEST_CROWDED_BINS) ** 2)
        return log_prior[log_prior > _NEGLIGIBLE]

    def half_width(self, frequency: float, duration: float) -> float:
        """The greatest half-width, in bins, that these priors allow a template there."""
        drift = max(-self.min_drift, self.max_drift) * frequency**DRIFT_POWER * duration**2
        return half_width(duration, frequency * duration, drift, 1.0)


def expected_binaries(fmin: float, fmax: float, duration: float) -> float:
    """Roughly how many of the Galaxy's binaries a band resolves.

    They number 150,000 above 1 mHz and fall as f^(-11/3), but confusion leaves at most one for
    every 14 bins, and fewer below 2.5 mHz.
    """
    steps = 64
    step = (fmax - fmin) / steps
    frequencies = (fmin + (index + 0.5) * step for index in range(steps))
    return step * sum(
        min(4e8 * (f / 1e-3) ** -DRIFT_POWER, duration / 14 * min(f / 2.5e-3, 1) ** 2)
        for f in frequencies
    )


def check_band(
    data: LisaData, fmin: float, fmax: float, options: BinaryOptions | None = None
) -> None:
    """Refuse a band that lies outside the data or the model, or that is too much for one fit."""
    duration = data.duration
    lowest, highest = data.first_bin / duration, (data.first_bin + data.bins - 1) / duration
    band = f"the band from {fmin:g} to {fmax:g} Hz"
    if not (math.isfinite(fmin) and math.isfinite(fmax) and fmin < fmax):
        raise InputError(f"fmin must be below fmax, and both finite, not {fmin:g} and {fmax:g}")
    if fmin < lowest - 1 / duration or fmax > highest + 1 / duration:
        raise InputError(f"{band} lies outside the data, which span {lowest:g} to {highest:g} Hz")
    if fmin < MIN_FREQUENCY - 1 / duration or fmax > MAX_FREQUENCY + 1 / duration:
        raise InputError(f"{band} is not within {MIN_FREQUENCY:g} to {MAX_FREQUENCY:g} Hz")
    if data.bins < MIN_BINS:
        raise InputError(f"the data hold {data.bins} frequency bins; a fit needs {MIN_BINS}")
    narrower = "choose a narrower one with --fmin and --fmax"
    if (bins := (fmax - fmin) * duration) > MAX_BINS:
        raise InputError(
            f"{band} has {bins:.0f} bins, and one fit takes {MAX_BINS} "
            f"({MAX_BINS / duration:.2g} Hz): {narrower}"
        )
    if (expected := expected_binaries(fmin, fmax, duration)) > MAX_EXPECTED_BINARIES:
        raise InputError(
            f"{band} holds about {expected:.0f} resolvable binaries of the Galaxy, and one fit "
            f"takes {MAX_EXPECTED_BINARIES}: {narrower}"
        )
    if (width := (options or BinaryOptions()).half_width(fmax, duration)) > MAX_HALF_WIDTH:
        raise InputError(
            f"the drift prior lets a binary at {fmax:g} Hz spread over {2 * width:.0f} bins; the "
            f"limit is {2 * MAX_HALF_WIDTH}: narrow min_drift and max_drift"
        )
