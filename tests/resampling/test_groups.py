"""Groups: their strata, their ids, and the seed that splits them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from tests.recorded import FIXTURES


def visits():
    """100 patients with 3 visits, of whom 10 turn positive after the first."""
    patient, visit = np.divmod(np.arange(300), 3)
    sick = (patient % 10 == 0) & (visit > 0)
    return pd.DataFrame({"patient": patient, "age": np.sin(patient), "sick": sick})


def test_patients_who_turn_positive_later_are_spread_over_the_folds():
    x = visits()
    for seed in range(100):
        folds = rt.resample(x, rt.setup_KFold(n_resamples=5, id_strat="patient", seed=seed))
        assert [x["sick"].iloc[folds.held_out(i)].sum() for i in range(5)] == [4] * 5


def test_an_id_given_as_a_number_and_as_text_is_one_subject():
    x = visits()
    mixed = x.assign(patient=[str(p) if i % 2 else p for i, p in enumerate(x["patient"])])
    config = rt.setup_KFold(id_strat="patient", seed=1)
    ours, plain = rt.resample(mixed, config), rt.resample(x, config)
    assert all(map(np.array_equal, ours.resamples, plain.resamples))


def test_a_group_in_both_held_out_tables_is_refused():
    x = visits()
    tables = {"dat_validation": x.iloc[180:241], "dat_test": x.iloc[241:]}
    with pytest.raises(rt.DataError, match=r"1 group in both dat_validation and dat_test \('80'"):
        rt.train(x.iloc[:180], groups="patient", hyperparameters=rt.setup_GLM(), **tables)


SEEDED = """
import pandas as pd
from pyrtemis import *
from pyrtemis import r

x = pd.DataFrame({"a": [i * 7 % 11 for i in range(40)], "y": range(40)})

def folds():
    run = dict(outer_resampling_config=setup_KFold(), hyperparameters=setup_GLM(), verbosity=0)
    mod = train(x, execution_config=setup_SerialExecution(seed=1), **run)
    return [rows.tolist() for rows in mod.outer_resampler.resamples]

assert folds() == folds()
r.set_seed(5)
assert folds() == [rows.tolist() for rows in resample(x, setup_KFold(seed=5)).resamples]
"""


def test_the_execution_seed_fixes_the_outer_folds_until_set_seed_is_called():
    command = [sys.executable, "-c", SEEDED]
    result = subprocess.run(command, cwd=FIXTURES.parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
