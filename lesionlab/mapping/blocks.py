"""Run a per-agent kernel over one block of NumPy arrays."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.blas import one_blas_thread
from lesionlab.core.errors import UndefinedError
from lesionlab.core.streams import derive_seed
from lesionlab.mapping.helpers import CORES

Kernel = Callable[..., Mapping[str, Any]]
Lock = Literal["released", "shared", "held"]
Dims = tuple[Hashable, ...]
Blocks = tuple[NDArray[Any], ...]

OK = "ok"


@dataclass(frozen=True)
class BlockJob:
    """Takes a block of each operand, and gives a block of each output.

    The operands are the kernel's inputs, and perhaps ``_agent`` (ids) and ``_present``.
    """

    kernel: Kernel
    batch_dims: Dims
    stored_dims: Mapping[str, Dims]
    core_dims: Mapping[str, Dims]
    outputs: Mapping[str, tuple[tuple[int, ...], str]]  # Shapes and dtypes for one agent.
    seed: int | None
    lock: Lock
    cut: Sequence[Sequence[str]] = ()  # Dimensions that share one length, and may come shortened.

    def __call__(self, *blocks: NDArray[Any]) -> dict[str, NDArray[Any]]:
        for family in self.cut:
            blocks = self._shortened(blocks, family)
        if self.lock == "released" or not self.batch_dims:
            return self._run(blocks)
        first = self._shortened(blocks, self.batch_dims, 1)
        work, rehearsal = partial(self._run, blocks), partial(self._run, first)
        return CORES.run(work, rehearsal, in_turn=self.lock == "held")

    @one_blas_thread()
    def _run(self, blocks: Blocks) -> dict[str, NDArray[Any]]:
        batch, operands = self._broadcast(blocks)
        agents = operands.pop("_agent", np.zeros(batch, int))
        present = operands.pop("_present", np.ones(batch, bool))
        results = {
            name: np.full(batch + shape, "" if dtype == "object" else np.nan, dtype)
            for name, (shape, dtype) in self.outputs.items()
        }
        status = results["status"]
        for index in product(*map(range, batch)):
            if not present[index]:
                continue
            whole: Any = (*index, ...)
            arguments: dict[str, Any] = {name: array[whole] for name, array in operands.items()}
            if self.seed is not None:
                arguments["seed"] = derive_seed(self.seed, agents[index])
            try:
                values = self.kernel(**arguments)
            except UndefinedError as error:
                if not batch:
                    raise
                status[index] = str(error)
                continue
            status[index] = OK
            for name, value in values.items():
                if name not in results:
                    continue
                lengths = np.shape(value) if self.outputs[name][0] else ()
                corner: Any = (*index, *map(slice, lengths))
                results[name][corner] = value
        return results

    def _shortened(self, blocks: Blocks, family: Sequence[Hashable], length: int = 0) -> Blocks:
        """Along these dimensions, to a length, or else to that of the shortest block."""
        stored = list(zip(self.stored_dims.values(), blocks, strict=True))
        length = length or min(
            b.shape[dims.index(d)] for dims, b in stored for d in family if d in dims
        )
        return tuple(
            block[(*(slice(length if dim in family else None) for dim in dims), ...)]
            for dims, block in stored
        )

    def _broadcast(self, blocks: Blocks) -> tuple[tuple[int, ...], dict[str, NDArray[Any]]]:
        """The batch's shape, and read-only views over the batch and then the core dimensions."""
        views = {}
        for (name, dims), block in zip(self.stored_dims.items(), blocks, strict=True):
            wanted = (*self.batch_dims, *self.core_dims.get(name, ()))
            ordered = np.asarray(block).transpose([dims.index(d) for d in wanted if d in dims])
            views[name] = ordered[(*(slice(None) if d in dims else None for d in wanted), ...)]
            views[name].setflags(write=False)
        if not self.batch_dims:
            return (), views
        split = len(self.batch_dims)
        batch = np.broadcast_shapes(*(view.shape[:split] for view in views.values()))
        return batch, {n: np.broadcast_to(v, batch + v.shape[split:]) for n, v in views.items()}
