"""Runs calls on this machine's cores with joblib, or on a Dask cluster."""

import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from yolomg.core.errors import InputError, require_extra
from yolomg.core.memory import keep_freed_memory

Calls = Sequence[tuple[Any, ...]]
FinishedCalls = Iterator[tuple[int, Any]]
"""An engine yields each finished call's index, with its result or the `InputError` that it raised."""
TRIES = 3
BUILD_TASKS_MODULE = "yolomg.preprocess.build.tasks"


class Engine(NamedTuple):
    """Runs a function on many sets of arguments, with this many workers."""

    workers: int
    run: Callable[[Callable[..., Any], Calls], FinishedCalls]


def tune_process() -> None:
    """Tunes the threads and the allocator for one task on each core. Only the commands and their workers call it."""
    import cv2

    cv2.setNumThreads(1)
    keep_freed_memory()


def this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def run_call(
    caller: tuple[str, int], function: Callable[..., Any], position: int, arguments: tuple[Any, ...]
) -> tuple[int, Any]:
    if this_process() != caller:
        tune_process()
    try:
        return position, function(*arguments)
    except InputError as error:
        return position, error


def run_as_caller(folder: str, import_path: list[str], caller: tuple[str, int], *call: Any) -> tuple[int, Any]:
    """Runs a call in the caller's current folder and with its import path.

    joblib reuses its workers, and the caller may since have moved to another folder that holds another cue.
    """
    if this_process() != caller:
        os.chdir(folder)
        sys.path[:] = import_path
    return run_call(caller, *call)


class WorkerDied(InputError):
    def __str__(self) -> str:
        return "a worker died on it each time. If memory ran out, run again with fewer --jobs."


def end_with_parent(parent: int) -> None:
    """Makes a worker exit when its parent is killed, which loky does not do, and leaves Ctrl-C to the parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def start_worker(parent: int, module: str) -> None:
    """Imports the tasks' module as soon as a worker starts, so that no task has to wait for that later."""
    end_with_parent(parent)
    import_module(module)


def available_cores() -> int:
    """Returns the number of cores that this process may use: a SLURM job's, a container's, or the machine's."""
    from joblib import cpu_count

    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return min(cpu_count(), int(granted)) if granted.isdecimal() else cpu_count()


def joblib_engine(workers: int, module: str) -> Engine:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    def in_pool(function: Callable[..., Any], calls: Calls, positions: list[int]) -> FinishedCalls:
        start = {"initializer": start_worker, "initargs": (os.getpid(), module)}
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, **start)
        call = partial(delayed(run_as_caller), os.getcwd(), list(sys.path), this_process())
        return pool(call(function, position, calls[position]) for position in positions)

    def run(function: Callable[..., Any], calls: Calls) -> FinishedCalls:
        """Runs all calls. A dead worker aborts joblib's run, so the suspect calls are retried singly at the end."""
        left, suspects = dict.fromkeys(range(len(calls))), []
        while left:
            try:
                for position, outcome in in_pool(function, calls, list(left)):
                    del left[position]
                    yield position, outcome
            except TerminatedWorkerError:
                suspects.append(next(iter(left)))
                del left[suspects[-1]]
        for position in suspects:
            for _ in range(TRIES - 1):
                try:
                    yield from in_pool(function, calls, [position])
                    break
                except TerminatedWorkerError:
                    continue
            else:
                yield position, WorkerDied()

    return Engine(workers, run)


@contextmanager
def dask_engine(address: str) -> Iterator[Engine]:
    """Submits calls straight to Dask, since joblib's Dask backend hangs if a task kills its worker."""
    require_extra("dask", "distributed")
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error}).") from None

    def run(function: Callable[..., Any], calls: Calls) -> FinishedCalls:
        # A partial, or Dask would take the named tuples apart in search of its own keys.
        jobs = (partial(run_call, this_process(), function, position, call) for position, call in enumerate(calls))
        futures = {client.submit(job, pure=False, priority=-position): position for position, job in enumerate(jobs)}
        for future in as_completed(futures):
            try:
                yield future.result()
            except KilledWorker:
                yield futures[future], WorkerDied()

    with client:
        try:
            client.wait_for_workers(1, timeout=600)
        except TimeoutError:
            raise InputError(f"{address}: no Dask worker joined within ten minutes.") from None
        yield Engine(sum(client.nthreads().values()), run)


@contextmanager
def open_engine(jobs: int | None, scheduler: str | None, module: str = BUILD_TASKS_MODULE) -> Iterator[Engine]:
    """Yields a Dask engine if a scheduler is named, or else a local one whose workers import `module` at the start."""
    if scheduler:
        with dask_engine(scheduler) as engine:
            yield engine
    else:
        yield joblib_engine(jobs or available_cores(), module)
