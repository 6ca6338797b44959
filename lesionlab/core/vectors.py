"""Vectors of eight or sixteen numbers, for kernels. LLVM lowers them to what the processor has.

Vectors have ``+ - *``, comparisons, `minimum` and `maximum`; those of floats also `absolute`, and
the others ``& | << >>``. A second operand may be a scalar, which is cast to the type of the
vector's entries. *Words* are vectors of `LANES` 64-bit integers, for counting bits.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from lesionlab.core.aliases import Array

WIDTH, HALF_WIDTH = 16, 8
LANES = HALF_WIDTH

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


_WORDS, _WORD = Vector(types.int64, LANES), ir.IntType(64)


@register_jitable  # type: ignore[untyped-decorator]
def aligned(shape: tuple[int, ...], dtype: Any = np.float64, cleared: bool = False) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = 1
    for length in shape:
        size *= length
    memory = np.zeros(size + 64, dtype) if cleared else np.empty(size + 64, dtype)
    first = -np.int64(memory.ctypes.data) % 64 // memory.itemsize
    return memory[first : first + size].reshape(shape)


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


def _load_words(_: Any, array: Any, offset: Any) -> Any:
    """Unsigned whole numbers of any size, as words."""
    stored = Vector(array.dtype, LANES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = builder.load(_address(context, builder, signature, arguments, stored), align=1)
        return builder.zext(entries, context.get_value_type(_WORDS))

    return _WORDS(array, types.int64), emit


def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector, or sixteen copies of a scalar. Whole numbers are cut to the array's size."""
    vector = Vector(array.dtype, getattr(value, "width", WIDTH))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        entries = _spread(context, builder, arguments[2], value, vector)
        if isinstance(array.dtype, types.Integer):
            entries = builder.trunc(entries, context.get_value_type(vector))
        builder.store(entries, _address(context, builder, signature, arguments, vector), align=1)

    return types.void(array, types.int64, value), emit


def _repeater(width: int, dtype: Any = None) -> Any:
    def typed(_: Any, value: Any) -> Any:
        """One value in every entry."""
        vector = Vector(dtype or value, width)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _spread(context, builder, arguments[0], value, vector)

        return vector(value), emit

    return intrinsic(typed)


def _chooser(comparison: str) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        """``first`` where the comparison holds, and else ``second``."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = arguments[0], _spread(context, builder, arguments[1], second, first)
            return builder.select(_compare(builder, first, comparison, *both), *both)

        return first(first, second), emit

    return intrinsic(typed)


def _entrywise(name: str) -> Any:
    def typed(_: Any, value: Any) -> Any:
        """One of LLVM's own functions, of a scalar or of each entry of a vector."""
        entry = getattr(value, "dtype", value)
        suffix = f"{'f' if isinstance(entry, types.Float) else 'i'}{entry.bitwidth}"
        if isinstance(value, Vector):
            suffix = f"v{value.width}{suffix}"

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
            return builder.call(function, arguments)

        return value(value), emit

    return intrinsic(typed)


def _multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """``first * second + third`` of vectors of float64, in one instruction where there is one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type] * 3)
        name = f"llvm.fmuladd.v{first.width}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return first(first, second, third), emit


def _sum_entries(_: Any, table: Any, indices: Any, n_rows: Any) -> Any:
    """``table[indices[:n_rows]].sum(axis=0)`` as words, for rows of `LANES` 32-bit indices."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = context.make_array(table)(context, builder, arguments[0]).data
        places = context.make_array(indices)(context, builder, arguments[1]).data
        sums = [cgutils.alloca_once_value(builder, _WORD(0)) for _ in range(LANES)]
        with cgutils.for_range(builder, arguments[2]) as row:
            for lane in range(0, LANES, 2):
                place = builder.add(builder.mul(row.index, _WORD(LANES)), _WORD(lane))
                # Loads limit the speed, so one fetches two indices.
                address = builder.bitcast(builder.gep(places, [place]), _WORD.as_pointer())
                pair = builder.load(address, align=4)
                halves = builder.and_(pair, _WORD(2**32 - 1)), builder.lshr(pair, _WORD(32))
                for running, index in zip(sums[lane:], halves, strict=False):
                    # An atomic load is a plain one that is never fused into a slower gather.
                    entry = builder.load_atomic(builder.gep(entries, [index]), "unordered", 8)
                    builder.store(builder.add(builder.load(running), entry), running)
        words = context.get_value_type(_WORDS)(ir.Undefined)
        for lane, running in enumerate(sums):
            words = builder.insert_element(words, builder.load(running), _WORD(lane))
        return words

    return _WORDS(table, indices, types.int64), emit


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


def _total(_: Any, value: Any) -> Any:
    """The sum of a vector of floats, added in one fixed order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, width = arguments[0], value.width
        while width > 1:
            width //= 2
            order = ir.VectorType(ir.IntType(32), width)
            halves = (order(list(range(first, first + width))) for first in (0, width))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return value.dtype(value), emit


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    entry, blank = context.cast(builder, value, kind, vector.dtype), context.get_value_type(vector)
    first = builder.insert_element(blank(None), entry, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.width)(None))


def _compare(builder: Any, vector: Vector, comparison: str, first: Any, second: Any) -> Any:
    compare = builder.fcmp_ordered if isinstance(vector.dtype, types.Float) else builder.icmp_signed
    return compare(comparison, first, second)


def _define(name: str) -> None:
    """Operators are lowered directly, which compiles far sooner than an overload of each."""

    def typer(first: Any, second: Any) -> Any:
        if isinstance(first, Vector):
            return Vector(types.boolean, first.width) if name in _COMPARISONS else first
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, kind = signature.args
        second = _spread(context, builder, arguments[1], kind, vector)
        if name in _COMPARISONS:
            return _compare(builder, vector, _COMPARISONS[name], arguments[0], second)
        prefix = "f" if isinstance(vector.dtype, types.Float) else ""
        return getattr(builder, prefix + _INSTRUCTIONS[name])(arguments[0], second)

    type_callable(getattr(operator, name))(lambda _: typer)
    lower_builtin(getattr(operator, name), Vector, types.Any)(emit)


load, load_half = _loader(WIDTH), _loader(HALF_WIDTH)
repeat, splat = _repeater(WIDTH), _repeater(LANES, types.int64)
minimum, maximum = _chooser("<"), _chooser(">")
absolute, popcount = _entrywise("fabs"), _entrywise("ctpop")
load_words, sum_entries, multiply_add = map(intrinsic, (_load_words, _sum_entries, _multiply_add))
store, where, bits, single, total = map(intrinsic, (_store, _where, _bits, _single, _total))
for _name in _INSTRUCTIONS | _COMPARISONS:
    _define(_name)
