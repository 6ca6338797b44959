import inspect
import re
from pathlib import Path

import pytest

import lesionlab as ll
from lesionlab.cli import main
from scripts import benchmarks
from scripts.benchmarks import TOPICS
from scripts.benchmarks.__main__ import measured, section
from scripts.benchmarks.commands import COMMANDS


@pytest.mark.parametrize("topic", TOPICS)
def test_the_benchmark_still_runs(topic):
    assert "| Work |" in section(topic, measured(topic, quick=True))


def test_every_public_function_and_command_is_timed():
    sources = "".join(
        path.read_text("utf-8") for path in Path(benchmarks.__file__).parent.glob("*.py")
    )
    functions = [name for name in ll.__all__ if inspect.isfunction(getattr(ll, name))]
    assert [name for name in functions if not re.search(rf"\bll\.{name}\b", sources)] == []
    assert {command.split()[0] for command in COMMANDS} == set(main.commands)
