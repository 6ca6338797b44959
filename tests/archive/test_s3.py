"""Stores on S3, against a server on this machine that the tests start themselves."""

import time

import numpy as np
import pytest
import xarray as xr

import lesionlab as ll
from lesionlab.archive.format import s3
from lesionlab.archive.format.location import Location
from lesionlab.archive.writing import locking
from lesionlab.core.errors import StoreError
from scripts.checks.object_store import object_store, stall_a_delete, stall_once
from tests.archive.agents import make_agents, write_agents


@pytest.fixture(scope="module")
def bucket():
    with object_store():
        yield Location.of("s3://study").filesystem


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
    with monkeypatch.context() as patch:
        real = s3.Object.version
        patch.setattr(s3.Object, "version", lambda o: (v := real(o)) and s3.Version(v.tag, 99))
        second = ll.ArchiveWriter("s3://study/leased.zarr", mode="append")
    with second:
        second.append(make_agents([1]))
        with pytest.raises(StoreError, match="taken over"), first:
            first.append(make_agents([2]))
    xr.testing.assert_equal(ll.open_archive("s3://study/leased.zarr").compute(), make_agents([1]))


def test_a_lease_that_is_renewed_is_kept(bucket, monkeypatch):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 0.2)
    lock = Location.of("s3://study/renewed.zarr").object("writer.lock")
    with ll.ArchiveWriter("s3://study/renewed.zarr"):
        first = lock.version()
        while lock.version().tag == first.tag:
            time.sleep(0.05)
        assert not lock.put_if(first, b"a takeover that saw the old lease")
    assert lock.version() is None


def test_a_stalled_writer_cannot_change_the_next_writers_store(bucket):
    assert stall_once("s3://study/stalled.zarr", 2, [1, 2]) == "stalled before its commit"


def test_a_stalled_delete_spares_the_same_bytes_written_again(bucket):
    assert stall_a_delete("s3://study/deleted.zarr", 0)


def test_a_conflict_is_tried_again(bucket, monkeypatch):
    from botocore.exceptions import ClientError

    real, conflicts = bucket.call_s3, iter([True, True])

    def conflict_twice(method, **parameters):
        if next(conflicts, False):
            raise OSError from ClientError({"ResponseMetadata": {"HTTPStatusCode": 409}}, method)
        return real(method, **parameters)

    monkeypatch.setattr(bucket, "call_s3", conflict_twice)
    assert s3.Object(bucket, "s3://study/contested").put_if(None, b"mine")
    assert bucket.cat("study/contested") == b"mine"


def test_other_objects_are_never_overwritten(bucket):
    bucket.pipe("study/papers/draft.txt", b"mine")
    with pytest.raises(StoreError, match="never overwritten"):
        ll.ArchiveWriter("s3://study/papers", mode="overwrite")


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(StoreError, match="s3://absent/run"):
        ll.open_archive("s3://absent/run.zarr")


def test_results_are_written_and_exported_by_url(bucket, tmp_path):
    write_agents("s3://study/source.zarr", range(6))
    results = ll.analyse("s3://study/source.zarr", "s3://study/results.zarr", only=["entropy"])
    np.testing.assert_array_equal(results["entropy"].entropy, ll.entropy(make_agents(range(6))))
    assert ll.export("s3://study/results.zarr", tmp_path)[0].name.startswith("results_entropy")
