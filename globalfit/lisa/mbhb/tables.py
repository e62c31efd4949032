"""Tables of massive black-hole binaries, in this project's columns or the challenge's."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from globalfit.errors import InputError
from globalfit.lisa import tables
from globalfit.lisa.orbits import wave_axes
from globalfit.lisa.tables import ANGLE, RADIANS, CatalogueFormat, read_catalogue
from globalfit.tables import Column, Table


class Merger(NamedTuple):
    """One binary, in the order of `PARAMETER_NAMES`.

    Masses are redshifted solar masses, spins are aligned with the orbit, the luminosity distance
    is in Mpc and angles are in radians. `time` (s) is IMRPhenomD's time origin at the barycentre,
    which lies within about 50 M of the amplitude's peak. `phase` is the orbital phase at 1 mHz.
    """

    mass1: float
    mass2: float
    chi1: float
    chi2: float
    distance: float
    time: float
    latitude: float
    longitude: float
    inclination: float
    polarisation: float
    phase: float


_MASS = (1.0, 1e10, "solar masses")
_SPIN = (-1.0, 1.0, "units of the largest spin")
_OWN_LIMITS = {
    "Mass1": _MASS,
    "Mass2": _MASS,
    "Chi1": _SPIN,
    "Chi2": _SPIN,
    "Distance": (1e-3, 1e7, "Mpc"),
    "CoalescenceTime": (0.0, 1e10, "seconds from the start of the data"),
    **{
        name: tables.LIMITS[name]
        for name in ("EclipticLatitude", "EclipticLongitude", "Inclination", "Polarization")
    },
    "PhaseAtCoalescence": ANGLE,
}
PARAMETER_NAMES = tuple(_OWN_LIMITS)
_AXIS = ("InitialPolarAngleL", "InitialAzimuthalAngleL")
# The challenge's columns from which each of ours follows.
_DERIVED_FROM = {
    "Chi1": ("Spin1", "PolarAngleOfSpin1"),
    "Chi2": ("Spin2", "PolarAngleOfSpin2"),
    "Inclination": _AXIS,
    "Polarization": _AXIS,
}
_LIMITS = _OWN_LIMITS | {
    name: _SPIN if name.startswith("Spin") else ANGLE
    for names in _DERIVED_FROM.values()
    for name in names
}
_UNITS = {
    _MASS[2]: ("Msun", "M_sun", "M\N{SUN}", "SolarMass", "solar masses"),
    ANGLE[2]: RADIANS,
    "Mpc": ("Mpc",),
    _LIMITS["CoalescenceTime"][2]: ("s", "sec", "second", "seconds"),
}
MERGERS = CatalogueFormat(
    "merger",
    "black-hole binaries",
    (
        Column("Name", required=False, text=True),
        *(
            Column(name, _UNITS.get(unit, ()), name in _OWN_LIMITS and name not in _DERIVED_FROM)
            for name, (_, _, unit) in _LIMITS.items()
        ),
        *(Column(name, required=False) for name in ("snr", "probability")),
    ),
    _LIMITS,
    ("data", "sky/mbhb/cat"),
    mark="CoalescenceTime",
    conversions={"Distance": {"mpc": 1.0, "gpc": 1e3}},
)
# IMRPhenomD refuses larger ones. It was calibrated up to 18.
MAX_MASS_RATIO = 5000


def read_mergers(path: str | Path) -> Table:
    """Read a text table or an HDF5 catalogue into the columns `PARAMETER_NAMES`.

    Spins and the orbital axis may be given as the challenge's angles. The heavier hole comes first.
    """
    table = read_catalogue(Path(path), MERGERS)
    for name, sources in _DERIVED_FROM.items():
        if name not in table:
            if not all(source in table for source in sources):
                raise InputError(f"{path}: the table needs {name}, or {' and '.join(sources)}")
            table[name] = _derive(table, name)
    swapped = table["Mass1"] < table["Mass2"]
    for first, second in (("Mass1", "Mass2"), ("Chi1", "Chi2")):
        pair = np.array([table[first], table[second]])
        table[first], table[second] = np.where(swapped, pair[::-1], pair)
    extreme = table["Mass1"] > MAX_MASS_RATIO * table["Mass2"]
    if extreme.any():
        raise InputError(
            f"{path}: the mass ratio of merger {extreme.argmax() + 1} is above {MAX_MASS_RATIO}, "
            "where IMRPhenomD is undefined"
        )
    kept = ("Name", *PARAMETER_NAMES, "snr", "probability")
    return {name: table[name] for name in kept if name in table}


def mergers_of(table: Table) -> list[Merger]:
    return [Merger(*row) for row in np.column_stack([table[n] for n in PARAMETER_NAMES]).tolist()]


def _derive(table: Table, name: str) -> np.ndarray:
    if _DERIVED_FROM[name] != _AXIS:
        size, tilt = (table[source] for source in _DERIVED_FROM[name])
        return size * np.cos(tilt)
    polar, azimuth = (table[source] for source in _AXIS)
    axis = -wave_axes(math.pi / 2 - polar, azimuth)[0]
    along, u, v = np.sum(wave_axes(table["EclipticLatitude"], table["EclipticLongitude"]) * axis, 1)
    return np.arccos(along.clip(-1, 1)) if name == "Inclination" else np.arctan2(v, u) % math.pi
