"""An object store on loopback for the storage check and the tests, and writers that stall on it.

The server is moto or, if ``LESIONLAB_WEED`` names its program, SeaweedFS:

    micromamba create -y -p seaweed -c conda-forge seaweedfs
    export LESIONLAB_WEED=seaweed/bin/weed
    pytest tests/archive/test_s3.py && python -m scripts.checks.storage s3
"""

import itertools
import json
import logging
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import xarray as xr

import lesionlab as ll
from lesionlab.archive.format import s3
from lesionlab.archive.format.location import LOCK_KEY, Location
from lesionlab.archive.writing.jobs import JobWriter
from lesionlab.core.errors import StoreError
from lesionlab.testing.archives import growing_agents

BUCKET = "study"

_HOST = "127.0.0.1"
_KEY = "dummy"


@contextmanager
def object_store() -> Iterator[str]:
    """Start a server with one bucket, and point this process at it alone. Gives its name."""
    import s3fs

    weed = os.environ.get("LESIONLAB_WEED")
    with _seaweed(weed) if weed else _moto() as port:
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        settings = {
            "AWS_ENDPOINT_URL": f"http://{_HOST}:{port}",
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": _HOST,
            "no_proxy": _HOST,
        }
        with patch.dict(os.environ, others | settings, clear=True):
            s3fs.S3FileSystem.clear_instance_cache()
            Location.of(f"s3://{BUCKET}").filesystem.mkdir(BUCKET)
            yield "SeaweedFS" if weed else "moto"


@contextmanager
def _moto() -> Iterator[int]:
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address=_HOST, port=0, verbose=False)
    server.start()
    try:
        yield server.get_host_and_port()[1]
    finally:
        server.stop()


@contextmanager
def _seaweed(program: str) -> Iterator[int]:
    with ExitStack() as sockets:

        def free_port() -> int:
            return sockets.enter_context(socket.create_server((_HOST, 0))).getsockname()[1]

        ports = {
            f"{part}.{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("port", "port.grpc")
        }
    with tempfile.TemporaryDirectory() as folder:
        keys = [{"accessKey": _KEY, "secretKey": _KEY}]
        identity = {"name": "check", "credentials": keys, "actions": ["Admin"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "ip": _HOST,
            "ip.bind": _HOST,
            "dir": folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "filer.localSocket": f"{folder}/filer.sock",
            "s3": "true",
            "s3.config": f"{folder}/s3.json",
            "s3.localSocket": f"{folder}/s3.sock",
            "s3.port.iceberg": 0,
        }
        words = [Path(program).resolve(), "server", *(f"-{k}={v}" for k, v in options.items())]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(words, cwd=folder, stdout=quiet, stderr=quiet) as server:
            try:
                _wait_for(ports["s3.port"], server)
                yield ports["s3.port"]
            finally:
                server.kill()


def _wait_for(port: int, server: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, port)) == 0:
                return
        time.sleep(0.2)
    raise RuntimeError("SeaweedFS did not start.")


class _Stall:
    """Holds up the first writer's requests from the n-th on, after all of its own checks."""

    def __init__(self, requests_before: int) -> None:
        self.began, self.over = threading.Event(), threading.Event()
        self._left = itertools.count(requests_before, -1)
        self._lease, self._thread = b"", threading.local()

    @contextmanager
    def installed(self) -> Iterator[None]:
        upload, request, version = Location._upload, s3.Object._request, s3.Object.version

        def noted_upload(location: Location, key: str, content: bytes) -> None:
            self._lease = self._lease or location.lease
            self._thread.is_first_writers = location.lease == self._lease
            upload(location, key, content)

        def held_request(stored: s3.Object, method: str, **parameters: Any) -> Any:
            is_theirs = method == "put_object" and getattr(self._thread, "is_first_writers", False)
            if is_theirs and next(self._left) <= 0:
                self.began.set()
                self.over.wait()
            return request(stored, method, **parameters)

        def aged(stored: s3.Object) -> s3.Version | None:
            found = version(stored)
            return found and s3.Version(found.tag, found.age + 3600)

        with (
            patch.object(Location, "_upload", noted_upload),
            patch.object(s3.Object, "_request", held_request),
            patch.object(s3.Object, "version", aged),
        ):
            yield


def _append(url: str, ids: list[int]) -> None:
    tiles = {"time": 32, "neuron": 8}
    with ll.ArchiveWriter(url, mode="append", block_size=2, tiles=tiles) as writer:
        if ids:
            writer.append(growing_agents(ids)[["activation"]].drop_vars("birth"))


def stall_once(url: str, requests_before: int, later: list[int]) -> str:
    """Stall a writer, let another finish the store, and wake the first. Says how far it had got."""
    _append(url, [0])
    stall = _Stall(requests_before)
    with stall.installed(), ThreadPoolExecutor(1) as pool:
        first = pool.submit(_append, url, [20, 21])
        try:
            while not first.done() and not stall.began.wait(0.01):
                pass
            if not stall.began.is_set():
                first.result()
                return "never stalled"
            _append(url, later)
            finished = ll.open_archive(url).compute()
        finally:
            stall.over.set()
        assert isinstance(first.exception(), StoreError | None)
    ids = finished.agent.values.tolist()
    assert ids in ([0, *later], [0, 20, 21, *later])
    xr.testing.assert_equal(finished.activation, growing_agents(ids).activation.drop_vars("birth"))
    xr.testing.assert_identical(ll.open_archive(url).compute(), finished)
    xr.testing.assert_equal(xr.open_zarr(url).load(), finished)
    assert ll.verify(url), ll.verify(url).faults
    return "stalled after its commit" if 20 in ids else "stalled before its commit"


def stall_a_delete(url: str, deletes_before: int) -> bool:
    """A job stalls as it clears an old store, and its next run writes the same bytes again.

    Says whether the job had that many deletes.
    """
    agents = growing_agents([0])[["activation"]].drop_vars("birth")
    request, left = s3.Object._request, itertools.count(deletes_before, -1)
    held: list[Callable[[], object]] = []

    def job() -> None:
        with JobWriter(url, {}, overwrite=True) as writer:
            writer.append(agents)

    def held_request(stored: s3.Object, method: str, **parameters: Any) -> Any:
        if method == "delete_object" and not stored.url.endswith(LOCK_KEY) and next(left) == 0:
            held.append(partial(request, stored, method, **parameters))
            raise TimeoutError
        return request(stored, method, **parameters)

    job()
    with patch.object(s3.Object, "_request", held_request), suppress(StoreError):
        job()
    if held:
        job()
        held[0]()
        assert ll.verify(url), ll.verify(url).faults
        xr.testing.assert_equal(ll.open_archive(url).compute(), agents)
    return bool(held)


def stall_many(every: int) -> Counter[str]:
    """Stall at every n-th request of an append. The next writer adds smaller or longer lives."""
    outcomes: Counter[str] = Counter()
    for requests in itertools.count(0, every):
        later = [[1, 2], [3, 30, 4]][requests % 2]
        outcome = stall_once(f"s3://{BUCKET}/stalled-{requests}.zarr", requests, later)
        if outcome == "never stalled":
            return outcomes
        outcomes[outcome] += 1
    raise AssertionError
