"""Calibration and a chosen threshold inside 10 folds, each learned from 5 inner folds."""

from functools import partial

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV, cross_validate

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED

SCORES = ["roc_auc", "neg_brier_score", "balanced_accuracy"]
THEIR_METHODS = {"logistic": "sigmoid", "isotonic": "isotonic"}


def adjusted_race(n_rows, n_features, method, threshold):
    x = mixed_table(n_rows, n_features, 0)
    folds = rt.setup_KFold(n_resamples=10, seed=1)
    resamples = rt.resample(x, folds, verbosity=0).resamples
    splits = [(rows, np.setdiff1d(np.arange(n_rows), rows)) for rows in resamples]
    model = LogisticRegression(**UNPENALIZED, solver="newton-cholesky")
    if method:
        model = CalibratedClassifierCV(model, method=THEIR_METHODS[method], cv=5, ensemble=False)
    if threshold:
        model = TunedThresholdClassifierCV(model, cv=5)

    def ours():
        return rt.train(
            x,
            hyperparameters=rt.setup_GLM(),
            calibration_config=rt.setup_Calibration(method) if method else None,
            threshold=rt.setup_Threshold() if threshold else None,
            outer_resampling_config=folds,
            verbosity=0,
        ).metrics_test.mean_metrics[["auc", "brier_score", "balanced_accuracy"]]

    def theirs(n_jobs):
        features, y = x.iloc[:, :-1].to_numpy(), x["y"].cat.codes.to_numpy()
        options = {"scoring": SCORES, "return_train_score": True, "n_jobs": n_jobs}
        scores = cross_validate(model, features, y, cv=splits, **options)
        return [abs(scores[f"test_{name}"].mean()) for name in SCORES]

    def agree(ours, theirs):
        # The two draw their own inner folds.
        np.testing.assert_allclose(ours, theirs, atol=1 / np.sqrt(n_rows))

    peers = {"scikit-learn": lambda: theirs(1), "scikit-learn, n_jobs=-1": lambda: theirs(-1)}
    return Race(ours=ours, peers=peers, agree=agree)


JOBS = {
    "calibrated and thresholded": ("logistic", True),
    "calibrated": ("logistic", False),
    "isotonic": ("isotonic", False),
    "thresholded": (None, True),
}
for what, options in JOBS.items():
    for size in (500, 10), (20_000, 20):
        name = f"10-fold logistic, {what}, {size[0]:,} x {size[1]}"
        job(name, target=5)(partial(adjusted_race, *size, *options))
