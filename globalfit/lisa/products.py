"""The files and summary fields that a fitted band leaves in its run's folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray

from globalfit.lisa.catalog import Catalog, make_catalog
from globalfit.lisa.data import CHANNELS, write_data
from globalfit.lisa.grouping import PROBABLE
from globalfit.lisa.residual import check_residuals, subtract
from globalfit.lisa.tables import PARAMETER_NAMES
from globalfit.run_folder import Run
from samplers.atomic import replacing

if TYPE_CHECKING:
    from globalfit.lisa.fit import BinaryFit

CHECKED_DRAWS = 9


def write_products(run: Run, fit: BinaryFit) -> dict[str, Any]:
    """Write the catalogue, its draws, the spectrum and the residual. Return the summary fields."""
    lower, median, upper = fit.psd
    catalog = make_catalog(fit.binaries, fit.log_likelihood, fit.data, median, fit.fmin, fit.fmax)
    run.write_table("catalog.csv", catalog.table)
    _write_sources(run.path / "sources.nc", catalog)

    band = fit.data.band(fit.fmin, fit.fmax)
    inside = band.first_bin - fit.data.first_bin + np.arange(band.bins)
    spectrum = {"frequency": band.frequency}
    for index, channel in enumerate(CHANNELS):
        for label, psd in {"median": median, "lower": lower, "upper": upper}.items():
            spectrum[f"{channel}_{label}"] = psd[index, inside]
    run.write_table("psd.csv", spectrum)
    write_data(run.path / "band.h5", band)
    write_data(run.path / "residual.h5", catalog.residual.band(fit.fmin, fit.fmax))

    draws = fit.binaries.reshape(fit.log_likelihood.size, -1, len(PARAMETER_NAMES))
    checked = draws[np.linspace(0, len(draws) - 1, CHECKED_DRAWS).astype(int)]
    residuals = [subtract(band, rows[np.isfinite(rows[:, 0])]) for rows in checked]
    check = check_residuals(residuals, median[:, inside])
    cautions = []
    if not check.consistent:
        causes = "the data lack noise" if check.mean_power < 1 else "the model lacks a signal"
        cautions.append(
            "The residual does not look like Gaussian noise of this spectrum: its mean power is "
            f"{check.mean_power:.3g} times the spectrum's, and its largest "
            f"{check.largest_power:.3g} times. Perhaps {causes}, or the spectrum is wrong."
        )
    counts = np.quantile(fit.scalars["n_binaries"], (0.5, 0.05, 0.95), method="inverted_cdf")
    return {
        "n_binaries": dict(zip(("median", "lower", "upper"), counts.astype(int), strict=True)),
        "probable_sources": np.sum(catalog.table["probability"] > PROBABLE),
        "residual": check,
        **({"log_evidence": fit.result.evidence} if fit.result.evidence else {}),
        "cautions": cautions,
    }


def _write_sources(path: Path, catalog: Catalog) -> None:
    variables = {
        name: (("source", "chain", "draw"), catalog.draws[..., index])
        for index, name in enumerate(PARAMETER_NAMES)
    }
    sources = xarray.Dataset(variables, coords={"source": catalog.table["Name"].astype(str)})
    with replacing(path) as temporary:
        sources.to_netcdf(temporary, engine="h5netcdf")
