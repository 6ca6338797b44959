"""Choose where a command's work runs."""

import logging
import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import dask.threaded
from dask.system import CPU_COUNT

from lesionlab.core.errors import InputError

# A worker process takes a few seconds to start and to load the kernels.
_SECONDS_WORTH_A_WORKER = 5.0
_LOCAL_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # Dask's default gives each block's memory back at once, only to fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 256 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
}


@contextmanager
def cluster(
    *, workers: int | None = None, scheduler: str | None = None, cpu_seconds: float = math.inf
) -> Iterator[None]:
    """Make a Dask client current: of ``scheduler``, or of local worker processes on loopback.

    Unless ``workers`` says otherwise, a job of few ``cpu_seconds`` stays in this process.
    """
    if scheduler is not None and workers is not None:
        raise InputError("Give either --workers or --scheduler, not both.")
    settings = {"lesionlab.helpers": False} if workers == 0 else {}
    if workers is None:
        useful = int(min(CPU_COUNT, cpu_seconds / _SECONDS_WORTH_A_WORKER))
        workers = useful if useful > 1 else 0
    if scheduler is not None:
        with _connect(scheduler), _named_losses():
            yield
    elif workers:
        with _local_workers(workers), _named_losses():
            yield
    else:
        # Unless it is told, Dask imports distributed just to look for a client.
        with dask.config.set(settings, scheduler=dask.config.get("scheduler", dask.threaded.get)):
            yield


@contextmanager
def _local_workers(workers: int) -> Iterator[None]:
    # First, or undoing the settings would also remove the defaults that this import adds.
    import distributed  # noqa: F401

    with dask.config.set(_LOCAL_CONFIG), _start(workers):
        yield


def _start(workers: int) -> Any:
    from distributed import Client

    # The workers inherit this, so that Ctrl-C reaches only the command, which then stops them.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return Client(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
    finally:
        signal.signal(signal.SIGINT, handler)


def _connect(scheduler: str) -> Any:
    from distributed import Client

    is_file = Path(scheduler).is_file()
    if not is_file and ":" not in scheduler:
        raise InputError(
            f"{scheduler} is neither a scheduler file nor an address (tcp://HOST:PORT)."
        )
    try:
        return Client(scheduler_file=scheduler) if is_file else Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler {scheduler}: {error}") from None


@contextmanager
def _named_losses() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, CancelledError) as error:
        raise InputError(
            "The Dask cluster lost the job, perhaps for want of memory. What was committed is "
            f"kept: run the same command again to resume. ({error})"
        ) from None
