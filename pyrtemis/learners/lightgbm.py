"""`setup_LightGBM` and `setup_LightRF`: boosted trees and a random forest, by LightGBM."""

import re
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Path
from pyrtemis.core.errors import ConfigError, FitError, needs_extra
from pyrtemis.core.options import choice, integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer, Shares, TreeExplainer
from pyrtemis.learners.backend import Target, in_blocks, with_usual_weights
from pyrtemis.learners.base import Model
from pyrtemis.learners.families import WithFamily
from pyrtemis.learners.lightgbm_inputs import (
    categories,
    coding_for,
    filled_rows,
    gap_fills,
    parameters_for,
    scaled_target,
)
from pyrtemis.learners.lightgbm_options import FRACTION, BoostingOptions, TreeOptions, tunable
from pyrtemis.learners.trees import Ordinal
from pyrtemis.linear.family import LARGEST_MEAN
from pyrtemis.linear.scales import check_not_vanishing
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

_CELLS_PER_THREAD = 100_000
_WALKS_PER_BLOCK = 5_000_000
_WALKS_PER_EXPLANATION = 100
_LEAST_FEATURE = 1e-30
"""LightGBM takes a number below 1e-35 for 0."""


def _lightgbm() -> Any:
    with needs_extra("lightgbm", "A LightGBM learner"):
        import lightgbm
    return lightgbm


@stored("LightGBMModel")
@frozen(eq=False)
class LightGBMModel(Model):
    """LightGBM's text form of a model. `booster` is the `lightgbm.Booster` that it describes."""

    coding: Ordinal
    target: Target
    text: str
    nrounds: int
    n_threads: int
    baselines: Floats | None = None
    """The score that each class starts from, if this is a forest that predicts class shares."""
    fills: Floats | None = None
    """What stands for a gap in each feature; NaN where the trees have a side for gaps."""

    def rows(self, x: Table) -> Floats:
        return filled_rows(self.coding, self.fills, x)

    @cached_property
    def booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.text)

    def predict(self, x: Table) -> Prediction:
        if not x.n_rows or len(self.target.present) == 1:
            return self.target.decode(np.ones((x.n_rows, self.target.width)))
        raw = self.baselines is not None
        score = partial(self.booster.predict, raw_score=raw, num_threads=self.n_threads)
        n_rows = _WALKS_PER_BLOCK // (self.nrounds * self.target.width)
        scores = in_blocks(score, self.rows(x), n_rows)
        if not self.target.n_classes:
            most = LARGEST_MEAN if self._has_log_link else np.inf
            return self.target.decode(np.minimum(scores[:, None], most))
        if self.baselines is not None:
            scores = leaf_shares(scores / self.booster.current_iteration(), self.baselines)
        if scores.ndim == 1:
            return self.target.decode(np.column_stack([1 - scores, scores]))
        # One-against-all probabilities do not add up to 1, and may all be 0.
        scores[~scores.any(axis=1)] = 1
        return self.target.decode(scores / scores.sum(axis=1, keepdims=True))

    def explainer(self) -> Explainer | None:
        """None where LightGBM has no contributions, or no link leads from them to `predict`."""
        objective = self.objective
        lacks_a_class = len(self.target.present) < self.target.n_classes
        if lacks_a_class or {"sqrt", "multiclassova"} & {*objective} or "is_linear=1" in self.text:
            return None
        link = "log" if self._has_log_link else "identity"
        if self.target.n_classes:
            links = ("logit", "softmax") if self.baselines is None else ("identity", "normalize")
            link = links[self.target.n_classes > 2]
        names, shares = self.coding.names, partial(self._contributions, link)
        return TreeExplainer(link=link, columns=names, sources=names, shares=shares)

    @property
    def objective(self) -> list[str]:
        """Its name, and then its settings."""
        return self.text.partition("\nobjective=")[2].partition("\n")[0].split()

    @cached_property
    def _has_log_link(self) -> bool:
        return self.objective[0] in ("poisson", "gamma", "tweedie")

    def _contributions(self, link: str, x: Table) -> Shares:
        own = partial(self.booster.predict, pred_contrib=True, num_threads=self.n_threads)
        n_rows = _WALKS_PER_BLOCK // (_WALKS_PER_EXPLANATION * self.nrounds * self.target.width)
        scores = in_blocks(own, self.rows(x), n_rows)
        scores = scores.reshape(x.n_rows, -1, len(self.coding.names) + 1).transpose(0, 2, 1)
        if "\naverage_output\n" in self.text:
            scores /= self.booster.current_iteration()
        for setting in (each for each in self.objective if each.startswith("sigmoid:")):
            scores *= float(setting.removeprefix("sigmoid:"))
        if link == "logit" and scores.shape[2] == 2:
            scores = np.diff(scores)
        values, start = scores[:, :-1], scores[0, -1]
        if self.baselines is not None:
            return values * _newton(self.baselines)[1], leaf_shares(start, self.baselines)
        if link == "identity":
            return self.target.decode_shares(values, start)
        return values, start + np.log(self.target.spread)

    def varimp(self) -> "pd.Series[float]":
        gain = self.booster.feature_importance("gain")
        return self.coding.by_feature(gain / (gain.sum() or 1), "Gain")

    def found(self) -> dict[str, float]:
        return {"nrounds": self.nrounds}


def leaf_shares(scores: Floats, baselines: Floats) -> Floats:
    """The mean over a forest's trees of each class's share in the leaf.

    A leaf holds one Newton step from the baseline, which is linear in that share. Taken for log
    odds, as LightGBM takes it, it far overshoots the share of a rare class.
    """
    prevalence, hessian = _newton(baselines)
    shares: Floats = prevalence + hessian * (scores - baselines)
    return shares.clip(0, 1)


def _newton(baselines: Floats) -> tuple[Floats, Floats]:
    """Each class's probability at the baseline, and LightGBM's Hessian there."""
    odds, k = np.exp(baselines), len(baselines)
    prevalence = odds / (1 + odds if k == 1 else odds.sum())
    return prevalence, prevalence * (1 - prevalence) * (1 if k == 1 else k / (k - 1))


def fit_booster(
    config: TreeOptions,
    settings: dict[str, Any],
    nrounds: int,
    cases: Cases,
    validation: Cases | None,
    n_threads: int,
    *,
    unshrunk: bool = False,
) -> LightGBMModel:
    """Train with `config`'s options, overridden by `settings`.

    A forest's trees, and those that are `unshrunk`, each go the whole way from the baseline.
    """
    lightgbm = _lightgbm()
    cases = with_usual_weights(cases)
    # LightGBM's threads spin while they wait, which on a busy machine can stall a small fit.
    n_threads = min(n_threads, 1 + cases.x.n_cells // _CELLS_PER_THREAD)
    check_not_vanishing(cases.x, _LEAST_FEATURE)
    coding, target = coding_for(config, cases), scaled_target(config, cases.outcome)
    parameters = parameters_for(config, cases, target, n_threads) | settings
    factors, fills = categories(config, coding), gap_fills(config, coding, cases.x)

    def dataset(rows: Cases) -> Any:
        x, label = filled_rows(coding, fills, rows.x), target.encode(rows.outcome)
        return lightgbm.Dataset(x, label, weight=rows.weights, categorical_feature=factors)

    held_out = []
    if validation is not None and (judged := _judged_rows(validation, target)).n_rows:
        held_out.append(dataset(judged))
    else:
        parameters.pop("early_stopping_round", None)
    try:
        booster = lightgbm.train(
            parameters,
            dataset(cases),
            nrounds,
            valid_sets=held_out,
            keep_training_booster=True,
            callbacks=[lambda _: check_cancelled()],
        )
    except lightgbm.basic.LightGBMError as error:
        raise FitError(f"LightGBM could not be fitted: {str(error).strip()}") from error
    text, baselines = booster.model_to_string(), None
    if unshrunk or parameters["boosting"] == "rf":
        constants = _baselines(parameters, dataset(cases))
        text = _with_baselines(text, constants)
        own_loss = config.objective or config.sigmoid or config.boost_from_average is False
        baselines = np.array(constants) if target.n_classes and not own_loss else None
    nrounds = booster.best_iteration or nrounds
    return LightGBMModel(coding, target, text, nrounds, n_threads, baselines, fills)


def _baselines(parameters: dict[str, Any], dataset: Any) -> list[float]:
    """The best constant score, for each class: that of a round of boosting which cannot split."""
    loss = ("objective", "num_class", "alpha", "sigmoid", "reg_sqrt", "verbosity")
    unsplit = {name: parameters[name] for name in loss if name in parameters}
    unsplit |= {"min_data_in_leaf": len(dataset.label), "num_threads": 1}
    booster = _lightgbm().train(unsplit, dataset, 1, keep_training_booster=True)
    return [booster.get_leaf_output(tree, 0) for tree in range(booster.num_trees())]


def _with_baselines(text: str, baselines: list[float]) -> str:
    """In LightGBM's forest a tree with no split scores 0, and is averaged in with the others."""

    def mended(tree: re.Match[str]) -> str:
        baseline = baselines[int(tree[1]) % len(baselines)]
        return re.sub(r"(?m)^(leaf_value|leaf_const)=.*", rf"\1={baseline!r}", tree[0])

    text, n_mended = re.subn(r"\nTree=(\d+)\nnum_leaves=1\n(?:.+\n)+", mended, text)
    # The header's list of each tree's length in bytes is optional, and no longer true.
    return re.sub(r"\ntree_sizes=.*", "", text, count=1) if n_mended else text


def _judged_rows(validation: Cases, target: Target) -> Cases:
    """Without the rows of a class that training lacks: no number of rounds predicts those."""
    validation = with_usual_weights(validation)
    if not target.n_classes:
        return validation
    return validation.take(np.flatnonzero(np.isin(validation.outcome.values, target.present)))


@stored("LightGBMHyperparameters")
@frozen(kw_only=True)
class LightGBMHyperparameters(WithFamily, BoostingOptions):
    """Gradient-boosted trees. Needs the `lightgbm` extra.

    Unless the rounds are given, `train()` stops early on each tuning split of the training rows,
    and fits once more with the mean of the best rounds.
    """

    description: ClassVar[str] = "Gradient Boosting"
    inert: ClassVar[Mapping[str, object]] = {**TreeOptions.inert, "best_iter": None}
    refused: ClassVar[Mapping[str, str]] = {**TreeOptions.refused, "best_iter": "see nrounds."}
    r_order = f"""max_nrounds early_stopping_rounds num_leaves max_depth learning_rate
        feature_fraction lambda_l1 tree_learner force_col_wise nrounds best_iter
        {TreeOptions.r_order}"""

    max_nrounds: int = option(1000, "The most rounds that the search tries.", integer(1))
    force_nrounds: int | None = option(
        None, "Use this many rounds, with no search.", optional(integer(1))
    )
    nrounds: int | None = option(
        None,
        "The rounds that the search found. `force_nrounds` overrides it.",
        optional(integer(1)),
    )
    early_stopping_rounds: int = option(10, "Stop after this many rounds of no gain.", integer(1))
    early_stopping_min_delta: float = tunable(0.0, "The least gain that counts.", number(0))
    num_leaves: int = tunable(8, "The most leaves in a tree.", integer(2, 131_072))
    learning_rate: float = tunable(0.01, "The share of each tree that is added.", FRACTION)
    family: str | None = option(
        None, "For counts: the same as that `objective`.", optional(choice("poisson"))
    )

    @property
    def has_log_link(self) -> bool:
        return (self.family or self.objective) == "poisson"

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.family and self.objective not in (None, self.family):
            raise ConfigError(
                f"family={self.family!r} and objective={self.objective!r} disagree. Give one."
            )
        if self.boosting == "dart" and self.searched():
            raise ConfigError(
                "boosting='dart' changes earlier trees, so it cannot stop early. "
                "Give force_nrounds."
            )

    def searched(self) -> dict[str, Path]:
        return {} if self.force_nrounds or self.nrounds else {"nrounds": ("nrounds",)}

    def estimate(self, cases: Cases, context: Context) -> LightGBMModel:
        if self.family:
            return evolve(self, family=None, objective=self.family).estimate(cases, context)
        if nrounds := self.force_nrounds or self.nrounds:
            return fit_booster(self, {}, nrounds, cases, None, context.n_threads)
        stopping = {"early_stopping_round": self.early_stopping_rounds}
        return fit_booster(
            self, stopping, self.max_nrounds, cases, context.validation, context.n_threads
        )


@stored("LightRFHyperparameters")
@frozen(kw_only=True)
class LightRFHyperparameters(TreeOptions):
    """A random forest of LightGBM's trees. Needs the `lightgbm` extra.

    A class's probability is its mean share in the leaves. With an `objective`, it is LightGBM's
    own, as in R, which overstates the risk of a rare class.
    """

    description: ClassVar[str] = "LightGBM Random Forest"
    constants: ClassVar[Mapping[str, object]] = {
        "boosting": "rf",
        "learning_rate": 1.0,
        "bagging_freq": 1,
        "early_stopping_rounds": -1,
    }
    inert: ClassVar[Mapping[str, object]] = {**TreeOptions.inert, "early_stopping_min_delta": 0.0}
    r_order = f"""nrounds max_depth feature_fraction lambda_l1 tree_learner force_col_wise
        {TreeOptions.r_order}"""

    nrounds: int = tunable(500, "The number of trees.", integer(1))
    num_leaves: int = tunable(4096, "The most leaves in a tree.", integer(2, 131_072))
    feature_fraction: float | None = tunable(
        None,
        "The share of features per tree. By default 0.33, or for classes the root of their number.",
        optional(FRACTION),
    )
    bagging_fraction: float = tunable(0.623, "The share of cases per tree.", FRACTION)

    def estimate(self, cases: Cases, context: Context) -> LightGBMModel:
        usual = _usual_fraction(len(cases.x.names), bool(cases.outcome.levels))
        settings = {**self.constants, "feature_fraction": self.feature_fraction or usual}
        return fit_booster(self, settings, self.nrounds, cases, None, context.n_threads)

    def resolved(self, model: LightGBMModel) -> dict[str, Any]:
        usual = _usual_fraction(len(model.coding.names), bool(model.target.n_classes))
        return super().resolved(model) | {"feature_fraction": usual}


def _usual_fraction(n_features: int, has_classes: bool) -> float:
    return float(n_features**0.5 / n_features) if has_classes else 0.33


setup_LightGBM = LightGBMHyperparameters
setup_LightRF = LightRFHyperparameters
