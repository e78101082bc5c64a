"""Finding R for the tests that run it: the `Rscript` on PATH."""

import json
import os
import secrets
import shutil
import subprocess
from functools import cache

import pytest

from tests.recorded import FIXTURES, as_dataframe

IN_CI = "jsonlite", "survival", "sandwich"


@cache
def _has(package):
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", f"quit(status = !nzchar(system.file(package = '{package}')))"]
    return subprocess.run(command, capture_output=True).returncode == 0


def need_r(*packages):
    """CI must have R and the packages in `IN_CI`. Others may be absent anywhere."""
    for package in "jsonlite", *packages:
        if not _has(package):
            is_due = os.environ.get("CI") and package in IN_CI
            (pytest.fail if is_due else pytest.skip)(f"needs Rscript, with {package}")


def recorded_now(script, folder):
    """The cases and the table of a fixture's script, run on PYRTEMIS_SEED or a fresh seed."""
    seed = os.environ.get("PYRTEMIS_SEED") or str(secrets.randbits(31))
    print(f"PYRTEMIS_SEED={seed}")
    shutil.copytree(FIXTURES / "generate", folder / "generate")
    for kind in "base_r", "data":
        (folder / kind).mkdir()
    subprocess.run(["Rscript", f"generate/{script}.R", seed], cwd=folder, check=True)
    cases, rows = ((folder / kind / f"{script}.json").read_text() for kind in ("base_r", "data"))
    return json.loads(cases), as_dataframe(json.loads(rows))
