"""Write who descends from whom as a phylogeny table of the ALife Data Standards."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.files import replacing
from lesionlab.core.spreadsheet import as_text
from lesionlab.inputs import require

_TIMES = {"birth": "origin_time", "death": "destruction_time"}


def write_phylogeny(run: xr.Dataset, path: Path, *, overwrite: bool = False) -> Path:
    """A CSV file with a row for each individual, and a column for each fact about it.

    An elite has one row, with its first birth and its last values. An ancestor that was not
    recorded gets a row without facts, since the standard lists every ancestor.
    """
    (ancestry,) = require(run, "parents")
    facts = [name for name, each in run.variables.items() if each.dims == ("agent",)]
    frame = pd.DataFrame({name: run[name].values for name in facts})
    frame.insert(
        0, "ancestor_list", _lists(parents := ancestry.transpose("agent", "parent").values)
    )
    frame.index = pd.Index(frame.get("genome_id", run["agent"].values), name="id").astype(np.int64)
    frame = frame.drop(columns=["agent", "genome_id", "id"], errors="ignore").rename(columns=_TIMES)
    if "origin_time" in frame:
        frame = frame.sort_values("origin_time", kind="stable")
    firsts = frame.filter(["ancestor_list", "origin_time"]).groupby("id", sort=False).first()
    frame = frame.groupby("id", sort=False).last().assign(**firsts)
    named = pd.Index(np.unique(parents[~np.isnan(parents)]).astype(np.int64), name="id")
    frame = frame.reindex(named.difference(frame.index).append(frame.index))
    frame = frame.fillna({"ancestor_list": "[NONE]"}).convert_dtypes()
    with replacing(path, overwrite=overwrite) as temporary:
        as_text(frame).to_csv(temporary)
    return path


def _lists(parents: Floats) -> list[str]:
    own = (
        dict.fromkeys(str(int(each)) for each in row if each == each) for row in parents.tolist()
    )
    return [f"[{','.join(ids) or 'NONE'}]" for ids in own]
