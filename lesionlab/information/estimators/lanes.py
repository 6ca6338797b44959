"""What counting needs beyond `core.vectors`, on vectors of eight 64-bit integers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from lesionlab.core.vectors import Vector

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

LANES = 8
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)
_lanes = Vector(types.int64, LANES)


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _vector(builder: Any, values: list[Any]) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _WORD(lane))
    return vector


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One 64-bit value in every lane."""
    return _lanes(value), lambda _, builder, __, values: _vector(builder, [values[0]] * LANES)


def _lanes_at(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> tuple[Any, Any]:
    """The address of eight elements, and their type."""
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), LANES)
    address = _element(context, builder, kind, array, index)
    return builder.bitcast(address, vector.as_pointer()), vector


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Whole numbers of any width from a contiguous array, from the flat position ``start`` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, _ = _lanes_at(context, builder, array, *values)
        return builder.zext(builder.load(address, align=1), _VECTOR)

    return _lanes(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, vector = _lanes_at(context, builder, array, *values[:2])
        builder.store(builder.trunc(values[2], vector), address, align=4)

    return types.void(array, types.int64, lanes), emit


@intrinsic
def sum_entries(_: Any, table: Any, indices: Any, n_rows: Any) -> Any:
    """``table[indices[:n_rows]].sum(axis=0)`` for 32-bit indices. Scalar loads beat a gather."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sums = [cgutils.alloca_once_value(builder, _WORD(0)) for _ in range(LANES)]
        with cgutils.for_range(builder, values[2]) as row:
            for lane in range(0, LANES, 2):
                place = builder.add(builder.mul(row.index, _WORD(LANES)), _WORD(lane))
                address = _element(context, builder, indices, values[1], place)
                # Loads limit the speed, so one fetches two indices.
                pair = builder.load(builder.bitcast(address, _WORD.as_pointer()), align=4)
                halves = builder.and_(pair, _WORD(2**32 - 1)), builder.lshr(pair, _WORD(32))
                for total, index in zip(sums[lane:], halves, strict=False):
                    address = _element(context, builder, table, values[0], index)
                    # An atomic load is a plain one that the optimiser may not fuse into a gather.
                    entry = builder.load_atomic(address, "unordered", 8)
                    builder.store(builder.add(builder.load(total), entry), total)
        return _vector(builder, [builder.load(total) for total in sums])

    return _lanes(table, indices, types.int64), emit


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    """The number of set bits of a 64-bit word, or of each lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        if bits != _lanes:
            return builder.ctpop(values[0])
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.ctpop.v{LANES}i64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return bits(bits), emit
