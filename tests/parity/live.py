"""Finding R for the tests that run it: the `Rscript` on PATH."""

import os
import shutil
import subprocess
from functools import cache

import pytest


@cache
def _has(package):
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", f"quit(status = !nzchar(system.file(package = '{package}')))"]
    return subprocess.run(command, capture_output=True).returncode == 0


def need_r(*packages):
    """CI must have R and jsonlite. Other packages may be absent anywhere."""
    if not _has("jsonlite"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Rscript, with jsonlite")
    for package in packages:
        if not _has(package):
            pytest.skip(f"needs R's {package}")
