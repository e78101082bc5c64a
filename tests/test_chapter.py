"""The preprocessing chapter of the rtemis book: each printed block, character for character."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import r
from tests.public_data import public_file
from tests.recorded import read_fixture

BOOK = read_fixture("rtemis/chapter")
CV = rt.setup_KFold(n_resamples=10, seed=2026)
GLM = {"hyperparameters": rt.setup_GLM(), "execution_config": rt.setup_SerialExecution(seed=2026)}
SCALED = {"preprocessor_config": rt.setup_SupervisedPreprocessor(scale=True)}


@pytest.fixture
def hf(monkeypatch):
    path = public_file("heart_failure_clinical_records_dataset.csv")
    monkeypatch.setenv("PYRTEMIS_DATA", str(path.parent))
    return rt.read_heart_failure()


@pytest.fixture
def shown(capsys):
    def show(value):
        capsys.readouterr()
        r.show(value, digits=4)
        return capsys.readouterr().out.removesuffix("\n")

    return show


@pytest.fixture
def dat_noise(hf):
    r.set_seed(2026)
    noise = r.rnorm(len(hf) * 1000).reshape(len(hf), 1000, order="F")
    names = [f"noise_{j:04d}" for j in range(1, 1001)]
    return pd.DataFrame(noise, hf.index, names).assign(death=hf["death"])


def mean_auc(x, **options):
    mod = rt.train(x, outer_resampling_config=CV, verbosity=0, **GLM, **options)
    return mod.metrics_test.mean_metrics["auc"]


def test_standalone_preprocessing(hf, shown):
    x = rt.features(hf)
    pp = rt.preprocess(x, config=rt.setup_Preprocessor(scale=True, one_hot=True))
    fitted = rt.fitted_config(pp)
    estimates = r.rbind(center=fitted.scale_centers, scale=fitted.scale_coefficients)
    assert shown(rt.preprocessed(pp).head(3)) == BOOK["scaled_rows"]
    assert shown(estimates) == BOOK["centers"]
    assert shown(rt.apply_preprocessor(pp, x.iloc[:3])) == BOOK["applied_rows"]


def test_preprocessing_within_training(hf, shown, capsys):
    mod = rt.train(hf, outer_resampling_config=CV, question="Who dies?", **SCALED, **GLM)
    assert capsys.readouterr().out == BOOK["model"] + "\n"
    centers = r.sapply(
        mod.models, lambda m: m.preprocessor.values["scale_centers"]["serum_creatinine"]
    )
    assert shown(centers) == BOOK["fold_centers"]
    assert shown(rt.coef(mod.models[0].model)) == BOOK["coefficients"]
    assert round(mean_auc(hf, **SCALED), 3) == round(mean_auc(hf), 3) == 0.709


def select_top(dat, k=10):
    died = (dat["death"] == "Yes").to_numpy()
    names, columns = rt.feature_names(dat), rt.features(dat).to_numpy().T
    p = [r.t_test(column[died], column[~died]).p_value for column in columns]
    return [names[j] for j in np.argsort(p, kind="stable")[:k]]


def test_selection_outside_and_inside_resampling(dat_noise, shown):
    def auc_inside(rows):
        training, test = dat_noise.iloc[rows], dat_noise.drop(dat_noise.index[rows])
        kept = [*select_top(training), "death"]
        mod = rt.train(training[kept], dat_test=test[kept], verbosity=0, **GLM)
        return mod.metrics_test.metrics["overall"]["auc"]

    outside = mean_auc(dat_noise[[*select_top(dat_noise), "death"]])
    inside = r.sapply(rt.resample(dat_noise, CV).resamples, auc_inside).mean()
    both = pd.Series({"selection_outside": outside, "selection_inside": inside})
    assert shown(both) == BOOK["selection"]


def test_selection_inside_resampling_as_one_call(dat_noise):
    top_10 = rt.setup_FeatureSelection(method="t_test", k=10)
    assert round(mean_auc(dat_noise, selection_config=top_10), 4) == 0.5332
