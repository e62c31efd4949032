"""Results as netCDF groups, which both generations of arviz read. Nothing is pickled."""

from __future__ import annotations

import dataclasses
import json
import os
from typing import Any

import numpy as np
import xarray as xr

from samplers.atomic import replacing
from samplers.diagnostics import Diagnostics
from samplers.errors import RunError
from samplers.evidence import Evidence, LadderDraws
from samplers.result import Components, Result, Tempering

FORMAT_VERSION = 1
_DRAW = ("chain", "draw")
_SCALARS = ("method", "acceptance", "likelihood_calls", "cpu_seconds", "wall_seconds")


def _arviz_groups(result: Result) -> dict[str, xr.Dataset]:
    shape = result.log_likelihood.shape
    coordinates = {name: np.arange(size) for name, size in zip(_DRAW, shape, strict=True)}
    counts = {f"n_{n}": kind.counts for n, kind in result.components.items() if not kind.is_fixed}
    groups: dict[str, dict[str, Any]] = {
        "posterior": {**counts, **result.observables, **result.parameters},
        "sample_stats": {"log_likelihood_total": result.log_likelihood},
    }
    return {
        group: xr.Dataset({name: (_DRAW, draws) for name, draws in traces.items()}, coordinates)
        for group, traces in groups.items()
    }


def to_arviz(result: Result) -> Any:
    import arviz

    groups: dict[str, Any] = _arviz_groups(result)
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def save(result: Result, path: str | os.PathLike[str]) -> None:
    groups = _arviz_groups(result)
    for group, attribute in (("components", "values"), ("unit_cube", "unit")):
        groups[group] = xr.Dataset(
            {
                name: ((*_DRAW, f"{name}_index", f"{name}_parameter"), getattr(kind, attribute))
                for name, kind in result.components.items()
            },
            {f"{n}_parameter": list(kind.parameters) for n, kind in result.components.items()},
        )
    if result.tempering:
        ladder = result.tempering.draws
        groups["tempering"] = xr.Dataset(
            {
                "beta": ("rung", ladder.betas),
                "log_ratio": ((*_DRAW, "rung"), ladder.log_ratio),
                "counts": ((*_DRAW, "rung", "kind"), ladder.counts.astype(np.int32)),
                "swap_rejection": ("pair", result.tempering.swap_rejection),
            },
            attrs={"round_trips": result.tempering.round_trips},
        )
    description = {
        **{name: getattr(result, name) for name in _SCALARS},
        "kinds": {n: [kind.periodic, kind.is_fixed] for n, kind in result.components.items()},
        "observables": list(result.observables),
        "diagnostics": dataclasses.asdict(result.diagnostics),
        "evidence": result.evidence and dataclasses.asdict(result.evidence),
    }
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {"format_version": FORMAT_VERSION, "run": json.dumps(description)}
    with replacing(path) as partial:
        tree.to_netcdf(partial, engine="h5netcdf")


def load(path: str | os.PathLike[str]) -> Result:
    """Read a file that `Result.save` wrote."""
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            version = tree.attrs["format_version"]
            if version <= FORMAT_VERSION:
                return _from_tree(tree)
    except FileNotFoundError:
        raise
    except (OSError, KeyError, ValueError) as error:
        raise RunError(f"{path} is damaged, or is not a saved result") from error
    raise RunError(f"{path} has format {version}, from a newer version: upgrade to open it")


def _from_tree(tree: Any) -> Result:
    run = json.loads(tree.attrs["run"])
    components = {}
    for name, (periodic, is_fixed) in run["kinds"].items():
        values, unit = tree["components"][name].values, tree["unit_cube"][name].values
        parameters = tuple(tree["components"][f"{name}_parameter"].values.tolist())
        counts = np.isfinite(unit[..., 0]).sum(axis=-1)
        components[name] = Components(parameters, tuple(periodic), is_fixed, counts, values, unit)
    tempering = None
    if "tempering" in tree.children:
        stored = tree["tempering"]
        counts = stored["counts"].values.astype(np.int64)
        ladder = LadderDraws(stored["beta"].values, stored["log_ratio"].values, counts)
        trips = int(stored.attrs["round_trips"])
        tempering = Tempering(ladder, stored["swap_rejection"].values, trips)
    diagnostics, evidence = run["diagnostics"], run["evidence"]
    return Result(
        **{name: run[name] for name in _SCALARS},
        components=components,
        log_likelihood=tree["sample_stats"]["log_likelihood_total"].values,
        observables={name: tree["posterior"][name].values for name in run["observables"]},
        diagnostics=Diagnostics(**diagnostics | {"shortfalls": tuple(diagnostics["shortfalls"])}),
        evidence=evidence and Evidence(**evidence | {"by_chain": tuple(evidence["by_chain"])}),
        tempering=tempering,
    )
