"""Small objects that between them hold every class that can be saved."""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import pyrtemis as rt
from pyrtemis import vtreat
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised


def patients(outcome="binary", *, gaps=False, n=40):
    """The same rows on any machine, as nothing in them is drawn."""
    i = np.arange(n)
    age, dose = 50 + (i * 17 % 31) / 2, (i * 7 % 13) / 4
    signal = (age - 57) / 4 + dose + (i * 11 % 17) / 3
    x = pd.DataFrame(
        {"age": age, "dose": dose, "ward": pd.Categorical.from_codes(i % 3, ["icu", "med", "Ör"])},
        index=[f"p{number}" for number in i],
    )
    if gaps:
        x["age"], x["ward"] = x["age"].mask(i % 7 == 3), x["ward"].mask(i % 9 == 4)
    signal = signal.round().clip(0) if outcome == "counts" else signal
    cuts = {"binary": ["No", "Yes"], "classes": ["low", "mid", "high"]}
    return x.assign(
        y=pd.qcut(signal, len(cuts[outcome]), cuts[outcome]) if outcome in cuts else signal
    )


def records():
    x = patients(gaps=True)
    i = np.arange(len(x))
    more = {"seen": pd.date_range("2024-12-20", periods=len(x)), "visits": i % 4, "new": i % 5 == 0}
    return x.drop(columns="y").assign(**more, note=np.where(i % 2, "a", "b"), y=x["y"])


def leaking():
    """Three visits for each of 40 patients, some entered twice, and a dose that tells all."""
    x = patients("numbers").iloc[np.arange(120) // 3].reset_index(drop=True)
    x = x.assign(y=x["y"] + np.sin(x.index) / 2, ward=[f"bed{i // 3}" for i in x.index])
    return x.assign(age=50 + np.cos(x.index), dose=x["y"] * 2).iloc[np.arange(150) % 120]


def first_column_first(x, y):
    return -np.arange(x.shape[1])


def trained(learner, outcome="binary", **options):
    options.setdefault("execution_config", rt.setup_SerialExecution(seed=1))
    return rt.train(patients(outcome), hyperparameters=learner, verbosity=0, **options)


def followed(learner, **options):
    x = patients()
    x.insert(0, "days", 1 + np.arange(len(x)) * 5 % 19)
    execution = rt.setup_SerialExecution(seed=1)
    options |= {"followup": "days", "execution_config": execution, "verbosity": 0}
    return rt.train(x, hyperparameters=learner, **options)


def preprocessed(**options):
    return rt.preprocess(records(), rt.setup_Preprocessor(**options), verbosity=0)


def resampled(config):
    return rt.resample(patients(), config, verbosity=0)


def clustered(config):
    rt.r.set_seed(1)
    return rt.cluster(patients()[["age", "dose"]], config=config, verbosity=0)


def run_config(**options):
    return rt.setup_SuperConfig(dat_training_path="training.csv", **options)


FOLDS = rt.setup_KFold(n_resamples=2, seed=1)
FEW = [rt.setup_GLM(), rt.setup_CART(maxdepth=1)]
FEATURES = ["age", "dose", "ward"]
EXAMPLES = {
    "glm_resampled": lambda: trained(
        rt.setup_GLM(),
        preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True, impute=True),
        outer_resampling_config=FOLDS,
        question="Who responds?",
    ),
    "glm_all_steps": lambda: trained(
        rt.setup_GLM(),
        "numbers",
        treatment_config=rt.setup_Treatments(),
        selection_config=rt.setup_FeatureSelection(method=first_column_first, k=3),
        decomposition_config=rt.setup_PCA(k=rt.tune_over(1, 2)),
        tuner_config=rt.setup_GridSearch(FOLDS),
        outer_resampling_config=rt.setup_StratSub(n_resamples=1, seed=1),
    ),
    "cart_leaking": lambda: rt.train(
        leaking(),
        hyperparameters=rt.setup_CART(maxdepth=1),
        outer_resampling_config=FOLDS,
        verbosity=0,
    ),
    "rolling": lambda: rt.train(
        records().drop(columns=["age", "ward"]),
        hyperparameters=rt.setup_CART(maxdepth=1),
        outer_resampling_config=rt.setup_RollingOrigin(order_by="seen", n_resamples=2, gap=1),
        verbosity=0,
    ),
    "drifting": lambda: rt.train(
        pd.DataFrame({"seen": pd.date_range("2024", periods=60), "y": np.sin(np.arange(60) / 3)}),
        hyperparameters=rt.setup_CART(maxdepth=1),
        outer_resampling_config=FOLDS,
        verbosity=0,
    ),
    "pairs": lambda: resampled(rt.setup_Custom({"one": {"train": [0, 1], "test": [5]}})),
    "calibrated_logistic": lambda: trained(
        rt.setup_GLM(), calibration_config=rt.setup_Calibration(), threshold=rt.setup_Threshold()
    ),
    "tuned_inside_calibration": lambda: trained(
        rt.setup_GLM(),
        selection_config=rt.setup_FeatureSelection(k=rt.tune_over(1, 2)),
        calibration_config=rt.setup_Calibration(),
        tuner_config=rt.setup_GridSearch(FOLDS),
    ),
    "threshold_inside_tuning": lambda: trained(
        rt.setup_SuperLearner(base_learners=FEW, inner_resampling_config=FOLDS),
        selection_config=rt.setup_FeatureSelection(k=rt.tune_over(1, 2)),
        threshold=0.4,
        tuner_config=rt.setup_GridSearch(FOLDS, metric="auc"),
    ),
    "grouped_and_given": lambda: rt.train(
        patients().assign(ward=np.arange(40) // 2),
        groups="ward",
        preprocessor_config=rt.setup_SupervisedPreprocessor(
            center=True, scale_centers=dict(patients()[["age", "dose"]].mean())
        ),
        hyperparameters=rt.setup_GLM(),
        outer_resampling_config=FOLDS,
        verbosity=0,
    ),
    "calibrated_isotonic": lambda: trained(
        rt.setup_GLM(), calibration_config=rt.setup_Calibration("isotonic"), threshold=0.3
    ),
    "calibrated_after": lambda: rt.calibrate(
        trained(rt.setup_GLM(), dat_test=patients(n=9)),
        np.linspace(0, 1, 6),
        ["No", "No", "Yes", "No", "Yes", "Yes"],
        verbosity=0,
    ),
    "calibrated_resamples": lambda: rt.calibrate(
        trained(rt.setup_GLM(), outer_resampling_config=FOLDS), verbosity=0
    ),
    "raced_variants": lambda: trained(
        {"plain": rt.setup_GLM(), "balanced": rt.setup_GLM(ifw=True)},
        tuner_config=rt.setup_RaceSearch(FOLDS, one_se={".variant": "first"}),
    ),
    "optuna": lambda: trained(
        rt.setup_KNN(k=rt.tune_range(2, 9)), tuner_config=rt.setup_OptunaSearch(FOLDS, n_trials=2)
    ),
    "super_learner": lambda: trained(
        rt.setup_SuperLearner(base_learners=FEW, inner_resampling_config=FOLDS)
    ),
    "modality_stacking": lambda: trained(
        rt.setup_ModalityStacking(
            base_learners=rt.setup_GLM(),
            feature_groups={"a": ["age", "dose"], "b": "ward"},
            inner_resampling_config=FOLDS,
        ),
        "numbers",
        selection_config=rt.setup_FeatureSelection(k=2),
    ),
    "conditional": lambda: trained(
        rt.setup_ConditionalSuperLearner(
            base_learners=FEW, meta_learner=FEW[1], inner_resampling_config=FOLDS
        )
    ),
    "glmnet": lambda: trained(rt.setup_GLMNET(lambda_=0.05), "classes"),
    "gam": lambda: trained(rt.setup_GAM(k=3), "numbers", dat_test=patients("numbers", n=9)),
    "cart": lambda: trained(rt.setup_CART(maxdepth=2)),
    "boosted": lambda: trained(rt.setup_BoostedTrees(force_nrounds=2), "classes"),
    "knn": lambda: trained(rt.setup_KNN()),
    "knn_weighted": lambda: trained(rt.setup_KNN(), weights=np.resize([1, 2, 7], 40)),
    "ranger": lambda: trained(rt.setup_Ranger(num_trees=2, max_depth=2)),
    "ranger_classes": lambda: trained(rt.setup_Ranger(num_trees=2), "classes"),
    "ranger_quantiles": lambda: trained(rt.setup_Ranger(num_trees=2, quantreg=True), "numbers"),
    "lightgbm": lambda: trained(rt.setup_LightGBM(force_nrounds=2, min_data_in_leaf=5)),
    "lightcart": lambda: trained(rt.setup_LightCART(min_data_in_leaf=9)),
    "lightcart_scaled": lambda: trained(
        rt.setup_LightCART(min_data_in_leaf=9),
        preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True),
    ),
    "lightrulefit": lambda: trained(
        rt.setup_LightRuleFit(nrounds=2, min_data_in_leaf=5, lambda_glmnet=0.05)
    ),
    "lightrf": lambda: trained(rt.setup_LightRF(nrounds=2, min_data_in_leaf=9), "numbers"),
    "linear_svm": lambda: trained(rt.setup_LinearSVM()),
    "radial_svm": lambda: trained(rt.setup_RadialSVM(), "numbers"),
    "sklearn": lambda: trained(rt.setup_Sklearn(Ridge()), "numbers"),
    "preprocessor": lambda: preprocessed(
        remove_cases_thres=0.9,
        add_date_features=True,
        add_holidays=True,
        character2factor=True,
        logical2numeric=True,
        missingness=True,
        impute=True,
        impute_type="meanMode",
        scale=True,
        scale_centers={"age": 50},
        factor2integer=True,
    ),
    "preprocessor_bins": lambda: preprocessed(numeric_cut_n=2, one_hot=True, exclude="y"),
    "preprocessor_levels": lambda: preprocessed(
        numeric2factor=True, numeric2factor_levels=[0, 1, 2, 3], factorNA2missing=True
    ),
    "imputer_linear": lambda: preprocessed(impute=True, impute_type="micePMM"),
    "imputer_forest": lambda: rt.preprocess(
        patients(gaps=True)[["age", "dose"]],
        rt.setup_Preprocessor(impute=True, impute_missRanger_params={"num.trees": 1, "maxiter": 1}),
        verbosity=0,
    ),
    "treatments": lambda: rt.treat(
        patients(gaps=True),
        rt.setup_Treatments(codes=["clean", "is_bad", "level", "impact", "hash"], n_buckets=2),
        verbosity=0,
    ),
    "vtreat_plan": lambda: vtreat.designTreatmentsN(
        patients("numbers", gaps=True), FEATURES, "y", verbose=False
    ),
    "vtreat_curves": lambda: vtreat.designTreatmentsN(
        patients("numbers", gaps=True),
        FEATURES,
        "y",
        customCoders={"n.w.num": vtreat.square_window},
    ),
    "vtreat_missingness": lambda: vtreat.design_missingness_treatment(
        patients(gaps=True), varlist=FEATURES
    ),
    "vtreat_step": lambda: vtreat.NumericOutcomeTreatment(
        var_list=FEATURES, outcome_name="y", params={"scale": True}
    ).fit(patients("numbers", gaps=True)),
    "vtreat_experiment": lambda: vtreat.mkCrossFrameCExperiment(
        patients(gaps=True), FEATURES, "y", "Yes", verbose=False
    ),
    "ica": lambda: rt.decomp(
        patients("numbers").drop(columns="ward"), config=rt.setup_ICA(k=2), verbosity=0
    ),
    "kmeans": lambda: clustered(rt.setup_KMeans()),
    "hardcl": lambda: clustered(rt.setup_HardCL()),
    "neural_gas": lambda: clustered(rt.setup_NeuralGas()),
    "cmeans": lambda: clustered(rt.setup_CMeans(weights=np.arange(40))),
    "dbscan": lambda: clustered(rt.setup_DBSCAN(eps=1.2)),
    "nmf": lambda: rt.decomp(patients()[["age", "dose"]].abs(), "NMF", verbosity=0),
    "isomap": lambda: rt.decomp(patients()[["age", "dose"]], "Isomap", verbosity=0),
    "tsne": lambda: rt.decomp(
        patients()[["age", "dose"]], config=rt.setup_tSNE(perplexity=5, max_iter=251), verbosity=0
    ),
    "bootstrap": lambda: resampled(rt.setup_Bootstrap(n_resamples=2, seed=1)),
    "strat_boot": lambda: resampled(rt.setup_StratBoot(n_resamples=2, seed=1)),
    "custom": lambda: resampled(rt.setup_Custom({"early": [0, 1, 2]})),
    "config_auto": lambda: run_config(
        outer_resampling_config=rt.setup_LOOCV(), execution_config=rt.setup_AutoExecution(seed=1)
    ),
    "cox": lambda: followed(rt.setup_Cox(strata="ward"), horizon=9, outer_resampling_config=FOLDS),
    "cox_penalized": lambda: followed(rt.setup_GLMNET(lambda_=0.01)),
    "ranger_survival": lambda: followed(rt.setup_Ranger(num_trees=2), horizon=9),
    "counts": lambda: trained(
        rt.setup_GLMNET(family="poisson", lambda_=rt.tune_over(0.1, 1)), "counts", exposure="age"
    ),
    "split_conformal": lambda: rt.setup_SplitConformal(seed=1),
    "cv_plus": lambda: rt.setup_CVPlus(seed=1),
    "cqr": rt.setup_CQR,
    "shap": lambda: rt.setup_SHAP(seed=1),
    "config_future": lambda: run_config(execution_config=rt.setup_FutureExecution(seed=1)),
    "config_dask": lambda: run_config(execution_config=rt.setup_DaskExecution(seed=1)),
    "metrics_classes": lambda: trained(rt.setup_GLM(), outer_resampling_config=FOLDS).metrics_test,
    "metrics_numbers": lambda: (
        trained(rt.setup_GLM(), "numbers", outer_resampling_config=FOLDS).metrics_test
    ),
}


def quietly(call, *args):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rt.PyrtemisWarning)
        return call(*args)


def output(obj):
    """What an object makes of some new rows, as a table."""
    new = records().iloc[:5].assign(dose=[0.1, 0.6, 1.1, 1.6, 2.1], y=0.5).fillna({"age": 55})
    if isinstance(obj, rt.Preprocessor):
        return rt.apply_preprocessor(obj, records().iloc[:5], verbosity=0)
    if isinstance(obj, Supervised | SupervisedRes):
        return pd.DataFrame(rt.predict(obj, new.fillna({"ward": "icu"})))
    if isinstance(obj, rt.Decomposition) and not obj.config.traits.can_apply:
        return obj.transformed
    if isinstance(obj, rt.Decomposition):
        return rt.apply_decomp(obj, new, verbosity=0)
    if isinstance(obj, rt.Clustering):
        return rt.apply_clustering(obj, new).to_frame()
    if isinstance(obj, rt.Resampler):
        return pd.DataFrame(dict(obj.resamples.items()))
    if hasattr(obj, "mean_metrics"):
        return obj.mean_metrics.to_frame()
    if hasattr(obj, "guarantee") or hasattr(obj, "n_coalitions"):
        return pd.DataFrame([obj.options()])
    if hasattr(obj, "options"):
        return pd.DataFrame({"seed": [obj.execution_config.seed]})
    if hasattr(obj, "treated"):
        return rt.apply_treatments(obj, new[FEATURES], verbosity=0)
    return vtreat.prepare(
        obj.treatments if isinstance(obj, vtreat.Experiment) else obj, new[FEATURES]
    )


def as_lists(frame):
    """A table as JSON values: numbers as they are, and anything else as text."""
    return {
        str(name): [None if pd.isna(v) else v if isinstance(v, float) else str(v) for v in column]
        for name, column in frame.astype(object).items()
    }
