"""What a burst analysis is asked to do, and the priors it does it with."""

import math
from dataclasses import dataclass, field

from globalfit.errors import InputError
from globalfit.noise.prior import NoisePrior

DETECTORS = ("H1", "L1", "V1", "K1")
MODELS = ("signal", "glitch", "noise", "joint")
MAX_SAMPLES = 2**19
MAX_WAVELETS = 200


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


@dataclass(frozen=True)
class WaveletPriors:
    """Everything is uniform between its limits, except the SNRs."""

    max_wavelets: int = 40
    window: float = 1.0
    """Seconds around the trigger in which wavelets may be centred."""
    frequency: tuple[float, float] | None = None
    """Central frequency in Hz; by default from the lowest cutoff to the Nyquist frequency."""
    quality: tuple[float, float] = (2.0, 40.0)
    max_chirp: float = 0.5
    """For chirplets: the largest fractional change of frequency in one decay time."""
    ellipticity: tuple[float, float] = (-1.0, 1.0)
    signal_snr_peak: float = 5.0
    glitch_snr_peak: float = 5.0
    glitch_probability: float = 0.5
    """That a given detector holds a glitch, before requiring that at least one does."""

    def __post_init__(self) -> None:
        _require(
            1 <= self.max_wavelets <= MAX_WAVELETS,
            f"max_wavelets must be from 1 to {MAX_WAVELETS}, not {self.max_wavelets}",
        )
        for name in ("window", "max_chirp", "signal_snr_peak", "glitch_snr_peak"):
            value = getattr(self, name)
            _require(0 < value < math.inf, f"{name} must be positive, not {value}")
        for name in ("frequency", "quality"):
            low, high = getattr(self, name) or (1, 2)
            _require(0 < low < high < math.inf, f"{name} must be two positive, rising numbers")
        _require(
            -1 <= self.ellipticity[0] < self.ellipticity[1] <= 1,
            "ellipticity must be two rising numbers from -1 to 1",
        )
        _require(0 < self.glitch_probability < 1, "glitch_probability must lie between 0 and 1")


@dataclass(frozen=True)
class BurstSettings:
    """The segment to analyse and the models to fit to it."""

    duration: float = 4.0
    sample_rate: float = 1024.0
    fmin: float = 20.0
    detector_fmin: dict[str, float] = field(default_factory=dict)
    """Low cutoffs, in Hz, that replace `fmin` for the detectors named."""
    taper: float = 0.4
    """Seconds over which the window rises at each end of the segment."""
    models: tuple[str, ...] = ("signal", "glitch", "noise")
    bayes_factors: bool = True
    """Without them no chain is tempered, which is several times faster."""
    subtract_glitch: bool = False
    """Also write each detector's strain without its glitch."""
    chirplets: bool = False
    general_polarization: bool = False
    sky: tuple[float, float] | None = None
    """A fixed right ascension and declination, in radians."""
    priors: WaveletPriors = field(default_factory=WaveletPriors)
    noise: NoisePrior = NoisePrior(
        min_knots=3, knot_spacing=4, knot_ratio=1.4, max_lines=100, line_widths=(0.05, 2.0)
    )

    def __post_init__(self) -> None:
        for name in ("duration", "sample_rate"):
            value = getattr(self, name)
            _require(0 < value < math.inf, f"the {name} must be positive, not {value}")
        samples = self.duration * self.sample_rate
        _require(
            256 <= samples <= MAX_SAMPLES and samples % 2 == 0,
            f"duration times sample rate is {samples:g}; "
            f"it must be an even whole number from 256 to {MAX_SAMPLES}",
        )
        nyquist = self.sample_rate / 2
        cutoffs = [self.fmin, *self.detector_fmin.values()]
        for cutoff in cutoffs:
            _require(
                4 / self.duration <= cutoff <= 0.75 * nyquist,
                f"a low cutoff of {cutoff:g} Hz is outside the band: with this duration and "
                f"sample rate it must be from {4 / self.duration:g} to {0.75 * nyquist:g} Hz",
            )
        _require(
            self.taper > 0 and self.priors.window + 2 * self.taper <= self.duration,
            f"a duration of {self.duration:g} s cannot hold the {self.priors.window:g} s window "
            f"for wavelets between two tapers of {self.taper:g} s",
        )
        if self.priors.frequency:
            low, high = self.priors.frequency
            _require(
                min(cutoffs) <= low and high <= nyquist,
                f"the frequency prior must lie in the band, {min(cutoffs):g} to {nyquist:g} Hz",
            )
        _require(
            bool(self.models) and set(self.models) <= set(MODELS),
            f"models must be among {', '.join(MODELS)}, not {', '.join(self.models) or 'none'}",
        )
        _require(
            not self.subtract_glitch or bool({"glitch", "joint"} & set(self.models)),
            "subtracting a glitch needs the glitch or the joint model",
        )
        if self.sky:
            _require(
                0 <= self.sky[0] <= 2 * math.pi and abs(self.sky[1]) <= math.pi / 2,
                "the sky position must be right ascension (0 to 2 pi) and declination "
                "(-pi/2 to pi/2), in radians",
            )

    def first_bin(self, detector: str) -> int:
        return math.ceil(self.detector_fmin.get(detector, self.fmin) * self.duration)
