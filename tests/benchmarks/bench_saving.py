"""Saving and loading again, against joblib and skops on the same results from scikit-learn."""

from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import skops.io
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrtemis as rt
from pyrtemis.files.models.estimators import TRUSTED
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table


def round_trips(ours, theirs, agree):
    """Each contestant writes its object to a file, and returns what it loads from there."""
    folder = TemporaryDirectory()

    def trip(name, obj, dump, load):
        def run():
            dump(obj, path := Path(folder.name, name))
            return load(path)

        return run

    return Race(
        ours=trip("ours", ours, lambda obj, path: rt.save(obj, path, overwrite=True), rt.load),
        peers={
            "joblib": trip("joblib", theirs, joblib.dump, joblib.load),
            "skops": trip("skops", theirs, skops.io.dump, lambda p: skops.io.load(p, TRUSTED)),
        },
        agree=agree,
    )


def cross_validated(n_rows, n_features):
    x = mixed_table(n_rows, n_features, 0)
    rows, y = x.iloc[:, :-1].to_numpy(), x["y"].cat.codes.to_numpy()
    mod = rt.train(
        x,
        preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True),
        hyperparameters=rt.setup_GLM(),
        outer_resampling_config=rt.setup_KFold(seed=1),
        verbosity=0,
    )
    splits = mod.outer_resampler
    folds = [(training, splits.held_out(name)) for name, training in splits.resamples.items()]
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=1e9, tol=1e-8))
    results = cross_validate(
        pipeline, rows, y, cv=folds, return_estimator=True, return_indices=True
    )
    # Our model keeps each fold's predictions too.
    results["predictions"] = [
        each.predict_proba(rows)[:, 1].copy() for each in results["estimator"]
    ]

    def agree(ours, theirs):
        expected = theirs["estimator"][0].predict_proba(rows[:50])[:, 1]
        np.testing.assert_allclose(rt.predict(ours.models[0], x[:50]), expected, atol=1e-4)

    return round_trips(mod, results, agree)


@job("save and load: 10-fold logistic regression, 290 x 11")
def small_model():
    return cross_validated(290, 11)


@job("save and load: 10-fold logistic regression, 100,000 x 20")
def large_model():
    return cross_validated(100_000, 20)


@job("save and load: scaler with its table, 200,000 x 40")
def preprocessor():
    x = mixed_table(200_000, 40, 0).drop(columns="y")
    scaler = StandardScaler().fit(x.to_numpy())

    def agree(ours, theirs):
        np.testing.assert_allclose(rt.preprocessed(ours), theirs[1], rtol=1e-5, atol=1e-9)

    ours = rt.preprocess(x, scale=True, verbosity=0)
    return round_trips(ours, (scaler, scaler.transform(x.to_numpy())), agree)


@job("save and load: forest of 500 trees, 1,000 x 10")
def forest():
    x = mixed_table(1_000, 10, 0)
    mod, features = rt.train(x, verbosity=0), rt.features(x)
    peer = RandomForestClassifier(500, min_samples_split=7, random_state=0).fit(features, x["y"])

    def agree(ours, theirs):
        gaps = rt.predict(ours, features) - theirs.predict_proba(features)[:, 1]
        assert gaps.abs().mean() < 0.03

    return round_trips(mod, peer, agree)
