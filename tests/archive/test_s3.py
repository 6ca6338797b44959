"""Stores on S3, against a server on this machine that the tests start themselves."""

import time

import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.archive.writing import locking
from lesionlab.core.errors import StoreError
from tests.archive.agents import make_agents, write_agents


@pytest.fixture(scope="module")
def bucket():
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_PROFILE", raising=False)
        patch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        files = s3fs.S3FileSystem(use_listings_cache=False)
        files.mkdir("study")
        yield files
    server.stop()


def test_an_archive_is_written_extended_and_read(bucket):
    write_agents("s3://study/run.zarr", range(5))
    write_agents("s3://study/run.zarr", range(5, 7), mode="append")
    xr.testing.assert_equal(ll.open_archive("s3://study/run.zarr").compute(), make_agents(range(7)))
    assert ll.verify("s3://study/run.zarr")
    bucket.rm("study/run.zarr/birth/c.1")
    with pytest.raises(StoreError, match=r"s3://study/run\.zarr/birth/c\.1 is missing"):
        ll.open_archive("s3://study/run.zarr")


def test_a_second_writer_is_refused_until_the_lease_lapses(bucket, monkeypatch):
    first = ll.ArchiveWriter("s3://study/leased.zarr")
    with pytest.raises(StoreError, match="Another writer holds"):
        ll.ArchiveWriter("s3://study/leased.zarr", mode="append")
    later = time.time() + 2 * locking.LEASE_SECONDS
    with monkeypatch.context() as patch:
        patch.setattr(locking, "time", lambda: later)
        second = ll.ArchiveWriter("s3://study/leased.zarr", mode="append")
    with second:
        second.append(make_agents([1]))
        with pytest.raises(StoreError, match="taken over"), first:
            first.append(make_agents([2]))
    xr.testing.assert_equal(ll.open_archive("s3://study/leased.zarr").compute(), make_agents([1]))


def test_other_objects_are_never_overwritten(bucket):
    bucket.pipe("study/papers/draft.txt", b"mine")
    with pytest.raises(StoreError, match="never overwritten"):
        ll.ArchiveWriter("s3://study/papers", mode="overwrite")


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(StoreError, match="s3://absent/run"):
        ll.ArchiveWriter("s3://absent/run.zarr")


def test_results_are_written_and_exported_by_url(bucket, tmp_path):
    write_agents("s3://study/source.zarr", range(6))
    results = ll.analyse("s3://study/source.zarr", "s3://study/results.zarr", only=["topology"])
    xr.testing.assert_equal(results["topology"].to_dataset(), ll.topology(make_agents(range(6))))
    assert ll.export("s3://study/results.zarr", tmp_path)[0].name == "results_topology.csv"
