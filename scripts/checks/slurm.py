"""Run the manual's SLURM example on a real scheduler, cancel it midway, and resume it.

Needs root, dask-jobqueue, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. It
starts a cluster of one node, in a network namespace that has only loopback.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

import lesionlab as ll

PAGE = Path(__file__).parents[2] / "docs" / "clusters.md"
SIZES = {
    'cores=8, processes=8, memory="12GB"': 'cores=1, processes=1, memory="1GB", interface="lo"',
    "jobs=12": "jobs=2",
}
AGENTS_A_RUN = 2000
CONFIG = """\
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def wait_until(condition: Callable[[], object], what: str, seconds: int = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting until {what}.")
        time.sleep(0.2)


def output_of(*words: str) -> str:
    return subprocess.run(words, capture_output=True, text=True).stdout


@contextmanager
def running(*words: str, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("w") as file, subprocess.Popen(words, stdout=file, stderr=file) as process:
        try:
            yield process
        except Exception as error:
            error.add_note(f"{log.name} ends: {log.read_text()[-1500:]}")
            raise
        finally:
            process.terminate()


@contextmanager
def slurm(folder: Path) -> Iterator[None]:
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    subprocess.run(["mungekey", "--create", f"--keyfile={folder}/munge.key"], check=True)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    with ExitStack() as servers:
        servers.enter_context(running(*munged, log=folder / "munged.log"))
        wait_until((folder / "munge.socket").exists, "munge starts", 30)
        for daemon in ("slurmctld", "slurmd"):
            servers.enter_context(running(daemon, "-D", log=folder / f"{daemon}.log"))
        servers.callback(output_of, "scancel", "--user=root")
        wait_until(lambda: "idle" in output_of("sinfo"), "the node is idle", 60)
        yield


def manuals_example() -> str:
    (code,) = re.findall(r"```python\n([^`]*SLURMCluster[^`]*)```", PAGE.read_text("utf-8"))
    for large, small in SIZES.items():
        code = code.replace(large, small)
    return code


def agents_done() -> int:
    with suppress(ll.StoreError, KeyError):
        found = ll.open_results("results.zarr", allow_unfinished=True)["information"]
        return int((found["status"] == "ok").sum())
    return 0


def check(folder: Path) -> None:
    runs = [f"runs/{seed}.zarr" for seed in range(2)]
    for seed, path in enumerate(runs):
        lives = np.random.default_rng(seed).random((AGENTS_A_RUN, 200, 16), np.float32)
        with ll.ArchiveWriter(path) as writer:
            writer.append(ll.recording(lives, dims=("agent", "time", "neuron")))
    expected = ll.analyse(runs, "expected.zarr", topology={"nulls": 10})
    Path("example.py").write_text(manuals_example())
    log = folder / "example.log"
    with running(sys.executable, "example.py", log=log) as job:
        wait_until(lambda: agents_done() > AGENTS_A_RUN / 4, "some results are committed")
        workers = output_of("squeue", "--noheader", "--states=running").count("\n")
        output_of("scancel", "--user=root")
        wait_until(lambda: not output_of("squeue", "--noheader"), "the workers have gone")
        before = log.read_text().count("no Dask worker")
        wait_until(lambda: log.read_text().count("no Dask worker") > before, "the job says so", 60)
        job.send_signal(signal.SIGKILL)
    done = agents_done()
    assert 0 < done < len(runs) * AGENTS_A_RUN
    print(f"Cancelled {workers} workers after {done} agents; the job said that it had none.")
    subprocess.run([sys.executable, "example.py"], check=True, timeout=600)
    for name, found in ll.open_results("results.zarr").children.items():
        xr.testing.assert_equal(found.to_dataset(), expected[name].to_dataset())
    print("Run again, it resumed, and its results equal those of one process.")


def main() -> None:
    if sys.argv[1:] != ["isolated"]:
        # SLURM resolves no name on a host whose only address is 127.0.0.1.
        isolated = (
            "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost"
            ' && exec "$0" -m "$1" isolated'
        )
        words = ["--net", "--uts", "sh", "-c", isolated, sys.executable, __spec__.name]
        os.execvp("unshare", ["unshare", *words])
    with TemporaryDirectory() as name, slurm(Path(name)):
        os.chdir(name)
        check(Path(name))


if __name__ == "__main__":
    main()
