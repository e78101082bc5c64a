"""Finds the public data sets, which are not part of the repository."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("PYRTEMIS_DATA") or Path(__file__).parents[2] / "shared" / "data")


def public_file(name):
    """The file's path. Without the file a test skips, but in CI it fails."""
    if not (path := FOLDER / name).exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} is not in {FOLDER}; set PYRTEMIS_DATA to a folder that holds it")
    return path
