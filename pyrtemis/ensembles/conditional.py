"""The conditional super learner: an oracle hands each row to one expert.

See Valdes, Interian, Gennatas and van der Laan (2022), "Conditional Super Learner".
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.composing.wrapper import a_learner
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import choice, integer, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.ensembles.base import (
    EnsembleHyperparameters,
    EnsembleModel,
    check_scored,
    n_units,
)
from pyrtemis.ensembles.library import Regions, fit_alone
from pyrtemis.execution.tasks import failures_named
from pyrtemis.learners.base import Learner, Model
from pyrtemis.learners.ranger import RangerHyperparameters
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.resampling.context import Context


@stored("ConditionalModel", observed=("chosen", "losses"))
@frozen(eq=False, kw_only=True)
class ConditionalModel(EnsembleModel):
    """A fitted conditional super learner.

    - `experts`, `oracle`: the models that predict, and the one that chooses among them.
    - `assignments`, `cv_loss`: each training row's expert, and each expert's loss out of fold.
    - `iteration_loss`: each round's training loss. The oracle chose with those very losses in
      view, so it is lower than the loss on new rows.
    - `region_sizes`: the rows that each expert got in each round.
    """

    experts: dict[str, Model]
    oracle: Model
    loss: str
    iteration_loss: Floats
    sizes: Ints
    chosen: Ints | None = None
    losses: Floats | None = None

    @property
    def assignments(self) -> "pd.Series[str] | None":
        if self.chosen is None:
            return None
        return pd.Series(pd.Categorical.from_codes(self.chosen, pd.Index(list(self.experts))))

    @property
    def cv_loss(self) -> pd.DataFrame | None:
        if self.losses is None:
            return None
        return pd.DataFrame(self.losses, columns=list(self.experts), copy=True)

    @property
    def region_sizes(self) -> pd.DataFrame:
        return pd.DataFrame(self.sizes, columns=list(self.experts), copy=True)

    def route(self, x: Table) -> Ints:
        """The position of each row's expert, or -1 if the oracle cannot say."""
        return self.oracle.predict(x).labels()

    def predict(self, x: Table) -> Prediction:
        classes = (n,) if (n := len(self.outcome.levels)) > 2 else ()
        values, chosen = np.full((x.n_rows, *classes), np.nan), self.route(x)
        for position, expert in enumerate(self.experts.values()):
            if len(rows := np.flatnonzero(chosen == position)):
                values[rows] = expert.predict(x.take(rows)).values
        return self.outcome.prediction(values)

    def varimp(self) -> "pd.Series[float] | None":
        """The oracle's: which features decide the expert."""
        return self.oracle.varimp()

    def comparable_varimp(self) -> "pd.Series[float] | None":
        return self.oracle.comparable_varimp()

    def __str__(self) -> str:
        items = {
            "regions": dict(zip(self.experts, self.sizes[-1].tolist(), strict=True)),
            f"training loss ({self.loss})": float(self.iteration_loss[-1]),
        }
        return f"<ConditionalSuperLearner>\n{listing(items, classes=False)}"


@stored("ConditionalSuperLearnerHyperparameters")
@frozen(kw_only=True)
class ConditionalSuperLearnerHyperparameters(EnsembleHyperparameters):
    """Several experts, each fitted on the rows that an oracle expects it to predict best."""

    description = "Conditional SuperLearner"

    meta_learner: Learner = option(
        RangerHyperparameters(max_depth=3),
        "The oracle, a classifier; by default Ranger with `max_depth=3`. One that can memorize "
        "rows sorts them by their noise, and so spoils the experts.",
        a_learner,
    )
    n_iterations: int = option(
        4, "The rounds of fitting the oracle, and then the experts.", integer(1), tunable=True
    )
    loss: str | None = option(
        None,
        "What the oracle minimizes; by default the squared error, or Brier score.",
        optional(choice("squared_error", "log_loss")),
    )
    init: str = option(
        "full", "Each expert starts from all rows, or a random part.", choice("full", "random")
    )
    min_region_size: int = option(
        10, "The fewest rows, or groups, that an expert is fitted on.", integer(1)
    )

    def check(self, cases: Cases) -> None:
        super().check(cases)
        if cases.times is not None:
            raise ConfigError(
                f"{self.setup_name()}() cannot keep the order of {cases.times.name!r}: its oracle "
                "learns from all rows, and picks those of every fold. Use setup_SuperLearner()."
            )
        if self.loss == "log_loss" and not (y := cases.outcome).levels:
            raise ConfigError(
                f'loss="log_loss" is for classes, but the outcome {y.name!r} holds {y.holds}. '
                "Leave loss out."
            )
        names = list(self.library(cases.outcome).entries)
        if not isinstance(_experts(names, np.arange(len(names))), self.meta_learner.core.outcomes):
            raise ConfigError(
                f"The meta_learner has to choose among {len(names)} experts, which "
                f"{self.meta_learner.algorithm} cannot. Use setup_Ranger() or setup_CART()."
            )

    def estimate(self, cases: Cases, context: Context) -> ConditionalModel:
        library, folds = self.library(cases.outcome), self._folds(cases, context)
        names = list(library.entries)

        def refitted(chosen: Ints) -> Floats:
            regions = [self._regions(cases.take(r), chosen[r], names) for r, _ in folds.splits]
            return library.out_of_fold(cases, folds.splits, context, regions)

        check_scored(predicted := library.out_of_fold(cases, folds.splits, context), library)
        chosen = None
        if self.init == "random":
            draws = stream(context.seed_for("first regions")).runif(cases.n_rows)
            chosen = (draws * len(names)).astype(np.intp)
        means, sizes = [], []
        for _ in range(self.n_iterations):
            if chosen is not None:
                # An expert whose region is too small keeps what it predicted before.
                predicted = np.where(np.isnan(new := refitted(chosen)), predicted, new)
            losses = self._losses(predicted, cases.outcome)
            extended = _extended(cases, losses, names)
            with failures_named("The oracle"):
                oracle = fit_alone(self.meta_learner, self.tuner_config, extended, context)
            chosen = oracle.predict(cases.x).labels()
            means.append(np.average(losses[np.arange(cases.n_rows), chosen], 0, cases.weights))
            sizes.append(np.bincount(chosen, minlength=len(names)))
        assert chosen is not None
        regions = self._regions(cases, chosen, names)
        if starved := [name for name in names if name not in regions]:
            warn(
                FitWarning,
                "The oracle gave too few rows to {}, which is therefore fitted on all rows. Leave "
                "that out of base_learners, or lower min_region_size.",
                starved,
            )
        return ConditionalModel(
            resampler=folds,
            entry_features=library.features(cases.x, context),
            xnames=cases.x.names,
            outcome=cases.outcome.without_rows(),
            experts=library.fit(cases, context, regions),
            oracle=oracle,
            loss=self.loss or "squared_error",
            iteration_loss=np.array(means),
            sizes=np.array(sizes),
            chosen=chosen,
            losses=losses,
        )

    def _regions(self, cases: Cases, chosen: Ints, names: Sequence[str]) -> Regions:
        """Those that are large enough. Rows of one outcome alone would teach certainty."""
        regions = {name: np.flatnonzero(chosen == k) for k, name in enumerate(names)}
        return {
            name: rows
            for name, rows in regions.items()
            if n_units(own := cases.take(rows)) >= self.min_region_size
            and np.ptp(own.outcome.values)
        }

    def _losses(self, predicted: Floats, y: Outcome) -> Floats:
        """For each row and expert."""
        if self.loss == "log_loss":
            shares = predicted if predicted.ndim > 2 else np.dstack([1 - predicted, predicted])
            of_own_class = shares[np.arange(len(y)), :, y.values]
            losses = -np.log(of_own_class.clip(np.finfo(float).eps, 1))
        else:
            losses = np.atleast_3d(np.square(predicted - y.perfect()[:, None])).sum(axis=2)
        return np.asarray(losses, np.float64)


setup_ConditionalSuperLearner = ConditionalSuperLearnerHyperparameters


def _experts(names: Sequence[str], codes: Ints) -> Outcome:
    kind = BinaryOutcome if len(names) == 2 else MulticlassOutcome
    return kind(Field("expert", Kind.FACTOR, tuple(names)), codes.astype(np.int32))


def _extended(cases: Cases, losses: Floats, names: Sequence[str]) -> Cases:
    """Each row once for each expert, weighted by how badly the others do on it.

    The classifier that errs least on these has the least loss (the paper's Lemma 2.1).
    """
    n_rows, n_experts = losses.shape
    weights = (losses.sum(axis=1) / (n_experts - 1) - losses.T).clip(0)
    weights = weights if weights.any() else weights + 1
    weights = weights if cases.weights is None else weights * cases.weights
    copies = cases.take(np.tile(np.arange(n_rows), n_experts))
    y = _experts(names, np.arange(n_experts).repeat(n_rows))
    return evolve(copies, y=y, weights=weights.ravel())
