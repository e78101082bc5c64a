"""Seeds, threads, groups, order and weights, handed to the parts of a scikit-learn estimator."""

from collections.abc import Iterator
from functools import partial
from inspect import isfunction, signature
from typing import Any

from attrs import evolve

from pyrtemis.core.errors import ConfigError
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

_DEFAULT_FOLDS = 5
_AUTO_STOPS_PAST = 10_000
_OWN_RULES = {"FixedThresholdClassifier", "TunedThresholdClassifierCV", "SVC", "NuSVC"}
_ROW_ATTRIBUTES = {
    *("_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_"),
    *("oob_prediction_", "oob_decision_function_", "labels_", "component_indices_"),
}
_PASS_ON_ALL_ROWS = {
    *("Pipeline", "FeatureUnion", "ColumnTransformer", "SelectFromModel", "RFE"),
    *("VotingClassifier", "VotingRegressor", "TransformedTargetRegressor"),
    *("FixedThresholdClassifier", "OneVsRestClassifier"),
}
"""Folds are lists of rows, so they can be given only to a part that sees every row."""


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that ends a pipeline, with the prefix of its arguments."""
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def name_of(estimator: Any) -> str:
    return type(_last_step(estimator)[1]).__name__


def prepare(estimator: Any, cases: Cases, context: Context) -> None:
    """Seed a copy, let it start no more than `n_threads` jobs, and keep its groups and order."""
    given, n_threads = estimator.get_params(), context.n_threads
    changes: dict[str, Any] = {}
    for name in sorted(given, key=lambda name: name.count("__")):
        argument, value = name.rpartition("__")[2], given[name]
        if cases.times is not None and _splits_unseen(name, estimator, given, cases.n_rows):
            owner = type(given.get(name.rpartition("__")[0], estimator)).__name__
            raise ConfigError(
                f"With {name}={value!r}, {owner} splits its rows in a way that cannot keep the "
                f"order of {cases.times.name!r}. Turn that off, or use pyrtemis's own tuning, "
                "calibration or stacking."
            )
        if argument == "random_state" and value is None:
            changes[name] = context.seed_for(name)
        elif argument == "n_jobs" and value is not None:
            # Nested jobs multiply, so the outermost gets all the threads.
            changes[name] = min(value, n_threads) if value > 0 else n_threads
            n_threads = 1
        elif isfunction(value) and "random_state" in signature(value).parameters:
            changes[name] = partial(value, random_state=context.seed_for(name))
        elif argument in ("param_grid", "param_distributions"):
            for candidate in _candidates(value):
                prepare(candidate, Cases(cases.x), evolve(context, n_threads=n_threads))
        elif argument == "cv":
            if getattr(value, "random_state", 0) is None and getattr(value, "shuffle", True):
                value.random_state = context.seed_for(name)
            if cases.times is not None and not isinstance(value, str):
                n_folds = value if isinstance(value, int) else getattr(value, "n_splits", None)
                changes[name] = list(map(tuple, context.folds(cases, n_folds or _DEFAULT_FOLDS)))
            elif cases.groups is not None and _sees_all_rows(name, estimator, given):
                changes[name] = _by_group(value, cases, context)
    estimator.set_params(**changes)


def has_own_rule(estimator: Any) -> bool:
    """Whether a fitted classifier's labels may be other than its likeliest classes."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    parts = (type(part) for part in (estimator, *estimator.get_params().values()))
    return any(
        kind.__name__ in _OWN_RULES or not kind.__module__.startswith("sklearn.")
        for kind in parts
        if hasattr(kind, "predict")
    )


def keeps_rows(part: Any) -> bool:
    """Whether a fitted estimator, or one within it, keeps training rows or their scores."""
    if isinstance(part, dict | list | tuple):
        return any(map(keeps_rows, part.values() if isinstance(part, dict) else part))
    own = (
        vars(part)
        if type(part).__module__.startswith("sklearn.") and hasattr(part, "__dict__")
        else {}
    )
    return not _ROW_ATTRIBUTES.isdisjoint(own) or any(map(keeps_rows, own.values()))


def _candidates(grid: Any) -> Iterator[Any]:
    """The estimators among the values that a search tries."""
    if isinstance(grid, dict | list | tuple):
        for item in grid.values() if isinstance(grid, dict) else grid:
            yield from _candidates(item)
    elif hasattr(grid, "get_params"):
        yield grid


def _sees_all_rows(argument: str, estimator: Any, given: dict[str, Any]) -> bool:
    path = argument.split("__")[:-1]
    owners = (given["__".join(path[:depth])] if depth else estimator for depth in range(len(path)))
    return all(
        type(owner).__name__ in _PASS_ON_ALL_ROWS or part == "final_estimator"
        for owner, part in zip(owners, path, strict=True)
    )


def _splits_unseen(name: str, estimator: Any, given: dict[str, Any], n_rows: int) -> bool:
    """Whether an argument makes a part split its rows by itself, or into folds that test all."""
    path, _, argument = name.rpartition("__")
    owner, value = given[path] if path else estimator, given[name]
    if argument == "cv":
        tests_all = type(owner).__name__.startswith(("Stacking", "TargetEncoder"))
        return tests_all or not _sees_all_rows(name, estimator, given)
    if argument == "ensemble":
        return value is False and hasattr(owner, "cv")
    if argument == "early_stopping":
        return n_rows > _AUTO_STOPS_PAST if value == "auto" else bool(value)
    if argument == "n_iter_no_change":
        return value is not None and not hasattr(owner, "early_stopping")
    return argument == "probability" and value is True


def _by_group(cv: Any, cases: Cases, context: Context) -> Any:
    """Splits like those of `cv`, but of whole groups. An order in time, or given rows, stay."""
    from sklearn import model_selection as ms

    if isinstance(cv, ms.KFold | ms.StratifiedKFold):
        cv = cv.n_splits
    if isinstance(cv, int | None):
        return ms.PredefinedSplit(context.folds(cases, cv or _DEFAULT_FOLDS).of_row)
    if isinstance(cv, ms.RepeatedKFold | ms.RepeatedStratifiedKFold):
        n_folds = cv.get_n_splits() // cv.n_repeats
        repeats = (context.folds(cases, n_folds, f"repeat {i}") for i in range(cv.n_repeats))
        return [tuple(split) for folds in repeats for split in folds]
    if isinstance(cv, ms.LeaveOneOut):
        cv = ms.LeaveOneGroupOut()
    elif isinstance(cv, ms.ShuffleSplit | ms.StratifiedShuffleSplit):
        sizes = {"test_size": cv.test_size, "train_size": cv.train_size}
        cv = ms.GroupShuffleSplit(cv.n_splits, **sizes, random_state=cv.random_state)
    if "Group" in type(cv).__name__:
        return list(cv.split(cases.groups, cases.outcome.values, cases.groups))
    return cv


def weight_argument(estimator: Any) -> str:
    """The argument of `fit` by which case weights reach whatever predicts."""
    from sklearn.utils.validation import has_fit_parameter

    prefix, last = _last_step(estimator)
    if hasattr(last, "named_estimators"):
        members = [member for _, member in last.estimators] + [
            getattr(last, "final_estimator", None)
        ]
        for member in members:
            if member not in (None, "drop") and weight_argument(member) != "sample_weight":
                raise ConfigError(
                    f"{name_of(last)} cannot pass case weights into a pipeline. Put the "
                    "pipeline's steps before it, or leave out weights and ifw."
                )
        return prefix + "sample_weight"
    if has_fit_parameter(last, "sample_weight"):
        return prefix + "sample_weight"
    # A search, RFE and a transformer of the outcome hand their arguments on.
    if hasattr(last, "error_score") or type(last).__name__ == "RFE":
        return prefix + weight_argument(last.estimator)
    if getattr(last, "regressor", None) is not None:
        return prefix + weight_argument(last.regressor)
    raise ConfigError(
        f"{name_of(last)} takes no case weights. Leave out weights and ifw, or use another "
        "estimator."
    )
