"""Linear algebra for many small regressions, too small to repay a call to BLAS.

Every array is contiguous, and its rows are padded with zeros to a multiple of `WIDTH`.
"""

from lesionlab.core.aliases import Floats
from lesionlab.core.subroutines import subroutine
from lesionlab.core.vectors import WIDTH, aligned, load, multiply_add, repeat, store, total


def padded(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


def zeros(*shape: int) -> Floats:
    return aligned(shape, cleared=True)


@subroutine
def dot(first: Floats, second: Floats) -> float:
    """Over the length of the first."""
    sums = repeat(0.0)
    for at in range(0, len(first), WIDTH):
        sums = multiply_add(load(first, at), load(second, at), sums)
    return total(sums)


@subroutine
def lagged_dot(series: Floats, lag: int) -> float:
    """``series[lag:] @ series[:-lag]``, for a lag under `WIDTH`."""
    result = dot(series[WIDTH:], series[WIDTH - lag :])
    for at in range(lag, WIDTH):
        result += series[at] * series[at - lag]
    return result


@subroutine
def row_dots(rows: Floats, count: int, vector: Floats, out: Floats) -> None:
    """``out[:count] = rows[:count] @ vector``"""
    for row in range(count):
        out[row] = dot(rows[row], vector)


@subroutine
def subtract_rows(out: Floats, weights: Floats, rows: Floats, count: int) -> None:
    """``out -= weights[:count] @ rows[:count, : len(out)]``"""
    width = rows.shape[1]
    for column in range(0, len(out), WIDTH):
        # Two sums do not wait for each other.
        even, odd = load(out, column), repeat(0.0)
        for row in range(0, count - 1, 2):
            at = row * width + column
            even = multiply_add(load(rows, at), repeat(-weights[row]), even)
            odd = multiply_add(load(rows, at + width), repeat(-weights[row + 1]), odd)
        if count % 2:
            even = even - load(rows, (count - 1) * width + column) * weights[count - 1]
        store(out, column, even + odd)


@subroutine
def add_scaled(out: Floats, vector: Floats, factor: float) -> None:
    for column in range(0, len(out), WIDTH):
        store(out, column, load(out, column) + load(vector, column) * factor)


@subroutine
def clear(out: Floats) -> None:
    for column in range(0, len(out), WIDTH):
        store(out, column, 0.0)


@subroutine
def set_scaled(out: Floats, vector: Floats, factor: float) -> None:
    for column in range(0, len(out), WIDTH):
        store(out, column, load(vector, column) * factor)


@subroutine
def multiply(left: Floats, count: int, inner: int, right: Floats, out: Floats, first: int) -> None:
    """``out[:count, first:] = left[:count, :inner] @ right[:inner, first:]``

    Five rows at a time share each load from ``right``.
    """
    width, last = right.shape[1], count - 1
    for column in range(first, width, WIDTH):
        for a in range(0, count, 5):
            b, c, d, e = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last)
            sum_a = sum_b = sum_c = sum_d = sum_e = repeat(0.0)
            for step in range(inner):
                entries = load(right, step * width + column)
                sum_a = multiply_add(entries, repeat(left[a, step]), sum_a)
                sum_b = multiply_add(entries, repeat(left[b, step]), sum_b)
                sum_c = multiply_add(entries, repeat(left[c, step]), sum_c)
                sum_d = multiply_add(entries, repeat(left[d, step]), sum_d)
                sum_e = multiply_add(entries, repeat(left[e, step]), sum_e)
            store(out, a * width + column, sum_a)
            store(out, b * width + column, sum_b)
            store(out, c * width + column, sum_c)
            store(out, d * width + column, sum_d)
            store(out, e * width + column, sum_e)


@subroutine
def invert(matrix: Floats, ridge: float) -> None:
    """Invert, in place, a positive matrix of `WIDTH` rows with ``ridge`` added to its diagonal."""
    for row in range(WIDTH):
        matrix[row, row] += ridge
    for pivot in range(WIDTH):
        scale = 1 / max(matrix[pivot, pivot], ridge)
        matrix[pivot, pivot] = 1.0
        entries = load(matrix, pivot * WIDTH) * scale
        for row in range(WIDTH):
            factor, matrix[row, pivot] = matrix[row, pivot], 0.0
            store(matrix, row * WIDTH, load(matrix, row * WIDTH) - entries * factor)
        store(matrix, pivot * WIDTH, entries)
