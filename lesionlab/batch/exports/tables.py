"""Tidy tables: one for each set of dimensions, with a row for each cell that is not padding."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import xarray as xr
from pyarrow.parquet import ParquetWriter

from lesionlab.batch.exports.source import Source
from lesionlab.core.aliases import Mask
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.core.spreadsheet import FORMULA_START, quoted

_RUN_COLUMNS = ("condition",)
_MOST_CELLS_AT_ONCE = 1 << 21
_TEXT = pa.dictionary(pa.int32(), pa.string())


def tables_of(source: Source, names: list[str]) -> dict[str, list[str]]:
    """The variables of each table, by the stem of its file."""
    by_dims: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        by_dims.setdefault(source.variables[name], []).append(name)
    if len(set(source.variables.values())) == 1:
        return dict.fromkeys([source.name], names)
    return {"_".join([source.name, "by", *dims]): group for dims, group in by_dims.items()}


def write_csv(
    source: Source, names: list[str], stem: Path, *, every: int, overwrite: bool
) -> list[Path]:
    """CSV has no place for provenance, which goes into a JSON file of the same stem."""
    table, sidecar = (stem.with_name(stem.name + suffix) for suffix in (".csv", ".json"))
    refuse_existing(sidecar, overwrite=overwrite)
    schema = _schema(source, names)
    header = pa.schema([column.with_name(quoted(column.name)) for column in schema])
    with replacing(table, overwrite=overwrite) as path:
        with pyarrow.csv.CSVWriter(path, header) as writer:
            for batch in _batches(source, names, schema, every):
                writer.write(pa.record_batch(list(map(_as_text, batch.columns)), schema=header))
        with replacing(sidecar, overwrite=overwrite) as provenance:
            provenance.write_text(source.provenance, encoding="utf-8")
    return [table, sidecar]


def write_parquet(
    source: Source, names: list[str], stem: Path, *, every: int, overwrite: bool
) -> list[Path]:
    table = stem.with_name(stem.name + ".parquet")
    schema = _schema(source, names)
    # Only labels repeat enough for a dictionary, and only the leading ones let readers skip rows.
    options = {
        "use_dictionary": [one.name for one in schema if not pa.types.is_floating(one.type)],
        "write_statistics": ["run", *_RUN_COLUMNS, *source.variables[names[0]][:1], "birth"],
        "store_schema": False,  # With it, pandas would read text as categories.
    }
    with (
        replacing(table, overwrite=overwrite) as path,
        ParquetWriter(path, schema, compression="zstd", **options) as writer,
    ):
        writer.add_key_value_metadata({"lesionlab": source.provenance})
        for batch in _batches(source, names, schema, every):
            writer.write(batch)
    return [table]


def _as_text(column: Any) -> Any:
    if column.type != _TEXT:
        return column
    safe = pyarrow.compute.replace_substring_regex(column.dictionary, f"^({FORMULA_START})", r"'\1")
    return pa.DictionaryArray.from_arrays(column.indices, safe, safe=False)


def _schema(source: Source, names: list[str]) -> Any:
    """Labels first, then values. A column takes a type that holds it in every run."""
    dims = source.variables[names[0]]
    found: dict[str, list[np.dtype[Any]]] = {}
    for group in source.runs.values():
        arrays = group.layout.arrays
        coords = [name for name in group.layout.coordinates if set(arrays[name].dims) <= set(dims)]
        for name in (*dims, *coords, *names):
            if name in arrays:
                found.setdefault(name, []).append(arrays[name].memory_dtype)
    facts = [name for name in _RUN_COLUMNS if any(name in f for f in source.facts.values())]
    types = dict.fromkeys(["run", *facts], _TEXT)
    for name, dtypes in found.items():
        dtype = np.result_type(*dtypes)
        types[name] = _TEXT if dtype.kind == "O" else pa.from_numpy_dtype(dtype)
    return pa.schema(types)


def _batches(source: Source, names: list[str], schema: Any, every: int) -> Iterator[Any]:
    dims = source.variables[names[0]]
    for run in source.runs:
        facts = {name: source.facts[run].get(name) for name in _RUN_COLUMNS} | {"run": run}
        constants = {
            name: xr.Variable((), str(fact)) for name, fact in facts.items() if fact is not None
        }
        for block in source.blocks(run, names, every):
            for piece in _pieces(block, dims):
                real = _real_cells(piece, names, dims)
                variables = constants | dict(piece.variables)
                columns = [_column(variables.get(one.name), one.type, dims, real) for one in schema]
                yield pa.record_batch(columns, schema=schema)


def _pieces(block: xr.Dataset, dims: tuple[str, ...]) -> list[xr.Dataset]:
    """A long table takes many times the memory of its array, so large blocks go in parts."""
    n_cells = math.prod(block.sizes[dim] for dim in dims)
    if n_cells <= _MOST_CELLS_AT_ONCE:
        return [block]
    n_rows = block.sizes[dims[0]]
    step = max(1, _MOST_CELLS_AT_ONCE * n_rows // n_cells)
    return [block.isel({dims[0]: slice(at, at + step)}) for at in range(0, n_rows, step)]


def _real_cells(piece: xr.Dataset, names: list[str], dims: tuple[str, ...]) -> Mask:
    """The cells with any value. An agent's own row stays even if it has none."""
    real = np.full([piece.sizes[dim] for dim in dims], dims == ("agent",))
    for name in names:
        if name in piece:
            values = piece.variables[name].values
            real |= values != "" if values.dtype.kind == "O" else ~np.isnan(values)
    return real


def _column(variable: xr.Variable | None, kind: Any, dims: tuple[str, ...], real: Mask) -> Any:
    if variable is None:
        return pa.nulls(np.count_nonzero(real), kind)
    sizes = dict(zip(dims, real.shape, strict=True))
    if kind != _TEXT:
        return pa.array(variable.set_dims(sizes).values[real], from_pandas=True).cast(kind)
    # Text is encoded before it is repeated.
    text = pa.array(variable.values.ravel(), from_pandas=True).cast(pa.string()).dictionary_encode()
    places = np.arange(variable.size, dtype=np.int32).reshape(variable.shape)
    return text.take(xr.Variable(variable.dims, places).set_dims(sizes).values[real])
