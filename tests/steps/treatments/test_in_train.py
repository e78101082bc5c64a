"""Treatments as a step of `train()`, on synthetic tables and on two raw public ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder

from pyrtemis import (
    DataError,
    LeakageWarning,
    apply_treatments,
    predict,
    read,
    setup_Bootstrap,
    setup_GLM,
    setup_KFold,
    setup_SerialExecution,
    setup_Treatments,
    train,
    treat,
    treated,
    tune_over,
)
from pyrtemis.data.frames import to_table
from pyrtemis.extend import Context
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.reading import as_outcome
from pyrtemis.steps.treatments.design import DesignRows
from tests.public_data import public_file
from tests.recorded import table
from tests.surprises import expects_surprises

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.FitWarning")


def fit(x, treatments, learner=None, **options):
    return train(
        x,
        treatment_config=treatments,
        hyperparameters=learner or setup_GLM(),
        execution_config=setup_SerialExecution(seed=1),
        verbosity=0,
        **options,
    )


@expects_surprises
def test_a_model_is_fitted_on_the_cross_frame_and_replays_the_plan():
    columns = ["num", "colour", "zip", "empty", "y_num"]
    x, new, config = table("vt_mixed")[columns], table("vt_mixed_new"), setup_Treatments(seed=3)
    model, plan = fit(x, config), treat(x, config)
    expected = predict(fit(treated(plan), None), apply_treatments(plan, new))
    np.testing.assert_allclose(predict(model, new), expected)
    assert "Treated using cross-fitted variable treatments." in str(model)
    with pytest.raises(DataError, match="keep no rows"):
        treated(model.treatments)
    with pytest.warns(LeakageWarning):
        apply_treatments(model.treatments, x)


def test_a_fold_learns_nothing_from_labels_or_classes_that_it_lacks():
    x = to_table(table("vt_mixed")[["zip", "y_multi"]])
    cases = Cases(x.select(["zip"]), as_outcome(x["y_multi"]))
    rows = np.flatnonzero((x["zip"].values > 3) & (cases.y.values > 0))
    plan, frame = setup_Treatments(codes="impact").learn(cases.take(rows), Context())
    present = {x["zip"].levels[code] for code in x["zip"].values[rows]}
    assert set(plan.impact_table("zip")["level"]) == present
    assert [name for name in frame.names if "catB" in name] == [
        "mid_range_zip_catB",
        "top_zip_catB",
    ]
    unseen = plan.apply(cases.x.take(np.flatnonzero(x["zip"].values <= 3)))
    assert not unseen["top_zip_catB"].values.any()


@pytest.mark.parametrize("resampler", [setup_KFold(n_resamples=3), setup_Bootstrap(n_resamples=3)])
def test_no_patient_or_copy_is_on_both_sides_of_a_cross_frame(resampler, monkeypatch):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"row": np.arange(72.0), "g": rng.choice(list("abcd"), 72)})
    x["y"] = rng.normal(size=72)
    visits = 3 if isinstance(resampler, setup_KFold) else 1
    grouping = {"groups": "patient"} if visits > 1 else {}
    if grouping:
        x.insert(0, "patient", x["row"] // visits)
    design, overlaps = DesignRows.design, []

    def watched(rows, folds):
        unit = rows.cases.x["row"].values // visits
        for number, training in enumerate(folds.training):
            overlaps.append(np.isin(unit[folds.of_row == number], unit[training]).any())
        return design(rows, folds)

    monkeypatch.setattr(DesignRows, "design", watched)
    config = setup_Treatments(smoothing=tune_over(1, 10), n_folds=2)
    fit(x, config, outer_resampling_config=resampler, **grouping)
    assert len(overlaps) > 3 * 2 * 2
    assert not any(overlaps)


@pytest.fixture(scope="module")
def diabetes():
    x = read(public_file("diabetes_head.csv"), verbosity=0)
    return x.drop(columns=["encounter_id", "visit_number", "revisit"])


def test_cross_fitting_removes_the_false_signal_of_a_diagnosis(diabetes):
    x = diabetes[["patient_nbr", "diag_1", "readmitted"]]
    plan = treat(x, groups="patient_nbr", codes="impact", smoothing="empirical_bayes", seed=1)
    with pytest.warns(LeakageWarning):
        in_sample = apply_treatments(plan, x)
    aucs = [roc_auc_score(x["readmitted"], f["diag_1_catB"]) for f in (in_sample, treated(plan))]
    assert aucs[0] == pytest.approx(0.85, abs=0.02)
    # A little signal is real: over ten seeds, R's cross frames give 0.55 to 0.58.
    assert 0.5 < aucs[1] < 0.6


def target_encoded_score(x, model, learner, metric):
    """The mean test metric of `learner` after scikit-learn's encoder, on `model`'s folds."""
    features, y = x.iloc[:, :-1].dropna(axis=1, how="all"), x.iloc[:, -1]
    text = features.select_dtypes(exclude="number").columns
    features = features.astype({name: object if name in text else float for name in features})
    kind = "binary" if y.dtype == bool else "continuous"
    scores = []
    for rows in model.outer_resampler.resamples:
        np.random.seed(1)  # noqa: NPY002 (the encoder's own way to take a seed varies by version)
        encoder = make_column_transformer(
            (TargetEncoder(target_type=kind), text), remainder=SimpleImputer()
        )
        others = np.setdiff1d(np.arange(len(x)), rows)
        training = pd.DataFrame(encoder.fit_transform(features.iloc[rows], y.iloc[rows]))
        test = pd.DataFrame(encoder.transform(features.iloc[others]))
        peer = fit(
            training.assign(y=y.iloc[rows].array),
            None,
            learner,
            dat_test=test.assign(y=y.iloc[others].array),
        )
        metrics = peer.metrics_test.metrics
        scores.append((metrics["overall"] if kind == "binary" else metrics)[metric])
    return np.mean(scores)


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_raw_ames_table_beats_target_encoder():
    x = read(public_file("ames_raw.csv"), verbosity=0)
    model = fit(x, setup_Treatments(), outer_resampling_config=setup_KFold(n_resamples=5, seed=1))
    ours = model.metrics_test.mean_metrics["rsq"]
    assert ours >= target_encoded_score(x, model, setup_GLM(), "rsq")
    assert ours > 0.8


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_raw_diabetes_table_is_as_accurate_as_target_encoder(diabetes):
    model = fit(
        diabetes,
        setup_Treatments(),
        groups="patient_nbr",
        outer_resampling_config=setup_KFold(n_resamples=5, seed=1),
    )
    x = diabetes.drop(columns="patient_nbr")
    peer = target_encoded_score(x, model, setup_GLM(), "auc")
    assert model.metrics_test.mean_metrics["auc"] >= peer


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_glm_is_least_squares_on_nearly_and_exactly_aliased_variables():
    x = read(public_file("ames_raw.csv"), verbosity=0)[300:]
    frame = treated(treat(x, min_fraction=0.02, seed=5, verbosity=0))
    features, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    standard = (features - features.mean()) / features.std()
    expected = y.mean() + standard @ np.linalg.lstsq(standard, y - y.mean(), rcond=1e-10)[0]
    np.testing.assert_allclose(predict(fit(frame, None), frame), expected, rtol=1e-6)
