"""Resamples and printed forms against those recorded from rtemis."""

import numpy as np

import pyrtemis
from pyrtemis import resample
from tests.recorded import each_case, table

TYPES = ("KFold", "StratSub", "StratBoot", "Bootstrap", "LOOCV", "Custom")


def setup(name, arguments):
    if isinstance(given := arguments.get("resamples"), dict):
        arguments = {"resamples": {key: np.array(rows) - 1 for key, rows in given.items()}}
    elif given:
        arguments = {"resamples": [np.array(rows) - 1 for rows in given]}
    return getattr(pyrtemis, name)(**arguments)


def resampled(case):
    return resample(table(case["data"]), setup(f"setup_{case['type']}", case["config"]))


@each_case("rtemis/resample")
def test_rows_are_those_of_r(case):
    rows = [(name, (rows + 1).tolist()) for name, rows in resampled(case).resamples.items()]
    assert rows == list(case["expected"]["resamples"].items())


@each_case("rtemis/printed", lambda case: case["call"] == "resample")
def test_resampler_prints_as_in_r(case):
    assert repr(resampled(case)) == case["expected"]["printed"]


@each_case("rtemis/printed", lambda case: case["call"].removeprefix("setup_") in TYPES)
def test_config_prints_as_in_r(case):
    assert repr(setup(case["call"], case["args"])) == case["expected"]["printed"]
