"""`train()`, the preprocessor, the treatments and the resamplers, as scikit-learn objects."""

import re
from collections.abc import Iterator
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from attrs import evolve, fields_dict

from pyrtemis.applying.models import each_prediction, new_table
from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.config import Config
from pyrtemis.core.errors import (
    ConfigError,
    ConfigTypeError,
    DataError,
    counted,
    needs_extra,
    quoted,
    suggestion,
)
from pyrtemis.core.notices import (
    LeakageWarning,
    gather_warnings,
    one_warning_per_cause,
    warn,
)
from pyrtemis.core.options import choice, instance
from pyrtemis.data.columns import NUMERIC, TIMES, Column, Field
from pyrtemis.data.dtypes import as_column, label_of
from pyrtemis.data.expectations import watching
from pyrtemis.data.frames import as_frame, positions_of, to_frame, to_table, to_table_like
from pyrtemis.data.table import Schema, Table
from pyrtemis.execution.configs import AutoExecutionConfig
from pyrtemis.learners.ranger import RangerHyperparameters
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases, as_groups, as_times
from pyrtemis.outcomes.classes import MulticlassOutcome
from pyrtemis.outcomes.reading import as_outcome
from pyrtemis.resampling.configs import CustomConfig, ResamplerConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits
from pyrtemis.steps.preprocessing.config import SupervisedPreprocessorConfig
from pyrtemis.steps.preprocessing.options import ColumnOptions
from pyrtemis.steps.treatments.config import TreatmentsConfig
from pyrtemis.steps.treatments.frames import checked_cases
from pyrtemis.steps.treatments.recipe import IMPACT_CODES
from pyrtemis.supervised import train
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.verbs import models_of

with needs_extra("sklearn", "pyrtemis.sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
    from sklearn.model_selection import BaseCrossValidator
    from sklearn.utils import assert_all_finite
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

__all__ = [
    "PreprocessorTransformer",
    "ResamplerCV",
    "RtemisClassifier",
    "RtemisRegressor",
    "TreatmentsTransformer",
]

_MOST_NUMBERED_CLASSES = 20
_TARGET_TYPE = choice("auto", "classes", "continuous")
_PREPROCESSOR = instance(ColumnOptions, "from setup_SupervisedPreprocessor()")
_TREATMENTS = instance(TreatmentsConfig, "from setup_Treatments()")
_RESAMPLER = instance(ResamplerConfig, "a resampling config, such as setup_KFold()")
_UNNAMED_COLUMN = re.compile(r"(?<![^_])x\d+(?![^_])")


def _per_row(name: str, values: Any, n_rows: int) -> Any:
    """One value for each row of X. scikit-learn matches them by position, whatever their index."""
    if isinstance(values, pd.DataFrame):
        values = values.squeeze(axis="columns")
    elif not isinstance(values, pd.Series | pd.Categorical):
        values = np.asarray(values, dtype=object if isinstance(values, list) else None)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_rows,):
        raise DataError(
            f"{name} has shape {values.shape}, but X has {counted(n_rows, 'row')}. "
            "Give one value per row."
        )
    return values.array if isinstance(values, pd.Series) else values


def _outcome(y: Any, n_rows: int, target_type: str) -> Outcome:
    """`y` as classes or numbers. In scikit-learn, classes most often come numbered."""
    column = as_outcome(as_column("y", _per_row("y", y, n_rows)))
    if _TARGET_TYPE("target_type", target_type) == "continuous" and column.kind not in NUMERIC:
        raise ConfigError('y holds classes, but target_type is "continuous". Leave it out.')
    if target_type == "auto" and column.kind in NUMERIC and not (column.values % 1).any():
        numbered = len(pd.unique(column.values)) <= _MOST_NUMBERED_CLASSES
        return as_outcome(column.as_factor()) if numbered else column
    return as_outcome(column.as_factor()) if target_type == "classes" else column


def _groups(groups: Any, n_rows: int) -> Ints:
    return as_groups(pd.DataFrame({"groups": _per_row("groups", groups, n_rows)}), "groups")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What transformers and models share: the way in for X, and access to a config's options."""

    _defaults: ClassVar[dict[str, Config]]
    """The configs that stand in for a parameter of None."""
    _least_rows = 1

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `CONFIG__NAME` sets one option of a config, as in a grid search."""
        nested: dict[str, dict[str, Any]] = {}
        for key in [key for key in params if key.partition("__")[0] in self._get_param_names()]:
            name, _, option = key.partition("__")
            if option:
                nested.setdefault(name, {})[option] = params.pop(key)
        super().set_params(**params)
        for name, options in nested.items():
            if not isinstance(config := self._config(name), Config):
                raise ConfigError(
                    f"{name} holds no config, so it has no option {quoted(options)}. "
                    "Give it the result of a setup function."
                )
            setattr(self, name, evolve(config, **options))
        return self

    def _config(self, name: str = "config") -> Any:
        return self._defaults.get(name) if (given := getattr(self, name)) is None else given

    def _frame(self, X: Any, *, fitting: bool) -> pd.DataFrame:
        """A table's columns are matched by name, and an array's by position."""
        if not fitting:
            check_is_fitted(self)
        numbered = isinstance(X, pd.DataFrame) and set(map(type, X.columns.tolist())) == {int}
        names_match = fitting or numbered or hasattr(self, "feature_names_in_")
        if not (hasattr(X, "columns") and names_match):
            rows = np.array(X, dtype=object) if isinstance(X, list) else X
            least = self._least_rows if fitting else 0
            checks = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": least}
            X = validate_data(self, rows, reset=fitting, **checks)
            names = [f"x{i}" for i in range(X.shape[1])] if fitting else self._names_in
            frame = pd.DataFrame(X, columns=names, copy=False)
        else:
            frame = as_frame(X.add_prefix("x") if numbered else X, "X")
        if fitting:
            if frame.empty:
                raise DataError(f"X has shape {frame.shape}. Fit on some rows and columns.")
            if hasattr(X, "columns"):
                validate_data(self, X if numbered else frame, skip_check_array=True)
            self._names_in: list[str] = frame.columns.tolist()
        return frame


class _Transformer(TransformerMixin, _Estimator):  # type: ignore[misc]
    """What both transformers share: the names of their output."""

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The output's column names. `input_features` name the columns of a fitted array."""
        check_is_fitted(self)
        names: Any = self._names_out
        if input_features is not None and list(input_features) != self._names_in:
            if len(input_features) != len(self._names_in):
                raise DataError(
                    "input_features should have length equal to the number of features, "
                    f"{len(self._names_in)}, not {len(input_features)}."
                )
            if hasattr(self, "feature_names_in_"):
                raise DataError("input_features is not equal to feature_names_in_. Leave it out.")
            given = dict(zip(self._names_in, map(str, input_features), strict=True))
            names = [
                _UNNAMED_COLUMN.sub(lambda m: given.get(m[0], m[0]), n, count=1) for n in names
            ]
        return np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_names_out")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _output(table: Table, index: "pd.Index[Any]") -> Any:
    """An array of doubles, unless there are columns that only a DataFrame can hold."""
    if len(table.codes) or any(field.kind in TIMES for field in table.schema):
        return to_frame(table, index)
    return table.numbers.T


class PreprocessorTransformer(_Transformer):
    """`preprocess()` as a transformer.

    `config` is from `setup_SupervisedPreprocessor()`, or from `setup_Preprocessor()` without the
    options that the other lacks. After fitting, `preprocessor_` is the `Preprocessor`.
    """

    _defaults: ClassVar[dict[str, Config]] = {"config": SupervisedPreprocessorConfig()}

    def __init__(self, config: ColumnOptions | None = None) -> None:
        self.config = config

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the steps from `X`. `y` is not used."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn the steps from `X`, and transform it. `y` is not used."""
        return _output(*self._learn(X))

    @one_warning_per_cause()
    def _learn(self, X: Any) -> tuple[Table, "pd.Index[Any]"]:
        config = _PREPROCESSOR("config", self._config())
        if not isinstance(config, SupervisedPreprocessorConfig):
            known, options = fields_dict(SupervisedPreprocessorConfig), config.options().items()
            # An option that drops rows is refused here, unless it is switched off.
            config = SupervisedPreprocessorConfig(**{k: v for k, v in options if k in known or v})
        frame = self._frame(X, fitting=True)
        x = to_table(frame)
        self.preprocessor_, result = config.learn(Cases(x), Context())
        excluded = [x.schema[name] for name in self.preprocessor_.excluded]
        self._needed = Schema((*self.preprocessor_.schema, *excluded))
        self._names_out = result.names
        return result, frame.index

    def transform(self, X: Any) -> Any:
        """Transform rows with what was learned."""
        frame = self._frame(X, fitting=False)
        with one_warning_per_cause():
            result = self.preprocessor_.apply(to_table_like(frame, self._needed, "X"))
        return _output(result, frame.index)


class TreatmentsTransformer(_Transformer):
    """`treat()` as a transformer. `fit_transform` cross-fits, so it is not `fit` then `transform`.

    - `config`: from `setup_Treatments()`.
    - `target_type`: whether a numeric `y` holds `"classes"` or is `"continuous"`. With `"auto"`,
      up to 20 distinct whole numbers are classes.

    After fitting, `treatments_` is the plan, with its `score_frame`.
    """

    _defaults: ClassVar[dict[str, Config]] = {"config": TreatmentsConfig()}
    _least_rows = 2
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, config: TreatmentsConfig | None = None, *, target_type: str = "auto"):
        self.config = config
        self.target_type = target_type

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the treatments. The arguments are those of `fit_transform`."""
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Learn the treatments, and give each row of `X` the codes learned on the other folds.

        A weight counts as that many rows. Rows that share a value of `groups` stay in one fold.
        """
        config = _TREATMENTS("config", self._config())
        if tuned := config.candidates():
            raise ConfigError(
                f"Only train() reads tune_over(). Give {quoted(tuned)} one value, and put the "
                "candidates in the search's grid, as config__NAME."
            )
        frame = self._frame(X, fitting=True)
        n = len(frame)
        outcome = None if y is None else _outcome(y, n, self.target_type)
        weights = None if sample_weight is None else _per_row("sample_weight", sample_weight, n)
        cases = checked_cases(frame, self._names_in, outcome, weights)
        cases = evolve(cases, groups=None if groups is None else _groups(groups, n))
        with one_warning_per_cause():
            self.treatments_, result = config.learn(cases, Context())
        self._names_out = result.names
        return _output(result, frame.index)

    def transform(self, X: Any) -> Any:
        """Treat new rows with what was learned."""
        frame = self._frame(X, fitting=False)
        plan = self.treatments_
        inputs = plan.read(to_table_like(frame, plan.needed, "X"))
        if plan.was_designed_on(inputs) and any(v.code in IMPACT_CODES for v in plan.outputs):
            warn(
                LeakageWarning,
                "transform() was given the rows that it was fitted on, so their codes hold their "
                "own outcomes. A model or a score from them is too good. Use fit_transform().",
            )
        return _output(plan.write(inputs, len(frame)), frame.index)


_TRAIN_DEFAULTS: dict[str, Any] = {
    name: 0 if name == "verbosity" else None
    for name in fields_dict(SuperConfig)
    if not name.endswith("_path")
}


class _Trained(_Estimator):
    """What the classifier and the regressor share. Its parameters are the options of `train()`."""

    _defaults: ClassVar[dict[str, Config]] = {
        "hyperparameters": RangerHyperparameters(),
        "execution_config": AutoExecutionConfig(seed=1),
    }
    _least_rows = 2
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - _TRAIN_DEFAULTS.keys():
            hint = suggestion(name, _TRAIN_DEFAULTS)
            raise ConfigTypeError(f"{type(self).__name__}() has no argument {name!r}. {hint}")
        for name, value in (_TRAIN_DEFAULTS | options).items():
            setattr(self, name, value)

    # scikit-learn reads an estimator's parameters from this signature.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(k, Parameter.KEYWORD_ONLY, default=v) for k, v in _TRAIN_DEFAULTS.items()]
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Call `train()`. `sample_weight` and `groups` have a value for each row of `X`."""
        if y is None:
            raise DataError("fit() requires y to be passed, but the target y is None.")
        if self.followup is not None:
            raise ConfigError(
                "scikit-learn's scores take no account of censoring, so an estimator cannot have "
                "followup. Use train(followup=...), with outer_resampling_config to test it."
            )
        frame, options = self._frame(X, fitting=True), {k: self._config(k) for k in _TRAIN_DEFAULTS}
        added, n = {}, len(frame)
        for name, values in ("weights", sample_weight), ("groups", groups):
            if values is not None:
                if options[name] is not None:
                    raise ConfigError(
                        f"fit() was given {name}, and so was the estimator. Keep one."
                    )
                options[name] = _unused(name, frame)
                column = pd.Series(_per_row(name, values, n), frame.index)
                added[options[name]] = column.infer_objects()
        name = _unused(y.name if isinstance(getattr(y, "name", None), str) else "y", frame)
        added[name] = self._outcome(_per_row("y", column_or_1d(y, warn=True), n))
        self.model_ = train(frame.assign(**added), **options)
        return self

    def _outcome(self, y: Array) -> Any:
        raise NotImplementedError

    def _predict(self, X: Any) -> Prediction:
        """scikit-learn has no place for a row without a prediction, so that is an error."""
        frame = self._frame(X, fitting=False)
        models = models_of(self.model_, "predict", with_rows=False)
        x, _ = new_table(models, frame)
        with gather_warnings() as notices, watching(self.model_.expected, x):
            prediction = Prediction.mean(each_prediction(models, x))
        if n_unscored := int((~prediction.is_scored).sum()):
            raise DataError(
                f"No prediction for {counted(n_unscored, 'row')} of X, which has NaN or infinite "
                f"values in {quoted(x.unusable(missing=True))}. To score such rows, fit with "
                "treatment_config=setup_Treatments()."
            )
        notices.relay()
        return prediction

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        learner, preprocessor = self._config("hyperparameters"), self._config("preprocessor_config")
        fills = self._config("treatment_config") is not None or getattr(
            preprocessor, "impute", False
        )
        tags.input_tags.allow_nan = fills or getattr(learner, "takes_missing", False)
        tags.input_tags.string = True
        return tags


def _unused(name: str, frame: pd.DataFrame) -> str:
    return _unused(f"{name}_", frame) if name in frame else name


class RtemisRegressor(RegressorMixin, _Trained):  # type: ignore[misc]
    """A whole call of `train()` as a regressor. It takes the options of `train()`, by name.

    After fitting, `model_` is what `train()` returned.
    """

    def _outcome(self, y: Array) -> Floats:
        try:
            return y.astype(np.float64)
        except (TypeError, ValueError):
            raise DataError("y must hold numbers. For classes, use RtemisClassifier.") from None

    def predict(self, X: Any) -> Floats:
        """A number for each row."""
        return self._predict(X).values


class RtemisClassifier(ClassifierMixin, _Trained):  # type: ignore[misc]
    """A whole call of `train()` as a classifier. It takes the options of `train()`, by name.

    After fitting, `model_` is what `train()` returned, and `classes_` are the sorted classes. Of
    two, the second is positive unless `positive_class` names the other.
    """

    def _outcome(self, y: Array) -> "pd.Categorical[Any]":
        if n_missing := int(pd.isna(y).sum()):
            raise DataError(f"y is NaN in {counted(n_missing, 'row')}. Drop those rows first.")
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise DataError(f"y has one class, {y[0]}, so there is nothing to learn.")
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise DataError(
                "Only binary classification is supported by this learner, but y has "
                f"{len(self.classes_)} classes. Use another, such as setup_GLMNET()."
            )
        return pd.Categorical.from_codes(codes, pd.Index(self._labels()))

    def _labels(self) -> list[str]:
        return list(map(label_of, self.classes_.tolist()))

    def _order(self) -> Ints:
        """For each of the model's classes, its position in `classes_`."""
        return pd.Index(self._labels()).get_indexer(pd.Index(self.model_.outcome.levels))

    def predict(self, X: Any) -> Array:
        """Each row's class, as `predict_labels()` gives it."""
        codes = self._predict(X).labels()
        return self.classes_[self._order()[codes]]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        p = self._predict(X).values
        return (p if p.ndim == 2 else np.column_stack([1 - p, p]))[:, self._order().argsort()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        outcomes = getattr(self._config("hyperparameters"), "outcomes", MulticlassOutcome)
        tags.classifier_tags.multi_class = issubclass(MulticlassOutcome, outcomes)
        return tags


class ResamplerCV(BaseCrossValidator):  # type: ignore[misc]
    """A resampler as scikit-learn's `cv=`. With a seed, its splits are those of R's rtemis.

    - `config`: `setup_KFold()`, or another resampler's config.
    - `target_type`: as in `TreatmentsTransformer`. Classes are strata; numbers are binned.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, config: ResamplerConfig, *, target_type: str = "auto") -> None:
        self.config = _RESAMPLER("config", config)
        self.target_type = _TARGET_TYPE("target_type", target_type)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Each resample's training and test positions, stratified by `y`, with `groups` whole.

        The config's `stratify_var` and `id_strat` name columns of `X` to use instead, and its
        `order_by` the column of times.
        """
        yield from (self._resample(X, y, groups))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of resamples. Only leave-one-out needs the arguments."""
        if isinstance(self.config, CustomConfig):
            return len(self.config.resamples)
        n_resamples: int | None = getattr(self.config, "n_resamples", None)
        return (n_resamples or 0) * self.config.repeats or len(self._resample(X, y, groups))

    def _resample(self, X: Any, y: Any, groups: Any) -> Splits:
        if X is None:
            raise DataError("X is None, so there are no rows to split. Pass the features.")
        config: ResamplerConfig = self.config
        n = X.shape[0] if hasattr(X, "shape") else len(X)
        if config.id_column and (groups is None or config.id_column in getattr(X, "columns", ())):
            groups = _named_column(X, config.id_column)
        if config.strata_column not in (None, getattr(y, "name", None)):
            strata = as_column("strata", _named_column(X, str(config.strata_column)))
        elif y is None:
            strata = Column(Field("y"), np.zeros(n))
        else:
            strata = _outcome(y, n, self.target_type)
        times = None
        if name := config.time_column:
            times = as_times(_named_column(X, name).to_frame(), name)
        return config.draw(strata, None if groups is None else _groups(groups, n), times=times)


def _named_column(X: Any, name: str) -> "pd.Series[Any]":
    frame = as_frame(X, f"X, whose column {name!r} the config names,")
    positions_of(frame, [name], "X")
    return frame[name]
