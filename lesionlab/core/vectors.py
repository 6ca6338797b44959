"""Vectors of eight or sixteen numbers, for kernels. LLVM lowers them to what the processor has.

Vectors have ``+ - *`` and comparisons, and those of integers and of truths also ``& | << >>``.
A second operand may be a scalar, which is cast to the type of the vector's entries.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH, HALF_WIDTH = 16, 8

_INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "and_": "and_", "or_": "or_"}
_INSTRUCTIONS |= {"lshift": "shl", "rshift": "lshr"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        entry = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(entry, vector.width))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer)


def _loader(width: int) -> Any:
    def typed(_: Any, array: Any, offset: Any) -> Any:
        """Entries of a contiguous array from a flat ``offset`` onwards. Bounds are not checked."""
        vector = Vector(array.dtype, width)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, vector), align=2)

        return vector(array, types.int64), emit

    return intrinsic(typed)


def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector, or sixteen copies of a scalar."""
    vector = Vector(array.dtype, getattr(value, "width", WIDTH))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(_spread(context, builder, arguments[2], value, vector), address, align=2)

    return types.void(array, types.int64, value), emit


def _where(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """``first`` where ``condition`` is not zero, and else ``second``. Two scalars give int32."""
    kinds = first, second, Vector(types.int32, condition.width)
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        options = (_spread(context, builder, arguments[n + 1], kinds[n], vector) for n in (0, 1))
        chosen = builder.icmp_signed("!=", arguments[0], arguments[0].type(None))
        return builder.select(chosen, *options)

    return vector(condition, first, second), emit


def _bits(_: Any, truths: Any) -> Any:
    """Bit i is set where entry i is true."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(truths.width)), ir.IntType(32))

    return types.int32(truths), emit


def _single(_: Any, doubles: Any) -> Any:
    """Round a vector of float64 to float32."""
    vector = Vector(types.float32, doubles.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fptrunc(arguments[0], context.get_value_type(vector))

    return vector(doubles), emit


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    entry, blank = context.cast(builder, value, kind, vector.dtype), context.get_value_type(vector)
    first = builder.insert_element(blank(None), entry, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.width)(None))


def _define(name: str) -> None:
    """Operators are lowered directly, which compiles far sooner than an overload of each."""

    def typer(first: Any, second: Any) -> Any:
        if isinstance(first, Vector):
            return Vector(types.boolean, first.width) if name in _COMPARISONS else first
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, kind = signature.args
        real = isinstance(vector.dtype, types.Float)
        second = _spread(context, builder, arguments[1], kind, vector)
        if name in _COMPARISONS:
            compare = builder.fcmp_ordered if real else builder.icmp_signed
            return compare(_COMPARISONS[name], arguments[0], second)
        return getattr(builder, "f" * real + _INSTRUCTIONS[name])(arguments[0], second)

    type_callable(getattr(operator, name))(lambda _: typer)
    lower_builtin(getattr(operator, name), Vector, types.Any)(emit)


load, load_half = _loader(WIDTH), _loader(HALF_WIDTH)
store, where, bits, single = map(intrinsic, (_store, _where, _bits, _single))
for _name in _INSTRUCTIONS | _COMPARISONS:
    _define(_name)
