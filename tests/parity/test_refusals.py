"""What cannot be compared, tables that are not the ones used, and an R that does not answer."""

import json

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import ConfigError, DataError, FileError, vtreat
from pyrtemis.parity import RError, compare_with_r, write_for_r
from tests.parity.cases import CASES, fit, folds, shops, small


def nudged(x):
    name = x.select_dtypes(float).columns[0]
    return x.assign(**{name: x[name] + (np.arange(len(x)) == 2)})


@pytest.mark.parametrize("change", [nudged, lambda x: x.iloc[1:], lambda x: x.iloc[::-1]])
@pytest.mark.parametrize(
    "name", ["scaled_folds", "weighted_pca", "neighbours", "preprocessor", "seeded_experiment"]
)
def test_another_table_is_refused(tmp_path, name, change):
    mod, x, arguments = CASES[name]()
    with pytest.raises(DataError, match=r"x is not the table|Give one weight per row"):
        write_for_r(mod, change(x), tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


def test_other_columns_and_other_test_rows_are_refused(tmp_path):
    mod, x, arguments = CASES["gap_in_test_rows"]()
    with pytest.raises(DataError, match=r"its features were .*x2"):
        write_for_r(mod, x.drop(columns="x2"), tmp_path, **arguments)
    with pytest.raises(DataError, match="dat_test is not the table"):
        write_for_r(mod, x, tmp_path, dat_test=nudged(arguments["dat_test"]))
    folds, x, _ = CASES["subsamples"]()
    with pytest.raises(DataError, match="draws other resamples"):
        write_for_r(folds, x.iloc[::-1], tmp_path)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("weighted_pca", {"weights": None}, "pass the same ones as weights="),
        ("weighted_pca", {"weights": np.arange(40) + 1}, "pass the same ones as weights="),
        ("weighted_pca", {"dat_test": None}, "Pass that table again"),
        ("multinomial", {"dat_test": small("rt_multi3")}, "trained without dat_test"),
        ("scaled_folds", {"dat_test": small("rt_bin")}, "makes its own test sets"),
        ("scaled_folds", {"seed": 1}, "seed has no part"),
        ("weighted_plan", {"weights": None}, "designed with weights"),
        ("plan_on_our_folds", {"weights": np.ones(24)}, "designed without weights"),
    ],
)
def test_arguments_must_be_those_of_the_fit(tmp_path, name, changes, message):
    mod, x, arguments = CASES[name]()
    with pytest.raises((ConfigError, DataError), match=message):
        write_for_r(mod, x, tmp_path, **arguments | changes)


X, SHOPS = small("rt_bin"), shops()
DATED = X.assign(x2=pd.date_range("2024-01-01", periods=len(X)))
CODED = X.rename(columns={"x1": "quit()"})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fit(X, treatment_config=rt.setup_Treatments()), "rtemis has no treatment_config"),
        (lambda: fit(X, selection_config=rt.setup_FeatureSelection(k=1)), "no selection_config"),
        (lambda: fit(DATED), r"refuses dates as features \('x2'\)"),
        (lambda: fit(CODED, rt.setup_GAM()), r"'quit\(\)' as R code"),
        (lambda: (fit(X, **folds())[0].models[0], X), "model of one resample"),
        (lambda: (fit(X, steps={"scale": True})[0].preprocessor, X), "belongs to a model"),
        (lambda: (rt.resample(X, rt.setup_KFold()), X), "had no seed"),
        (lambda: (rt.treat(X, verbosity=0), X), "Treatments cannot be compared"),
        (lambda: (rt.matchcases(X[:3], X[3:], verbosity=0), X), "neither the pool nor"),
        (
            lambda: (rt.bias_variance(X, rt.setup_CART(), verbosity=0), X),
            "neither its learner nor",
        ),
        (lambda: (CASES["seeded_experiment"]()[0].treatments, SHOPS), "Compare the experiment"),
        (
            lambda: (vtreat.designTreatmentsZ(SHOPS, "size", missingness_imputation=max), SHOPS),
            "cannot run the Python functions",
        ),
    ],
)
def test_what_r_cannot_repeat_is_refused(tmp_path, make, message):
    mod, x, *_ = make()
    with pytest.raises(rt.PyrtemisError, match=message):
        write_for_r(mod, x, tmp_path)


def test_folds_without_a_seed_are_given_to_r(tmp_path):
    mod, x, _ = fit(X, **folds(seed=None))
    write_for_r(mod, x, tmp_path)
    given = json.loads((tmp_path / "request.json").read_text())["resampler"]["resamples"]
    assert given == {k: (rows + 1).tolist() for k, rows in mod.outer_resampler.resamples.items()}


def test_a_saved_object_gives_the_same_request(tmp_path):
    for name in "tuned_in_folds", "plan_on_our_folds":
        mod, x, _ = CASES[name]()
        rt.save(mod, path := tmp_path / f"{name}.saved")
        write_for_r(mod, x, tmp_path / "a", overwrite=True)
        write_for_r(rt.load(path), x, tmp_path / "b", overwrite=True)
        first, second = (path.read_bytes() for path in tmp_path.glob("*/request.json"))
        assert first == second


def test_an_earlier_request_is_not_overwritten(tmp_path):
    (tmp_path / "request.json").write_text("mine")
    with pytest.raises(FileError, match="overwrite=True"):
        write_for_r(*CASES["subsamples"]()[:2], tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (None, r"There is no program .* write_for_r\(\)"),
        ("#!/bin/sh\necho 'it broke' >&2; exit 3", r"no reply \(exit status 3\)\.\nit broke"),
        ("#!/bin/sh\nexit 0", r"no reply \(exit status 0\)"),
        ("#!/bin/sh\nexec sleep 60", "stopped after 1 seconds"),
        ("no program", "Cannot start"),
    ],
)
def test_an_r_that_does_not_answer_is_a_clear_error(tmp_path, program, message):
    rscript = tmp_path / "Rscript"
    if program:
        rscript.write_text(program)
        rscript.chmod(0o755)
    timeout = 1 if "sleep" in (program or "") else 600
    with pytest.raises(RError, match=message):
        compare_with_r(*CASES["subsamples"]()[:2], rscript=rscript, timeout=timeout)
