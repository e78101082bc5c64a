"""`review()` beside the same statistics by hand, and `permutation_test()` beside scikit-learn's."""

import numpy as np
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED


def by_hand(y, p, prevalence):
    """The six intervals that R has functions for, and the two tests against a baseline."""
    tn, fp, fn, tp = metrics.confusion_matrix(y, p >= 0.5).ravel().tolist()
    shares = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    lower = {
        name: stats.binomtest(hits, hits + misses).proportion_ci().low
        for name, (hits, misses) in (shares | {"accuracy": (tp + tn, fp + fn)}).items()
    }
    ranks = stats.rankdata(p)
    placements = [(ranks[c] - stats.rankdata(p[c])) / (~c).sum() for c in (y, ~y)]
    error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in placements))
    lower["auc"] = placements[0].mean() - stats.norm.ppf(0.975) * error
    right, guessed = (p >= 0.5) == y, (prevalence >= 0.5) == y
    mcnemar = stats.binomtest(int((right & ~guessed).sum()), int((right != guessed).sum()))
    brier = stats.ttest_rel((y - prevalence) ** 2, (y - p) ** 2)
    return lower, [mcnemar.pvalue, brier.pvalue], brier.confidence_interval()


def review_race(n_rows):
    x = mixed_table(2 * n_rows, 8, 3)
    mod = rt.train(x[::2], dat_test=x[1::2], hyperparameters=rt.setup_GLM(), verbosity=0)
    y, p = (mod.y_test == "Yes").to_numpy(), mod.predicted_prob_test.to_numpy()
    prevalence = (mod.y_training == "Yes").mean()

    def agree(ours, theirs):
        lower = ours.performance.set_index("metric")["lower"]
        np.testing.assert_allclose(lower[list(theirs[0])], list(theirs[0].values()), rtol=1e-6)
        np.testing.assert_allclose(ours.baseline["p_value"].dropna(), theirs[1], 1e-6, 1e-12)

    def with_slope():
        line = LogisticRegression(**UNPENALIZED).fit(special.logit(p)[:, None], y)
        return *by_hand(y, p, prevalence), line.coef_

    peers = {"scipy and scikit-learn, by hand": with_slope}
    return Race(ours=lambda: rt.review(mod), peers=peers, agree=agree)


@job("review() of a single split, 150 test cases")
def small_review():
    return review_race(150)


@job("review() of a single split, 200,000 test cases")
def large_review():
    return review_race(200_000)


def permutation_race(n_rows, n_features, n_permutations):
    x = mixed_table(n_rows, n_features, 0)
    features, y = x.iloc[:, :-1].to_numpy(), x["y"].cat.codes.to_numpy()
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(**UNPENALIZED))

    def ours():
        return rt.permutation_test(
            x,
            n_permutations=n_permutations,
            metric="auc",
            preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True),
            hyperparameters=rt.setup_GLM(),
            outer_resampling_config=rt.setup_KFold(n_resamples=5, seed=1),
            verbosity=0,
        )

    def theirs(n_jobs):
        options = {"n_permutations": n_permutations, "scoring": "roc_auc", "n_jobs": n_jobs}
        return permutation_test_score(pipeline, features, y, cv=StratifiedKFold(5), **options)

    def agree(ours, theirs):
        # Each draws its own folds and shuffles.
        np.testing.assert_allclose(ours.observed, theirs[0], atol=0.03)
        np.testing.assert_allclose(ours.null.mean(), theirs[1].mean(), atol=0.04)
        assert ours.p_value == theirs[2]

    peers = {"scikit-learn": lambda: theirs(1), "scikit-learn, n_jobs=-1": lambda: theirs(-1)}
    return Race(ours=ours, peers=peers, agree=agree)


@job("99 permutations of 5-fold scale + logistic regression, 290 x 11")
def small_permutations():
    return permutation_race(290, 11, 99)


@job("19 permutations of 5-fold scale + logistic regression, 20,000 x 25")
def large_permutations():
    return permutation_race(20_000, 25, 19)
