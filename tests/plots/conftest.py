import pytest

from lesionlab.plots.canvas import offscreen


@pytest.fixture(autouse=True)
def _offscreen():
    with offscreen():
        yield
