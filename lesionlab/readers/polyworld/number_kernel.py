"""A parser of decimal numbers that keeps pace with gunzip, and lets other threads run."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.aliases import Singles
from lesionlab.core.jit import kernel

_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _SEMICOLON, _EXPONENT = b" +-.0;e"
_LOWER_CASE = 32
_POWERS = 10.0 ** np.arange(309)


@kernel
def parse_numbers(text: NDArray[np.uint8], numbers: Singles) -> tuple[int, np.uint64]:
    """Fill ``numbers``, and return their count and the offset of the first token that is none.

    Tokens end at white space or a semicolon, and so must the text.
    """
    count = 0
    # Unsigned offsets spare each read the test for a negative index.
    one = np.uint64(1)
    at = np.uint64(0)
    while at < np.uint64(len(text)):
        byte = text[at]
        if byte <= _SPACE or byte == _SEMICOLON:
            at += one
            continue
        start = at
        sign = -1.0 if byte == _MINUS else 1.0
        if byte == _MINUS or byte == _PLUS:  # noqa: SIM109
            at += one
        digits, n_digits, exponent = 0, 0, 0
        while _ZERO <= text[at] <= _ZERO + 9:
            digits = digits * 10 + (text[at] - _ZERO)
            n_digits += 1
            at += one
        if text[at] == _POINT:
            at += one
            while _ZERO <= text[at] <= _ZERO + 9:
                digits = digits * 10 + (text[at] - _ZERO)
                n_digits += 1
                exponent -= 1
                at += one
        if text[at] | _LOWER_CASE == _EXPONENT:
            at += one
            direction = -1 if text[at] == _MINUS else 1
            if text[at] == _MINUS or text[at] == _PLUS:
                at += one
            if not _ZERO <= text[at] <= _ZERO + 9:
                return count, start
            power = 0
            while _ZERO <= text[at] <= _ZERO + 9 and power < 1000:
                power = power * 10 + (text[at] - _ZERO)
                at += one
            exponent += direction * power
        if not 0 < n_digits <= 18 or (text[at] > _SPACE and text[at] != _SEMICOLON):
            return count, start
        scale = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
        numbers[count] = sign * (digits / scale if exponent < 0 else digits * scale)
        count += 1
        at += one
    return count, at
