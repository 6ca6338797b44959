"""CPU time of each command in a fresh process, start-up included, for a tiny, a usual and a
ten-times input. The large one is also run by a warm process, which is what the Python function
costs, and on two local worker processes, which count their own start-up."""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path

import lesionlab as ll
from lesionlab.cli import main
from scripts.benchmarks import inputs
from scripts.benchmarks.timing import Figure, all_cpu_seconds, duration, external_data

SIZES = {
    "agents": (1, 128, 1280),
    "elements": (2, 10, 100),
    "generations": (1, 20, 200),
    "steps": (1, 100, 1000),
    "sample": (1, 2, 20),
}
# Later commands read what earlier ones wrote.
COMMANDS = (
    "info brains-{agents}.zarr",
    "verify brains-{agents}.zarr",
    "repair brains-{agents}.zarr",
    "analyse brains-{agents}.zarr --out results-{agents}.zarr --overwrite --workers 0",
    "export results-{agents}.zarr --out tables --overwrite --workers 0",
    "plot results-{agents}.zarr --out trends.png --overwrite",
    "report results-{agents}.zarr --out report.html --overwrite",
    "fca table-{elements}.csv --ones intact",
    "evolve forager foragers.zarr --generations {generations} --overwrite --workers 0",
    "evolve ecology ecology.zarr --steps {steps} --overwrite",
    "lesion ecology.zarr --out lesions.zarr --sample {sample} --budget 64 --overwrite --workers 0",
    "import polyworld {polyworld} polyworld.zarr --overwrite --workers 0",
    "demo --quick --overwrite --workers 0",
)


def write_inputs(agents: int, elements: int) -> None:
    with ll.ArchiveWriter(f"brains-{agents}.zarr") as writer:
        writer.fill(partial(inputs.synthetic_agents, (40, 200)), range(agents))
    inputs.write_table(elements, Path(f"table-{elements}.csv"))


def fresh(command: str) -> float:
    call = [sys.executable, "-c", "from lesionlab.cli import main; main()", *command.split()]
    return all_cpu_seconds(partial(subprocess.check_output, call, stderr=subprocess.STDOUT))


def warm(command: str) -> float:
    with redirect_stdout(io.StringIO()):
        return all_cpu_seconds(partial(main, command.split(), standalone_mode=False), warm_up=True)


def run(quick: bool) -> Iterator[Figure]:
    external = external_data()
    cases = [dict(zip(SIZES, sizes, strict=True)) for sizes in zip(*SIZES.values(), strict=True)]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for case in cases[: 1 if quick else None]:
            write_inputs(case["agents"], case["elements"])
        if external and not quick:
            shutil.copytree(external / "polyworld" / "every_150th", "every_150th")
        for template in COMMANDS[: 1 if quick else None]:
            if "{polyworld}" in template and not external:
                continue
            lines = [template.format(polyworld="every_150th", **case) for case in cases]
            lines = list(dict.fromkeys(lines[: 1 if quick else None]))
            large, warm_seconds = lines[-1], warm(lines[-1])
            seconds = [fresh(line) for line in lines]
            result = f"start-up adds {duration(max(seconds[-1] - warm_seconds, 0))}"
            if "--workers" in large:
                result += f"; workers: {duration(fresh(large.replace('workers 0', 'workers 2')))}"
            yield Figure(
                _title(template),
                ", ".join(map(duration, seconds)),
                f"warm: {duration(warm_seconds)}",
                result,
            )


def _title(template: str) -> str:
    words = template.split()
    name = " ".join(words[: 2 if words[0] in ("evolve", "import", "demo") else 1])
    sizes = [f", {what} {counts}" for what, counts in SIZES.items() if f"{{{what}}}" in template]
    return f"`lesionlab {name}`{''.join(sizes)}"
