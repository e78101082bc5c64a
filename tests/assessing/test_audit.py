import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from tests.assessing.planted import CLEAN, LEAKS, leaks_found
from tests.benchmarks.tables import mixed_table
from tests.dtype_forms import FORMS

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
FOLDS = rt.setup_KFold(n_resamples=3, seed=1)


def leaks(x, **arguments):
    """The message of each `LEAK_` finding."""
    if not arguments.keys() & {"dat_test", "dat_validation"}:
        arguments.setdefault("outer_resampling_config", FOLDS)
    mod = rt.train(x, hyperparameters=rt.setup_CART(maxdepth=1), verbosity=0, **arguments)
    return rt.review(mod).findings.set_index("code")["message"].filter(like="LEAK_").to_dict()


def yes_no(flags):
    return np.where(flags, "Yes", "No")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def visits(rng):
    """Four rows for each of 50 patients, whose weight and outcome do not change."""
    patient = np.repeat(np.arange(50), 4)
    columns = {"pulse": rng.normal(size=200), "weight": rng.integers(50, 120, 50)[patient]}
    ids = [f"P{number}" for number in patient]
    return pd.DataFrame({**columns, "id": ids, "y": yes_no(rng.random(50) < 0.5)[patient]})


@pytest.mark.parametrize("code", LEAKS)
def test_each_planted_leak_is_found(code):
    assert [leaks_found(LEAKS[code], seed) for seed in range(8)] == [{code}] * 8


@pytest.mark.parametrize("scenario", CLEAN)
def test_clean_tables_raise_nothing(scenario):
    assert [leaks_found(scenario, seed) for seed in range(8)] == [set()] * 8


@pytest.mark.parametrize(
    "change",
    [
        lambda x, y: x.assign(y=y),
        lambda x, y: x.assign(y=y).query("x0 > -1").iloc[5:].reset_index(drop=True),
        lambda x, y: x[["x1", "x0"]].assign(y=y).dropna().sample(frac=0.9, random_state=0),
        lambda x, y: (x.__setitem__("y", y), x)[1],
        lambda x, y: (x.insert(0, "y", y), rt.set_outcome(x, "y"))[1],
    ],
)
def test_the_mark_survives_slicing_and_adding_the_outcome(change):
    x = mixed_table(90, 3, 0)
    scaled = rt.preprocessed(rt.preprocess(rt.features(x), scale=True, verbosity=0))
    assert "preprocess() (" in leaks(change(scaled, x["y"]))["LEAK_PREPROCESSED"]


@pytest.mark.parametrize("step", ["scale", "impute"])
def test_a_mean_leaves_a_trace_where_pandas_drops_the_mark(step):
    x = mixed_table(90, 3, 0)
    gappy = rt.features(x).assign(x0=x["x0"].mask((x.index < 9) & (step == "impute")))
    learned = rt.preprocess(gappy, impute_type="meanMode", verbosity=0, **{step: True})
    for joined in pd.concat([learned.preprocessed, x["y"]], axis=1), learned.preprocessed.join(x.y):
        assert "'x0'" in leaks(joined)["LEAK_PREPROCESSED"]
        assert "'x0'" in leaks(joined[:60], dat_test=joined[60:])["LEAK_PREPROCESSED"]


def test_a_balanced_design_is_no_trace_of_centering():
    x = mixed_table(90, 1, 0)
    design = {"arm": [-1, 1] * 45, "dose": [-(2**0.5), 0, 2**0.5] * 30, "tilt": [-2, 1, 1] * 30}
    design["tenths"] = [0.1, 0.2, -0.3, 0, 0] * 18
    assert leaks(x.assign(**design)[[*design, "y"]]) == {}


def test_only_estimates_from_tested_rows_are_a_leak():
    x = mixed_table(120, 3, 0)
    learned = rt.preprocess(x[:80], scale=True, verbosity=0)
    test = rt.apply_preprocessor(learned, x[80:], verbosity=0)
    assert leaks(rt.preprocessed(learned), dat_test=test) == {}
    everything = rt.preprocessed(rt.preprocess(x, scale=True, verbosity=0))
    assert list(leaks(everything[:80], dat_test=everything[80:])) == ["LEAK_PREPROCESSED"]
    replayed = rt.apply_preprocessor(rt.preprocess(x, scale=True, verbosity=0), x, verbosity=0)
    assert list(leaks(replayed)) == ["LEAK_PREPROCESSED"]


@pytest.mark.parametrize(
    "options", [{"scale": True}, {"center": True}, {"scale": True, "center": False}]
)
def test_a_fitted_config_leaks_if_its_rows_are_tested(options):
    def codes(rows, x, **arguments):
        learned = rt.preprocess(rt.features(rows), verbosity=0, **options)
        fitted = rt.fitted_config(learned).options()
        given = {name: fitted[name] for name in ("scale_centers", "scale_coefficients")}
        config = rt.setup_SupervisedPreprocessor(**options, **given)
        mod = rt.train(
            x, preprocessor_config=config, hyperparameters=rt.setup_GLM(), verbosity=0, **arguments
        )
        return set(rt.review(mod).findings["code"]) & {"LEAK_PREPROCESSED", "GIVEN_ESTIMATES"}

    x = mixed_table(120, 3, 0)
    assert codes(x, x, outer_resampling_config=FOLDS) == {"LEAK_PREPROCESSED"}
    assert codes(x, x[:80], dat_test=x[80:]) == {"LEAK_PREPROCESSED"}
    assert codes(x[80:], x[:80], dat_test=x[80:]) == {"LEAK_PREPROCESSED"}
    assert codes(x[:100], x, outer_resampling_config=FOLDS) == {"GIVEN_ESTIMATES"}
    assert codes(x[:80], x[:80], dat_test=x[80:]) == codes(x, x) == set()


def test_a_models_own_fitted_config_leaks_and_a_chosen_center_does_not():
    x, scaling = mixed_table(120, 3, 2, missing=0.1), rt.setup_SupervisedPreprocessor
    run = {"hyperparameters": rt.setup_GLM(), "verbosity": 0}
    mod = rt.train(x, preprocessor_config=scaling(impute=True, scale=True), **run)
    found = leaks(x, preprocessor_config=rt.fitted_config(mod.preprocessor))
    assert "'x0'" in found["LEAK_PREPROCESSED"]
    x.insert(0, "dose", [10, 20, 30] * 40)
    assert leaks(x, preprocessor_config=scaling(center=True, scale_centers={"dose": 20})) == {}


@pytest.mark.parametrize(
    "options", [{"scale": True}, {"numeric_cut_n": 4}, {"impute": True, "center": True}]
)
def test_raw_values_that_were_put_back_are_no_leak(options):
    x = mixed_table(150, 3, 0, missing=0.2)
    learned = rt.preprocess(x, impute_type="meanMode", verbosity=0, **options)
    filling = {"preprocessor_config": rt.setup_SupervisedPreprocessor(impute=True)}
    for table in rt.preprocessed(learned), rt.apply_preprocessor(learned, x, verbosity=0):
        table[["x0", "x1"]] = x[["x0", "x1"]]
        assert list(leaks(table, **filling)) == ["LEAK_PREPROCESSED"]
        assert list(leaks(table.rename(columns={"x2": "z"}), **filling)) == ["LEAK_PREPROCESSED"]
        table["x2"] = x["x2"]
        assert leaks(table, **filling) == leaks(table[:100], dat_test=table[100:], **filling) == {}


def test_a_scaling_can_be_undone_by_arithmetic_but_not_by_more_of_it():
    x = mixed_table(150, 3, 0)
    learned = rt.preprocess(rt.features(x), scale=True, verbosity=0)
    scaled, values = rt.preprocessed(learned), learned.values
    undone = scaled * values.scale_coefficients + values.scale_centers
    undone.attrs = scaled.attrs
    assert leaks(undone.assign(y=x["y"])) == {}
    again = rt.preprocessed(rt.preprocess(scaled + 1, scale=True, verbosity=0))
    for table in scaled + 1, again:
        assert "preprocess() (" in leaks(table.assign(y=x["y"]))["LEAK_PREPROCESSED"]


@pytest.mark.parametrize("argument", ["dat_test", "dat_validation"])
def test_copies_in_a_held_out_table_are_counted(argument):
    x = mixed_table(150, 3, 2, missing=0.1, text=True)
    held_out = x[90:].iloc[::-1, ::-1]
    [message] = leaks(x[:100], **{argument: held_out}).values()
    assert message.startswith("10 of 60 tested cases have an identical row")


def test_copies_that_no_split_parts_are_no_leak():
    x = mixed_table(150, 3, 0)
    twice = pd.concat([x, x]).rename_axis("case").reset_index()
    assert leaks(twice, groups="case") == {}
    assert leaks(pd.concat([x[:100]] * 2), dat_test=x[100:]) == {}
    assert leaks(x, outer_resampling_config=rt.setup_StratBoot(seed=1)) == {}


def test_chance_copies_in_redundant_columns_are_no_leak(rng):
    age = rng.integers(20, 80, 300)
    y = yes_no(age + rng.normal(0, 8, 300) > 50)
    assert leaks(pd.DataFrame({"age": age, "born": 2020 - age, "y": y})) == {}
    idle = mixed_table(300, 5, 0)
    idle.iloc[::2, :-1] = 0.0
    assert leaks(idle) == {}


def test_chance_copies_in_two_fine_measures_of_size_are_no_leak():
    """Every bird is drawn anew. Its species sets its size and its site."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        kind = rng.integers(3, size=900)
        tail, claw = (rng.normal(200 * kind, 20).round() for _ in range(2))
        x = pd.DataFrame({"tail": tail, "claw": claw, "site": kind % 2, "y": kind.astype(str)})
        assert "LEAK_DUPLICATE_CASES" not in leaks(x)
    assert "LEAK_DUPLICATE_CASES" in leaks(pd.concat([x, x[:150]]))


@pytest.mark.parametrize("form", FORMS)
def test_an_undeclared_id_is_named_first(visits, form):
    message = leaks(FORMS[form](visits))["LEAK_GROUPS"]
    assert message.startswith("Column 'id' looks like a subject's id: it has 50 values")


def test_subjects_that_no_split_parts_are_no_leak(visits):
    assert leaks(visits, groups="id") == {}
    assert leaks(visits, outer_resampling_config=rt.setup_KFold(id_strat="id", seed=1)) == {}
    assert leaks(visits[:140], dat_test=visits[140:]) == {}
    assert (
        "50 of 50 tested"
        in leaks(visits.drop(visits.index[::4]), dat_test=visits[::4])["LEAK_GROUPS"]
    )


def test_ids_of_a_table_that_is_sorted_by_outcome(visits):
    assert list(leaks(visits.sort_values("y").drop(columns="weight"))) == ["LEAK_GROUPS"]
    x = mixed_table(200, 2, 0).sort_values("y")
    x.insert(0, "name", [f"N{number:03}" for number in range(200)])
    assert leaks(x) == {}
    assert list(leaks(x.assign(name=np.arange(200)))) == ["LEAK_OUTCOME_PROXY"]


def test_a_large_table_is_sampled_without_losing_its_leaks(rng):
    subject = rng.permutation(np.arange(30_000) // 2)
    y = rng.normal(size=15_000)[subject]
    x = pd.DataFrame(
        {"id": subject + 10**14, "late": np.exp(y + rng.normal(0, 0.05, len(y))), "y": y}
    )
    found = leaks(x)
    assert found["LEAK_GROUPS"].startswith("Column 'id' looks like a subject's id: it has 15,000")
    assert found["LEAK_OUTCOME_PROXY"].startswith("Column 'late'")


@pytest.mark.parametrize("n_rows", [2, 3, 40])
def test_awkward_values_neither_fail_nor_warn(n_rows):
    x = pd.DataFrame(
        {
            "empty": np.nan,
            "constant": 1,
            "extreme": np.resize([np.inf, -np.inf, 1e308, -1e308, 5e-324, -0.0], n_rows),
            "blank": pd.Categorical([None] * n_rows, ["a"]),
            "day": pd.date_range("2020-01-01", periods=n_rows),
            "y": np.resize([0.5, 1.5, 3, 2, 7], n_rows),
        }
    )
    step = rt.setup_SupervisedPreprocessor(remove_features=rt.feature_names(x))
    x.insert(0, "plain", np.arange(n_rows))
    assert leaks(x, dat_test=x.assign(y=9.0), preprocessor_config=step) == {}


def test_the_audit_draws_nothing_from_rs_stream(visits):
    execution = rt.setup_SerialExecution(seed=1)
    rt.r.set_seed(1)
    expected = rt.r.runif(1)
    rt.r.set_seed(1)
    assert leaks(visits, execution_config=execution)
    assert rt.r.runif(1) == expected


def test_ids_that_are_numbered_by_the_outcome_are_found_by_their_name():
    rng = np.random.default_rng(0)
    visits = rng.logistic(size=(300, 3)) < rng.normal(size=(300, 1)) * 3
    visits = visits[np.lexsort(visits.T)]
    x = pd.DataFrame({"childId": np.arange(300).repeat(3), "visit": np.tile([1, 2, 3], 300)})
    assert "'childId'" in leaks(x.assign(y=visits.ravel()))["LEAK_GROUPS"]
    assert leaks(x.assign(y=rng.permutation(visits.ravel()))) == {}
