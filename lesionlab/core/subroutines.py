"""Parts of kernels, which compile in half the time of Numba's own functions.

Numba optimises each function and turns it into machine code, and does so again within every caller.
It also passes each field of each array in a named tuple as an argument of its own. A subroutine is
only translated, and is finished once, with its kernel. It gets named tuples by reference.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_cast, lower_getattr_generic, models, register_model

Function = TypeVar("Function", bound=Callable[..., Any])


def subroutine(function: Function) -> Function:
    """A function that only kernels call, with all arguments by position.

    It makes no arrays, raises nothing, and reads named tuples by name. Write its hot loops with
    vectors, since they are not unrolled.
    """

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, _: Any) -> Any:
            return _translated(function, tuple(map(_passed_as, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = _translated(function, signature.args)
        context.add_linking_libs([callee.library])
        _, result = context.call_internal_no_propagate(builder, callee.fndesc, signature, arguments)
        return result

    templates.infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


@cache
def _translated(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.error_model, flags.nrt = "numpy", False
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Unfinished(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("optsize")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Reference(types.Type):  # type: ignore[misc]
    """A pointer to a named tuple."""

    def __init__(self, parts: Any) -> None:
        self.parts = parts
        super().__init__(f"&{parts}")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == self.parts else None


def _passed_as(kind: Any) -> Any:
    return _Reference(kind) if isinstance(kind, types.BaseNamedTuple) else types.unliteral(kind)


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        pointer = manager.lookup(reference.parts).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@lower_cast(types.BaseNamedTuple, _Reference)  # type: ignore[untyped-decorator]
def _refer(context: Any, builder: Any, parts: Any, reference: _Reference, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return _passed_as(reference.parts[reference.parts.fields.index(name)])


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    at = reference.parts.fields.index(name)
    field = cgutils.gep_inbounds(builder, pointer, 0, at)
    return field if isinstance(reference.parts[at], types.BaseNamedTuple) else builder.load(field)
