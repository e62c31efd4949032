"""The command line: each command parses its options and makes one Python call.

Modules here import nothing heavy at the top, so that `--help` answers at once.
"""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from globalfit.errors import InputError

FAILED, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 1, 2, 3, 130


def main() -> NoReturn:
    """The console script. It owns its process, so it may set what a library must not."""
    # The chains use the cores; BLAS threads would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The reports give corner plain arrays. Its optional ArviZ support takes seconds to import.
    sys.modules.setdefault("corner.arviz_corner", None)  # type: ignore[arg-type]
    sys.exit(execute(sys.argv[1:]))


def execute(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    from globalfit.cli.commands import globalfit

    try:
        return globalfit.main(arguments, "globalfit", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        status, message = BAD_INPUT, error.format_message()
    except click.ClickException as error:
        status, message = BAD_INPUT, f"Error: {error.format_message()}"
    except InputError as error:
        status, message = BAD_INPUT, f"Error: {error}"
    except OSError as error:
        status, message = FAILED, f"Error: {error}"
    except click.Abort:
        status, message = INTERRUPTED, "Interrupted. A fit resumes when its command is repeated."
    click.echo(message, err=True)
    return status
