import os
from pathlib import Path

import dask
import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# A helper left by one test would not see what the next has patched. Their own tests turn them on.
dask.config.set({"lesionlab.helpers": False})


@pytest.fixture(scope="session")
def reference():
    """The folder of reference values from independent tools."""
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def external():
    """The folder of other people's data, which the repository cannot hold."""
    folder = os.environ.get("LESIONLAB_EXTERNAL_DATA")
    if not folder:
        pytest.skip("LESIONLAB_EXTERNAL_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def worker_pool():
    from distributed import Client

    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        set_as_default=False,
    ) as client:
        yield client


@pytest.fixture
def on_workers(worker_pool):
    """Run the test's Dask work on two worker processes."""
    with worker_pool.as_current(), dask.config.set(scheduler=worker_pool):
        yield worker_pool


@pytest.fixture
def never_compute():
    """Fail the test if anything lazy is computed."""

    def refuse(*_, **__):
        raise AssertionError("a lazy array was computed")

    with dask.config.set(scheduler=refuse):
        yield
