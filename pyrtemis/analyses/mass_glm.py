"""`massGLM`: one GLM for each of many outcomes, all on the same predictors."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.analyses.many_fits import LinearFits, LogisticFits, ManyFits, Orthobasis
from pyrtemis.core.arrays import Array, Bools, Floats
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, SizeError, counted, quoted
from pyrtemis.core.notices import (
    DataWarning,
    FitWarning,
    SeparationWarning,
    one_warning_per_cause,
    say,
    warn,
)
from pyrtemis.core.options import flag, integer, optional
from pyrtemis.core.records import Record
from pyrtemis.data.columns import DISCRETE, NUMERIC, Column
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.frames import as_frame, to_table
from pyrtemis.data.limits import check_magnitudes, widest_feature
from pyrtemis.data.table import Table
from pyrtemis.execution.blas import one_blas_thread
from pyrtemis.linear.design import Design
from pyrtemis.linear.logistic import MAX_ITERATIONS

MAX_TERMS = 500
"""An outcome that is binary, or has gaps, takes time that grows with the cube of this."""
STATISTICS = "Coefficient", "SE", "t_value", "p_value"


@frozen(eq=False)
class MassGLM(Record):
    """The result of `massGLM()`.

    - `summary`: a row for each outcome, named in `Variable`. Each coefficient but the intercept
      has a `Coefficient_`, `SE_`, `t_value_` (z, if binomial) and `p_value_`, which is unadjusted.
    - `ynames`, `xnames`, `coefnames`: the outcomes, the predictors and their coefficients.
    - `family`: "gaussian" or "binomial".
    - `scale_y`, `center_y`: as they were applied.
    - `separated`: the outcomes whose classes the predictors separate.
    """

    summary: pd.DataFrame
    ynames: list[str]
    xnames: list[str]
    coefnames: list[str]
    family: str
    scale_y: bool
    center_y: bool
    separated: list[str]

    def __str__(self) -> str:
        fits = _fits_text(len(self.ynames), self.family, len(self.xnames))
        return f"<MassGLM>\n{fits}.\nAvailable coefficients: {', '.join(self.coefnames)}"


def _fits_text(n_outcomes: int, family: str, n_predictors: int) -> str:
    return f"{n_outcomes} GLMs of family {family} with {counted(n_predictors, 'predictor')} each"


@one_warning_per_cause()
def massGLM(
    x: Any, y: Any, scale_y: bool | None = None, center_y: bool | None = None, verbosity: int = 1
) -> MassGLM:
    """Fit one GLM to each column of `y`, on all the columns of `x`.

    Each fit leaves out the rows in which its own outcome, or any predictor, is missing. What those
    rows cannot estimate is NaN.

    - `x`: a table of predictors; usually a few.
    - `y`: a table of outcomes, with the same rows; often thousands. All hold numbers, for linear
      models, or all hold two classes, of which the second is positive, for logistic ones.
    - `scale_y`: divide each numeric outcome by its standard deviation. By default, True.
    - `center_y`: follows `scale_y`. If False, the divisor is the root mean square, as in R.
    - `verbosity`: 0 for silence.
    """
    scale, center = optional(flag)("scale_y", scale_y), optional(flag)("center_y", center_y)
    predictors, outcomes = _frames(x, y)
    ynames, table = outcomes.columns.tolist(), to_table(predictors)
    kind, values = _outcome_values(outcomes)
    is_numeric = kind is LinearFits
    if not is_numeric and (scale or center):
        raise ConfigError("y holds classes, which have no scale. Leave out scale_y and center_y.")
    scale = is_numeric if scale is None else scale
    center = scale if center is None else center
    described = _fits_text(len(ynames), kind.family, len(table.names))
    say(integer()("verbosity", verbosity), f"Fitting {described}...")
    rows = _usable_rows(table, kind, values)
    with one_blas_thread(), np.errstate(all="ignore"):
        design, coefnames = _design(table.take(np.flatnonzero(rows)))
        fits = whole = kind(design, values if rows.all() else values[:, rows])
        fits.run()
        if is_numeric and not rows.all():
            # As in R, an outcome is scaled by all its values, also in rows that no fit uses.
            (whole := LinearFits(np.ones((1, len(rows))), values)).run()
        divisors = _divisors(whole, ynames, scale, center) if isinstance(whole, LinearFits) else 1
        summary = _summary(fits, divisors, coefnames)
    summary.insert(0, "Variable", outcomes.columns)
    _warn_of_doubts(fits, ynames)
    separated = list(compress(ynames, fits.separated.tolist()))
    return MassGLM(
        summary, ynames, [*table.names], coefnames, kind.family, scale, center, separated
    )


def _frames(x: Any, y: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    predictors, outcomes = as_frame(x), as_frame(y, "y")
    if predictors.empty or outcomes.empty:
        raise DataError(f"{'x' if predictors.empty else 'y'} is empty. Give it rows and columns.")
    if len(predictors) != len(outcomes):
        raise DataError(
            f"x has {counted(len(predictors), 'row')} and y has {len(outcomes):,}. "
            "Give both a row for each case; if y has a row for each outcome, pass y.T."
        )
    are_indexed = isinstance(x, pd.DataFrame) and isinstance(y, pd.DataFrame)
    if are_indexed and not predictors.index.equals(outcomes.index):
        raise DataError(
            "x and y have different indexes, so their rows may be different cases. Align them "
            "with y.loc[x.index], or match by position with y.set_axis(x.index)."
        )
    if shared := [name for name in predictors.columns if name in outcomes.columns]:
        raise DataError(f"Both x and y have a column {quoted(shared)}. Rename it, or drop it.")
    return predictors, outcomes


def _outcome_values(frame: pd.DataFrame) -> tuple[type[ManyFits], Array]:
    """A row for each outcome. numpy's dtypes are read whole: pandas is slow by the column."""
    kinds = {d.kind if isinstance(d, np.dtype) else "O" for d in frame.dtypes.tolist()}
    if kinds <= set("fiu"):
        return LinearFits, frame.to_numpy(np.float64).T
    if kinds == {"b"}:
        return LogisticFits, 2 * frame.to_numpy(np.int8).T - 1
    columns = [as_column(str(name), values) for name, values in frame.items()]
    # A column with no values may have any dtype.
    numbers = [each for each in columns if each.kind in NUMERIC and not each.is_missing().all()]
    others = [each for each in columns if each.kind not in NUMERIC]
    if not others:
        return LinearFits, np.array([column.values for column in columns])
    if numbers or any(column.kind not in DISCRETE for column in others):
        odd = next((column for column in others if column.kind not in DISCRETE), others[0])
        raise DataTypeError(
            f"The columns of y must all hold numbers, or all hold two classes, but {odd.name!r} is "
            f"{odd.kind}{f' and {numbers[0].name!r} is numeric' if numbers else ''}. Drop or "
            "convert the odd ones, or call massGLM() once for each kind."
        )
    codes = np.array([_two_classes(column) for column in columns], np.int8)
    return LogisticFits, (2 * codes - 1) * (codes >= 0)


def _two_classes(column: Column) -> Array:
    if len((factor := column.as_factor()).levels) > 2:
        factor = factor.drop_unused()
    if len(factor.levels) > 2:
        raise DataError(
            f"Column {column.name!r} of y has {len(factor.levels):,} classes "
            f"({quoted(factor.levels, 4)}), and massGLM() takes two. Merge some, or drop it."
        )
    return factor.values


def _usable_rows(x: Table, kind: type[ManyFits], y: Array) -> Bools:
    """Those with every predictor, and some outcome."""
    check_magnitudes([field.name for field in x.schema.number_fields], x.numbers)
    rows: Bools = ~np.any([column.is_missing() for column in x], axis=0)
    if not rows.all():
        text = "Rows with a missing value in {} were left out of every fit. Impute to keep them."
        warn(DataWarning, text, x.unusable(missing=True))
    doubtful = np.flatnonzero(~kind.is_present(y[0]))
    rows[doubtful] &= kind.is_present(y[:, doubtful]).any(axis=0)
    if not rows.any():
        raise DataError(
            "No row has every predictor and some outcome. Drop or impute empty columns."
        )
    return rows


def _design(x: Table) -> tuple[Floats, list[str]]:
    """R's model matrix less its aliased columns, and the names of those after the intercept."""
    design = Design.learn(x)
    if design.n_columns > MAX_TERMS:
        raise SizeError(
            f"x would give {design.n_columns:,} coefficients, and massGLM() takes {MAX_TERMS}. "
            f"The many columns belong in y. {widest_feature(design.widths)}"
        )
    matrix = np.concatenate([np.ones((1, x.n_rows)), design.matrix(x)])
    kept = Orthobasis.of(matrix, np.ones(x.n_rows, bool)).kept
    names = [design.names[column - 1] for column in kept[1:]]
    if not names:
        raise DataError(f"No predictor varies among {quoted(x.names)}. Give one that does.")
    if len(set(names)) < len(names):
        alike = sorted({name for name in names if names.count(name) > 1})
        raise DataError(f"Two coefficients would be named {quoted(alike)}. Rename a column of x.")
    constant = [name for name, width in design.widths.items() if not width]
    if lost := [*constant, *(name for name in design.names if name not in names)]:
        text = "No coefficient is given for {}: constant, or a combination of earlier predictors."
        warn(FitWarning, text, lost)
    return matrix[kept], names


def _divisors(fits: LinearFits, names: Sequence[str], scale: bool, center: bool) -> Floats | float:
    if (wild := np.isinf(fits.means) | ((fits.counts > 1) & ~np.isfinite(fits.sds))).any():
        raise DataError(
            f"y has infinite or huge values in {quoted(compress(names, wild))}. Make them missing, "
            "as with y.replace([np.inf, -np.inf], np.nan), or rescale them."
        )
    offsets = 0 if center else fits.means * np.sqrt(fits.counts / (fits.counts - 1))
    return np.hypot(fits.sds, offsets) if scale else 1


def _summary(fits: ManyFits, divisors: Floats | float, coefnames: list[str]) -> pd.DataFrame:
    from scipy.special import ndtr, stdtr

    estimates, errors = fits.coefficients[1:], fits.errors[1:]
    below = -np.abs(statistics := estimates / errors)
    tails = ndtr(below) if np.isinf(fits.df).all() else stdtr(fits.df, below)
    table = np.stack([estimates / divisors, errors / divisors, statistics, 2 * tails], axis=1)
    names = [f"{statistic}_{name}" for name in coefnames for statistic in STATISTICS]
    return pd.DataFrame(table.reshape(len(names), -1).T, columns=names, copy=False)


def _warn_of_doubts(fits: ManyFits, names: list[str]) -> None:
    for category, which, text in (
        (
            DataWarning,
            np.isnan(fits.errors[1:]).any(axis=0),
            "Some results are missing for {}: the outcome is constant, or its gaps leave too few "
            "rows or take a level away.",
        ),
        (
            SeparationWarning,
            fits.separated,
            "The predictors separate the classes of {}, so some coefficients have no finite "
            "estimate, and their p-values mean nothing. `separated` lists these outcomes.",
        ),
        (
            FitWarning,
            fits.unfinished & ~fits.separated,
            f"The fits of {{}} did not converge in {MAX_ITERATIONS} steps. Use fewer predictors.",
        ),
    ):
        if which.any():
            warn(category, text, compress(names, which.tolist()))
