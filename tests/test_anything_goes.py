"""Whatever the table, config or file, the outcome is a result or one of our errors.

Warnings are errors here, so a RuntimeWarning fails too, and so does a result that cannot be right.
PYRTEMIS_EXAMPLES sets the number of seeds for each test; a failure's id is its seed.
"""

import json
import os
import zipfile
from contextlib import contextmanager
from inspect import signature
from random import Random

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes
from sklearn.linear_model import LogisticRegression, Ridge

import pyrtemis as rt
from pyrtemis import vtreat
from tests.generated import (
    COUNTS,
    EVENTS,
    OPTION_VALUES,
    OUTCOMES,
    SHARES,
    TIMES,
    a_config,
    a_fair_table,
    a_study,
    a_table,
    a_vector,
    a_wrong_argument,
    new_rows,
)
from tests.recorded import FIXTURES

N_EXAMPLES = int(os.environ.get("PYRTEMIS_EXAMPLES", "60"))
pytestmark = [
    pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning"),
    # scikit-learn's own clear words on an identifier as the outcome, collinearity and convergence.
    pytest.mark.filterwarnings("ignore:lbfgs failed to converge"),
    pytest.mark.filterwarnings("ignore:.*[Ii]ll-conditioned matrix:scipy.linalg.LinAlgWarning"),
    pytest.mark.filterwarnings("ignore:The number of unique classes is greater"),
    # At 633, a broken line's errors overflow. At 30131, LightGBM's Poisson fit runs away. At 30200,
    # exposures span 19 orders of magnitude.
    pytest.mark.parametrize("seed", sorted({*range(N_EXAMPLES), 633, 30131, 30200})),
]

LEARNERS = {
    "GLM": {},
    "GLMNET": {"lambda_": 0.1, "nlambda": 5},
    "GAM": {},
    "CART": {},
    "KNN": {},
    "Ranger": {"num_trees": 3},
    "LightGBM": {"max_nrounds": 3, "min_data_in_leaf": 2},
    "LightRF": {"nrounds": 3, "min_data_in_leaf": 2, "num_leaves": 4},
    "LightCART": {"min_data_in_leaf": 2},
    "LightRuleFit": {"nrounds": 3, "min_data_in_leaf": 2},
    "NNLS": {},
    "Isotonic": {},
    "LinearSVM": {},
    "RadialSVM": {},
}
BACKEND_REFUSALS = ("LightGBM could not", "Ridge could not", "LogisticRegression could not")


@pytest.fixture
def random(seed):
    rt.r.set_seed(seed)
    return Random(seed)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("anything") / "file"


@contextmanager
def result_or_our_error():
    try:
        yield
    except rt.PyrtemisError as error:
        # train() wraps any stray exception, which makes it no clearer.
        stray = isinstance(error, rt.FitError) and error.__cause__ is not None
        if stray and not any(words in str(error) for words in BACKEND_REFUSALS):
            raise


@pytest.fixture
def attempt(random, path, monkeypatch):
    """Gives a call's result, or None if it is refused. It may first spoil one of the arguments."""
    matplotlib.use("Agg")
    monkeypatch.chdir(path.parent)  # A wrong argument may pass for a path.

    def shown(verb, *args, **options):
        try:
            with result_or_our_error():
                result = verb(*args, **options)
                if not isinstance(result, pd.DataFrame):  # pandas warns of its own float16.
                    assert str(result) or result == ""
                if isinstance(result, Axes) and random.random() < 0.1:
                    result.figure.draw_without_rendering()
                return result
        finally:
            pyplot.close("all")

    def attempt(verb, *args, **options):
        if random.random() < 0.3:
            parameters = signature(verb).parameters
            given = dict(zip(parameters, args, strict=False)) | options
            named = [name for name, each in parameters.items() if each.kind != each.VAR_KEYWORD]
            shown(verb, **given | {random.choice(named): a_wrong_argument(random)})
        return shown(verb, *args, **options)

    return attempt


def check_within(values, low, high=np.inf):
    """Gaps pass, and so does a call that was refused."""
    if values is not None:
        values = pd.DataFrame(values).to_numpy(float, na_value=np.nan)
        assert not ((values < low - 1e-9) | (values > high + 1e-9)).any()


def check_saved_and_applied(fitted, apply, new, path):
    """Anything fitted can be saved, and then gives the same one result for each new row."""
    try:
        rt.save(fitted, path, overwrite=True)
        loaded = rt.load(path)
    except rt.PyrtemisError as error:
        raise AssertionError("It cannot be saved and loaded.") from error
    assert str(loaded) == str(fitted)
    result = pd.DataFrame(apply(fitted, new))
    pd.testing.assert_frame_equal(pd.DataFrame(apply(loaded, new)), result, check_exact=True)
    assert result.index.equals(new.index) or fitted.case_filters


def a_preprocessor(random, setup):
    usual = {name: random.random() < 0.4 for name in ("impute", "scale", "one_hot")}
    imputer = random.choice(["meanMode", "meanMode", "micePMM", "missRanger"])
    forest = {"num.trees": 2, "maxiter": 2}
    return a_config(random, setup, impute_type=imputer, impute_missRanger_params=forest, **usual)


def a_decomposition(random):
    setup = random.choice([rt.setup_PCA, rt.setup_ICA, rt.setup_NMF, rt.setup_Isomap])
    return a_config(random, setup, k=random.choice([1, 2]))


def a_resampler(random):
    if (kind := random.choice(["KFold", "KFold", "StratSub", "StratBoot", "Bootstrap", ""])) == "":
        return random.choice([rt.setup_LOOCV(), rt.setup_Custom([[0, 1, 2], [1, 3, 3]])])
    return a_config(random, getattr(rt, f"setup_{kind}"), n_resamples=2)


def a_learner(random):
    if (name := random.choice([*LEARNERS, "GLM", "Sklearn"])) == "Sklearn":
        return rt.setup_Sklearn(random.choice([Ridge(), LogisticRegression()]))
    return a_config(random, getattr(rt, f"setup_{name}"), **LEARNERS[name])


def test_preprocess(random, path):
    x = a_table(random)
    with result_or_our_error():
        fitted = rt.preprocess(x, a_preprocessor(random, rt.setup_Preprocessor))
        check_saved_and_applied(fitted, rt.apply_preprocessor, new_rows(random, x), path)


def test_treat(random, path):
    x = a_table(random)
    with result_or_our_error():
        fitted = rt.treat(x, a_config(random, rt.setup_Treatments), random.choice([..., ..., None]))
        assert rt.treated(fitted).index.equals(x.index)
        check_saved_and_applied(fitted, rt.apply_treatments, new_rows(random, x), path)


def some_numbers(random):
    x = random.choice([a_table, a_fair_table, a_fair_table])(random)
    numbers = x.select_dtypes("number", exclude=["timedelta", "complex"]).astype(float).abs()
    return numbers if random.random() < 0.5 else x


def test_decomp(random, attempt, path):
    x = some_numbers(random)
    with result_or_our_error():
        config = a_decomposition(random)
        if random.random() < 0.05:
            config = a_config(random, rt.setup_tSNE, perplexity=2)
        if fitted := attempt(rt.decomp, x, config=config):
            new = new_rows(random, x)
            attempt(rt.reconstruct, fitted, new)
            attempt(rt.decomp_metrics, fitted, x, random.choice([None, new]))
            attempt(rt.apply_decomp, fitted, new)
            check_saved_and_applied(fitted, rt.apply_decomp, new, path)


def test_cluster(random, attempt, path):
    x = some_numbers(random)
    name = random.choice(["KMeans", "HardCL", "NeuralGas", "CMeans", "DBSCAN"])
    with result_or_our_error():
        config = a_config(random, getattr(rt, f"setup_{name}"))
        attempt(rt.silhouette_table, x, config=config, k=[2, 3])
        if fitted := attempt(rt.cluster, x, config=config):
            new = new_rows(random, x)
            if (widths := attempt(rt.silhouette, fitted, random.choice([x, new]))) is not None:
                check_within(widths["sil_width"], -1, 1)
            check_within(attempt(rt.apply_clustering, fitted, new, type="membership"), 0, 1)
            check_saved_and_applied(fitted, rt.apply_clustering, new, path)


def test_resample(random):
    x = a_table(random)
    with result_or_our_error():
        splits = rt.resample(x, a_resampler(random))
        for name, rows in splits.resamples.items():
            assert sorted([*set(rows), *splits.held_out(name)]) == list(range(len(x)))


def test_train(random, path):
    x = a_table(random)
    sometimes = {
        "preprocessor_config": lambda: a_preprocessor(random, rt.setup_SupervisedPreprocessor),
        "treatment_config": lambda: a_config(random, rt.setup_Treatments),
        "selection_config": lambda: a_config(random, rt.setup_FeatureSelection),
        "decomposition_config": lambda: a_decomposition(random),
        "outer_resampling_config": lambda: a_resampler(random),
        "dat_test": lambda: new_rows(random, x),
        "weights": lambda: random.choices([0, 1, 1, 2.5, 1e6], k=len(x)),
    }
    with result_or_our_error():
        options = {name: make() for name, make in sometimes.items() if random.random() < 0.25}
        mod = rt.train(
            x,
            hyperparameters=a_learner(random),
            tuner_config=rt.setup_GridSearch(rt.setup_KFold(n_resamples=2)),
            execution_config=rt.setup_SerialExecution(),
            groups=str(x.columns[0]) if random.random() < 0.1 else None,
            **options,
        )
        rt.get_varimp(mod)
        check_saved_and_applied(mod, rt.predict, new_rows(random, x), path)


PLOTS = [
    *("calibration", "decision_curve", "precision_recall", "roc", "selection", "survival"),
    *("threshold", "tree", "true_pred", "tuning", "varimp"),
]
SHARE_METRICS = ["auc", "pr_auc", "c_index", "brier_score", "integrated_brier_score", "ici"]
METRICS = [*SHARE_METRICS, "log_loss", "calibration_slope", "oe_ratio", "poisson_deviance", "mcc"]


def a_procedure(random, members, **sometimes):
    """Arguments of `train`: one of `members` or a stack of them, within any steps and wrappers."""
    thirds = rt.setup_KFold(n_resamples=3)
    stack = random.choice([rt.setup_SuperLearner] * 3 + [rt.setup_ConditionalSuperLearner])
    options = {"base_learners": random.sample(members, 2), "inner_resampling_config": thirds}
    if random.random() < 0.2:
        stack = rt.setup_ModalityStacking
        options |= {"base_learners": members[0], "feature_groups": {"u": ["a"], "v": ["b", "c"]}}
    tuner = random.choice(
        [
            rt.setup_GridSearch(thirds),
            rt.setup_RaceSearch(thirds),
            rt.setup_OptunaSearch(thirds, n_trials=2),
        ]
    )
    sometimes |= {
        "preprocessor_config": lambda: rt.setup_SupervisedPreprocessor(impute=True, scale=True),
        "treatment_config": rt.setup_Treatments,
        "selection_config": lambda: rt.setup_FeatureSelection(k=2),
    }
    return {
        "hyperparameters": stack(**options) if random.random() < 0.2 else random.choice(members),
        "tuner_config": tuner,
        "execution_config": rt.setup_SerialExecution(),
    } | {name: make() for name, make in sometimes.items() if random.random() < 0.15}


def check_study(random, attempt, path, x, run):
    """Train, and put the model to a few of its uses. Gives it, with new rows."""
    tested = random.choice(
        [
            {"outer_resampling_config": rt.setup_KFold(n_resamples=3)},
            {"outer_resampling_config": a_resampler(random) if len(x) < 15 else None},
            {"dat_test": x.iloc[::3]},
        ]
    )
    if "order_by" in run:
        tested = {
            "outer_resampling_config": rt.setup_RollingOrigin(order_by="order_by", n_resamples=2)
        }
    if not (mod := attempt(rt.train, x, **run | tested)):
        return None, None
    new, feature = new_rows(random, x), random.choice(mod.xnames)
    by = random.choice([None, pd.Series(a_vector(random, len(x), *EVENTS), x.index)])

    def performance():
        table = attempt(rt.performance, mod, random.choice([None, *METRICS]), by)
        if table is not None:
            assert not (table["lower"] > table["upper"]).any()
            shares = table.index.get_level_values(-1).isin(SHARE_METRICS)
            # The Brier score of several classes is a sum over them.
            most = 1 + (len(mod.outcome.levels) > 2)
            check_within(table.loc[shares, ["estimate", "lower", "upper"]], 0, most)

    def compare():
        other = attempt(
            rt.train, x, **run | tested | {"hyperparameters": rt.setup_Ranger(num_trees=2)}
        )
        if compared := attempt(rt.compare, {"a": mod, "b": other}):
            check_within(compared.table["p_value"], 0, 1)
            attempt(rt.present, {"a": mod, "b": other})

    def evaluate():
        if external := attempt(rt.evaluate, attempt(rt.refit, mod, x) or mod, new):
            attempt(random.choice([rt.review, rt.performance]), external)

    def explain():
        if phi := attempt(rt.explain, mod, new[:2], background=x[:5]):
            attempt(random.choice([rt.plot_beeswarm, rt.plot_waterfall, rt.shap_long]), phi)

    def conformal():
        if (region := attempt(rt.conformal, mod, new)) is not None:
            attempt(rt.conformal_metrics, region, new["y"])

    def plot():
        attempt(getattr(rt, f"plot_{random.choice(PLOTS)}"), mod)

    method = random.choice(["partial", "ale"])
    uses = {
        performance: 3,
        compare: 1,
        evaluate: 2,
        explain: 2,
        conformal: 1,
        plot: 4,
        lambda: attempt(rt.review, mod): 3,
        lambda: attempt(random.choice([rt.describe, rt.summary, rt.coef, rt.get_varimp]), mod): 3,
        lambda: attempt(random.choice([rt.se, rt.predict_labels]), mod, new): 1,
        lambda: attempt(rt.calibrate, mod, resampler_config=rt.setup_KFold(n_resamples=2)): 1,
        lambda: attempt(rt.permutation_importance, mod, x, n_repeats=2): 2,
        lambda: attempt(rt.effects, mod, x, feature, method, n_points=3): 2,
        lambda: attempt(rt.plot_effect, mod, x, feature, method, n_points=3): 0.5,
        lambda: attempt(rt.validate, x, n_bootstraps=3, **run): 1,
        lambda: attempt(rt.permutation_test, x, n_permutations=2, **run | tested): 0.5,
        lambda: attempt(rt.bias_variance, x, resampler_config=a_resampler(random), **run): 1,
        lambda: attempt(rt.report, mod, path, x, by=by, overwrite=True): 0.2,
    }
    for use in random.choices(list(uses), uses.values(), k=4):
        use()
    with result_or_our_error():
        check_saved_and_applied(mod, rt.predict, new, path)
    return mod, new


def test_a_study_of_classes_or_numbers(random, attempt, path):
    x, run = a_study(random, OUTCOMES)
    members = [rt.setup_GLM(), rt.setup_CART(minsplit=4), rt.setup_Ranger(num_trees=3)]
    with result_or_our_error():
        run |= a_procedure(
            random,
            [*members, rt.setup_CART(cp=rt.tune_over(0.01, 0.1, 0.5))],
            calibration_config=lambda: a_config(random, rt.setup_Calibration),
            threshold=lambda: a_config(random, rt.setup_Threshold),
        )
        mod, new = check_study(random, attempt, path, x, run)
        if mod and mod.outcome.levels:
            check_within(attempt(rt.predict, mod, new), 0, 1)


def test_a_study_of_survival(random, attempt, path):
    x, run = a_study(random, EVENTS, followup=TIMES)
    members = [
        rt.setup_Cox(),
        rt.setup_Cox(strata="b"),
        rt.setup_GLMNET(lambda_=random.choice([None, 0, 0.1, rt.tune_over(0.01, 1)]), nlambda=5),
        rt.setup_Ranger(num_trees=3, min_node_size=random.choice([1, 3, rt.tune_over(2, 9)])),
    ]
    with result_or_our_error():
        members.append(a_config(random, rt.setup_Ranger, num_trees=3))
        run |= a_procedure(random, members) | {"horizon": random.choice([None, 0.5, 1, 2])}
        mod, new = check_study(random, attempt, path, x, run)
        if mod and run["horizon"]:
            check_within(attempt(rt.predict, mod, new), 0, 1)
        if mod and (risks := attempt(rt.predict, mod, new, times=[0, 0.3, 1, 2])) is not None:
            check_within(risks, 0, 1)
            check_within(risks.diff(axis=1), 0)


def test_a_study_of_counts(random, attempt, path):
    x, run = a_study(random, COUNTS, **random.choice([{}, {"exposure": TIMES}]))
    members = [
        rt.setup_GLM(family="poisson"),
        rt.setup_GLM(family=random.choice(["quasipoisson", "gamma"])),
        rt.setup_GLMNET(family="poisson", lambda_=random.choice([None, 0.1]), nlambda=5),
        rt.setup_LightGBM(family="poisson", **LEARNERS["LightGBM"]),
        rt.setup_CART(cp=rt.tune_over(0.01, 0.5)),
    ]
    with result_or_our_error():
        mod, new = check_study(random, attempt, path, x, run | a_procedure(random, members))
        if mod and "Learner" not in mod.algorithm and "Stack" not in mod.algorithm:
            check_within(attempt(rt.predict, mod, new), 0)


def test_analyses(random, attempt):
    x = random.choice([a_table, a_fair_table])(random)
    kind = random.choice([*OUTCOMES, *EVENTS])
    y = pd.DataFrame({name: a_vector(random, len(x), kind) for name in "uv"}, x.index)
    if mod := attempt(rt.massGLM, x, y.mask(np.eye(len(y), 2) > random.random() * 2)):
        check_within(mod.summary.filter(like="p_value"), 0, 1)
        attempt(random.choice([rt.plot_volcano, rt.plot_manhattan, rt.summary, rt.summary]), mod)
    attempt(
        rt.matchcases,
        new_rows(random, x),
        x,
        random.choice([1, 2]),
        ignore_na=random.random() < 0.5,
    )
    attempt(
        random.choice([rt.class_imbalance, rt.get_mode, rt.size, rt.ddSci, rt.labelify]), y["u"]
    )


def test_drawing_vectors(random, attempt):
    n = random.choice([0, 1, 2, 9, 30, 30])
    labels, group = (a_vector(random, n, *EVENTS) for _ in range(2))
    times, shares, numbers = (a_vector(random, n, *each) for each in (TIMES, SHARES, OUTCOMES[:2]))
    group, fit = random.choice([None, group]), random.choice([None, "glm", "gam"])
    random.choice(
        [
            lambda: attempt(rt.draw_roc, labels, shares),
            lambda: attempt(rt.draw_calibration, labels, shares),
            lambda: attempt(
                rt.draw_confusion, attempt(rt.classification_metrics, labels, labels[::-1], shares)
            ),
            lambda: attempt(rt.draw_fit, times, numbers),
            lambda: attempt(rt.draw_scatter, numbers, times, fit, se_fit=True, group=group),
            lambda: attempt(rt.draw_survfit, times, labels, group),
            lambda: attempt(rt.draw_varimp, numbers),
            lambda: attempt(rt.draw_volcano, numbers, shares, group=group),
        ]
    )()


def test_vtreat(random, attempt):
    kind, outcomes = random.choice([("N", OUTCOMES[:2]), ("C", EVENTS[:1]), ("M", OUTCOMES[2:])])
    x, run = a_study(random, outcomes)
    x, new, weights = x.rename(columns=str), new_rows(random, x), run.get("weights")
    names, target = list(x.columns[:-1]), [True] * (kind == "C")
    splitter = random.choice(
        [
            None,
            vtreat.oneWayHoldout,
            vtreat.kWayStratifiedY,
            vtreat.makekWayCrossValidationGroupedByColumn("b"),
        ]
    )
    smoother = random.choice(
        [
            vtreat.solve_piecewise,
            vtreat.solve_piecewisec,
            vtreat.square_window,
            vtreat.square_windowc,
        ]
    )
    steps = {
        "N": vtreat.NumericOutcomeTreatment,
        "C": vtreat.BinomialOutcomeTreatment,
        "M": vtreat.MultinomialOutcomeTreatment,
    }

    def experiment():
        verb = getattr(vtreat, f"mkCrossFrame{kind}Experiment")
        if made := attempt(verb, x, names, "y", *target, weights=weights, splitFunction=splitter):
            plan = made["treat_m" if kind == "M" else "treatments"]
            attempt(vtreat.prepare, plan, new, scale=random.random() < 0.5)

    def step():
        if (made := attempt(steps[kind], var_list=names, outcome_name="y")) and attempt(
            vtreat.fit_prepare, made, x, weights=weights
        ):
            attempt(vtreat.apply_transform, made, new)
            attempt(vtreat.variable_values, attempt(vtreat.get_score_frame, made))

    def values():
        attempt(
            vtreat.value_variables_C if target else vtreat.value_variables_N, x, names, "y", *target
        )

    random.choice(
        [
            experiment,
            step,
            values,
            lambda: attempt(vtreat.prepare, attempt(vtreat.design_missingness_treatment, x), new),
            lambda: attempt(
                vtreat.novel_value_summary, new, attempt(vtreat.track_values, x, names)
            ),
            lambda: attempt(vtreat.center_scale, x, {"a": 1}, {"a": random.choice([0, 2])}),
            lambda: attempt(smoother, "v", x.iloc[:, 0], x["y"], weights),
            lambda: attempt(
                vtreat.getSplitPlanAppLabels,
                len(x),
                attempt(vtreat.buildEvalSets, len(x), dframe=x, y=x["y"], splitFunction=splitter),
            ),
        ]
    )()


def with_damaged_bytes(random, content):
    start = random.randrange(len(content))
    end = random.choice([start, start + 1, start + 1, start + 9, len(content)])
    return content[:start] + random.randbytes(random.choice([0, 1, 1, 9])) + content[end:]


def with_damaged_json(random, content):
    document = holder = json.loads(content)
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not holder[key] or not isinstance(holder[key], dict | list) or random.random() < 0.2:
            break
        holder = holder[key]
    holder[key] = random.choice([*OPTION_VALUES, 10**400, -1, 1e999, {}, {"candidates": [1, {}]}])
    if random.random() < 0.2:
        del holder[key]
    return json.dumps(document).encode()


def a_saved_file(random):
    return random.choice(sorted(FIXTURES.glob("saved/*.pyrtemis")))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_load_of_damaged_bytes(random, path):
    """Damage is refused, unless it fell on something that is not read, such as a member's date."""
    file = a_saved_file(random)
    path.write_bytes(with_damaged_bytes(random, file.read_bytes()))
    with result_or_our_error():
        assert str(rt.load(path)) == str(rt.load(file))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_load_of_an_edited_manifest(random, path):
    with zipfile.ZipFile(a_saved_file(random)) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                name, with_damaged_json(random, content) if ".json" in name else content
            )
    with result_or_our_error():
        assert type(rt.load(path)).__module__.startswith("pyrtemis.")


def test_read_config(random, path):
    content = random.choice(sorted(FIXTURES.glob("rtemis/configs/*.json"))).read_bytes()
    damage = random.choice([with_damaged_bytes, with_damaged_json, with_damaged_json])
    path.write_bytes(damage(random, content))
    with result_or_our_error():
        config = rt.read_config(path)
        rt.write_config(config, path, overwrite=True)
        assert rt.read_config(path) == config
