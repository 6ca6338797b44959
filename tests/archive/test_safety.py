from scripts.checks import storage


def test_killed_appends_keep_exactly_their_commits_and_resume(tmp_path):
    states = storage.kill_many(storage.append_agents, 2, tmp_path)
    assert states.total() == 2


def test_damage_is_never_read_silently(tmp_path):
    for kind, wrong in storage.damages(tmp_path).items():
        outcomes = storage.damage_many(tmp_path / "damaged.zarr", wrong, 6)
        assert outcomes["refused"] + outcomes["read rightly"] == 6, kind
        assert outcomes["refused"], kind


def test_a_writer_that_is_stopped_at_any_write_resumes(tmp_path):
    assert storage.stop_at_each_write(tmp_path, every=11) > 5
