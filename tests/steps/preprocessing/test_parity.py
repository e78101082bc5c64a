"""The cases recorded from R."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis
from pyrtemis import apply_preprocessor, fitted_config, preprocess, preprocessed, setup_Preprocessor
from pyrtemis.steps.preprocessing.holidays import HOLIDAY_NAMES
from tests.recorded import assert_table, each_case, read_fixture, table

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.DataWarning")


def fit(case):
    options = dict(case["config"])
    if "exclude" in options:
        options["exclude"] = [position - 1 for position in options["exclude"]]
    return preprocess(table(case["data"]), setup_Preprocessor(**options), verbosity=0)


@each_case("rtemis/preprocess")
def test_tables_and_values_match_r(case):
    learned, expected = fit(case), case["expected"]
    assert_table(preprocessed(learned), expected["table"])
    for name, value in expected["values"].items():
        if name.startswith("scale") and value is not None:
            assert list(learned.values[name].index) == list(value)
            np.testing.assert_allclose(learned.values[name], list(value.values()), 1e-12, 1e-12)
        else:
            assert learned.values[name] == value
    if "applied" in expected:
        new = table(case["new_data"])
        assert_table(apply_preprocessor(learned, new, verbosity=0), expected["applied"])
        replayed = preprocess(new, fitted_config(learned), verbosity=0)
        assert_table(preprocessed(replayed), expected["applied"])


@each_case("rtemis/printed", lambda case: case["call"].endswith("Preprocessor"))
def test_configs_print_as_in_r(case):
    expected = case["expected"]["printed"]
    if case["call"] == "setup_SupervisedPreprocessor":
        expected = expected.replace("<chr> missRanger", "<chr> meanMode")
    assert repr(getattr(pyrtemis, case["call"])(**case["args"])) == expected


@each_case("rtemis/printed", lambda case: case["call"] == "preprocess")
def test_preprocessors_print_as_in_r(case):
    assert repr(fit(case)) == case["expected"]["printed"]


@pytest.mark.parametrize("name", HOLIDAY_NAMES)
def test_holidays_match_timedate(name):
    recorded = read_fixture("base_r/holidays")
    years = recorded["years"]
    days = pd.date_range(f"{min(years)}-01-01", f"{max(years)}-12-31")
    x = pd.DataFrame({"day": days[days.year.isin(years)]})
    result = preprocessed(preprocess(x, add_holidays=True, holidays=name, verbosity=0))
    found = result.loc[result["day_holidays"] == "Holiday", "day"]
    assert found.dt.strftime("%Y-%m-%d").tolist() == recorded["dates"][name]
