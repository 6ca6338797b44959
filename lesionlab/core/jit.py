"""The one place that sets Numba's options."""

import gc
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from tqdm import tqdm

Function = TypeVar("Function", bound=Callable[..., Any])

# Dask does all the parallelism, so kernels release the GIL and never start threads.
# There is no fastmath: such code can round differently once it is loaded from the cache.
_OPTIONS = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from lesionlab\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
_CPU = llvmlite.binding.get_host_cpu_name() + llvmlite.binding.get_host_cpu_features().flatten()


def kernel(function: Function) -> Function:
    """Compile on first call and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(_named_for_the_cache(function))
    compiled._cache = _QuickCache(function)
    return compiled


def inline(function: Function) -> Function:
    """A small helper that the compiler folds into the kernels that call it."""
    return numba.njit(**_OPTIONS, forceinline=True)(_named_for_the_cache(function))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba would first load all that it needs for compiling, which takes a fifth of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)


def _named_for_the_cache(function: Function) -> Function:
    """Numba files machine code by this name, and watches only the function's own source file."""
    function.__qualname__ += "_" + _cache_key(Path(function.__code__.co_filename))
    return function


@cache
def _cache_key(source: Path) -> str:
    """A hash of the CPU, of this source, and of every source that it can take code from."""
    sources = [source]
    for each in sources:
        sources += [path for path in _imported_by(each) if path not in sources]
    return blake2b(_CPU.encode() + b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


@cache
def _imported_by(source: Path) -> list[Path]:
    paths = []
    for module, names in _IMPORT.findall(source.read_text("utf-8")):
        stem = _PACKAGE.joinpath(*module.split("."))
        submodules = [stem / f"{name}.py" for name in re.findall(r"\w+", names)]
        paths += [stem.with_suffix(".py"), stem / "__init__.py", *submodules]
    return [path for path in paths if path.is_file()]


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """Explains the first long wait of a process to someone at a terminal, and shortens it.

    Compiling makes so many objects that Python's collector would take a seventh of the time.
    """

    said = False
    paused_for: Any = None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not dispatcher.__module__.startswith("lesionlab."):
            return
        if gc.isenabled():
            self.paused_for = dispatcher
            gc.disable()
        if not self.said and sys.stderr and sys.stderr.isatty():
            self.said = True
            tqdm.write("Compiling kernels for this machine. Later runs reuse them.", sys.stderr)

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _WhileCompiling())
