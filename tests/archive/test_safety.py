from scripts.checks import storage


def test_killed_appends_keep_exactly_their_commits_and_resume(tmp_path):
    states = storage.kill_many(storage.append_agents, 4, tmp_path)
    assert states.total() == 4


def test_damage_is_never_read_silently(tmp_path):
    storage.append_agents(tmp_path / "a.zarr")
    for delete in (True, False):
        outcomes = storage.damage_many(tmp_path / "a.zarr", 15, delete=delete)
        assert outcomes["refused"] + outcomes["read rightly"] == 15
