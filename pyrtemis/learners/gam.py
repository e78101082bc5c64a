"""Generalized additive models: a spline of each numeric feature, and an effect of each level."""

from typing import ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, FitError, SizeError, counted
from pyrtemis.core.kish import effective_weight
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import SeparationWarning, warn
from pyrtemis.core.options import integer, option
from pyrtemis.core.storage import stored
from pyrtemis.data.limits import MAX_MAGNITUDE, check_cells, check_magnitudes, widest_feature
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import AdditiveExplainer, Explainer, link_of
from pyrtemis.learners.backend import with_usual_weights
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.linear.design import Design
from pyrtemis.linear.family import FAMILIES, usual_family
from pyrtemis.linear.inference import coefficient_table, smooth_test
from pyrtemis.linear.least_squares import ordered_cholesky
from pyrtemis.linear.scales import are_of_a_survey
from pyrtemis.linear.smoothing import fit_smooth
from pyrtemis.linear.splines import Spline
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.context import Context

_MOST_COEFFICIENTS = 1000


@stored("GAMBasis")
@frozen(eq=False)
class Basis:
    """The columns of a GAM: those of a linear model, then the curves of each spline."""

    design: Design
    splines: dict[str, Spline]

    @property
    def widths(self) -> dict[str, int]:
        """The number of columns that each feature becomes."""
        linear = self.design.widths
        return linear | {name: 1 + spline.n_curves for name, spline in self.splines.items()}

    @property
    def owners(self) -> Ints:
        """The position of the feature behind each column."""
        curves = (name for name, spline in self.splines.items() for _ in range(spline.n_curves))
        positions = {name: i for i, name in enumerate(self.design.features)}
        return np.array([positions[name] for name in (*self.design.sources, *curves)], dtype=int)

    def matrix(self, x: Table) -> Floats:
        check_cells("spline basis", x.n_rows, self.widths)
        curves = (spline.matrix(x[name].values) for name, spline in self.splines.items())
        return np.concatenate([self.design.matrix(x), *curves])


@stored("GAMModel")
@frozen(eq=False)
class GAMModel(Model):
    """An additive model. `coefficients` are the intercept, and those of the centered `basis`."""

    basis: Basis
    centers: Floats
    family: str
    coefficients: Floats
    covariance: Floats
    degrees_of_freedom: Floats
    effect_variances: Floats
    information: Floats | None = None
    reference_df: Floats | None = None
    error_df: Floats | None = None
    """As in `SmoothFit`, for `summary`."""
    grouped: bool = False

    def _columns(self, x: Table) -> Floats:
        """The centered basis under a row of ones, all NaN for a case that cannot be scored."""
        columns = np.vstack([np.ones(x.n_rows), self.basis.matrix(x) - self.centers[:, None]])
        columns[:, ~np.isfinite(columns).all(axis=0)] = np.nan
        return columns

    def n_coded_columns(self) -> int:
        return self.basis.design.n_columns

    def predict(self, x: Table) -> Prediction:
        return FAMILIES[self.family].prediction(self.coefficients @ self._columns(x))

    def explainer(self) -> Explainer:
        owners = tuple(self.basis.design.features[owner] for owner in self.basis.owners)
        return AdditiveExplainer(
            estimator="GAMTerms",
            link=link_of(self.family),
            columns=owners,
            sources=owners,
            matrix=lambda x: self._columns(x)[1:],
            coefficients=self.coefficients[None],
        )

    def se(self, x: Table) -> Floats:
        """The standard error of each prediction, on the scale of the link."""
        columns = self._columns(x)
        errors: Floats = np.sqrt(np.einsum("ij,ij->j", self.covariance @ columns, columns).clip(0))
        return errors

    @property
    def edf(self) -> "pd.Series[float]":
        """Each feature's effective degrees of freedom: 1 for a straight line."""
        return pd.Series(self.degrees_of_freedom, list(self.basis.design.features), copy=True)

    def summary(self, exponentiate: bool = False, level: float | None = None) -> pd.DataFrame:
        """mgcv's two tables in one: the parametric terms, then a row for each smooth."""
        if self.information is None or self.reference_df is None or self.error_df is None:
            raise FitError("This GAM was saved without what summary() needs. Train it again.")
        design, splines = self.basis.design, self.basis.splines
        owners = np.append(-1, self.basis.owners)
        places = {name: np.flatnonzero(owners == design.features.index(name)) for name in splines}
        tests = {
            f"s({name})": smooth_test(
                self.coefficients[own],
                self.covariance[np.ix_(own, own)],
                self.information[np.ix_(own, own)],
                rank=self.reference_df[own].sum(),
                edf=self.edf[name],
                error_df=self.error_df[own[0]],
            )
            for name, own in places.items()
        }
        free = np.flatnonzero([True, *(name not in splines for name in design.sources)])
        # A constant or aliased term has no estimate. mgcv centers only the smooths, as must we.
        free = free[self.information.diagonal()[free] > 0]
        contrasts = np.eye(len(free))
        contrasts[0, 1:] = -self.centers[free[1:] - 1]
        names = np.array(["(Intercept)", *design.names])[free].tolist()
        table = coefficient_table(
            pd.Series(contrasts @ self.coefficients[free], names),
            np.sqrt(np.vecdot(contrasts @ self.covariance[np.ix_(free, free)], contrasts)),
            self.error_df[free],
            exponentiate=exponentiate,
            level=level,
            shows_df=self.grouped,
        )
        return pd.concat([table, pd.DataFrame.from_dict(tests, orient="index")])

    def varimp(self) -> "pd.Series[float]":
        shares = self.effect_variances / (self.effect_variances.sum() or 1)
        return pd.Series(shares, list(self.basis.design.features), name="Partial_Effect_Variance")

    def __str__(self) -> str:
        items = {"family": self.family, "edf": self.edf.to_dict()}
        return f"<GAMModel>\n{listing(items, classes=False, limit=12)}"


@stored("GAMHyperparameters")
@frozen(kw_only=True)
class GAMHyperparameters(Hyperparameters):
    """A generalized additive model, for regression or two classes.

    Each numeric feature gets a thin plate spline, whose smoothness is chosen from the training
    rows, and which goes on as a straight line beyond their range.
    """

    description: ClassVar[str] = "Generalized Additive Model"
    outcomes = NumericOutcome, BinaryOutcome

    k: int = option(
        5,
        "The size of each spline's basis, which allows `k` - 1 degrees of freedom. It is raised "
        "to 3, and lowered to the number of a feature's distinct values.",
        integer(1, 200),
        tunable=True,
    )
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> GAMModel:
        cases = with_usual_weights(cases)
        basis = self._basis(cases)
        x, owners = basis.matrix(cases.x), basis.owners
        centers = x.mean(axis=1)
        x -= centers[:, None]
        terms = _terms(basis)
        spreads = _spreads(x, terms)
        spreads[_aliased(basis, x, spreads)] = np.inf
        family, y = usual_family(cases.outcome), cases.outcome.values.astype(np.float64)
        origin, unit = (y.mean(), y.std() or 1) if family.is_linear else (0, 1)
        groups = self.independent_units(cases, family) if context.is_shown else None
        weights = np.ones(cases.n_rows) if cases.weights is None else cases.weights
        if are_of_a_survey(cases):
            # They would pass for so many cases that nothing needs smoothing.
            weights = weights / effective_weight(weights)
        fit = fit_smooth(
            np.vstack([np.ones(cases.n_rows), x / spreads[:, None]]),
            np.append(0, terms),
            (y - origin) / unit,
            weights,
            family,
            groups,
        )
        if fit.diverging[1:].any():
            warn(
                SeparationWarning,
                "The classes are separated by {}, so some of the GAM's probabilities are 0 or 1. "
                "Lower k, merge rare levels, or use setup_GLMNET().",
                [basis.design.features[i] for i in np.unique(owners[fit.diverging[1:]])],
            )
        units = unit / np.append(1, spreads)
        sizes = np.append(1, np.where(np.isinf(spreads), 0, spreads))
        coefficients = fit.coefficients * units
        coefficients[0] += origin
        features = range(len(basis.design.features))
        effects = (coefficients[1:][owners == i] @ x[owners == i] for i in features)
        return GAMModel(
            basis,
            centers,
            family.name,
            coefficients,
            fit.covariance * np.outer(units, units),
            np.array([fit.edf[1:][owners == i].sum() for i in features]),
            np.array([effect.var() for effect in effects]),
            fit.information * np.outer(sizes, sizes),
            fit.reference_df,
            fit.error_df,
            fit.is_robust,
        )

    def _basis(self, cases: Cases) -> Basis:
        design = Design.learn(cases.x, cases.weights)
        numeric = [name for name in design.features if name not in design.factors]
        _check_size(design.widths, cases.n_rows)
        for name in numeric:
            _check_range(name, cases.x[name].values)
        splines = {name: Spline.learn(cases.x[name].values, max(self.k, 3)) for name in numeric}
        basis = Basis(design, {name: spline for name, spline in splines.items() if spline})
        _check_size(basis.widths, cases.n_rows)
        return basis


def _check_range(name: str, values: Floats) -> None:
    """A spline's coefficients are divided by the cube of its feature's range."""
    check_magnitudes([name], values[None])
    if 0 < np.ptp(values) < 1 / MAX_MAGNITUDE:
        raise DataError(
            f"Column {name!r} holds numbers too small for a spline. Multiply it by a power of ten."
        )


def _check_size(widths: dict[str, int], n_rows: int) -> None:
    n_coefficients = 1 + sum(widths.values())
    size = f"The GAM would have {n_coefficients:,} coefficients or more"
    if n_coefficients > _MOST_COEFFICIENTS:
        raise SizeError(f"{size}; the limit is {_MOST_COEFFICIENTS:,}. {widest_feature(widths)}")
    if n_coefficients >= n_rows:
        raise FitError(
            f"{size} for {counted(n_rows, 'case')}, but needs more cases than coefficients. "
            "Lower k, or use fewer features, for example with setup_FeatureSelection()."
        )


def _terms(basis: Basis) -> Ints:
    """For each column, 0 if it is free, or the number of the spline that penalizes it."""
    sizes = [basis.design.n_columns, *(spline.n_curves for spline in basis.splines.values())]
    return np.repeat(np.arange(len(sizes)), sizes)


def _spreads(x: Floats, terms: Ints) -> Floats:
    """A divisor for each centered column. A spline's curves share one, to share one penalty."""
    squares = np.vecdot(x, x) / x.shape[1]
    spreads = np.sqrt(np.where(terms > 0, np.bincount(terms, squares)[terms], squares))
    # Dividing by infinity drops a constant, whatever rounding its centering left.
    return np.where(np.ptp(x, axis=1) > 0, spreads, np.inf)


def _aliased(basis: Basis, x: Floats, spreads: Floats) -> Ints:
    """The parametric columns that the splines' lines and earlier ones determine.

    They are left out, as in `glm`. mgcv shares one effect among them, so each seems smaller.
    """
    is_free = np.array([name not in basis.splines for name in basis.design.sources], dtype=bool)
    order = is_free.argsort(kind="stable")
    columns = np.vstack([np.ones(x.shape[1]), x[order] / spreads[order, None]])
    _, is_sound = ordered_cholesky(columns @ columns.T)
    return order.compress(is_free[order] & ~is_sound[1:])


setup_GAM = GAMHyperparameters
