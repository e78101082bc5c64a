"""`performance()` and `compare()`, beside the same statistics from scipy and scikit-learn."""

import numpy as np
from scipy import stats
from sklearn import metrics

import pyrtemis as rt
from tests.benchmarks.bench_review import by_hand
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table

BY_HAND = "scipy and scikit-learn, by hand"


def on_a_test_set(n_rows, n_dropped=0):
    x = mixed_table(2 * n_rows, 8, 3).iloc[:, n_dropped:]
    mod = rt.train(x[::2], dat_test=x[1::2], hyperparameters=rt.setup_GLM(), verbosity=0)
    return mod, (mod.y_test == "Yes").to_numpy(), mod.predicted_prob_test.to_numpy()


@job("performance(), 9 metrics, 200,000 test cases")
def printed_metrics():
    mod, y, p = on_a_test_set(200_000)

    def agree(ours, theirs):
        np.testing.assert_allclose(ours["lower"][list(theirs[0])], list(theirs[0].values()), 1e-6)

    peers = {BY_HAND: lambda: by_hand(y, p, y.mean())}
    return Race(ours=lambda: rt.performance(mod), peers=peers, agree=agree)


def bootstrap_race(n_rows, n_draws):
    """The peer gets as many draws as we take."""
    mod, y, p = on_a_test_set(n_rows)
    options = {"paired": True, "n_resamples": n_draws, "method": "percentile", "random_state": 0}

    def agree(ours, theirs):
        ends = theirs.confidence_interval
        np.testing.assert_allclose(ours.iloc[0, 1:3], ends, atol=(ends.high - ends.low) / 4)

    peers = {BY_HAND: lambda: stats.bootstrap((y, p), metrics.average_precision_score, **options)}
    return Race(ours=lambda: rt.performance(mod, "pr_auc"), peers=peers, agree=agree)


@job("performance(), bootstrap of PR AUC, 300 test cases")
def small_bootstrap():
    return bootstrap_race(300, 1_000)


@job("performance(), bootstrap of PR AUC, 50,000 test cases")
def large_bootstrap():
    return bootstrap_race(50_000, 200)


@job("compare() of two AUCs, 200,000 test cases")
def paired_aucs():
    (one, y, p), (other, _, q) = on_a_test_set(200_000), on_a_test_set(200_000, 1)

    def placements(risks):
        ranks = stats.rankdata(risks)
        return [(ranks[c] - stats.rankdata(risks[c])) / (~c).sum() for c in (y, ~y)]

    def delong():
        gains = [a - b for a, b in zip(placements(p), placements(q), strict=True)]
        error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in gains))
        return metrics.roc_auc_score(y, p) - metrics.roc_auc_score(y, q) - 1.959964 * error

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.table["lower"][0], theirs, 1e-5)

    models = {"one": one, "other": other}
    return Race(ours=lambda: rt.compare(models, "auc"), peers={BY_HAND: delong}, agree=agree)
