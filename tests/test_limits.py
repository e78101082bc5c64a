"""Jobs past a size limit are refused before they take the memory, or sort a million labels."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pyrtemis

LEARNERS = pyrtemis.available_supervised().index.tolist()
UNDER_A_CAP = """
import json, resource

resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))

import numpy as np, pandas as pd
from sklearn.linear_model import Ridge

import pyrtemis as rt
from pyrtemis.data import columns

del columns.english_order  # So that sorting the ids is an error.
rows = np.arange(1_000_000)
x = pd.DataFrame({"a": np.sin(rows), "patient": rows.astype(str), "y": np.cos(rows)})
serial = {"execution_config": rt.setup_SerialExecution(seed=1), "verbosity": 0}


def refusal(verb, *arguments, **options):
    try:
        verb(*arguments, **options)
    except rt.SizeError as error:
        return str(error)


errors = {
    "one_hot": refusal(rt.preprocess, x, character2factor=True, one_hot=True),
    "resample": refusal(rt.resample, x, rt.setup_LOOCV()),
    "train": refusal(rt.train, x, outer_resampling_config=rt.setup_LOOCV(), **serial),
}
needed = {
    "setup_Sklearn": {"estimator": Ridge()},
    "setup_ModalityStacking": {"feature_groups": {"id": "patient", "rest": "a"}},
}
for name in rt.available_supervised().index:
    learner = getattr(rt, name)(**needed.get(name, {}))
    followed = {"followup": "a", "x": x.assign(a=rows, y=1)}
    given = followed if name == "setup_Cox" else {"x": x}
    errors[name] = refusal(rt.train, **given, hyperparameters=learner, **serial)
print(json.dumps(errors))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")


@pytest.fixture(scope="module")
def errors():
    # Each thread of a BLAS or of Arrow reserves address space, which the cap counts.
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP],
        cwd=Path(pyrtemis.__file__).parents[1],
        env=one_thread,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("job", ["one_hot", *LEARNERS])
def test_an_id_of_a_million_levels_is_refused_by_name(errors, job):
    assert "Column 'patient'" in errors[job]
    assert "groups='patient'" in errors[job]
    assert "setup_Treatments()" in errors[job]


@pytest.mark.parametrize("verb", ["resample", "train"])
def test_leave_one_out_on_a_million_rows_is_refused(errors, verb):
    assert "1,000,000 rows" in errors[verb]
    assert "setup_KFold()" in errors[verb]
