"""vtreat's helpers for split plans. The folds are those of vtreat 1.6.5 after `set.seed(7)`."""

import numpy as np
import pandas as pd
import pytest

from pyrtemis import ConfigError, DataError, r, vtreat
from pyrtemis.vtreat import buildEvalSets, getSplitPlanAppLabels, problemAppPlan

HALVES = [{"train": [2, 3], "app": [0, 1]}, {"train": [0, 1], "app": [2, 3]}]


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        (None, [2, 3, 3, 2, 2, 1, 1, 1, 3, 2]),
        (np.sin(np.arange(1, 11)), [3, 2, 3, 2, 3, 1, 1, 2, 2, 1]),
        (None, [3, 2, 3, 1, 2]),
        (None, [1, 2]),
    ],
)
def test_default_folds_are_those_of_r(y, labels):
    r.set_seed(7)
    plan = buildEvalSets(len(labels), y=y)
    assert getSplitPlanAppLabels(len(labels), plan).tolist() == labels
    assert problemAppPlan(len(labels), max(labels), plan, True) is None


def test_a_split_function_is_called_and_checked():
    plan = buildEvalSets(4, splitFunction=lambda *_: HALVES)
    assert getSplitPlanAppLabels(4, plan).tolist() == [1, 1, 2, 2]
    with pytest.raises(ConfigError, match="both the train and the app rows"):
        buildEvalSets(4, splitFunction=lambda n, *_: [{"train": range(n), "app": range(n)}])


def test_faults_of_a_plan_are_named():
    short = [{"train": [2], "app": [0, 1]}, HALVES[1]]
    assert problemAppPlan(4, 3, short, False) is None
    assert "all other rows" in problemAppPlan(4, 2, short, True)
    assert "2 folds, not 3" in problemAppPlan(4, 3, HALVES, True)
    assert "exactly one fold" in problemAppPlan(5, 2, HALVES, True)
    assert "appPlan must give a list" in problemAppPlan(4, 2, None, False)


def test_grouped_folds_need_a_row_of_dframe_for_each():
    split = vtreat.makekWayCrossValidationGroupedByColumn("id")
    with pytest.raises(DataError, match="dframe has 6 rows, but nRows is 4"):
        split(4, 2, pd.DataFrame({"id": [1, 1, 2, 2, 3, 3]}))
