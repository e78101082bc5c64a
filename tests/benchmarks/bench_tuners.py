"""The race beside scikit-learn's successive halving, and Optuna search beside Optuna's own loop."""

import numpy as np
import optuna
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import HalvingGridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table

DEPTHS, LEAVES = (2, 3, 4, 6, 8, 12), (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)
SCORING = "neg_mean_squared_error"


def tables(n_rows):
    both = (mixed_table(n, 8, 2, seed=n) for n in (n_rows, 5000))
    return [x.assign(y=3 * x["y"].cat.codes + x["x0"] + np.sin(x["x1"])) for x in both]


def peer(**options):
    factors = OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")
    encoder = make_column_transformer(factors, remainder="passthrough")
    return make_pipeline(encoder, DecisionTreeRegressor(random_state=0, **options))


def race(x, new, options, tuner, peers):
    def agree(mod, theirs):
        ours = mean_squared_error(new["y"], rt.predict(mod, new))
        assert ours < 1.1 * mean_squared_error(new["y"], theirs.predict(rt.features(new)))

    learner = rt.setup_CART(cp=0, minsplit=2, **options)
    return Race(
        ours=lambda: rt.train(x, hyperparameters=learner, tuner_config=tuner, verbosity=0),
        peers=peers,
        agree=agree,
    )


for n_rows in 500, 10_000:

    @job(f"tuners: a race of 60 trees, {n_rows:,} x 10")
    def halving(n_rows=n_rows):
        x, new = tables(n_rows)
        grid = {"max_depth": DEPTHS, "min_samples_leaf": LEAVES}
        grid = {f"decisiontreeregressor__{name}": values for name, values in grid.items()}
        search = HalvingGridSearchCV(peer(), grid, scoring=SCORING, return_train_score=False)
        options = {"maxdepth": rt.tune_over(DEPTHS), "minbucket": rt.tune_over(LEAVES)}
        peers = {"HalvingGridSearchCV": lambda: search.fit(rt.features(x), x["y"])}
        return race(x, new, options, rt.setup_RaceSearch(), peers)

    @job(f"tuners: 50 Optuna trials of a tree, {n_rows:,} x 10")
    def sampled(n_rows=n_rows):
        x, new = tables(n_rows)

        def objective(trial):
            tree = peer(
                max_depth=trial.suggest_int("max_depth", 2, 12),
                min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 50, log=True),
            )
            return -cross_val_score(tree, rt.features(x), x["y"], scoring=SCORING).mean()

        def search():
            optuna.logging.set_verbosity(optuna.logging.WARNING)
            study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=1))
            study.optimize(objective, n_trials=50)
            return peer(**study.best_params).fit(rt.features(x), x["y"])

        options = {"maxdepth": rt.tune_range(2, 12), "minbucket": rt.tune_range(1, 50, log=True)}
        return race(x, new, options, rt.setup_OptunaSearch(), {"optuna, cross_val_score": search})
