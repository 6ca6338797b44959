"""Write one small store of each kind, and their values as plain xarray reads them.

Run it once for each new format version, with ``python -m scripts.make_archives``. The stores of
earlier versions stay as they are, so that the tests keep opening them.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format.catalogue import FORMAT_VERSION
from lesionlab.testing.archives import write_polyworld_run

FOLDER = Path(__file__).parents[1] / "archives" / f"format-{FORMAT_VERSION}"


def write_stores(folder: Path) -> None:
    sizes = {"population": 60, "champions": 2, "lesion_worlds": 20, "test_worlds": 100}
    ll.evolve("forager", folder / "forager.zarr", generations=40, starts=1, neurons=6, **sizes)
    ll.lesion(folder / "forager.zarr", folder / "lesions.zarr", worlds=50, method="silence")
    ll.analyse(folder / "forager.zarr", folder / "results.zarr", lesions=folder / "lesions.zarr")
    ll.evolve("ecology", folder / "ecology.zarr", steps=60, record_every=60)
    with tempfile.TemporaryDirectory() as run:
        ll.import_polyworld(write_polyworld_run(Path(run)), folder / "polyworld.zarr")
    ll.run_lesions(np.sum, ["a", "b", "c"], design="full", store=folder / "evaluations.zarr")
    with ll.ArchiveWriter(folder / "recordings.zarr", attrs={"model": "counting"}) as writer:
        for size, birth in {2: 2, 3: 3.5}.items():
            values = np.arange(size * size).reshape(size, size)
            writer.append(ll.recording(values, dims=("time", "neuron"), birth=birth))
    # Among many small runs, results share their groups.
    for seed in range(33):
        with ll.ArchiveWriter(folder / f"sweep/{seed}.zarr", attrs={"seed": seed}) as writer:
            writer.append(xr.Dataset({"fitness": ("agent", [seed, seed + 0.5])}))
    ll.analyse(folder / "sweep", folder / "packed.zarr")
    shutil.rmtree(folder / "sweep")


def digest(dataset: xr.Dataset) -> dict[str, Any]:
    """For each variable, its shape and a few figures that any changed or moved value upsets."""
    digests = {}
    for name, variable in dataset.variables.items():
        values = variable.values.ravel()
        if values.dtype.kind in "OUT":
            values = np.array([sum(text.encode()) for text in values])
        numbers = np.nan_to_num(values.astype(float), nan=-0.5)
        weights = np.arange(len(numbers)) % 97 + 1
        figures = [float(f"{total:.10g}") for total in (numbers.sum(), numbers @ weights)]
        digests[str(name)] = f"{dict(variable.sizes)} {figures}"
    return digests


def main() -> None:
    write_stores(FOLDER)
    expected = {}
    for store in sorted(FOLDER.glob("*.zarr")):
        (store / "writer.lock").unlink(missing_ok=True)
        groups = xr.open_groups(store, engine="zarr", chunks=None)
        if store.stem == "packed":
            groups = ll.open_results(store).to_dict()
        expected[store.name] = {path: digest(dataset) for path, dataset in groups.items()}
    (FOLDER / "expected.json").write_text(json.dumps(expected, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
