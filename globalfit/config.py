"""Settings from a TOML file."""

import dataclasses
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from globalfit.errors import InputError, read_text

MAX_CONFIG_BYTES = 1_000_000


def read_config(path: str | Path, **defaults: Any) -> dict[str, Any]:
    """Each frozen dataclass in `defaults`, with the values of the TOML table of its name.

    A dataclass inside another is a sub-table, such as `[model.noise]`. An unknown key, a value
    of the wrong type, or one that the dataclass rejects with a `ValueError` is refused.
    """
    from pydantic import TypeAdapter, ValidationError

    try:
        given = tomllib.loads(read_text(Path(path), MAX_CONFIG_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    current = {name: dataclasses.asdict(default) for name, default in defaults.items()}
    values = _overlay(current, given, path, prefix="")
    settings = {}
    for name, default in defaults.items():
        # Strict validation of JSON takes lists for tuples and 3 for 3.0, but not true for 1.
        document = json.dumps(values[name], default=str)
        try:
            settings[name] = TypeAdapter(type(default)).validate_json(document, strict=True)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join([name, *map(str, problem["loc"])])
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}: {key}: {cause}") from None
    return settings


def _overlay(
    current: Mapping[str, Any], given: Mapping[str, Any], path: str | Path, prefix: str
) -> dict[str, Any]:
    merged = dict(current)
    for key, value in given.items():
        if key not in current:
            known = ", ".join(prefix + name for name in current)
            raise InputError(f"{path}: unknown setting {prefix}{key}; the known ones are {known}")
        if any(item != item for item in (value if isinstance(value, list) else [value])):
            raise InputError(f"{path}: {prefix}{key} is not a number")
        if isinstance(value, dict) and isinstance(current[key], dict) and current[key]:
            value = _overlay(current[key], value, path, f"{prefix}{key}.")
        merged[key] = value
    return merged
