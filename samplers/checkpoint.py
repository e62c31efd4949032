"""Saving nested records of arrays to one file, atomically and without pickles."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from samplers.atomic import replacing
from samplers.errors import RunError

FORMAT_VERSION = 1


def save_checkpoint(path: Path, identity: dict[str, Any], record: Any) -> None:
    """Store named tuples, lists, arrays and JSON values. `identity` says whose they are."""
    arrays: list[np.ndarray] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"array": len(arrays) - 1}
        if hasattr(value, "_fields"):
            return {"record": type(value).__name__, "fields": [encode(item) for item in value]}
        if isinstance(value, list):
            return [encode(item) for item in value]
        return {"value": value.item() if isinstance(value, np.generic) else value}

    index = {"format_version": FORMAT_VERSION, "identity": identity, "content": encode(record)}
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, *arrays, index=np.frombuffer(json.dumps(index).encode(), np.uint8))


def load_checkpoint(path: Path, identity: dict[str, Any], records: Iterable[type]) -> Any:
    """What `save_checkpoint` stored for the same identity; `records` are its named tuples."""
    by_name = {record.__name__: record for record in records}

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if "array" in value:
            return stored[f"arr_{value['array']}"]
        if "record" in value:
            return by_name[value["record"]](*decode(value["fields"]))
        return value["value"]

    try:
        with np.load(path, allow_pickle=False) as stored:
            index = json.loads(stored["index"].tobytes())
            if index["format_version"] > FORMAT_VERSION:
                raise RunError(f"{path} was written by a newer version: upgrade to resume it")
            for name, value in json.loads(json.dumps(identity)).items():
                if index["identity"].get(name) != value:
                    raise RunError(f"{path} belongs to another run: its {name} is not the same")
            return decode(index["content"])
    except RunError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise RunError(f"the checkpoint {path} is damaged: delete it to start again") from error
