"""The report of a burst run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from globalfit.report.page import Listing, Page, Picture, Section

if TYPE_CHECKING:
    from globalfit.run_folder import Run

Summary = Mapping[str, Any]
MOMENTS = {
    "central_frequency": ("Central frequency / Hz", ".1f"),
    "bandwidth": ("Bandwidth / Hz", ".1f"),
    "duration": ("Duration / s", ".4f"),
    "central_time": ("Central time / GPS", ".4f"),
    "energy": ("Energy / strain² s", ".3g"),
}
RESIDUAL_TESTS = {
    "variance": "Variance",
    "anderson_darling_p": "Anderson-Darling p",
    "kolmogorov_smirnov_p": "Kolmogorov-Smirnov p",
    "loudest_wavelet_snr": "Loudest wavelet's SNR",
    "loudest_wavelet_p": "Its p",
}


def answer(summary: Summary) -> str:
    verdict = summary.get("verdict")
    sentences = [summary["verdict_text"] if verdict else "The spectrum is fitted."]
    if verdict not in ("noise", "unknown") and "snr" in summary:
        is_glitch = verdict in ("glitch", "transient") or summary["waveform_model"] == "glitch"
        if is_glitch and "glitch_snr" in summary:
            snrs = [f"{summary['glitch_snr'][name]:.1f} in {name}" for name in summary["detectors"]]
            sentences.append(f"The wavelets have SNR {', '.join(snrs)}.")
        else:
            sentences.append(f"The signal has network SNR {summary['snr']['network']:.1f}.")
    return " ".join(sentences)


def page(run: Run) -> Page:
    summary = run.summary
    title = summary["settings"]["event"] or f"GPS {summary['gps']}"
    title += f" in {', '.join(summary['detectors'])}"
    return Page(title, list(_sections(run, summary)), _facts(summary))


def _facts(summary: Summary) -> dict[str, str]:
    facts = {}
    for pair, found in summary.get("ln_bayes", {}).items():
        known = found["value"] is not None and found["error"] is not None
        text = f"{found['value']:.1f} ± {found['error']:.1f}" if known else "not yet measured"
        facts[f"ln B {pair.replace('_', ' / ')}"] = text
    if summary.get("verdict", "signal") in ("signal", "joint", "inconclusive"):
        for pair, delay in summary.get("time_delay", {}).items():
            spread = summary["time_delay_error"][pair]
            facts[f"Delay {pair}"] = f"{1e3 * delay:.1f} ± {1e3 * spread:.1f} ms"
        if "sky_area" in summary:
            facts["90% sky area"] = f"{summary['sky_area']['90']:,.0f} deg²"
    return facts


def _sections(run: Run, summary: Summary) -> Iterator[Section]:
    from globalfit.report import burst_figures as figures

    model = summary.get("waveform_model")
    if model:
        shown = model
        if summary["residual_model"] == "glitch" and summary.get("verdict") != "noise":
            shown = "glitch"
        table = run.table("waveform.csv" if shown == model else "glitch.csv")
        rows = [
            (label, *(format(summary[name][key], form) for key in ("median", "lower", "upper")))
            for name, (label, form) in MOMENTS.items()
            if name in summary
        ]
        yield Section(
            "Waveform",
            [
                Picture(
                    figures.waveform_figure(table, summary),
                    f"The {shown} model's median and 90% band. Left: whitened, over the data, in "
                    "units of the noise. Right: the strain itself, within the band.",
                ),
                Picture(
                    figures.spectrogram_figure(table, summary),
                    f"Whitened power of the data, of the {shown} model, and of the residual of the "
                    f"{summary['residual_model']} model. Noise has a mean of one.",
                ),
                Listing(("Moment", "Median", "5%", "95%"), rows, f"Of the {model} model."),
            ],
        )
    if "sky_area" in summary:
        areas = ", ".join(f"{level}% in {a:,.0f} deg²" for level, a in summary["sky_area"].items())
        picture = Picture(figures.sky_figure(run.path / "skymap.fits"), f"If a signal: {areas}.")
        yield Section("Sky", [picture])
    yield Section("Noise", list(_noise_items(run, summary)))
    yield Section("Posterior", list(_posterior_items(run, summary)))


def _noise_items(run: Run, summary: Summary) -> Iterator[Picture | Listing]:
    from globalfit.report.burst_figures import spectrum_figure

    yield Picture(
        spectrum_figure(run.table("psd.csv"), run.table("periodogram.csv"), summary["detectors"]),
        "The spectrum's median and 90% band, over the periodogram of the residual.",
    )
    rows = [
        (
            name,
            *(f"{tests[key]:.3g}" for key in RESIDUAL_TESTS),
            "yes" if tests["consistent"] else "NO",
        )
        for name, tests in summary["residual_tests"].items()
    ]
    caption = f"The whitened residual of the {summary['residual_model']} model."
    yield Listing(("Detector", *RESIDUAL_TESTS.values(), "Gaussian"), rows, caption)


def _posterior_items(run: Run, summary: Summary) -> Iterator[Picture | Listing]:
    import numpy as np

    from globalfit.report.figures import corner_figure, count_figure

    counts = {}
    for name, described in summary["runs"].items():
        for kind, shares in described["counts"].items():
            label = kind.replace("_", " ") + (" (joint)" if name == "joint" else "")
            repeats = np.rint(1000 * np.array(list(shares.values()))).astype(int)
            counts[label] = np.repeat(list(map(int, shares)), repeats)
    if counts:
        yield Picture(count_figure(counts), "The number of wavelets in each model.")
    posterior = run.posterior()
    labels = {"snr": "SNR", "ra": "RA", "dec": "Dec", "psi": "ψ", "ellipticity": "Ellipticity"}
    if "snr" in posterior and "ra" in posterior:
        draws = {label: posterior[name].values.ravel() for name, label in labels.items()}
        if len(np.unique(draws["SNR"])) > 50:
            yield Picture(corner_figure(draws), "The signal model; angles are in radians.")
    rows = [
        (name, str(each["rungs"]), str(each["round_trips"]), f"{each['cpu_seconds']:.1f}")
        for name, each in summary["runs"].items()
    ]
    yield Listing(("Run", "Temperatures", "Round trips", "CPU-seconds"), rows)
