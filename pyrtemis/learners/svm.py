"""`setup_LinearSVM` and `setup_RadialSVM`: libsvm's machines, scaled as in e1071.

libsvm's own probabilities come from folds that would split a group, so they are made here in
the same way from folds that do not.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.errors import needs_extra
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import number, option
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import in_threads, on_own_thread
from pyrtemis.learners.attribution import Explainer, linear_explainer
from pyrtemis.learners.backend import (
    OneHotCoding,
    OneHotModel,
    Target,
    in_blocks,
    with_usual_weights,
)
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.linear.family import BINOMIAL
from pyrtemis.linear.glm import fit_glm
from pyrtemis.linear.hinge import fit_hinge
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Split

# libsvm's own values.
_N_FOLDS = 5
_MAX_ITERATIONS = 10_000_000
_TOLERANCE = 1e-3
_LEAST_PROBABILITY = 1e-7
_KERNEL_CELLS_AT_ONCE = 500_000


@stored("SVMMachine")
@frozen(eq=False)
class Machine:
    """A fitted machine as plain arrays, which outlive the version of the library that fitted it.

    A linear one has no `vectors`, and its `coefficients` are those of the features.
    """

    coefficients: Floats
    intercept: float
    vectors: Floats | None = None
    gamma: float = 0.0

    @property
    def holds_rows(self) -> bool:
        return self.vectors is not None

    @classmethod
    def of(cls, fitted: Any) -> "Machine":
        intercept = float(fitted.intercept_[0])
        if fitted.kernel == "linear":
            return cls(fitted.coef_[0].copy(), intercept)
        return cls(fitted.dual_coef_[0], intercept, fitted.support_vectors_, float(fitted.gamma))

    def margins(self, rows: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        if (vectors := self.vectors) is None:
            return rows @ self.coefficients + self.intercept

        def sums(block: Floats) -> Floats:
            return np.exp(-self.gamma * cdist(block, vectors, "sqeuclidean")) @ self.coefficients

        return in_blocks(sums, rows, _KERNEL_CELLS_AT_ONCE // max(len(vectors), 1)) + self.intercept


@stored("SVMDuel")
@frozen(eq=False)
class Duel:
    """A machine that tells two classes apart, with the sigmoid that makes a probability of it."""

    machine: Machine
    slope: float
    intercept: float

    def probability(self, rows: Floats) -> Floats:
        """Of the later class."""
        from scipy.special import expit

        probability: Floats = expit(self.slope * self.machine.margins(rows) + self.intercept)
        return probability.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)


@stored("SVMClassifier")
@frozen(eq=False)
class SVMClassifier(OneHotModel):
    """One duel for each pair of classes."""

    duels: tuple[Duel, ...]

    def score(self, rows: Floats) -> Floats:
        """The class probabilities that agree best with the duels (Wu, Lin and Weng, 2004)."""
        k = self.target.width
        system = np.zeros((len(rows), k + 1, k + 1))
        system[:, k, :k] = system[:, :k, k] = 1
        for (i, j), duel in zip(combinations(range(k), 2), self.duels, strict=True):
            later = duel.probability(rows)
            system[:, i, i] += later**2
            system[:, j, j] += (1 - later) ** 2
            system[:, i, j] = system[:, j, i] = -later * (1 - later)
        return np.linalg.solve(system, np.eye(k + 1)[k])[:, :k].clip(0, 1)

    def varimp(self) -> "pd.Series[float] | None":
        return _coefficients(self.coding, self.duels[0].machine) if len(self.duels) == 1 else None

    def explainer(self) -> Explainer | None:
        if self.target.n_classes > 2 or not self.duels:
            return None
        duel = self.duels[0]
        return _explainer(self.coding, duel.machine, duel.intercept, duel.slope, "logit")


@stored("SVMRegressor")
@frozen(eq=False)
class SVMRegressor(OneHotModel):
    """A machine for the standardized outcome."""

    machine: Machine

    def score(self, rows: Floats) -> Floats:
        return self.machine.margins(rows)[:, None]

    def varimp(self) -> "pd.Series[float] | None":
        return _coefficients(self.coding, self.machine)

    def explainer(self) -> Explainer | None:
        target = self.target
        return _explainer(self.coding, self.machine, target.center, target.spread, "identity")


def _explainer(
    coding: OneHotCoding, machine: Machine, shift: float, factor: float, link: str
) -> Explainer | None:
    """Of `shift + factor * margin`, if the machine is linear."""
    if machine.vectors is not None:
        return None
    slopes = factor * machine.coefficients / coding.spread
    intercept = shift + factor * machine.intercept - slopes @ coding.center
    return linear_explainer(coding.design, np.append(intercept, slopes)[None], link)


def _coefficients(coding: OneHotCoding, machine: Machine) -> "pd.Series[float] | None":
    return coding.largest_coefficients(machine.coefficients) if machine.vectors is None else None


@frozen(kw_only=True)
class _SVMHyperparameters(Hyperparameters):
    cost: float = option(
        1.0, "The price of a case inside the margin.", number(0, above=True), tunable=True
    )

    @abstractmethod
    def _kernel(self) -> dict[str, Any]:
        """scikit-learn's arguments for the kernel."""

    def _settings(self) -> dict[str, Any]:
        return {**self._kernel(), "C": self.cost, "max_iter": _MAX_ITERATIONS}

    def _separate(self, rows: Floats, y: Bools, weights: Floats) -> Machine:
        from sklearn.svm import SVC

        return Machine.of(SVC(**self._settings(), random_state=0).fit(rows, y, weights))

    def estimate(self, cases: Cases, context: Context) -> OneHotModel:
        # libsvm cannot be interrupted, so the caller waits for it elsewhere.
        return on_own_thread(partial(self._estimate, cases, context))

    def _estimate(self, cases: Cases, context: Context) -> OneHotModel:
        with needs_extra("sklearn", f"{self.setup_name()}()"):
            from sklearn.svm import SVR
        cases = with_usual_weights(cases)
        target = Target.learn(cases.outcome, standardize=True)
        coding, rows = OneHotCoding.learn(cases, center=True, scale=True)
        y = target.encode(cases.outcome)
        # Weights multiply the cost, which their unit must not change.
        weights = np.ones(len(y)) if cases.weights is None else cases.weights / cases.weights.mean()
        if not cases.outcome.levels:
            machine = SVR(**self._settings())
            # Or scikit-learn would draw a seed, unused, from numpy's global generator.
            machine.random_state = 0
            return SVMRegressor(coding, target, Machine.of(machine.fit(rows, y, weights)))
        folds, duels = context.folds(cases, _N_FOLDS), []
        for earlier, later in combinations(range(target.width), 2):
            pair = (y == earlier) | (y == later)
            places = pair.cumsum() - 1
            own = [Split(*(places[part[pair[part]]] for part in fold)) for fold in folds]
            chosen = rows[pair], y[pair] == later, weights[pair], own
            duels.append(_fit_duel(self._separate, *chosen, context.n_threads))
        return SVMClassifier(coding, target, tuple(duels))


def _fit_duel(
    separate: Callable[[Floats, Bools, Floats], Machine],
    rows: Floats,
    y: Bools,
    weights: Floats,
    folds: list[Split],
    n_threads: int,
) -> Duel:
    margins = np.zeros(len(y))

    def fit(fold: Split) -> Any:
        train, held = fold
        if len(labels := np.unique(y[train])) < 2:
            margins[held] = np.sum(2.0 * labels - 1)
            return None
        fitted = separate(rows[train], y[train], weights[train])
        margins[held] = fitted.margins(rows[held])
        return fitted

    every, folds = np.arange(len(y)), [fold for fold in folds if len(fold.test)]
    machine, *_ = in_threads(fit, [Split(every, every[:0]), *folds], n_threads)
    # In time order, the earliest rows have no margin.
    tested = np.sort(np.concatenate([fold.test for fold in folds])) if folds else every
    margins, y, weights = margins[tested], y[tested], weights[tested]
    slope, intercept = _fit_sigmoid(margins, y, weights)
    # A sigmoid would blow the solver's leftover error up into risks of any size, and one that
    # falls would give the highest risks to the rows that the machine takes for the other class.
    # A linear machine can be flat although that of some fold is not.
    is_flat = machine.vectors is None and machine.margins(rows).std() < _TOLERANCE
    if is_flat or margins.std() < _TOLERANCE or slope < 0:
        slope, intercept = _fit_sigmoid(np.zeros(len(y)), y, weights)
        warn(
            FitWarning,
            "The SVM found no boundary between two classes, so their odds are the same in every "
            "row. If one is the smaller, use ifw=True or another learner.",
        )
    return Duel(machine, slope, intercept)


def _fit_sigmoid(margins: Floats, y: Bools, weights: Floats) -> tuple[float, float]:
    """Platt's logistic regression, whose targets stop short of 0 and 1 so that it has a limit."""
    targets = np.where(y, 1 - 1 / (y.sum() + 2), 1 / ((~y).sum() + 2))
    shares = np.concatenate([1 - targets, targets]) * np.tile(weights / weights.mean(), 2)
    matrix = BlockMatrix((np.array([np.ones(2 * len(y)), np.tile(margins, 2)]),))
    fit = fit_glm(matrix, np.arange(2), np.repeat([0.0, 1.0], len(y)), shares, BINOMIAL)
    intercept, slope = np.nan_to_num(fit.coefficients).tolist()
    return slope, intercept


@stored("LinearSVMHyperparameters")
@frozen(kw_only=True)
class LinearSVMHyperparameters(_SVMHyperparameters):
    """A linear support vector machine, on standardized features. Needs the `sklearn` extra."""

    description: ClassVar[str] = "Support Vector Machine with Linear Kernel"
    constants: ClassVar[Mapping[str, object]] = {"kernel": "linear"}

    ifw: bool = ifw_option()

    def _kernel(self) -> dict[str, Any]:
        return {"kernel": "linear"}

    def _separate(self, rows: Floats, y: Bools, weights: Floats) -> Machine:
        """Regression stays with libsvm: e1071's predictions depend on where that stops."""
        return Machine(*fit_hinge(rows, y, self.cost * weights))


@stored("RadialSVMHyperparameters")
@frozen(kw_only=True)
class RadialSVMHyperparameters(_SVMHyperparameters):
    """A radial support vector machine, on standardized features. Needs the `sklearn` extra."""

    description: ClassVar[str] = "Support Vector Machine with Radial Kernel"
    constants: ClassVar[Mapping[str, object]] = {"kernel": "radial"}

    gamma: float = option(
        0.01, "The kernel is `exp(-gamma * distance**2)`.", number(0, above=True), tunable=True
    )
    ifw: bool = ifw_option()

    def _kernel(self) -> dict[str, Any]:
        return {"kernel": "rbf", "gamma": self.gamma}


setup_LinearSVM = LinearSVMHyperparameters
setup_RadialSVM = RadialSVMHyperparameters
