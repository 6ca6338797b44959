"""Compile the search in half the time, by asking LLVM to keep its code small.

Numba optimises a function again within every caller. The loops here are written with vectors
already, so unrolling them would only multiply that work.
"""

from typing import Any

from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.extending import register_jitable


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


# A part of a kernel that makes no arrays, and so needs no counting of references.
subroutine = register_jitable(pipeline_class=_Compiler, error_model="numpy", _nrt=False)
