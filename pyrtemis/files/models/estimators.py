"""scikit-learn's objects as bytes, through skops, which builds only the types that it is told."""

import warnings
from typing import Any

from pyrtemis.core.errors import ConfigTypeError, FileError, needs_extra, quoted
from pyrtemis.core.notices import PyrtemisWarning, warn

_TRUSTED = {
    "functools": "partial",
    "numpy": "dtype mean",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline _BSpline",
    "sklearn._loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.cluster._bisect_k_means": "_BisectingTree",
    "sklearn.cluster._kmeans": "_kmeans_single_lloyd",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct ExpSineSquared Exponentiation "
    "Matern Product RationalQuadratic RBF Sum WhiteKernel",
    "sklearn.impute._iterative": "IterativeImputer _ImputerTriplet",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score "
    "brier_score_loss f1_score log_loss matthews_corrcoef precision_score recall_score",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 "
    "ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score "
    "median_absolute_error root_mean_squared_error",
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut "
    "LeaveOneOut PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit "
    "StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit "
    "_CVIterableWrapper",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}
"""By module, the parts of estimators. skops itself trusts the estimators, and numpy's arrays.

scipy's distributions must stay out: restoring one runs a text that it holds as code.
"""
TRUSTED = [f"{module}.{name}" for module, names in _TRUSTED.items() for name in names.split()]


def _skops() -> Any:
    with needs_extra("sklearn", "Saving or loading the estimator of setup_Sklearn()"):
        import skops.io
    return skops.io


def sklearn_version() -> str:
    import sklearn

    return str(sklearn.__version__)


def dump_estimators(estimators: list[Any]) -> bytes:
    """An estimator may hold anything, so it is checked that it will load again."""
    skops = _skops()
    try:
        content: bytes = skops.dumps(estimators)
        asked = skops.get_untrusted_types(data=content)
    except Exception as error:  # An estimator's own code runs here.
        raise _unsaveable(f"skops cannot take it apart ({error})") from error
    if foreign := sorted(set(asked).difference(TRUSTED)):
        raise _unsaveable(f"it holds {quoted(foreign)}, which load() does not trust")
    return content


def _unsaveable(cause: str) -> ConfigTypeError:
    return ConfigTypeError(
        f"The estimator of setup_Sklearn() cannot be saved: {cause}. Build it of scikit-learn's "
        "own estimators or, for files that only you will open, use joblib.dump()."
    )


def load_estimators(content: bytes, saved_under: str) -> list[Any]:
    """`saved_under` is the version of scikit-learn that the file names."""
    skops = _skops()
    from sklearn.exceptions import InconsistentVersionWarning

    installed = sklearn_version()
    try:
        # One warning below stands for scikit-learn's own, of which there is one per estimator.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            estimators = list(skops.loads(content, trusted=TRUSTED))
    except Exception as error:
        if saved_under == installed:
            raise
        raise FileError(
            f"it was saved under scikit-learn {saved_under}, and {installed} cannot rebuild its "
            f"estimators ({error!r:.200}). Install that version, or train the model again."
        ) from error
    if saved_under != installed:
        warn(
            PyrtemisWarning,
            f"The file was saved under scikit-learn {saved_under}, and {installed} may predict "
            "otherwise. Check it on rows whose predictions you know, or install that version.",
        )
    return estimators
