import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionlab.readers.polyworld.number_kernel import parse_numbers


def parsed(text):
    numbers = np.empty(len(text), np.float32)
    count, stop = parse_numbers(np.frombuffer(text.encode(), np.uint8), numbers)
    return numbers[:count].tolist(), text[stop:]


@given(st.lists(st.floats(-1e9, 1e9)), st.sampled_from(["g", "+.4f", "E"]))
def test_it_agrees_with_python(values, form):
    words = [format(value, form) for value in values]
    assert parsed(" ".join(words) + " ;\r\n") == ([np.float32(word) for word in words], "")


@pytest.mark.parametrize("word", ["end", "1.2.3", "1,5", "-", "1e", "e5", "nan", "1" * 19])
def test_it_stops_at_what_is_no_number(word):
    assert parsed(f"1 2\n{word} 3\n") == ([1, 2], f"{word} 3\n")
