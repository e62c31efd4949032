"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm

SECONDS_BETWEEN_LINES = 10.0
BAR_FORMAT = "{desc:8} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"


class Display:
    """Shows the sampler's reports, each with a `stage`, a `fraction` done and a `message`."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.last_line = self.started
        self.stage: str | None = None
        self.bar: tqdm | None = None

    def __call__(self, progress: Any) -> None:
        is_new_stage = progress.stage != self.stage
        self.stage = progress.stage
        now = time.monotonic()
        if sys.stderr.isatty():
            if is_new_stage or self.bar is None:
                self.close()
                width, height = shutil.get_terminal_size()
                self.bar = tqdm(
                    desc=self.stage,
                    total=1,
                    leave=False,
                    bar_format=BAR_FORMAT,
                    ncols=width - 1,
                    nrows=height,
                )
            self.bar.n = min(progress.fraction, 1)
            self.bar.set_postfix_str(progress.message)
        elif is_new_stage or now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            line = f"{now - self.started:5.0f} s  {self.stage} {progress.fraction:4.0%}"
            print(f"{line}  {progress.message}".rstrip(), file=sys.stderr, flush=True)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class CompilationNotice(event.Listener):
    """numba announces only what it does not find in its cache."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            tqdm.write("Compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def showing_progress() -> Iterator[Callable[[Any], None]]:
    """Yield the sampler's progress callback, and say so if numba has to compile."""
    display = Display()
    try:
        with event.install_listener("numba:compile", CompilationNotice()):
            yield display
    finally:
        display.close()
