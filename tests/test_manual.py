"""Run each page's Python and console examples in order, in an empty folder."""

import re
import shlex
from glob import glob
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

from lesionlab.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"(?:<!-- (not run|needs \w+) -->\n+)?^```(python|console)\n(.*?)^```", re.S | re.M
)


def examples(page):
    found = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [(kind, code) for mark, kind, code in found if mark != "not run"]


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if examples(page)
]


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("$ "):
            program, *words = shlex.split(line[2:], comments=True)
            assert program == "lesionlab", f"only lesionlab commands can be run: {line}"
            words = [match for word in words for match in sorted(glob(word)) or [word]]  # noqa: PTH207
            result = CliRunner().invoke(main, words, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page, tmp_path, monkeypatch):
    for library in re.findall(r"<!-- needs (\w+) -->", page.read_text(encoding="utf-8")):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    namespace = {"__name__": "example"}
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, str(page), "exec"), namespace)
        else:
            run_commands(code)
        plt.close("all")
