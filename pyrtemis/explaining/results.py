"""What `explain()` gives, and its tables."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.applying.models import new_table
from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import ConfigError, DataError, counted, quoted, suggestion
from pyrtemis.core.options import instance, integer, many, text
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import DISCRETE, LABELLED, NUMERIC, Column
from pyrtemis.data.digests import row_digests
from pyrtemis.data.table import Table
from pyrtemis.explaining.config import SHAPConfig
from pyrtemis.learners.attribution import Explanation
from pyrtemis.training.results import Supervised

_CALIBRATION = {
    "before": "They explain the prediction before calibration. For that of predict(), use "
    'setup_SHAP(estimator="kernel").',
    "after": "They explain the calibrated prediction.",
}


def fingerprint(x: Table) -> str:
    """Equal for the same rows in the same order, whatever their dtypes."""
    return sha256(row_digests(x).tobytes()).hexdigest()


@frozen(eq=False, kw_only=True)
class SHAP(Explanation):
    """Shapley values. In each row, `baseline` and the contributions add up to `predicted`.

    - `phi`: a DataFrame of cases by features for each output: `outcome`, the positive class, or
      each of more classes. `phi_encoded` has the learner's own columns, where those differ.
    - `baseline`, `predicted`: a column for each output.
    - `scale`, `link`: what those are. The link is `identity` for the prediction itself.
    - `space`: `input` for the caller's columns, or `model` if some features are components.
    - `estimator`, `perturbation`, `exact`: the method, and whether it sampled no subsets.
    - `calibration`: for a calibrated model, whether the prediction is that `before` or `after` it.
    """

    type: ClassVar[str] = "SHAP"

    phi: NamedList[pd.DataFrame]
    phi_encoded: NamedList[pd.DataFrame] | None
    baseline: pd.DataFrame
    predicted: pd.DataFrame
    scale: str
    link: str
    space: str
    estimator: str
    perturbation: str
    exact: bool
    calibration: str | None
    config: SHAPConfig
    data_fingerprint: str
    background_fingerprint: str | None
    features: Table
    """The values that `phi` is about."""
    model: Supervised
    """The model, or the first resample's."""

    @property
    def algorithm(self) -> str:
        return self.model.algorithm

    @property
    def feature_names(self) -> list[str]:
        return list(self.features.names)

    @property
    def varimp(self) -> pd.DataFrame:
        """Each feature's mean absolute contribution, in a column for each output."""
        return self.mean_sizes(None)

    def mean_sizes(self, weights: Floats | None) -> pd.DataFrame:
        """`varimp`, with a weight for each case."""
        shares = self.predicted.notna().all(axis=1).to_numpy() * (1 if weights is None else weights)
        sums = {name: phi.abs().mul(shares, axis=0).sum() for name, phi in self.phi.items()}
        return pd.DataFrame(sums).div(float(shares.sum())).rename_axis("variable")

    def output(self, class_: object = None) -> str:
        """The name in `phi` of a class, which may be left out if there is only one."""
        names = self.phi.keys()
        if class_ is None and len(names) == 1:
            return names[0]
        name = str(class_).upper() if isinstance(class_, bool) else str(class_)
        if class_ is None or name not in names:
            raise ConfigError(f"class_ must be one of {quoted(names)}, not {class_!r}.")
        return name

    def column(self, name: str) -> Column:
        """The values of a feature that the caller names."""
        if text("feature", name) not in self.features:
            hint = suggestion(name, self.features.names)
            raise ConfigError(f"The explanation has no feature {name!r}. {hint}")
        return self.features[name]

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's plots. More than two classes add an axis."""
        import shap  # type: ignore[import-not-found,import-untyped,unused-ignore]

        values, baseline = np.dstack(self.phi.values()), self.baseline.to_numpy(copy=True)
        is_one = len(self.phi) == 1
        shown = [own.values if own.kind in NUMERIC else _texts(own) for own in self.features]
        return shap.Explanation(
            values[:, :, 0] if is_one else values,
            base_values=baseline[:, 0] if is_one else baseline,
            data=np.column_stack([as_numbers(column) for column in self.features]),
            display_data=np.array(shown, dtype=object).T,
            feature_names=self.feature_names,
            output_names=None if is_one else list(self.phi.keys()),
        )

    def __str__(self) -> str:
        sizes = [counted(len(self.predicted), "case"), counted(len(self.features.names), "feature")]
        sizes += [f"{len(self.phi)} classes"] * (len(self.phi) > 1)
        shape = " x ".join(sizes).replace(",", "")
        lines = ["<SHAP>", f"{self.estimator} contributions for {shape}, on the {self.scale} scale"]
        return "\n".join(lines + ([_CALIBRATION[self.calibration]] if self.calibration else []))


an_explanation = instance(SHAP, "the result of explain()")


def as_numbers(column: Column) -> Floats:
    """Its numbers, or the positions of its levels; NaN where it is missing."""
    own = column.as_factor() if column.kind in LABELLED else column
    return np.where(own.is_missing(), np.nan, own.values)


def _texts(column: Column) -> Array:
    """R's `as.character`."""
    factor = column.as_factor()
    return np.array([*factor.levels, None], dtype=object).take(factor.values)


def _check_rows(x: SHAP, newdata: Any) -> None:
    an_explanation("x", x)
    if newdata is None:
        return
    if fingerprint(new_table(NamedList(("",), (x.model,)), newdata)[0]) != x.data_fingerprint:
        raise DataError(
            "newdata does not hold the rows that were explained, in their order. Leave it out, "
            "or call explain() on these rows."
        )


def shap_case(
    x: SHAP, newdata: Any = None, case: int | str = 0, class_: object = None
) -> NamedList[Any]:
    """One case's `steps` from `baseline` to `predicted`, largest first, with `case` and `class`.

    - `x`: the result of `explain()`.
    - `newdata`: the rows that were explained. `x` has their values, so this is only checked.
    - `case`: a position, from 0, or a text label of the index.
    - `class_`: which of more than two classes.
    """
    _check_rows(x, newdata)
    name, index = x.output(class_), x.predicted.index
    if isinstance(case, str):
        if len(found := np.flatnonzero(index == case)) != 1:
            raise ConfigError(
                f"{counted(len(found), 'case')} have the label {case!r}. Give a position, from 0."
            )
        case = int(found[0])
    row: int = integer(0, len(index) - 1)("case", case)
    contributions = x.phi[name].to_numpy()[row]
    values = [_texts(column)[0] for column in x.features.take(np.array([row]))]
    steps = pd.DataFrame(
        {"feature": x.feature_names, "value": values, "contribution": contributions}
    ).take(np.argsort(-np.abs(contributions), kind="stable"))
    parts = {
        "steps": steps.reset_index(drop=True),
        "baseline": float(x.baseline[name].iloc[row]),
        "predicted": float(x.predicted[name].iloc[row]),
        "case": index[row],
        "class": name,
    }
    return NamedList.of(parts.items())


def shap_long(x: SHAP, newdata: Any = None, class_: object = None) -> pd.DataFrame:
    """A row for each feature and case, with its value and its contribution.

    The arguments are those of `shap_case()`.
    """
    _check_rows(x, newdata)
    phi = x.phi[x.output(class_)]
    blank = np.full(len(phi), np.nan)
    numbers = [own.values if own.kind in NUMERIC else blank for own in x.features]
    columns = {
        "case": phi.index.to_flat_index().take(np.tile(np.arange(len(phi)), phi.shape[1])),
        "feature": phi.columns.repeat(len(phi)),
        "value": np.concatenate([_texts(column) for column in x.features]),
        "numeric_value": np.concatenate(numbers),
        "contribution": phi.to_numpy().ravel(order="F"),
    }
    return pd.DataFrame(columns)


def shap_by_level(
    x: SHAP, newdata: Any = None, features: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """The number, mean, SD and mean size of the contributions at each level, for each class.

    `features` are by default all that are not numbers or dates. The other arguments are those of
    `shap_case()`. Cases that lack the feature, or got no prediction, are left out.
    """
    _check_rows(x, newdata)
    columns = x.features.of_kind(DISCRETE)
    if features is not None:
        columns = [x.column(name) for name in many(text)("features", features)]
    if not columns:
        raise DataError("The explanation has no categorical feature. Name some in features=.")
    parts = {}
    for name, phi in x.phi.items():
        for factor in (column.as_factor() for column in columns):
            levels = pd.Categorical.from_codes(factor.values, pd.Index(factor.levels))
            own = pd.DataFrame({"level": levels, "phi": phi[factor.name].to_numpy()})
            groups = own.assign(size=own["phi"].abs()).groupby("level", observed=True)
            parts[name, factor.name] = groups.agg(
                n=("phi", "count"),
                mean=("phi", "mean"),
                sd=("phi", "std"),
                mean_abs=("size", "mean"),
            )
    return pd.concat(parts, names=["class", "feature"]).reset_index().astype({"level": str})
