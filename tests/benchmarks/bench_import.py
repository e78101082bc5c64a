"""Starting Python and importing, against the same for pandas."""

import subprocess
import sys
from functools import partial

import numpy as np

from tests.benchmarks.harness import Race, job


def importing(statement):
    return subprocess.run([sys.executable, "-c", statement]).returncode


def race(statement):
    peers = {"import pandas": partial(importing, "import pandas")}
    return Race(ours=partial(importing, statement), peers=peers, agree=np.testing.assert_equal)


for statement in "import pyrtemis", "from pyrtemis import preprocess", "from pyrtemis import *":
    job(f"`{statement}`", target=1 / 1.3)(partial(race, statement))
