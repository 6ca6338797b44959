"""Run a function over items with whatever Dask scheduler is active."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 4
_SECONDS_OF_PATIENCE = 10


def run_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``function(item)`` in order, from the scheduler's workers, processes or threads.

    Only a few tasks for each thread are in flight, so memory does not grow with the job.
    """
    import dask.base
    import dask.local
    import dask.multiprocessing
    import dask.system

    scheduler = dask.local.get_sync if in_a_task() else dask.base.get_scheduler()
    chosen = dask.config.get("scheduler", None)
    count = dask.config.get("num_workers", None) or dask.system.CPU_COUNT
    if scheduler is dask.local.get_sync:
        yield from map(function, items)
    elif client := _client_of(scheduler, chosen):
        yield from _windowed(
            lambda item: client.submit(function, item, pure=False),
            items,
            # Asked anew for each task, because a cluster's jobs may still be starting.
            threads=lambda: sum(client.nthreads().values()),
            result=partial(_result_from_cluster, client),
        )
    elif isinstance(chosen, Executor):
        yield from _on_executor(chosen, function, items, count)
    elif scheduler is dask.multiprocessing.get:
        context = dask.multiprocessing.get_context()
        with ProcessPoolExecutor(count, mp_context=context) as processes:
            yield from _on_executor(processes, function, items, count)
    else:
        with ThreadPoolExecutor(count) as threads:
            yield from _on_executor(threads, function, items, count)


def _on_executor(
    pool: Executor, function: Callable[[Any], Any], items: Iterable[Any], count: int
) -> Iterator[Any]:
    import cloudpickle

    def submit(item: Any) -> Any:
        if isinstance(pool, ThreadPoolExecutor):
            return pool.submit(function, item)
        # Plain pickle cannot send a function that was defined in a notebook or another function.
        return pool.submit(_call_in_process, cloudpickle.dumps((function, item)))

    return _windowed(submit, items, lambda: count, Future.result)


def _call_in_process(task: bytes) -> Any:
    import cloudpickle
    import dask

    function, item = cloudpickle.loads(task)
    with dask.config.set(scheduler="synchronous"):
        return function(item)


def _windowed(
    submit: Callable[[Item], Any],
    items: Iterable[Item],
    threads: Callable[[], int],
    result: Callable[[Any], Any],
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > _QUEUED_PER_THREAD * max(threads(), 1):
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def _result_from_cluster(client: Any, future: Any) -> Any:
    """Wait for a task, and say so if the cluster cannot run it."""
    said = ""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=_SECONDS_OF_PATIENCE)
        if not future.done() and (obstacle := _obstacle(client)) not in ("", said):
            logging.getLogger("lesionlab").warning(said := obstacle)
    return future.result()


def _obstacle(client: Any) -> str:
    states = {one["status"] for one in client.scheduler_info(n_workers=-1)["workers"].values()}
    if not states:
        return "Waiting: no Dask worker is running. The job goes on when one starts."
    if states == {"paused"}:
        return (
            "Waiting: every Dask worker is paused for lack of memory. Give the workers more, and "
            "run the job again: it resumes from its last commit."
        )
    return ""


def _client_of(scheduler: object, chosen: object) -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import Client, get_client

    with suppress(ValueError):
        client = chosen if isinstance(chosen, Client) else get_client()
        return client if scheduler == client.get else None


def in_a_task() -> bool:
    """A task that waited for further tasks could hold the only free thread for ever."""
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    with suppress(ValueError):
        return bool(get_worker())
    return False
