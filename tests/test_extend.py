"""A user's own learner, step and metric train, tune, run on workers, save and load."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from attrs import frozen

import pyrtemis as rt
from pyrtemis import extend
from tests import own
from tests.recorded import FIXTURES

X = pd.DataFrame({"a": np.arange(101.0), "y": np.arange(101.0)})
QUANTILES = own.QuantileHyperparameters(p=rt.tune_over(0.1, 0.5, 0.9))


def trained(learner=QUANTILES, x=X, **arguments):
    arguments.setdefault("execution_config", rt.setup_SerialExecution(seed=1))
    return rt.train(x, hyperparameters=learner, verbosity=0, **arguments)


def whole(**arguments):
    capped = extend.Pipeline({"cap": own.CapConfig(p=rt.tune_over(0.2, 1))}, rt.setup_GLM())
    learner = own.Average([QUANTILES, capped])
    return trained(learner, tuner_config=rt.setup_GridSearch(metric="pinball"), **arguments)


def pinball(true, predicted):
    return np.maximum(0.9 * (true - predicted), 0.1 * (predicted - true)).mean()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 50),
        ({"metric": "pinball"}, 90),
        ({"metric": own.PINBALL}, 90),
        ({"metric": pinball, "maximize": False}, 90),
    ],
)
def test_the_metric_decides_which_quantile_is_best(options, expected):
    mod = trained(tuner_config=rt.setup_GridSearch(**options))
    assert (mod.algorithm, mod.model.value) == ("Quantile", expected)


def test_a_function_must_say_which_way_is_better():
    with pytest.raises(rt.ConfigError, match=r"whether a higher pinball\(\) is better"):
        trained(tuner_config=rt.setup_GridSearch(metric=pinball))


def test_a_learner_and_a_metric_refuse_outcomes_that_they_do_not_take():
    classes = X.assign(y=X["y"] > 50)
    with pytest.raises(rt.DataError, match="Quantile takes numbers, but the outcome 'y' holds two"):
        trained(x=classes)
    cart, tuner = rt.setup_CART(cp=rt.tune_over(0, 1)), rt.setup_GridSearch(metric="pinball")
    with pytest.raises(rt.ConfigError, match="'y' has no metric 'pinball'"):
        trained(cart, classes, tuner_config=tuner)


def test_a_step_is_fitted_tuned_and_told():
    mod = trained(extend.Pipeline({"cap": own.CapConfig(p=rt.tune_over(0.2, 1))}, rt.setup_GLM()))
    assert mod.tuner.best_hyperparameters == {"cap_p": 1}
    assert rt.predict(mod, {"a": 500}).tolist() == pytest.approx([100])
    assert mod.procedure()[1:] == ["▸ Applied Cap.", "⚙ Tuned using exhaustive grid search."]


def test_workers_give_the_same():
    folds = rt.setup_KFold(n_resamples=2, seed=1)
    workers = rt.setup_FutureExecution(n_workers=2, seed=1)
    here = whole(outer_resampling_config=folds)
    there = whole(outer_resampling_config=folds, execution_config=workers)
    pd.testing.assert_frame_equal(there.out_of_fold, here.out_of_fold, check_exact=True)


LOADING = """
import pyrtemis as rt
try:
    rt.load("own.pyrtemis")
except rt.FileError as error:
    print(error)
import tests.own
mod = rt.load("own.pyrtemis")
print(mod.config.tuner_config.metric is tests.own.PINBALL, rt.predict(mod, {"a": 7}).tolist())
"""


def test_a_file_loads_once_the_module_is_imported(tmp_path):
    rt.save(mod := whole(), tmp_path / "own.pyrtemis")
    environment = os.environ | {"PYTHONPATH": str(FIXTURES.parents[1])}
    command = [sys.executable, "-c", LOADING]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    refusal, result = printed.splitlines()
    assert "Import the module that declares it" in refusal
    assert result == f"True {rt.predict(mod, {'a': 7}).tolist()}"


def test_an_undeclared_class_is_refused_with_the_way_to_declare_it(tmp_path):
    @frozen(kw_only=True)
    class Median(own.QuantileHyperparameters):
        pass

    with pytest.raises(rt.DataTypeError, match=r'@pyrtemis.extend.stored\("your_package.Median"\)'):
        rt.save(trained(Median()), tmp_path / "own.pyrtemis")


def test_a_component_upgrades_what_its_older_versions_saved(tmp_path):
    @extend.stored("own.Dose")
    @frozen(kw_only=True)
    class Dose(own.QuantileHyperparameters):
        grams: float = extend.option(2.0, "", extend.number())

    rt.save(Dose(), tmp_path / "old.pyrtemis")

    def upgrade(version, fields):
        return {"p": fields["p"], "milligrams": 1000 * fields["grams"]}

    @extend.stored("own.Dose", version=2, upgrade=upgrade)
    @frozen(kw_only=True)
    class Dose(own.QuantileHyperparameters):
        milligrams: float = extend.option(0.0, "", extend.number())

    assert rt.load(tmp_path / "old.pyrtemis") == Dose(milligrams=2000)


@pytest.mark.parametrize("name", extend.__all__)
def test_every_name_is_documented(name):
    assert getattr(extend, name).__doc__.strip()
