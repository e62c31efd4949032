"""Opening a user's HDF5 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from globalfit.errors import InputError, require_file


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open for reading. Damage, found now or while reading, becomes an `InputError`."""
    require_file(path)
    try:
        with h5py.File(path, "r") as file:
            yield file
    # Which of these h5py raises depends on the structure that is damaged.
    except (OSError, KeyError, RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not an HDF5 file, or is damaged: {error}") from error
