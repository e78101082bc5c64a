"""`setup_LightRuleFit`: a lasso on the leaves of boosted trees.

It follows Friedman and Popescu (2008), "Predictive learning via rule ensembles", Annals of Applied
Statistics 2(3), with leaves alone for rules and no linear terms, as in rtemis.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.config import Path
from pyrtemis.core.errors import ConfigError, SizeError
from pyrtemis.core.options import flag, integer, number, optional
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import in_threads
from pyrtemis.data.columns import Field
from pyrtemis.data.table import Schema, Table
from pyrtemis.learners.base import Model
from pyrtemis.learners.glmnet import GLMNETHyperparameters, GLMNETModel
from pyrtemis.learners.lightgbm import LightGBMModel, fit_booster
from pyrtemis.learners.lightgbm_options import FRACTION, BoostingOptions, tunable
from pyrtemis.learners.lightgbm_rules import (
    ALL_DIGITS,
    SHOWN_DIGITS,
    Branch,
    RuleWording,
    leaves_of,
    rule_lines,
)
from pyrtemis.learners.sweep import Sweep
from pyrtemis.linear.design import Design
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

MAX_RULE_CELLS = 200_000_000
_ROWS_PER_BLOCK = 4096
_N_FOLDS, _MOST_SHOWN = 5, 20


def _leaves(booster: LightGBMModel, x: Table) -> Ints:
    """For each tree, the leaf of each row."""
    leaves = booster.booster.predict(booster.rows(x), pred_leaf=True, num_threads=booster.n_threads)
    return np.ascontiguousarray(leaves.reshape(x.n_rows, -1).T)


def _as_table(matches: Bools) -> Table:
    schema = Schema(tuple(Field(f"Rule_{i + 1}") for i in range(len(matches))))
    return Table(schema, matches.astype(np.float64), np.empty((0, matches.shape[1]), np.int32))


@stored("LightRuleFitModel")
@frozen(eq=False)
class LightRuleFitModel(Model):
    """Rules from the leaves of `model_lightgbm`, of which `model_glmnet` weighs the selected.

    `rules` are all of them, `rules_selected` those with a coefficient, and `rules_index` their
    positions, from 0. `rules_selected_formatted_coefs` is the table to read.
    """

    model_lightgbm: LightGBMModel
    model_glmnet: GLMNETModel
    wording: RuleWording
    places: Ints
    """The tree of each rule, over its leaf."""
    rules_index: Ints
    n_cases: Ints
    risks: Floats | None
    """Of two classes, the positive one's share of the training cases of each selected rule."""

    def predict(self, x: Table) -> Prediction:
        trees, leaves = self.places[:, self.rules_index]

        def block(rows: Ints) -> Prediction:
            matches = np.empty((len(trees), 0), bool)
            if len(rows):
                matches = _leaves(self.model_lightgbm, x.take(rows))[trees] == leaves[:, None]
            return self.model_glmnet.predict(_as_table(matches))

        blocks = np.array_split(np.arange(x.n_rows), 1 + x.n_rows // _ROWS_PER_BLOCK)
        return Prediction.joined(in_threads(block, blocks, 1))

    def within(self, whole: Model, x: Table) -> Model:
        return evolve(self, wording=self.wording.within(whole, x, self.model_lightgbm.coding))

    @cached_property
    def _branches(self) -> list[Branch]:
        trees = self.model_lightgbm.booster.dump_model()["tree_info"]
        every = {
            (number, leaf.get("leaf_index", 0)): branch
            for number, tree in enumerate(trees)
            for leaf, branch in leaves_of(tree, self.model_lightgbm.coding)
        }
        return [every[tree, leaf] for tree, leaf in self.places.T.tolist()]

    def _texts(self, positions: Any, digits: int) -> list[str]:
        coding = self.model_lightgbm.coding
        return [self.wording.text(self._branches[at], coding, digits) for at in positions]

    @property
    def rules(self) -> list[str]:
        return self._texts(range(self.places.shape[1]), ALL_DIGITS)

    @property
    def rules_selected(self) -> list[str]:
        return self._texts(self.rules_index, ALL_DIGITS)

    @property
    def rules_selected_formatted(self) -> list[str]:
        return self._texts(self.rules_index, SHOWN_DIGITS)

    @property
    def y_levels(self) -> list[str] | None:
        return list(self.model_glmnet.classes) or None

    @property
    def xnames(self) -> list[str]:
        return list(self.wording.schema.names)

    @property
    def complexity_metrics(self) -> pd.DataFrame:
        counts = {"n_rules_total": self.places.shape[1], "n_nonzero_rules": len(self.rules_index)}
        return pd.DataFrame([counts])

    def _coefficients(self) -> pd.DataFrame:
        """Of more than two classes, `Coefficient` adds up the sizes of theirs, which follow it."""
        slopes = self.model_glmnet.coefficients[:, 1:]
        if len(slopes) == 1:
            return pd.DataFrame({"Coefficient": slopes[0]}, copy=True)
        columns = ["Coefficient", *self.model_glmnet.classes]
        return pd.DataFrame(np.vstack([np.abs(slopes).sum(axis=0), slopes]).T, columns=columns)

    @property
    def rules_coefs(self) -> pd.DataFrame:
        rules = pd.DataFrame({"Rule": self.rules})
        selected = self._coefficients().set_axis(pd.Index(self.rules_index))
        return pd.concat([rules, selected.reindex(rules.index, fill_value=0)], axis=1)

    @property
    def rules_selected_formatted_coefs(self) -> pd.DataFrame:
        ids, rules = np.arange(len(self.n_cases)) + 1, self.rules_selected_formatted
        about = pd.DataFrame({"Rule_ID": ids, "Rule": rules, "N_Cases": self.n_cases})
        table = pd.concat([about, coefficients := self._coefficients()], axis=1)
        if self.risks is not None:
            table["Empirical_Risk"] = self.risks
        order = np.argsort(-coefficients.to_numpy()[:, 0], kind="stable")
        return table.take(order).reset_index(drop=True)

    def coef(self) -> "pd.Series[float] | pd.DataFrame":
        """The intercept and the selected rules' coefficients; of more classes, a column each."""
        return self.model_glmnet.coef().set_axis(["(Intercept)", *self.rules_selected])

    def varimp(self) -> "pd.Series[float]":
        return self._coefficients().iloc[:, 0].set_axis(self.rules_selected)

    def __str__(self) -> str:
        table = self.rules_selected_formatted_coefs
        sizes = np.abs(self._coefficients().to_numpy()[table["Rule_ID"] - 1, 0])
        shown = table.take(np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SHOWN]))
        head = f"{len(table):,} of {self.places.shape[1]:,} rules selected"
        head += f"; the {len(shown)} largest:" if len(shown) < len(table) else "."
        return f"<LightRuleFitModel>\n{head}\n{rule_lines(shown.drop(columns='Rule_ID'))}"


@frozen(eq=False)
class _RuleSweep(Sweep):
    """The lasso's path on one tuning split, whose held-out rows shaped none of its rules."""

    option = "lambda_glmnet"

    every: LightRuleFitModel
    lasso: Sweep

    @classmethod
    def choose(cls, sweeps: Sequence[Self]) -> float:
        return sweeps[0].lasso.choose([sweep.lasso for sweep in sweeps])

    def at(self, value: float) -> LightRuleFitModel:
        return _selected(self.every, cast(GLMNETModel, self.lasso.at(value)))


def _selected(every: LightRuleFitModel, lasso: GLMNETModel) -> LightRuleFitModel:
    """The model that keeps, of all its rules, those to which `lasso` gives a coefficient."""
    kept = np.flatnonzero(lasso.coefficients[:, 1:].any(axis=0))
    design = Design(lasso.design.features[: len(kept)], {})
    coefficients = lasso.coefficients[:, np.append(0, kept + 1)]
    return evolve(
        every,
        model_glmnet=evolve(lasso, design=design, coefficients=coefficients, spreads=None),
        rules_index=kept,
        n_cases=every.n_cases[kept],
        risks=None if every.risks is None else every.risks[kept],
    )


@stored("LightRuleFitHyperparameters")
@frozen(kw_only=True)
class LightRuleFitHyperparameters(BoostingOptions):
    """Boosted trees' leaves become rules, and a lasso weighs them. Needs the `lightgbm` extra.

    With `lambda_glmnet` unset, `train()` grows the trees anew on each tuning split, so that lambda
    is chosen on rows that shaped no rule.
    """

    description: ClassVar[str] = "LightGBM RuleFit"
    r_order = f"""device_type force_col_wise tree_learner feature_fraction linear_tree
        max_cat_threshold nrounds bagging_freq lambda_l1 objective ifw_lightgbm alpha_glmnet
        ifw_glmnet ifw {BoostingOptions.r_order}"""

    nrounds: int = tunable(200, "The rounds of boosting.", integer(1))
    num_leaves: int = tunable(32, "The most leaves in a tree.", integer(2, 131_072))
    max_depth: int = tunable(4, "The most conditions in a rule; -1 for no limit.", integer())
    learning_rate: float = tunable(0.1, "The share of each tree that is added.", FRACTION)
    bagging_fraction: float = tunable(0.666, "The share of cases per tree.", FRACTION)
    alpha_glmnet: float = tunable(1.0, "The mix: 0 is ridge, 1 is lasso.", number(0, 1))
    lambda_glmnet: float | None = tunable(
        None, "The strength of the penalty. By default it is cross-validated.", optional(number(0))
    )
    ifw_lightgbm: bool = tunable(False, "As `ifw`, for the trees alone.", flag)
    ifw_glmnet: bool = tunable(False, "As `ifw`, for the lasso alone.", flag)

    def searched(self) -> dict[str, Path]:
        return {"lambda_glmnet": ("lambda_glmnet",)} if self.lambda_glmnet is None else {}

    def resolved(self, model: LightRuleFitModel) -> dict[str, Any]:
        return super().resolved(model.model_lightgbm)

    def balances_classes(self) -> bool:
        return super().balances_classes() or self.ifw_glmnet is not False

    def check(self, cases: Cases) -> None:
        balances = self.ifw_lightgbm is not False or self.ifw_glmnet is not False
        if balances and cases.weights is not None and cases.outcome.levels:
            raise ConfigError(
                "weights cannot be combined with ifw_lightgbm or ifw_glmnet, which set weights of "
                "their own. Leave those False."
            )
        super().check(cases)

    def estimate(self, cases: Cases, context: Context) -> Model:
        if self.lambda_glmnet is None and context.validation is None:
            splits = (map(cases.take, split) for split in context.folds(cases, _N_FOLDS))
            sweeps = [self.estimate(own, evolve(context, validation=rest)) for own, rest in splits]
            found = _RuleSweep.choose(cast(list[_RuleSweep], sweeps))
            return evolve(self, lambda_glmnet=found).estimate(cases, context)
        y = cases.outcome
        grown_on = (
            evolve(cases, weights=y.balancing_weights())
            if self.ifw_lightgbm and y.levels
            else cases
        )
        booster = fit_booster(self, {}, self.nrounds, grown_on, None, context.n_threads)
        places, matches = _distinct_rules(booster, cases.x)
        if (held_out := context.validation) is not None:
            theirs = _leaves(booster, held_out.x)[places[0]] == places[1, :, None]
            context = evolve(context, validation=held_out.with_x(_as_table(theirs)))
        lasso: Any = GLMNETHyperparameters(
            alpha=self.alpha_glmnet, lambda_=self.lambda_glmnet, ifw=self.ifw or self.ifw_glmnet
        ).fit(cases.with_x(_as_table(matches)), context)
        n_cases = np.count_nonzero(matches, axis=1)
        risks = matches[:, y.values == 1].sum(axis=1) / n_cases if len(y.levels) == 2 else None
        wording, positions = RuleWording.learn(cases.x), np.arange(len(matches))
        every = LightRuleFitModel(booster, lasso, wording, places, positions, n_cases, risks)
        return _RuleSweep(every, lasso) if self.lambda_glmnet is None else _selected(every, lasso)


def _distinct_rules(booster: LightGBMModel, x: Table) -> tuple[Ints, Bools]:
    """The tree and leaf of the first rule to hold each set of rows, and those rows."""
    found: dict[bytes, tuple[int, int]] = {}
    for tree, leaves in enumerate(every := _leaves(booster, x)):
        for leaf in np.flatnonzero(np.bincount(leaves)).tolist():
            found.setdefault(np.packbits(leaves == leaf).tobytes(), (tree, leaf))
        if len(found) * x.n_rows > MAX_RULE_CELLS:
            raise SizeError(
                f"LightRuleFit would weigh over {len(found):,} rules for {x.n_rows:,} cases, and "
                f"the limit is {MAX_RULE_CELLS:,} of the two multiplied. Lower nrounds to {tree} "
                "or less, or lower max_depth."
            )
    matches = np.array([every[tree] == leaf for tree, leaf in found.values()])
    return np.array(list(found.values())).T, matches


setup_LightRuleFit = LightRuleFitHyperparameters
