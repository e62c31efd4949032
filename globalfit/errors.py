"""The one exception that blames the input rather than the program."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file or option cannot be used. The message names the cause and, if there is one, the fix.

    The command line prints it without a traceback and exits with status 2.
    """


def require_file(path: Path, max_bytes: int | None = None) -> None:
    """Refuse a path that is not a file, or a file larger than `max_bytes`."""
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    size = path.stat().st_size
    if max_bytes is not None and size > max_bytes:
        raise InputError(f"{path} holds {size / 1e6:.0f} MB; the limit is {max_bytes / 1e6:.0f} MB")


def read_text(path: Path, max_bytes: int) -> str:
    """A user's UTF-8 text file, with any line endings and byte-order mark."""
    require_file(path, max_bytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


@contextmanager
def writing_to(path: str | Path) -> Iterator[None]:
    """Blame the choice of `path` if it lies under a file, or where the user may not write."""
    try:
        yield
    except (
        FileExistsError,
        FileNotFoundError,
        IsADirectoryError,
        NotADirectoryError,
        PermissionError,
    ) as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
