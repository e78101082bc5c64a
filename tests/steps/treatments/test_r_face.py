"""The arguments of `pyrtemis.vtreat` that no recorded case covers."""

import numpy as np
import pandas as pd
import pytest

from pyrtemis import ConfigError, DataError, DataWarning, UnseenLevelWarning, vtreat
from pyrtemis.data.marks import estimated_steps
from tests.recorded import table


@pytest.fixture(scope="module")
def plan():
    return vtreat.designTreatmentsZ(table("vt_mixed"), ["num", "pair"], verbose=False)


def test_extracols_are_copied_as_they_are(plan):
    new = table("vt_mixed_new")
    prepared = vtreat.prepare(plan, new, extracols=["size", "pair"])
    pd.testing.assert_frame_equal(prepared.iloc[:, -2:], new[["size", "pair"]])
    with pytest.raises(DataError, match="extracols has 'num'"):
        vtreat.prepare(plan, new, extracols="num")


def test_only_the_columns_of_chosen_variables_are_needed(plan):
    new = pd.DataFrame({"pair": ["on"]})
    assert vtreat.prepare(plan, new, varRestriction=["pair_lev_x_on"]).to_numpy() == [[1]]
    with pytest.raises(DataError, match="dframe has no column 'num'"):
        vtreat.prepare(plan, new)
    with pytest.raises(ConfigError, match="varRestriction has the unknown 'pair'"):
        vtreat.prepare(plan, new, varRestriction="pair")


def test_tracked_values_warn_of_new_ones(plan):
    tracked = vtreat.track_values(pd.DataFrame({"pair": ["on", None, "off", "on"]}), ["pair"])
    assert tracked == {"pair": ["on", None, "off"]}
    with pytest.warns(UnseenLevelWarning, match="trackedValues: pair=standby"):
        vtreat.prepare(plan, table("vt_mixed_new"), trackedValues=tracked)


def test_pruning_without_an_outcome_warns(plan):
    with pytest.warns(DataWarning, match="pruneSig has no effect"):
        assert vtreat.prepare(plan, table("vt_mixed_new"), pruneSig=0.1).shape[1] == 4


@pytest.mark.parametrize(
    ("y", "target"),
    [([0, 1, 1, 1], True), ([False, True, True, True], 1), ([2.5, 7, 7, 7], 7), ("abbb", "b")],
)
def test_outcometarget_is_compared_as_in_r(y, target):
    x = pd.DataFrame({"v": [1, 3, 2, 0], "y": list(y)})
    assert vtreat.designTreatmentsC(x, ["v"], "y", target).meanY == 0.75
    with pytest.raises(DataError, match="'y' never equals outcometarget='c'"):
        vtreat.designTreatmentsC(x, ["v"], "y", "c")


def test_a_fold_trains_only_on_the_rows_that_it_names():
    x = pd.DataFrame({"g": list("ababab"), "y": [1.0, 3, 5, 11, 100, 200]})
    split = [{"train": [0, 1], "app": [2, 3, 4, 5]}, {"train": [2, 3], "app": [0, 1]}]
    experiment = vtreat.mkCrossFrameNExperiment(
        x, ["g"], "y", codeRestriction="catN", splitFunction=lambda *_: split
    )
    np.testing.assert_allclose(experiment.crossFrame["g_catN"], [-3, 3, -1, 1, -1, 1])
    assert estimated_steps(experiment.crossFrame) == ("mkCrossFrameNExperiment(): impact codes",)


def test_a_cluster_changes_nothing_and_is_not_kept(plan):
    x, cluster = table("vt_mixed"), object()
    other = vtreat.designTreatmentsZ(x, ["num", "pair"], verbose=False, parallelCluster=cluster)
    assert other.arguments == plan.arguments
    assert vtreat.prepare(other, x, parallelCluster=cluster).equals(vtreat.prepare(plan, x))
