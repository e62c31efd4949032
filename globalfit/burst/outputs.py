"""The tables, sky map and summary of a burst run's folder."""

from typing import Any

import numpy as np
from gwpy.timeseries import TimeSeries
from scipy import signal

from globalfit.burst import evidence
from globalfit.burst.family import wavelet_prior
from globalfit.burst.fit import BurstFit
from globalfit.burst.gaussianity import residual_tests
from globalfit.burst.reconstruction import locate, median_snrs, moments, reconstruct, time_delays
from globalfit.burst.search import Bins
from globalfit.burst.segment import Segment
from globalfit.burst.strain import Strain
from globalfit.noise.estimate import periodogram
from globalfit.run_folder import Run, interval_columns
from samplers.atomic import replacing
from samplers.target import Floats

_TABLE_SECONDS = 4.0
_TRUSTED_FRACTION_OF_RATE = 0.41  # GWOSC's anti-aliasing filters act above this


def write_outputs(run: Run, fit: BurstFit, strain: Strain) -> dict[str, Any]:
    """Write every file that is particular to bursts, and return the fields for summary.json."""
    segment, evidences = fit.segment, fit.evidences
    fields: dict[str, Any] = {"detectors": segment.detectors, "gps": segment.trigger}
    fields["segment"] = [segment.start, segment.start + segment.duration]
    fields["runs"] = {name: _describe_run(fit, name) for name in fit.runs}
    if evidences:
        fields["ln_bayes"] = evidence.compare(evidences)
        if len(segment.detectors) == 1:
            fields["ln_bayes"].pop("signal_glitch", None)
        fields["verdict"], fields["verdict_text"] = evidence.verdict(evidences, len(strain))

    models = {name: reconstruct(fit, name) for name in fit.models}
    best = max(models, key=lambda name: evidences[name].value if evidences else name != "signal")
    psd, residual = np.median(models[best].spectra, axis=0), models[best].residual(segment)
    _write_spectra(run, segment, models[best].spectra, psd)
    power = periodogram(residual, segment.duration, segment.duty)
    columns = dict(zip(segment.detectors, power, strict=True))
    run.write_table("periodogram.csv", {"frequency": segment.frequency, **columns})
    prior = wavelet_prior(segment, fit.settings, is_signal=False)
    fields["residual_model"] = best
    fields["residual_tests"] = residual_tests(segment, residual, psd, prior)

    # The joint model comes first, and its parts are the better ones.
    waveforms: dict[str, Bins] = {}
    for model in models.values():
        waveforms = model.waveforms | waveforms
    main = "signal" if "signal" in waveforms else "glitch"
    if waveforms:
        run.write_table("waveform.csv", _waveform_table(segment, waveforms[main], psd, residual))
        fields["waveform_model"] = main
        fields["snr"] = median_snrs(segment, waveforms[main], psd)
        for name, draws in moments(segment, waveforms[main], psd).items():
            columns = interval_columns("", draws)
            fields[name] = {key.lstrip("_"): value for key, value in columns.items()}
    if "glitch" in waveforms:
        run.write_table("glitch.csv", _waveform_table(segment, waveforms["glitch"], psd, residual))
        fields["glitch_snr"] = median_snrs(segment, waveforms["glitch"], psd)
    if fit.settings.subtract_glitch:
        _write_cleaned(run, fit, strain, waveforms["glitch"].mean(axis=0))
    fields |= _write_sky(run, fit)
    for name in list(fit.runs)[1:]:
        fit.runs[name].posterior.save(run.path / f"posterior_{name}.nc")
    return fields | {"cautions": _cautions(fit, strain, fields)}


def _describe_run(fit: BurstFit, name: str) -> dict[str, Any]:
    result, families = fit.runs[name].posterior, fit.runs[name].target.families
    return {
        "converged": result.converged,
        "cpu_seconds": result.cpu_seconds,
        "evidence": result.evidence,
        "rungs": result.tempering and result.tempering.draws.betas.size,
        "round_trips": result.round_trips,
        "counts": {family.name: result.count_probabilities(family.name) for family in families},
    }


def _write_spectra(run: Run, segment: Segment, spectra: Floats, psd: Floats) -> None:
    by_detector = dict(zip(segment.detectors, spectra.swapaxes(0, 1), strict=True))
    run.write_spectrum(segment.frequency, by_detector)
    for name, median, in_band in zip(segment.detectors, psd, segment.in_band, strict=True):
        # bilby takes the spectrum as infinite beyond the table, so end it at the Nyquist frequency.
        rows = np.c_[segment.frequency, median][in_band]
        with replacing(run.path / f"psd_{name}.txt") as temporary:
            np.savetxt(temporary, [*rows, (segment.sample_rate / 2, median[-1])])


def _waveform_table(segment: Segment, draws: Bins, psd: Floats, residual: Bins) -> dict[str, Any]:
    near = np.abs(segment.time - segment.trigger) <= _TABLE_SECONDS / 2 + 1 / segment.sample_rate
    near |= segment.duration <= _TABLE_SECONDS
    whitened = np.array([segment.whiten(draw, psd)[:, near] for draw in draws])
    physical = np.array([segment.to_time(draw)[:, near] for draw in draws])
    data, left = (segment.whiten(bins, psd)[:, near] for bins in (segment.data, residual))
    table = {"time": segment.time[near]}
    for index, name in enumerate(segment.detectors):
        table |= interval_columns(name, whitened[:, index])
        table[f"{name}_data"], table[f"{name}_residual"] = data[index], left[index]
        quartiles = np.quantile(whitened[:, index], [0.25, 0.75], axis=0)
        table[f"{name}_lower50"], table[f"{name}_upper50"] = quartiles
        table |= interval_columns(f"{name}_strain", physical[:, index])
    return table


def subtract_glitch(series: TimeSeries, segment: Segment, bins: Bins, taper: float) -> TimeSeries:
    """The series, at its own rate, less one detector's waveform in the segment's band."""
    rate, origin = series.sample_rate.value, series.t0.value
    begin, length = round((segment.start - origin) * rate), round(segment.duration * rate)
    offset = (origin - segment.start) + begin / rate
    spectrum = np.zeros(length // 2 + 1, complex)
    spectrum[segment.bins] = bins * np.exp(2j * np.pi * segment.frequency * offset)
    window = signal.windows.tukey(length, 2 * taper / segment.duration)
    cleaned = series.copy()
    cleaned.value[begin : begin + length] -= window * np.fft.irfft(spectrum, length) * rate
    return cleaned


def _write_cleaned(run: Run, fit: BurstFit, strain: Strain, glitches: Bins) -> None:
    for (name, series), bins in zip(strain.items(), glitches, strict=True):
        cleaned = subtract_glitch(series, fit.segment, bins, fit.settings.taper)
        cleaned.name = f"{name}:CLEANED-STRAIN"
        with replacing(run.path / f"cleaned_{name}.hdf5") as temporary:
            cleaned.write(temporary, format="hdf5", overwrite=True)


def _write_sky(run: Run, fit: BurstFit) -> dict[str, Any]:
    sampled = next(iter(fit.runs.values()))
    if not any(family.has_sky for family in sampled.target.families):
        return {}
    delays = time_delays(sampled)
    fields: dict[str, Any] = {
        "time_delay": {pair: np.median(draws) for pair, draws in delays.items()},
        "time_delay_error": {pair: np.std(draws) for pair, draws in delays.items()},
    }
    if fit.settings.sky is None:
        found = locate(sampled)
        found.write(run.path / "skymap.fits", fit.segment.trigger, fit.segment.detectors)
        fields["sky_area"] = {"50": found.area(0.5), "90": found.area(0.9)}
    return fields


def _cautions(fit: BurstFit, strain: Strain, fields: dict[str, Any]) -> list[str]:
    cautions, most = [], fit.settings.priors.max_wavelets
    for name, tests in fields["residual_tests"].items():
        if not tests["consistent"]:
            cautions.append(f"The {name} residual is not consistent with Gaussian noise.")
    for name, described in fields["runs"].items():
        if any(counts.get(most, 0) > 0.05 for counts in described["counts"].values()) and most > 5:
            cautions.append(f"The {name} model uses all {most} wavelets: raise max_wavelets.")
    if fit.of("cleaning"):
        cautions.append("The transient is so loud that the Bayes factors hold the spectrum fixed.")
    if fit.settings.subtract_glitch and fields.get("verdict") == "signal":
        cautions.append("The data favour a signal, which the cleaned strain has lost.")
    rate = min(series.sample_rate.value for series in strain.values())
    if fit.segment.sample_rate / 2 > _TRUSTED_FRACTION_OF_RATE * rate:
        cautions.append(
            f"Strain that was resampled to {rate:g} Hz is usually filtered above about "
            f"{_TRUSTED_FRACTION_OF_RATE * rate:.0f} Hz, which this fit includes."
        )
    return cautions
