"""Running tasks at once: on threads, on processes for Python likelihoods, or on a Dask cluster."""

from __future__ import annotations

import os
import pickle
import socket
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from samplers.errors import RunError
from samplers.settings import Settings

Value = TypeVar("Value")
_PROCESS_START_SECONDS = 4.0
_CONNECTION_SECONDS = 10


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _timed(function: Callable[..., Value], *arguments: Any) -> tuple[Value, tuple[str, int], float]:
    started = time.thread_time()
    return function(*arguments), _process(), time.thread_time() - started


def _can_travel(work: Any) -> bool:
    """A likelihood that holds, say, an open file cannot reach another process, so it stays here."""
    import cloudpickle

    try:
        cloudpickle.dumps(work)
    except (TypeError, ValueError, pickle.PicklingError):
        return False
    return True


class Workers:
    """A context manager that maps functions over arguments and counts the CPU time spent."""

    def __init__(self, settings: Settings, *, releases_gil: bool) -> None:
        self._settings, self._releases_gil = settings, releases_gil
        self._executor: Executor | None = None
        self._may_start_pool = settings.workers != 1
        self._resources = ExitStack()
        self._started, self._cpu_started = time.monotonic(), time.process_time()
        self._cpu_elsewhere = 0.0

    def __enter__(self) -> Self:
        if self._settings.scheduler is not None:
            self._executor = self._connect(self._settings.scheduler)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def wall_seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._cpu_started + self._cpu_elsewhere

    def map(self, function: Callable[..., Value], tasks: Iterable[tuple[Any, ...]]) -> list[Value]:
        """`function(*task)` for each task, in the order given."""
        # A short run of a Python likelihood is over before processes could start.
        worth_it = self._releases_gil or self.wall_seconds > _PROCESS_START_SECONDS
        tasks = list(tasks)
        if self._executor is None and worth_it and self._may_start_pool:
            self._may_start_pool = False
            if self._releases_gil or _can_travel((function, tasks)):
                self._executor = self._start_pool()
        if self._executor is None:
            return [function(*task) for task in tasks]
        futures = [self._executor.submit(_timed, function, *task) for task in tasks]
        try:
            outcomes = [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()
        self._cpu_elsewhere += sum(cpu for _, process, cpu in outcomes if process != _process())
        return [value for value, _, _ in outcomes]

    def _start_pool(self) -> Executor:
        import loky

        count = self._settings.workers or loky.cpu_count()
        if self._releases_gil:
            return self._resources.enter_context(ThreadPoolExecutor(count))
        pool = loky.ProcessPoolExecutor(count)
        self._resources.callback(pool.shutdown, kill_workers=True)
        return pool

    def _connect(self, address: str) -> Executor:
        from distributed import Client

        try:
            client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(f"cannot reach the Dask scheduler at {address}: {error}") from error
        return self._resources.enter_context(client).get_executor(pure=False)
