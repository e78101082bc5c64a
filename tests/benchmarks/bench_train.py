"""Cross-validated models, from the table to their metrics, and prediction from them."""

from functools import partial

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import (
    balanced_accuracy_score,
    brier_score_loss,
    confusion_matrix,
    roc_auc_score,
)
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED

FOLDS = rt.setup_KFold(n_resamples=10, seed=1)
CLASS_METRICS = ["roc_auc", "balanced_accuracy", "f1", "accuracy", "neg_brier_score"]
NUMBER_METRICS = ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]


def pipeline(learner, impute=False):
    numbers = [SimpleImputer()] * impute + [StandardScaler()]
    factors = [SimpleImputer(strategy="most_frequent")] * impute + [OneHotEncoder(drop="first")]
    columns = make_column_transformer(
        (make_pipeline(*numbers), make_column_selector(dtype_include="number")),
        (make_pipeline(*factors), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, learner)


def logistic(solver):
    return LogisticRegression(**UNPENALIZED, solver=solver, max_iter=1000)


def cross_validation(x, learners, impute=False):
    """Both sides use the same folds, and score the training and the test rows."""
    classes = x["y"].dtype == "category"
    splits = rt.resample(x, FOLDS, verbosity=0)
    cv = [(rows, splits.held_out(i)) for i, rows in enumerate(splits.resamples)]
    features, y = rt.features(x), x["y"].cat.codes if classes else x["y"]
    scoring = CLASS_METRICS if classes else NUMBER_METRICS

    def ours():
        mod = rt.train(
            x,
            preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True, impute=impute),
            hyperparameters=rt.setup_GLM(),
            outer_resampling_config=FOLDS,
            verbosity=0,
        )
        name = "auc" if classes else "rsq"
        return mod.metrics_training.mean_metrics[name], mod.metrics_test.mean_metrics[name]

    def peer(learner, n_jobs):
        options = {"cv": cv, "scoring": scoring, "return_train_score": True, "n_jobs": n_jobs}
        scores = cross_validate(pipeline(learner, impute), features, y, **options)
        return scores[f"train_{scoring[0]}"].mean(), scores[f"test_{scoring[0]}"].mean()

    peers = {
        f"scikit-learn {name}, n_jobs={n_jobs}": partial(peer, learner, n_jobs)
        for name, learner in learners.items()
        for n_jobs in ((1, -1) if len(x) < 100_000 else (-1,))
    }
    return Race(ours=ours, peers=peers, agree=partial(np.testing.assert_allclose, atol=2e-3))


LOGISTIC = {solver: logistic(solver) for solver in ("lbfgs", "newton-cholesky")}
LINEAR = {"LinearRegression": LinearRegression(), "Ridge": Ridge(alpha=1e-9)}
SHAPES = [
    ("290 x 11", 30, {"n_rows": 290, "n_numeric": 6, "n_factors": 5, "n_levels": 2}),
    ("10,000 x 25", 12, {"n_rows": 10_000, "n_numeric": 20, "n_factors": 5}),
    ("200,000 x 40", 9, {"n_rows": 200_000, "n_numeric": 30, "n_factors": 10, "n_levels": 5}),
    ("wide, 5,000 x 400", 2, {"n_rows": 5000, "n_numeric": 398, "n_factors": 2}),
    ("tall, 1,000,000 x 5", 2, {"n_rows": 10**6, "n_numeric": 4, "n_factors": 1}),
    ("all factors, 50,000 x 20", 2, {"n_rows": 50_000, "n_numeric": 0, "n_factors": 20}),
    (
        "200 levels, 50,000 x 12",
        2,
        {"n_rows": 50_000, "n_numeric": 10, "n_factors": 2, "n_levels": 200},
    ),
    ("text, 50,000 x 20", 2, {"n_rows": 50_000, "n_numeric": 10, "n_factors": 10, "text": True}),
    (
        "30% missing, 50,000 x 20",
        2,
        {"n_rows": 50_000, "n_numeric": 15, "n_factors": 5, "missing": 0.3},
    ),
]

for name, target, shape in SHAPES:

    @job(f"train: 10-fold scaled logistic, {name}", target)
    def classification(shape=shape):
        return cross_validation(mixed_table(**shape), LOGISTIC, impute="missing" in shape)


for name, _, shape in SHAPES[:3]:

    @job(f"train: 10-fold scaled linear, {name}")
    def regression(shape=shape):
        x = mixed_table(**shape)
        return cross_validation(x.assign(y=x["y"].cat.codes + x["x0"]), LINEAR)


for name, target, n_rows in ("one row", 5, 1), ("200,000 rows", 2, 200_000):

    @job(f"predict: {name} of 40 columns", target)
    def prediction(n_rows=n_rows):
        x, new = mixed_table(5000, 30, 10), rt.features(mixed_table(n_rows, 30, 10, seed=1))
        scaled = rt.setup_SupervisedPreprocessor(scale=True)
        mod = rt.train(x, preprocessor_config=scaled, hyperparameters=rt.setup_GLM(), verbosity=0)
        peer = pipeline(logistic("newton-cholesky")).fit(rt.features(x), x["y"])
        return Race(
            ours=lambda: rt.predict(mod, new),
            peers={"scikit-learn": lambda: peer.predict_proba(new)[:, 1]},
            agree=partial(np.testing.assert_allclose, atol=2e-3),
        )


for n_rows in 300, 1_000_000:

    @job(f"classification_metrics: {n_rows:,} rows")
    def metrics(n_rows=n_rows):
        x = mixed_table(n_rows, 1, 0)
        true, p = x["y"].cat.codes.to_numpy(), 1 / (1 + np.exp(-x["x0"].to_numpy()))
        called = (p >= 0.5).astype(int)

        def ours():
            overall = rt.classification_metrics(true, called, p).metrics["overall"]
            return overall[["balanced_accuracy", "auc", "brier_score"]]

        def peer():
            confusion_matrix(true, called)
            by_prob = roc_auc_score(true, p), brier_score_loss(true, p)
            return balanced_accuracy_score(true, called), *by_prob

        return Race(ours=ours, peers={"scikit-learn": peer}, agree=np.testing.assert_allclose)
