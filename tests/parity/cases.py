"""The jobs whose replies from R are in `fixtures/replies/`. Each gives an object and arguments."""

import numpy as np
import pandas as pd

from pyrtemis import (
    cluster,
    preprocess,
    r,
    resample,
    setup_Bootstrap,
    setup_CART,
    setup_CMeans,
    setup_DBSCAN,
    setup_GLM,
    setup_GLMNET,
    setup_KFold,
    setup_KMeans,
    setup_KNN,
    setup_LOOCV,
    setup_ModalityStacking,
    setup_NeuralGas,
    setup_NNLS,
    setup_PCA,
    setup_Ranger,
    setup_SerialExecution,
    setup_StratSub,
    setup_SuperLearner,
    setup_SupervisedPreprocessor,
    train,
    tune_over,
    vtreat,
)
from pyrtemis.core.notices import gather_warnings
from tests.recorded import FIXTURES, table

REPLIES = FIXTURES / "replies"
CASES = {}
AWKWARD = ['say "x"', "it's `x`", "$a\\n", "two\nlines", "año 血圧"]
AS_CODE = 'stop("ran") + y'


def case(make):
    def quietly():
        with gather_warnings():
            return make()

    CASES[make.__name__] = quietly
    return quietly


def small(name, *columns, n=40):
    return table(name).iloc[:n][[*(columns or ["x1", "x2", "s"]), "y"]]


def fit(x, learner=None, *, steps=None, **options):
    """A model, with the table and the arguments that a comparison needs again."""
    mod = train(
        x,
        hyperparameters=learner or setup_GLM(),
        preprocessor_config=steps and setup_SupervisedPreprocessor(**steps),
        execution_config=setup_SerialExecution(seed=1),
        verbosity=0,
        **options,
    )
    return mod, x, {name: options[name] for name in options.keys() & {"dat_test", "weights"}}


def folds(**options):
    return {"outer_resampling_config": setup_KFold(**{"n_resamples": 2, "seed": 7} | options)}


@case
def scaled_folds():
    return fit(small("rt_bin"), steps={"scale": True}, **folds())


@case
def weighted_pca():
    x, test = small("rt_reg", "x1", "x2", "x3", "s"), table("rt_reg_test").iloc[:8]
    weights = np.resize([0.5, 1, 2], len(x))
    return fit(x, dat_test=test, weights=weights, decomposition_config=setup_PCA(k=2))


@case
def multinomial():
    return fit(small("rt_multi3", n=30), setup_GLMNET(lambda_=0.05, ifw=False))


@case
def tuned_in_folds():
    learner = setup_GLMNET(lambda_=tune_over(0.1, 5), ifw=True)
    return fit(small("rt_reg"), learner, **folds(stratify_var="y"))


@case
def stacked():
    learners = [setup_GLM(), setup_NNLS(), setup_GLMNET(lambda_=tune_over(0.3, 5))]
    inner = setup_KFold(n_resamples=3, seed=2)
    stack = setup_SuperLearner(base_learners=learners, inner_resampling_config=inner)
    return fit(small("rt_reg", "x1", "x2", "x3"), stack, steps={"scale": True})


@case
def stacked_modalities():
    stack = setup_ModalityStacking(
        feature_groups={"first": ["x1", "s"], "second": "x2"},
        base_learners=setup_GLM(),
        inner_resampling_config=setup_LOOCV(),
    )
    return fit(small("rt_bin"), stack, **folds())


@case
def non_negative():
    return fit(small("rt_reg", "x1", "x2", "x3"), setup_NNLS())


@case
def grouped():
    return fit(small("rt_grouped", "subject", "x1"), groups="subject", **folds())


@case
def awkward_names():
    x = small("rt_reg", "x1", "x2", "x3", "g", "s")
    x = x.assign(g=x["g"].cat.rename_categories(["NA", 'a"`b', "ñ\n$"]), s=x["s"].astype(str))
    return fit(x.set_axis([*AWKWARD, AS_CODE], axis=1), steps={"scale": True, "exclude": ["$a\\n"]})


@case
def neighbours():
    return fit(small("rt_reg"), setup_KNN(), **folds())


@case
def tree_with_gaps():
    x, test = (small(name, "x1", "x2", "g", "s") for name in ("rt_reg", "rt_reg_test"))
    x, test = (each.assign(x1=each["x1"].mask(each.index % 5 == 0)) for each in (x, test))
    return fit(x, setup_CART(), dat_test=test)


@case
def forest():
    return fit(small("rt_reg"), setup_Ranger(), dat_test=small("rt_reg_test", n=10))


@case
def gap_in_test_rows():
    test = small("rt_reg_test", n=6)
    return fit(small("rt_reg"), steps={"impute": True}, dat_test=test.assign(x1=test["x1"][1:]))


@case
def unseen_level():
    x = small("rt_reg", "x1", "g")
    return fit(x[x["g"] != "a"], dat_test=x.iloc[:9])


@case
def constant_scaled():
    return fit(small("rt_reg").assign(x2=5.0), steps={"scale": True})


@case
def leave_one_out():
    return fit(small("rt_reg", "x1", n=5), outer_resampling_config=setup_LOOCV())


@case
def preprocessor():
    x = table("rt_mixed").iloc[:6].assign(age=[0.1 + 0.2, 1 / 3, 5e-324, np.inf, np.nan, -1.7e308])
    return preprocess(x, one_hot=True, verbosity=0), x, {"dat_test": x.iloc[[4, 1]]}


@case
def subsamples():
    x = small("rt_grouped", "subject")
    return resample(x, setup_StratSub(n_resamples=2, id_strat="subject", seed=3)), x, {}


@case
def bootstrapped_ids():
    x = small("rt_grouped", "subject")
    return resample(x, setup_Bootstrap(n_resamples=2, id_strat="subject", seed=3)), x, {}


def clustered(config):
    x = small("rt_reg", "x1", "x2", n=24)
    r.set_seed(4)
    return cluster(x, config=config, verbosity=0), x, {"seed": 4}


@case
def neural_gas():
    return clustered(setup_NeuralGas(dist="manhattan", features=["x2", "x1"]))


@case
def online_cmeans():
    weights = np.resize([1, 2, 0.5], 24)
    return clustered(setup_CMeans(k=3, method="ufcl", weights=weights))


@case
def dense_regions():
    return clustered(setup_DBSCAN(eps=3, min_points=3, features=["x1", "x2"]))


@case
def medians():
    return clustered(setup_KMeans(dist="manhattan"))


def shops():
    shop = np.resize(["north", "south", "east"], 24)
    size = np.resize([1.5, np.nan, 4, 2.25, 7], 24)
    sales = 3.0 * (shop == "north") - 2.0 * (shop == "east") + np.arange(24) ** 2 % 7 / 4
    return pd.DataFrame({"the `shop`\n": shop, "size": size, "sales": sales})


@case
def seeded_experiment():
    x = shops()
    r.set_seed(5)
    made = vtreat.mkCrossFrameNExperiment(x, x.columns, "sales", scale=True)
    return made, x, {"seed": 5, "dat_test": x.iloc[:3].assign(size=9.0)}


@case
def plan_on_our_folds():
    x = shops().assign(sales=lambda x: x["sales"] > 0.6)
    r.set_seed(6)
    return vtreat.designTreatmentsC(x, x.columns, "sales", minFraction=0.4), x, {}


@case
def weighted_plan():
    x, weights = shops(), np.full(24, 3.0)
    r.set_seed(5)
    return vtreat.designTreatmentsN(x, ["size"], "sales", weights=weights), x, {"weights": weights}
