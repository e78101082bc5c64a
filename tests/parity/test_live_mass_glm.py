import numpy as np
import pandas as pd
import pytest

from pyrtemis import DataError, DataWarning, massGLM, rnormmat
from pyrtemis.parity import compare_with_r, write_for_r
from tests.parity.live import need_r

Y = rnormmat(60, 3, return_df=True, seed=1).set_axis(['stop("ran")', "HLA-A", "g 1"], axis=1)
X = pd.DataFrame({"a dose": np.arange(60) % 7, "site": np.resize(["b", "a", "c"], 60)})


@pytest.mark.parametrize("y", [Y.round().astype(int), Y > 0], ids=["integers", "booleans"])
def test_r_agrees_whatever_the_names_and_dtypes(y):
    need_r("rtemis")
    report = compare_with_r(massGLM(X, y, verbosity=0), X.join(y))
    assert report.stages["verdict"].tolist() == ["same"] * 4, report


def test_a_lost_level_is_a_documented_difference():
    need_r("rtemis")
    y = Y.assign(gapped=Y["HLA-A"].mask(X["site"] == "b"))
    with pytest.warns(DataWarning):
        report = compare_with_r(massGLM(X, y, verbosity=0), X.join(y))
    assert "cannot estimate" in report.documented[0]


@pytest.mark.parametrize(("table", "message"), [(X, r"x.join\(y\)"), (X.join(-Y), "other results")])
def test_another_table_is_refused(table, message, tmp_path):
    with pytest.raises(DataError, match=message):
        write_for_r(massGLM(X, Y, verbosity=0), table, tmp_path)
