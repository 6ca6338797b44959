import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import lesionlab

HELPER = "from lesionlab.core.jit import inline\n@inline\ndef helper():\n    return {}\n"
KERNEL = (
    "from lesionlab.core.jit import kernel\nfrom lesionlab.core.helper import helper\n"
    "@kernel\ndef outer():\n    return helper()\n"
)


def test_a_kernel_is_cached_until_a_helper_in_another_file_changes(tmp_path):
    core = tmp_path / "lesionlab" / "core"
    core.mkdir(parents=True)
    shutil.copy(Path(lesionlab.__file__).parent / "core" / "jit.py", core)
    (core.parent / "__init__.py").touch()
    (core / "outer.py").write_text(KERNEL)

    def value_and_hits(returned):
        (core / "helper.py").write_text(HELPER.format(returned))
        code = "from lesionlab.core.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        return subprocess.check_output(
            [sys.executable, "-B", "-c", code], cwd=tmp_path, stderr=terminal, text=True
        ).split()

    screen, terminal = pty.openpty()
    assert [value_and_hits(n) for n in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert os.read(screen, 1000).count(b"Compiling kernels") == 2
    os.close(screen), os.close(terminal)
