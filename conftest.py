"""Examples in docstrings write their files in an empty folder."""

from importlib.util import find_spec

import pytest

# PyTorch is too large to be part of the test extra.
collect_ignore = [] if find_spec("torch") else ["lesionlab/integrations/torch.py"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(request: pytest.FixtureRequest) -> None:
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
