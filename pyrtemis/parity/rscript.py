"""Running the script."""

import re
import shutil
import subprocess
from pathlib import Path

from pyrtemis.core.errors import PyrtemisError

SCRIPT = Path(__file__).with_name("compare.R")
_LINES_SHOWN = 10
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class RError(PyrtemisError, RuntimeError):
    """R is absent, lacks a package, failed, or took too long."""


def run_script(rscript: Path, folder: Path, timeout: float) -> None:
    """R starts in the caller's working folder, so that a project's own library is found."""
    if (program := shutil.which(rscript)) is None:
        raise RError(
            f"There is no program {str(rscript)!r}. Install R, or give the path of its Rscript as "
            "rscript=. If R is on another machine, use write_for_r() and compare_with_reply()."
        )
    try:
        result = subprocess.run(
            [program, folder / SCRIPT.name, folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise RError(
            f"R was stopped after {timeout:g} seconds. Raise timeout=, or compare a smaller job."
        ) from None
    except OSError as error:
        raise RError(f"Cannot start {program}: {error.strerror}. Check rscript=.") from error
    if result.returncode or not (folder / "reply.json").exists():
        said = "\n".join(_COLOURS.sub("", result.stderr).strip().splitlines()[-_LINES_SHOWN:])
        raise RError(f"{program} gave no reply (exit status {result.returncode}).\n{said}".strip())
