"""Simulated studies, to count how often `performance()` covers and `compare()` errs."""

import warnings

import numpy as np
import pandas as pd
from attrs import frozen

import pyrtemis as rt
from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.metrics.catalog import reported_metrics
from pyrtemis.metrics.scoring import Scoring

SHARED, OURS, THEIRS = ["s"], ["a1", "a2", "a3"], ["b1", "b2", "b3"]
LEARNERS = {"GLM": rt.setup_GLM(), "CART": rt.setup_CART(), "KNN": rt.setup_KNN(k=3)}
DESIGNS = {
    "one test set": None,
    "10 folds": lambda seed, n: rt.setup_KFold(seed=seed),
    "5 folds, 5 times": lambda seed, n: rt.setup_KFold(n_resamples=5, n_repeats=5, seed=seed),
    "10 subsamples": lambda seed, n: rt.setup_StratSub(seed=seed),
    "10 bootstraps": lambda seed, n: rt.setup_Bootstrap(seed=seed),
    "leave one out": lambda seed, n: rt.setup_LOOCV(),
    "one custom split": lambda seed, n: rt.setup_Custom([np.arange(n // 2)]),
}
CUTS = {"50% events": [0], "10% events": [2.75], "5% events": [3.55], "3 classes": [-0.9, 0.9]}
_MODELS_SCORED = 3


def median_error(true, predicted):
    return np.median(np.abs(true.to_numpy() - predicted.to_numpy()))


@frozen
class Study:
    """Two procedures get the feature `s`, and three of their own, so they are equally good.

    `shared` and `own` are the effects of `s` and of the first of those three. With `own` at 0 they
    differ by noise alone, which is the hardest case for a test. A weaker procedure lacks `s`.
    """

    design: str
    outcome: str
    n_rows: int
    learner: str
    group_size: int = 1
    shared: float = 1.2
    own: float = 0.0

    def table(self, random, n_rows, size):
        """Rows of a group share half of each feature's variance, and most of the noise."""

        def normal(width, share):
            of_group = random.normal(size=(n_rows // size, width)).repeat(size, axis=0)
            return share**0.5 * of_group + (1 - share) ** 0.5 * random.normal(size=of_group.shape)

        x = pd.DataFrame(normal(7, 0.5), columns=SHARED + OURS + THEIRS)
        signal, noise = self.shared * x["s"] + self.own * (x["a1"] + x["b1"]), normal(1, 0.7)[:, 0]
        if self.outcome in CUTS:
            cuts = CUTS[self.outcome]
            codes = np.digitize(signal + 1.75 * noise, cuts)
            y = pd.Categorical.from_codes(codes, list("abc")[: len(cuts) + 1])
        else:
            y = np.exp((signal + noise) / 3) if self.outcome == "skewed" else signal + noise
        return x.assign(id=np.arange(n_rows) // size, y=y)

    def sample(self, random):
        while True:
            x = self.table(random, self.n_rows, self.group_size)
            if self.outcome not in CUTS or x.groupby("y", observed=False)["id"].nunique().min() > 2:
                return x

    def train(self, x, features, seed, test=None):
        groups = "id" if self.group_size > 1 else None
        columns = [*features, *filter(None, [groups]), "y"]
        if test is not None:
            test = test.assign(id=-1 - test["id"])[columns]
        return rt.train(
            x[columns],
            dat_test=test,
            groups=groups,
            hyperparameters=LEARNERS[self.learner],
            outer_resampling_config=None
            if test is not None
            else DESIGNS[self.design](seed, len(x)),
            execution_config=rt.setup_SerialExecution(seed=seed),
            verbosity=0,
        )

    def run(self, seed, metrics, compared):
        """A row for each metric: its interval and true values, and any tests by it."""
        random = np.random.default_rng(seed)
        x, population = self.sample(random), self.table(random, 20 * max(self.n_rows, 200), 1)
        test = None if DESIGNS[self.design] else self.sample(random)
        # One test set is about fitted models, so the twin learns the very same function.
        mirrored = (
            x if test is None else x.assign(**dict(zip(THEIRS, x[OURS].T.values, strict=True)))
        )
        try:
            ours = self.train(x, SHARED + OURS, seed, test)
        except rt.DataError:
            if test is not None:
                raise
            return None  # A resample drew one class to train on.

        def truth(*models):
            """As the estimate is: the models' mean, or the value of all their predictions."""
            each = [scoring_of(model.samples["test"]) for model in models]
            return [
                np.mean(
                    [
                        metric.score(rows)
                        for rows in ([Scoring.joined(each)] if metric.pooled else each)
                    ]
                )
                for metric in reported_metrics(metrics, ours.outcome)
            ]

        table = rt.performance(ours, metrics)
        table["final"] = truth(self.train(x, SHARED + OURS, seed, population))
        if test is None:
            new = population.drop(columns="id")
            table["own"] = truth(*(rt.evaluate(mod, new) for mod in ours.models[:_MODELS_SCORED]))
        twin, weaker = (
            self.train(mirrored, SHARED + THEIRS, seed, test),
            self.train(x, OURS, seed, test),
        )
        for column, other, names in ("p_equal", twin, compared), ("p_weaker", weaker, compared[:1]):
            pair = {"ours": ours, "other": other}
            table[column] = pd.Series(
                {each: rt.compare(pair, each).table["p_value"][0] for each in names}
            )
        return table

    def rates(self, seeds, metrics, compared):
        """By metric, among the runs that gave an interval or a test.

        `coverage` is of the tested models' performance on new cases. For resamples, `final` is of
        the model of all the rows, and `average` of the procedure's mean over tables.
        """
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rt.PyrtemisWarning)
            runs = pd.concat([self.run(seed, metrics, compared) for seed in seeds])
        targets = {"coverage": runs["final"]}
        if "own" in runs:
            average = runs["own"].groupby("metric").transform("mean")
            targets = {"coverage": runs["own"], "final": runs["final"], "average": average}
        width = runs["upper"] - runs["lower"]
        rates = {
            name: ((runs["lower"] <= true) & (true <= runs["upper"])).where((width + true).notna())
            for name, true in targets.items()
        }
        for name, column in {"false_alarms": "p_equal", "power": "p_weaker"}.items():
            rates[name] = (runs[column] < 0.05).where(runs[column].notna())
        by_metric = pd.DataFrame(rates, dtype=float).groupby("metric", sort=False)
        return by_metric.mean().assign(
            width=width.groupby("metric").median(), runs=by_metric["coverage"].count()
        )
