"""The files that Polyworld writes for each agent.

Paths are plain strings, because making a `Path` takes as long as reading a small file.
"""

import codecs
import re
import zlib
from dataclasses import dataclass

import numpy as np

from lesionlab.core.aliases import Singles
from lesionlab.core.errors import InputError

MAX_NEURONS = 4096
MAX_BYTES = 2**30

_FUNCTION_HEADER = re.compile(rb"\s*(?:version (\d+)\s+)?brainFunction((?: +[-\d]+)+)\s*?\n")
_FUNCTION_END = re.compile(rb"end fitness = (\S+)\s*")
_ANATOMY_HEADER = re.compile(
    rb"\s*brain +(\d+) +fitness=\S+ +numneurons\+1=(\d+)"
    rb" +maxWeight=([\d.]+) +maxBias=([\d.]+)(.*)\n"
)
_SYNAPSE_HEADER = re.compile(
    rb"\s*synapses +(\d+) +maxweight=\S+ +numsynapses=(\d+) +numneurons=(\d+)"
    rb" +numinputneurons=(\d+) +numoutputneurons=(\d+)\s*?\n"
)
_RANGE = re.compile(rb"(\d+)-(-?\d+)")


@dataclass(frozen=True)
class Header:
    """What the first lines of a file say. Older forms say less."""

    agent: int
    n_neurons: int
    n_inputs: int | None = None
    n_outputs: int | None = None
    birth: int | None = None
    colours: tuple[range, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.n_neurons <= MAX_NEURONS:
            raise InputError(f"it has {self.n_neurons:,} neurons, and the limit is {MAX_NEURONS:,}")
        n_inputs, n_outputs = self.n_inputs or 0, self.n_outputs or 0
        if n_inputs + n_outputs > self.n_neurons:
            raise InputError("the counts in its header contradict each other")


@dataclass(frozen=True)
class Function:
    """A recorded life. ``loss`` says why rows may be missing from the end, if they may."""

    header: Header
    activation: Singles
    fitness: float | None
    loss: str


def read_function(path: str) -> Function:
    """Read a ``brainFunction`` file of any header form. Only whole rows are kept."""
    text, whole = _read(path)
    match = _match(_FUNCTION_HEADER, text, "brainFunction")
    header = _function_header(version=match[1], fields=match[2])
    numbers, rest = _numbers(text, match.end())
    n_steps = len(numbers) // (2 * header.n_neurons) if header.n_neurons else 0
    n_kept = 2 * n_steps * header.n_neurons
    pairs = numbers[:n_kept].reshape(n_steps, header.n_neurons, 2)
    if (pairs[..., 0] != np.arange(header.n_neurons, dtype=np.float32)).any():
        raise InputError("its neurons are not in order, so lines are missing or added")
    end = _FUNCTION_END.fullmatch(rest)
    loss, survived = "", "incomplete_" in path.rpartition("/")[2]
    if rest and not end:
        line = text.count(b"\n", 0, len(text) - len(rest)) + 1
        loss = f"line {line:,} is damaged"
    elif n_kept < len(numbers) or not (end or (whole and survived)):
        loss = "it is cut off, or its last line has no line end"
    return Function(header, pairs[..., 1].copy(), float(end[1]) if end else None, loss)


def read_anatomy(path: str) -> tuple[Header, Singles, Singles]:
    """The header, ``[source, target]`` weights and biases of a ``brainAnatomy`` file."""
    text, _ = _read(path)
    if re.match(rb"\s*brain .* numneurons=", text):
        raise InputError("it dates from before October 2005, and gives no scale for its weights")
    match = _match(_ANATOMY_HEADER, text, "brainAnatomy")
    colours = _colours(match[5])
    size = int(match[2])
    n_inputs = max((colour.stop for colour in colours), default=None)
    header = Header(int(match[1]), size - 1, n_inputs, colours=colours)
    cells = _table(text, match.end(), size, size) * max(float(match[3]), float(match[4]))
    return header, cells[:-1, :-1].T, cells[:-1, -1]


def read_synapses(path: str) -> tuple[Header, Singles]:
    """The header of a ``synapses`` file, and its columns: source, target, weight and rate."""
    text, _ = _read(path)
    match = _match(_SYNAPSE_HEADER, text, "synapses")
    agent, n_synapses, n_neurons, n_inputs, n_outputs = map(int, match.groups())
    columns = _table(text, match.end(), n_synapses, 4).T
    if n_synapses and not 0 <= columns[:2].min() <= columns[:2].max() < n_neurons:
        raise InputError("it joins neurons that the brain does not have")
    return Header(agent, n_neurons, n_inputs, n_outputs), columns


def read_genome(path: str) -> Singles:
    """The bytes of a ``genome`` file."""
    text, whole = _read(path)
    genes, rest = _numbers(text, 0)
    if rest or not whole or (genes != np.clip(np.rint(genes), 0, 255)).any():
        raise InputError("it is cut off, or holds something other than bytes")
    return genes


def _read(path: str) -> tuple[bytes, bool]:
    """The whole lines of a file, and whether that is all there should be."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        text, whole = file.read(), True
    if not text:
        raise InputError("it is empty")
    if path.endswith(".gz"):
        # Unlike the gzip module, this gives what there is of a stream that was cut off.
        stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
        try:
            text, whole = stream.decompress(text, MAX_BYTES + 1), stream.eof
        except zlib.error:
            raise InputError("its gzip data is damaged") from None
        whole &= not stream.unused_data.strip(b"\0")
    if len(text) > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes")
    # Without a line end the last number may be cut, unless an anatomy's semicolon follows it.
    end = len(text) if text.endswith(b";") else text.rfind(b"\n") + 1
    return text[:end].removeprefix(codecs.BOM_UTF8), whole and not text[end:].strip()


def _match(pattern: re.Pattern[bytes], text: bytes, kind: str) -> re.Match[bytes]:
    if match := pattern.match(text):
        return match
    raise InputError(f"it does not begin with a {kind} header")


def _function_header(version: bytes | None, fields: bytes) -> Header:
    counts = [int(word) for word in fields.split() if word.isdigit()]
    colours = _colours(fields)
    form = (version, len(counts), len(colours))
    if form == (b"1", 6, 3):
        return Header(counts[0], counts[1], counts[2], counts[3], counts[5], colours)
    if form in {(None, 2, 0), (None, 3, 0), (None, 4, 0), (None, 5, 0), (None, 5, 3)}:
        n_inputs = counts[2] if len(counts) > 2 else None
        birth = counts[4] if len(counts) > 4 else None
        return Header(counts[0], counts[1], n_inputs, 7 if n_inputs else None, birth, colours)
    raise InputError("its header has a form that is not known")


def _colours(text: bytes) -> tuple[range, ...]:
    return tuple(range(int(first), int(last) + 1) for first, last in _RANGE.findall(text))


def _numbers(text: bytes, start: int) -> tuple[Singles, bytes]:
    """The numbers from ``start`` on, and the text from the first thing that is not one."""
    from lesionlab.readers.polyworld.number_kernel import parse_numbers

    numbers = np.empty(len(text) // 2, np.float32)
    count, stop = parse_numbers(np.frombuffer(text, np.uint8)[start:], numbers)
    return numbers[:count], text[start + int(stop) :]


def _table(text: bytes, start: int, n_rows: int, n_columns: int) -> Singles:
    numbers, rest = _numbers(text, start)
    if rest or len(numbers) != n_rows * n_columns:
        raise InputError(
            f"it is cut off, is damaged or lacks its last line end: {len(numbers):,} numbers "
            f"could be read, and its header promises {n_rows * n_columns:,}"
        )
    return numbers.reshape(n_rows, n_columns)
