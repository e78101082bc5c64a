"""Kernels are compiled once, anew when what they call changes, and wherever they are installed."""

import os
import subprocess
import sys
from pathlib import Path

import pyrtemis

CALLEE = "from pyrtemis.core.compiled import inlined\n@inlined\ndef step(): return {}\n"
CALLER = """
import sys
from callee import step
from pyrtemis.core.compiled import kernel

@kernel
def add(a): return a + step()

assert "numba" not in sys.modules
print(add(1), add(0.5))
"""


def run(folder, step):
    (folder / "callee.py").write_text(CALLEE.format(step))
    if not (folder / "caller.py").exists():  # Older releases of numba go by a file's time.
        (folder / "caller.py").write_text(CALLER)
    env = os.environ | {"PYTHONPATH": str(Path(pyrtemis.__file__).parents[1])}
    env |= {"NUMBA_CACHE_DIR": "", "HOME": str(folder), "XDG_CACHE_HOME": str(folder / "Library")}
    command = [sys.executable, "-B", "-c", "import caller"]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip(), result.stderr.count("is compiling")


def test_a_read_only_install_compiles_once_and_again_when_a_callee_changes(tmp_path):
    # A file in the way stops root too, as permissions would not.
    (tmp_path / "__pycache__").touch()
    assert [run(tmp_path, step) for step in (1, 1, 2)] == [("2 1.5", 1), ("2 1.5", 0), ("3 2.5", 1)]


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "Library").touch()
    assert run(tmp_path, 1) == ("2 1.5", 1)
