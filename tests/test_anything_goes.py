"""Whatever the table, config or file, the outcome is a result or one of our errors.

Warnings are errors here, so a RuntimeWarning fails too. PYRTEMIS_EXAMPLES sets the number of seeds
for each test; a failure's id is its seed.
"""

import json
import os
import zipfile
from contextlib import contextmanager
from random import Random

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import pyrtemis as rt
from tests.generated import OPTION_VALUES, a_config, a_table, new_rows
from tests.recorded import FIXTURES

N_EXAMPLES = int(os.environ.get("PYRTEMIS_EXAMPLES", "60"))
pytestmark = [
    pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning"),
    # scikit-learn's own clear words on an outcome that is an identifier, and on collinearity.
    pytest.mark.filterwarnings("ignore:.*[Ii]ll-conditioned matrix:scipy.linalg.LinAlgWarning"),
    pytest.mark.filterwarnings("ignore:The number of unique classes is greater"),
    pytest.mark.parametrize("seed", range(N_EXAMPLES)),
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
    return a_config(random, random.choice([rt.setup_PCA, rt.setup_ICA]), k=random.choice([1, 2]))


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


def test_decomp(random, path):
    x = a_table(random)
    with result_or_our_error():
        fitted = rt.decomp(x, config=a_decomposition(random))
        check_saved_and_applied(fitted, rt.apply_decomp, new_rows(random, x), path)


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


def test_a_whole_study(random, path):
    x = a_table(random)
    members = [rt.setup_GLM(), rt.setup_CART(), rt.setup_Ranger(num_trees=3)]
    stack = random.choice([rt.setup_SuperLearner, rt.setup_ConditionalSuperLearner])
    tuned = rt.setup_CART(cp=rt.tune_over(0.01, 0.1, 0.5))
    thirds = rt.setup_KFold(n_resamples=3)
    stacked = stack(base_learners=members, inner_resampling_config=thirds)
    sometimes = {
        "calibration_config": lambda: a_config(random, rt.setup_Calibration),
        "threshold": lambda: a_config(random, rt.setup_Threshold),
        "groups": lambda: str(x.columns[0]),
        "weights": lambda: random.choices([0, 1, 1, 2.5], k=len(x)),
    }
    with result_or_our_error():
        mod = rt.train(
            x,
            hyperparameters=random.choice([*members, tuned, stacked]),
            treatment_config=random.choice([None, rt.setup_Treatments()]),
            tuner_config=random.choice([rt.setup_GridSearch, rt.setup_RaceSearch])(thirds),
            outer_resampling_config=a_resampler(random),
            execution_config=rt.setup_SerialExecution(),
            **{name: make() for name, make in sometimes.items() if random.random() < 0.2},
        )
        new, feature = new_rows(random, x), mod.xnames[0]
        for verb in (
            lambda: rt.review(mod),
            lambda: rt.performance(mod),
            lambda: rt.compare({"a": mod, "b": mod}),
            lambda: rt.conformal(mod, new),
            lambda: rt.explain(mod, new[:2], background=x[:5]),
            lambda: rt.permutation_importance(mod, x),
            lambda: rt.effects(mod, x, feature),
            lambda: rt.review(rt.evaluate(rt.refit(mod, x), new)),
        ):
            with result_or_our_error():
                assert str(verb())
        check_saved_and_applied(mod, rt.predict, new, path)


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
