import pytest

from scripts.benchmarks import TOPICS
from scripts.benchmarks.__main__ import section


@pytest.mark.parametrize("topic", TOPICS)
def test_the_benchmark_still_runs(topic):
    assert "| Work |" in section(topic, quick=True)
