"""Run a function over items with whatever Dask scheduler is active."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 4


def run_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``function(item)`` in order, from the active client's workers or else from threads.

    Only a few tasks for each thread are in flight, so memory does not grow with the job.
    """
    import dask.base
    import dask.local
    import dask.system

    scheduler = dask.local.get_sync if _on_worker() else dask.base.get_scheduler()
    client: Any = getattr(scheduler, "__self__", None)
    if scheduler is dask.local.get_sync:
        yield from map(function, items)
    elif hasattr(client, "nthreads"):
        yield from _windowed(
            lambda item: client.submit(function, item, pure=False),
            items,
            # Asked anew for each task, because a cluster's jobs may still be starting.
            threads=lambda: sum(client.nthreads().values()),
        )
    else:
        threads = dask.config.get("num_workers", None) or dask.system.CPU_COUNT
        with ThreadPoolExecutor(threads) as pool:
            yield from _windowed(lambda item: pool.submit(function, item), items, lambda: threads)


def _windowed(
    submit: Callable[[Item], Any], items: Iterable[Item], threads: Callable[[], int]
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > _QUEUED_PER_THREAD * max(threads(), 1):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _on_worker() -> bool:
    """A task that waited for further tasks could hold the only free thread for ever."""
    if "distributed" not in sys.modules:
        return False
    from distributed.utils import thread_state  # type: ignore[attr-defined]

    return hasattr(thread_state, "execution_state")
