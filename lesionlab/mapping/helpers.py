"""Let threads use more than one core for work that holds Python's global lock.

One thread does such work itself. Once others have had to compete with it, they hand theirs to
helper processes. Those of `multiprocessing` would run the user's script again, so ours are plain
interpreters at the end of a pipe. Whatever a helper fails to do is done here instead.
"""

import atexit
import gc
import math
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from lesionlab.core.parallel import in_a_task

Result = TypeVar("Result")

# A helper takes about a second to start, on a core of which the threads make little use.
_SECONDS_BEFORE_A_HELPER = 0.25
_IDLE_SECONDS = 60
# With more, reading blocks and sending them would keep this process's own lock busy.
_MOST_HELPERS = 7


class _Helper:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as helpers; helpers.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            process_group=0,  # Ctrl-C is for the user's process.
        )

    def call(self, work: Callable[[], Any]) -> Any:
        """The result, or None if the helper has ended, as it does when the work raises."""
        pipes: Any = self._process
        with suppress(Exception):
            pickle.dump(work, pipes.stdin, pickle.HIGHEST_PROTOCOL)
            pipes.stdin.flush()
            return pickle.load(pipes.stdout)
        return None

    def stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def serve() -> None:
    """A helper's life, which ends with its pipe or after a while without work."""
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    sys.modules["matplotlib"] = None  # type: ignore[assignment]  # igraph would load it.
    gc.set_threshold(100_000)
    while True:
        idle = threading.Timer(_IDLE_SECONDS, os._exit, [0])
        idle.daemon = True
        idle.start()
        work = pickle.load(requests)
        idle.cancel()
        pickle.dump(work(), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del work


class Cores:
    """The threads that work in this process, and their helpers."""

    def __init__(self) -> None:
        self.helpers: set[_Helper] = set()
        self._idle: list[_Helper] = []
        self._here: list[int] = []  # The threads that are doing their own work.
        self._changed = threading.Condition()
        self._n_threads = self._n_starting = 0
        self._seconds_lost = 0.0

    def run(
        self, work: Callable[[], Result], rehearsal: Callable[[], Any], in_turn: bool
    ) -> Result:
        """Do ``work``, which has no side effects. A new helper first does the small ``rehearsal``.

        ``in_turn`` keeps it from running beside another thread's in this process.
        """
        me, started = threading.get_ident(), time.monotonic()
        with self._changed:
            self._n_threads += 1
            is_rival = self._is_taken(me)
            helper = self._helper_or_turn(me, in_turn)
        try:
            if helper and (result := self._ask(helper, work)) is not None:
                return result
            result = work()
            if is_rival:
                self._consider_a_helper(time.monotonic() - started, rehearsal)
            return result
        finally:
            with self._changed:
                self._n_threads -= 1
                if not helper:
                    self._here.remove(me)
                self._changed.notify_all()

    def _is_taken(self, me: int) -> bool:
        return bool(self._here) and me not in self._here

    def _helper_or_turn(self, me: int, in_turn: bool) -> _Helper | None:
        while self._is_taken(me):
            if self._idle and _are_allowed():
                return self._idle.pop()
            # A helper that is starting needs the core more than a competing thread does.
            if not (in_turn or self._n_starting):
                break
            self._changed.wait()
        self._here.append(me)
        return None

    def _ask(self, helper: _Helper, work: Callable[[], Any]) -> Any:
        result = None
        try:
            result = helper.call(work)
        finally:
            if result is None:
                helper.stop()
                self.helpers.discard(helper)
            else:
                self._idle.append(helper)
        return result

    def _consider_a_helper(self, seconds: float, rehearsal: Callable[[], Any]) -> None:
        from dask.system import CPU_COUNT

        with self._changed, suppress(OSError):
            self._seconds_lost += seconds
            is_needed = len(self.helpers) < min(self._n_threads - 1, CPU_COUNT - 1, _MOST_HELPERS)
            if is_needed and self._seconds_lost > _SECONDS_BEFORE_A_HELPER and _are_allowed():
                self.helpers.add(helper := _Helper())
                self._seconds_lost, self._n_starting = 0, self._n_starting + 1
                threading.Thread(target=self._train, args=(helper, rehearsal), daemon=True).start()

    def _train(self, helper: _Helper, rehearsal: Callable[[], Any]) -> None:
        has_failed = self._ask(helper, rehearsal) is None
        with self._changed:
            if has_failed:
                self._seconds_lost = -math.inf  # Another would fail in the same way.
            self._n_starting -= 1
            self._changed.notify_all()

    def stop(self) -> None:
        for helper in list(self.helpers):
            helper.stop()


def _are_allowed() -> bool:
    """Not where someone else has dealt out the cores, nor where Python is not what runs us."""
    import dask

    is_a_worker = in_a_task() or multiprocessing.parent_process() is not None
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and not is_a_worker and dask.config.get("lesionlab.helpers", True)


CORES = Cores()
atexit.register(CORES.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CORES.__init__)  # type: ignore[misc]
