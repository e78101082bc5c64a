"""Changing a result changes neither the caller's table nor what was fitted."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt


@pytest.fixture
def x():
    i = np.arange(30)
    return pd.DataFrame({"a": np.sin(i), "b": np.cos(i), "y": np.sin(3 * i)})


def glm(x, **options):
    return rt.train(x, hyperparameters=rt.setup_GLM(), verbosity=0, **options)


def test_a_column_added_to_a_transformed_table_is_not_in_the_next(x):
    features = rt.features(x)
    alone = rt.preprocess(features, scale=True, verbosity=0)
    with_test = rt.preprocess(features, dat_test=features, scale=True, verbosity=0)
    treatments = rt.treat(features, outcome=None, verbosity=0)
    for table in (
        lambda: rt.preprocessed(alone),
        lambda: rt.preprocessed(with_test)["test"],
        lambda: rt.treated(treatments),
    ):
        mine = table()
        mine["y"] = x["y"]
        assert table().columns.tolist() == ["a", "b"]


def test_naming_an_index_names_no_other(x):
    mod, pp = glm(x), rt.preprocess(x, scale=True, verbosity=0)
    for result in rt.predict(mod, x), mod.y_training, rt.apply_preprocessor(pp, x):
        result.index.name = "row"
    assert x.index.name is None
    x.index.name = "patient"
    assert mod.y_training.index.name is None


def test_the_rows_of_a_resampled_model_cannot_be_changed(x):
    folds = glm(x, outer_resampling_config=rt.setup_KFold(n_resamples=3)).outer_resampler
    for rows in folds.resamples[0], folds.held_out(0):
        with pytest.raises(ValueError, match="read-only"):
            rows += 1
