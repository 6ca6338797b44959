"""Vectors of sixteen numbers, for kernels. LLVM lowers them to what the processor has.

Vectors have ``+`` and ``-``. Those of int32 also have ``* & | << >>``, and their
second operand may be a scalar.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype}x{WIDTH}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        entry = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(entry, WIDTH))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    vector = context.get_value_type(_Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())


def _load(_: Any, array: Any, offset: Any) -> Any:
    """The entries of a contiguous array from a flat ``offset`` onwards. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=2)

    return _Vector(array.dtype)(array, types.int64), emit


def _store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=2)

    return types.void(array, types.int64, _Vector(array.dtype)), emit


def _where(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """``first`` where ``condition`` is not zero, and else ``second``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.icmp_signed("!=", arguments[0], ir.Constant(arguments[0].type, None))
        return builder.select(chosen, *(_spread(builder, value) for value in arguments[1:]))

    return condition(condition, _operand(first), _operand(second)), emit


def _positive_bits(_: Any, vector: Any) -> Any:
    """Bit i is set where entry i is above zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        compare = builder.fcmp_ordered if vector.dtype == types.float32 else builder.icmp_signed
        above = compare(">", arguments[0], ir.Constant(arguments[0].type, None))
        return builder.zext(builder.bitcast(above, ir.IntType(WIDTH)), ir.IntType(32))

    return types.int32(vector), emit


def _operand(kind: Any) -> Any:
    return kind if isinstance(kind, _Vector) else types.int32


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    zeros = ir.Constant(ir.VectorType(value.type, WIDTH), None)
    return builder.shuffle_vector(builder.insert_element(zeros, value, value.type(0)), zeros, zeros)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def typed(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            name = f"f{instruction}" if first.dtype == types.float32 else instruction
            return getattr(builder, name)(arguments[0], _spread(builder, arguments[1]))

        return first(first, _operand(second)), emit

    apply = intrinsic(typed)

    def choose(first: Any, second: Any) -> Any:
        return (lambda first, second: apply(first, second)) if isinstance(first, _Vector) else None

    overload(operation, strict=False)(choose)


load, store, where, positive_bits = map(intrinsic, (_load, _store, _where, _positive_bits))
for _name in ("add", "sub", "mul", "and_", "or_"):
    _define(getattr(operator, _name), _name)
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
