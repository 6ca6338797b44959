"""Tidy tables: one for each set of dimensions, with a row for each cell that is not padding."""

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
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.core.spreadsheet import FORMULA_START, quoted

_RUN_COLUMNS = ("condition",)
_MOST_CELLS_AT_ONCE = 1 << 21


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
    schema = _schema(source, names).with_metadata({"lesionlab": source.provenance})
    # A dictionary of measured values only makes the file larger and slower.
    labels = [column.name for column in schema if not pa.types.is_floating(column.type)]
    with (
        replacing(table, overwrite=overwrite) as path,
        ParquetWriter(path, schema, compression="zstd", use_dictionary=labels) as writer,
    ):
        for batch in _batches(source, names, schema, every):
            writer.write(batch)
    return [table]


def _as_text(column: Any) -> Any:
    if not pa.types.is_string(column.type):
        return column
    return pyarrow.compute.replace_substring_regex(column, f"^({FORMULA_START})", r"'\1")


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
    types = dict.fromkeys(["run", *facts], pa.string())
    for name, dtypes in found.items():
        dtype = np.result_type(*dtypes)
        types[name] = pa.string() if dtype.kind == "O" else pa.from_numpy_dtype(dtype)
    return pa.schema(types)


def _batches(source: Source, names: list[str], schema: Any, every: int) -> Iterator[Any]:
    dims = source.variables[names[0]]
    for run in source.runs:
        constants = {"run": run} | {name: source.facts[run].get(name) for name in _RUN_COLUMNS}
        for block in source.blocks(run, names, every):
            for piece in _pieces(block, dims):
                cells = _real_cells(piece, names, dims)
                columns = [_column(piece, field, cells, constants) for field in schema]
                yield pa.record_batch(columns, schema=schema)


def _pieces(block: xr.Dataset, dims: tuple[str, ...]) -> Iterator[xr.Dataset]:
    """A long table takes many times the memory of its array, so large blocks go in parts."""
    if not dims:
        yield block.expand_dims("row")
        return
    cells_a_row = max(1, int(np.prod([block.sizes[dim] for dim in dims[1:]])))
    step = max(1, _MOST_CELLS_AT_ONCE // cells_a_row)
    for start in range(0, block.sizes[dims[0]], step):
        yield block.isel({dims[0]: slice(start, start + step)})


def _real_cells(piece: xr.Dataset, names: list[str], dims: tuple[str, ...]) -> dict[str, Any]:
    """Indexes of the cells with any value. An agent's own row stays even if it has none."""
    dims = dims or ("row",)
    real = np.full([piece.sizes[dim] for dim in dims], dims == ("agent",))
    for name in names:
        if name in piece:
            values = piece.variables[name].values
            real |= values != "" if values.dtype.kind == "O" else ~np.isnan(values)
    return dict(zip(dims, np.nonzero(real), strict=True))


def _column(piece: xr.Dataset, field: Any, cells: dict[str, Any], constants: dict[str, Any]) -> Any:
    count = len(next(iter(cells.values())))
    if field.name not in piece.variables:
        constant = constants.get(field.name)
        return pa.repeat(pa.scalar(None if constant is None else str(constant), field.type), count)
    variable = piece.variables[field.name]
    if not variable.dims:
        return pa.repeat(pa.scalar(variable.values.item(), field.type), count)
    index = np.ravel_multi_index([cells[str(dim)] for dim in variable.dims], variable.shape)
    return pa.array(variable.values.ravel(), from_pandas=True).take(index).cast(field.type)
