"""A greedy search for binaries: brightest first, then reworked until no local change pays.

It is irreversible, and serves only to start the chains and to suggest where births may succeed.
Binaries are rows of the unit cube. A configuration's cost is the residual's chi-squared plus a
penalty for each binary, set so that noise alone seldom pays it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from globalfit.lisa.bench import MAX_GROUP, make_bench
from globalfit.lisa.data import LisaData
from globalfit.lisa.fourier import split_complex
from globalfit.lisa.fstatistic import add_binaries, climb, scan
from globalfit.lisa.options import DRIFT_POWER
from globalfit.lisa.orbits import ORBIT_TIME, YEAR, half_width
from globalfit.lisa.prior import (
    DRIFT,
    FREQUENCY,
    LATITUDE,
    LONGITUDE,
    PARAMETERS,
    SHAPE_DIMENSION,
    SNR,
    BinaryPrior,
    log_sky_priors,
)
from globalfit.lisa.sky import draw_sky
from globalfit.lisa.template import band_values, inside

MAX_BANK = 20_000
LOCAL_BANK = 3000
_ZOOM_BANK = 600
_TRIES = 6
_SHAKES = 12
_SKY = slice(LONGITUDE, LATITUDE + 1)
_COMMON_DRIFT = 3e-7  # few binaries have FrequencyDerivative / Frequency^(11/3) above this


class Saved(NamedTuple):
    cost: float
    binaries: np.ndarray
    values: np.ndarray


class Search:
    """The binaries found so far in some data, and the residual that they leave."""

    def __init__(
        self,
        prior: BinaryPrior,
        data: LisaData,
        spectrum: np.ndarray,
        log_count_prior: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.prior, self.rng = prior, rng
        self._count_costs = -2 * log_count_prior
        self.bench = make_bench(prior, data.first_bin, data.bins, MAX_GROUP)
        self.binaries = np.empty((0, len(PARAMETERS)))
        self._values = self.bench.band.values[:, inside(self.bench.band)]
        self._weights = self.bench.band.weights[:, inside(self.bench.band)]
        self._values[:] = split_complex(data.channels)
        self.set_spectrum(spectrum)

        duration, highest = data.duration, prior.lowest + prior.span
        self.bins = math.floor(prior.lowest), math.ceil(highest)
        self._drift_bins = prior.drift_span * highest**DRIFT_POWER
        common = _COMMON_DRIFT * duration ** (2 - DRIFT_POWER)
        self._common = np.clip((np.array([0, common]) - prior.min_drift) / prior.drift_span, 0, 1)
        self.width = half_width(duration, highest, common * highest**DRIFT_POWER, 1.0)
        # The Doppler phase in radians; a short observation sees only part of its swing.
        self.doppler = 2 * np.pi * highest / duration * ORBIT_TIME * min(duration / YEAR, 1) ** 2
        # Over a year or less, a drift of several bins can pass for a change of sky position.
        drifts = 1 + self._drift_bins / (20 if duration < 1.2 * YEAR else 4)
        self._templates = (60 + 6 * self.doppler**2) * drifts
        self.penalty = 2 * math.log(max(prior.span, 100) * self._templates) + 16

    def set_spectrum(self, spectrum: np.ndarray) -> None:
        self._weights[:] = 4 / (self.prior.detector.duration * spectrum)

    @property
    def residual(self) -> np.ndarray:
        return band_values(self.bench.band)

    def subtract(self, signal: np.ndarray) -> None:
        self._values -= split_complex(signal)

    def _count_cost(self, count: int) -> float:
        return self._count_costs[count] if count < self._count_costs.size else math.inf

    def cost(self) -> float:
        power = self._values[0::2] ** 2 + self._values[1::2] ** 2
        count = len(self.binaries)
        penalty = self.penalty * count + self._count_cost(count)
        penalty -= 2 * log_sky_priors(self.prior, self.binaries).sum()
        return float(np.vdot(self._weights, power)) + penalty

    @property
    def threshold(self) -> float:
        """The score at which one more binary pays."""
        count = len(self.binaries)
        return self.penalty + self._count_cost(count + 1) - self._count_cost(count)

    def centres(self, binaries: np.ndarray) -> np.ndarray:
        return self.prior.lowest + self.prior.span * binaries[..., FREQUENCY]

    def put(self, binaries: np.ndarray) -> None:
        add_binaries(self.bench, np.ascontiguousarray(binaries), -1.0)
        self.binaries = np.concatenate([self.binaries, binaries])

    def take(self, which: np.ndarray) -> np.ndarray:
        """Return some binaries, given by index or mask, to the residual."""
        taken = self.binaries[which]
        add_binaries(self.bench, taken, 1.0)
        self.binaries = np.delete(self.binaries, which, axis=0)
        return taken

    def save(self) -> Saved:
        return Saved(self.cost(), self.binaries, self._values.copy())

    def restore(self, saved: Saved) -> None:
        self.binaries, self._values[:] = saved.binaries, saved.values

    def keep_if_better(self, saved: Saved, margin: float) -> bool:
        """Go back to what was saved, unless the cost has since fallen by more than `margin`."""
        better = self.cost() < saved.cost - margin
        if not better:
            self.restore(saved)
        return better

    def bank(self, most: int) -> np.ndarray:
        """Fresh random templates, favouring the Galaxy and the usual drifts."""
        bank = self.rng.random((int(min(self._templates, most)), SHAPE_DIMENSION))
        bank[::3, _SKY] = draw_sky(self.prior.galactic_share, len(bank[::3]), self.rng)
        usual = bank[: 3 * len(bank) // 4, DRIFT]
        usual[:] = self._common[0] + usual * (self._common[1] - self._common[0])
        return bank

    def scan(self, bank: np.ndarray, centre: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """2F and the best shape in each bin within `reach` of `centre`."""
        start = math.floor(min(max(centre - reach, self.bins[0]), self.bins[1] - 1))
        stop = math.ceil(max(min(centre + reach, self.bins[1]), start + 1))
        return scan(self.bench, bank, start, stop)

    def climb_each(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The peaks above shapes and their mirror images, best first: 2F, rows, Fisher matrices."""
        peaks = np.zeros((2, len(shapes), len(PARAMETERS)))
        peaks[..., :SHAPE_DIMENSION] = shapes[:, :SHAPE_DIMENSION]
        peaks[1, :, LATITUDE] = 1 - peaks[1, :, LATITUDE]
        peaks = peaks.reshape(-1, 1, len(PARAMETERS))
        scores, fishers = climb(self.bench, peaks)
        order = np.argsort(-scores)
        return scores[order], peaks[order, 0], fishers[order]

    def _zoom(self, score: float, binary: np.ndarray) -> tuple[float, np.ndarray]:
        """Leave a false mode of a loud binary, by banks at all distances from it."""
        failures = 0
        while failures < 2:
            bank = np.tile(binary[:SHAPE_DIMENSION], (_ZOOM_BANK, 1))
            jumps = self.rng.standard_normal(bank.shape)
            jumps *= self.doppler ** -self.rng.random((_ZOOM_BANK, 1))
            bank[:, FREQUENCY] = self.rng.random(_ZOOM_BANK)
            bank[:, DRIFT] += jumps[:, DRIFT] * min(4 * self.doppler / self._drift_bins, 1)
            bank[:, LONGITUDE] = (bank[:, LONGITUDE] + jumps[:, LONGITUDE] / (2 * np.pi)) % 1
            bank[:, LATITUDE] += jumps[:, LATITUDE]
            bank[::2, LATITUDE] = 1 - bank[::2, LATITUDE]
            scores, shapes = self.scan(bank.clip(0, 1), float(self.centres(binary)), self.width)
            scores, peaks, _ = self.climb_each(shapes[np.argsort(-scores)[:_TRIES]])
            failures = 0 if scores[0] > score + 1 else failures + 1
            if scores[0] > score:
                score, binary = scores[0], peaks[0]
        return score, binary

    def _add_best(self, scores: np.ndarray, shapes: np.ndarray, *, wander: bool = False) -> bool:
        """Add a binary from part of a scan, and refit its neighbours; say whether that paid."""
        scores, peaks, _ = self.climb_each(shapes[np.argsort(-scores)[:_TRIES]])
        choice = self.rng.integers(_TRIES) if wander else 0
        score, binary = scores[choice], peaks[choice]
        if score < 0.7 * self.threshold:
            return False
        if self._templates > 3 * LOCAL_BANK and not wander:
            score, binary = self._zoom(score, binary)
        saved = self.save()
        self.put(binary[None])
        self.refit(float(self.centres(binary)))
        return self.keep_if_better(saved, 0.0)

    def nearest(self, centre: float, count: int) -> np.ndarray:
        """The binaries that matter most around a bin; a loud one does so from further away."""
        distance = np.abs(self.centres(self.binaries) - centre)
        order = np.argsort(distance * (1.001 - self.binaries[:, SNR]) ** 0.2)
        return order[distance[order] < 1.5 * self.width][:count]

    def refit(self, centre: float) -> None:
        """Climb jointly with the binaries around a bin."""
        if (near := self.nearest(centre, MAX_GROUP)).size:
            saved = self.save()
            group = self.take(near)
            climb(self.bench, group[None])
            self.put(group)
            self.keep_if_better(saved, 0.0)

    def add_peaks(self) -> int:
        """Scan the whole band, add each peak that stands alone, and say how many paid."""
        scores, shapes = scan(self.bench, self.bank(MAX_BANK), *self.bins)
        reach = math.ceil(self.width)
        alone = scores == maximum_filter1d(scores, 3 * reach)
        peaks = np.flatnonzero(alone & (scores > 0.5 * self.threshold))
        added, loudest = 0, 0.0
        for peak in peaks[np.argsort(-scores[peaks])]:
            if scores[peak] < 0.01 * loudest:  # it may be a side lobe of what was just added
                break
            near = slice(max(peak - reach, 0), peak + reach)
            if self._add_best(scores[near], shapes[near]):
                added, loudest = added + 1, max(loudest, scores[peak])
        return added

    def rework(self, centre: float, count: int) -> bool:
        """Remove `count` binaries around a bin and search there afresh; say whether that paid."""
        saved = self.save()
        centres = np.append(self.centres(self.take(self.nearest(centre, count))), centre)
        middle, reach = (centres.max() + centres.min()) / 2, (np.ptp(centres) + self.width) / 2
        for added in range(count + 1):
            found = self.scan(self.bank(LOCAL_BANK), middle, reach)
            wander = added == 0 and count > 1 and self.rng.random() < 0.5
            if not self._add_best(*found, wander=wander):
                break
        self.refit(centre)
        return self.keep_if_better(saved, 0.5)

    def scatter(self, group: np.ndarray, size: int) -> np.ndarray:
        """Starts [try, member, parameter] for `size` binaries in place of a group."""
        rng = self.rng
        starts = group[rng.random((_SHAKES, len(group) + 1)).argsort()[:, :size] % len(group)]
        scattered = starts.copy()
        jumps = rng.standard_normal((3, _SHAKES, size))
        scattered[..., FREQUENCY] += 1.5 * jumps[0] / self.prior.span
        scattered[..., LONGITUDE] += jumps[1] / (2 * np.pi * (1 + self.doppler))
        scattered[..., LATITUDE] += jumps[2] / (1 + self.doppler)
        afresh = rng.random((_SHAKES, size)) < 0.5
        scattered[afresh, _SKY] = draw_sky(self.prior.galactic_share, afresh.sum(), rng)
        scattered[..., LONGITUDE] %= 1
        return np.where(rng.random((_SHAKES, size, 1)) < 0.7, scattered.clip(0, 1), starts)

    def shake(self, centre: float, count: int) -> bool:
        """Refit `count` binaries around a bin, or one more or fewer, from scattered starts.

        Adding one at a time cannot part a close pair, as the first takes a blend of both.
        """
        if not (near := self.nearest(centre, count)).size:
            return False
        saved, group = self.save(), self.take(near)
        size = min(max(len(group) + self.rng.choice([-1, 0, 0, 1]), 1), MAX_GROUP)
        starts = self.scatter(group, size)
        scores, _ = climb(self.bench, starts)
        self.put(starts[scores.argmax()])
        self.refit(centre)
        return self.keep_if_better(saved, 0.5)

    def rework_all(self) -> int:
        """Rework the neighbourhood of every binary, loudest first; say how many changed."""
        changed = 0
        for centre in self.centres(self.binaries[np.argsort(-self.binaries[:, SNR])]):
            self.refit(centre)
            changed += self.rework(centre, int(self.rng.integers(1, MAX_GROUP + 1)))
            if (crowd := len(self.nearest(centre, 3))) > 1:
                changed += self.shake(centre, 2) + self.shake(centre, crowd)
        return changed
