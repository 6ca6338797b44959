"""Compile the search in half the time, by asking LLVM to keep its code small.

Numba optimises a function again within every caller. The loops here are written with vectors
already, so unrolling them would only multiply that work.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.extending import intrinsic, register_jitable

from lesionlab.core.jit import Function


class _Lower(Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name = "compact_lowering"
    lowering_class = _Lower


class _Compiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is NativeLowering else step, name) for step, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


def subroutine(function: Function) -> Function:
    """A part of a kernel that makes no arrays, and so needs no counting of references."""
    return register_jitable(pipeline_class=_Compiler, error_model="numpy", _nrt=False)(function)


def _multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """``first * second + third`` of vectors of float64, in one instruction where there is one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type] * 3)
        name = f"llvm.fmuladd.v{first.width}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return first(first, second, third), emit


multiply_add = intrinsic(_multiply_add)
