"""`setup_LightCART`: one tree, grown leaf by leaf by LightGBM."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd
from attrs import asdict, evolve, frozen

from pyrtemis.core.options import integer
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Model
from pyrtemis.learners.lightgbm import LightGBMModel, fit_booster, leaf_shares
from pyrtemis.learners.lightgbm_options import FRACTION, TreeOptions, tunable
from pyrtemis.learners.lightgbm_rules import SHOWN_DIGITS, RuleWording, leaves_of, rule_lines
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

_BAGGING = "pos_bagging_fraction", "neg_bagging_fraction", "bagging_seed"


@stored("LightCARTModel")
@frozen(eq=False, kw_only=True)
class LightCARTModel(LightGBMModel):
    """One tree or, for more than two classes, one for each. `leaves` has its rules."""

    wording: RuleWording
    classes: tuple[str, ...]

    def within(self, whole: Model, x: Table) -> Model:
        return evolve(self, wording=self.wording.within(whole, x, self.coding))

    @property
    def leaves(self) -> pd.DataFrame:
        """Each leaf's `Rule`, its `N_Cases`, and its `Value`: a mean, or the share of a `Class`.

        With an `objective` that has a link, the value is on the scale of that link.
        """
        rows, target = [], self.target
        classes = [self.classes[code] for code in target.present][len(self.classes) == 2 :]
        for k, tree in enumerate(self.booster.dump_model()["tree_info"]):
            for leaf, branch in leaves_of(tree, self.coding):
                value = leaf["leaf_value"] * target.spread + target.center
                if self.baselines is not None:
                    # Gradients are single precision, so a share of 0 comes out near 1e-8.
                    value = leaf_shares(value, self.baselines)[k].round(7)
                rule = self.wording.text(branch, self.coding, SHOWN_DIGITS)
                row = {"Rule": rule, "N_Cases": leaf.get("leaf_count"), "Value": value}
                rows.append(row | ({"Class": classes[k]} if k < len(classes) else {}))
        return pd.DataFrame(rows)

    def __str__(self) -> str:
        return f"<LightCARTModel>\n{rule_lines(self.leaves)}"


def _without_bagging(_: type, specs: list[Any]) -> list[Any]:
    return [spec for spec in specs if spec.name not in _BAGGING]


@stored("LightCARTHyperparameters")
@frozen(kw_only=True, field_transformer=_without_bagging)
class LightCARTHyperparameters(TreeOptions):
    """A single tree of LightGBM's. Needs the `lightgbm` extra.

    A leaf predicts its mean, or its share of a class. rtemis goes only a tenth of the way there
    from the overall mean.
    """

    description: ClassVar[str] = "Decision Tree"
    refused: ClassVar[Mapping[str, str]] = {
        **TreeOptions.refused,
        **dict.fromkeys(_BAGGING, "the one tree is grown on every case."),
    }
    inert: ClassVar[Mapping[str, object]] = {
        name: value for name, value in TreeOptions.inert.items() if name not in TreeOptions.refused
    }
    r_order = f"""device_type force_col_wise feature_fraction num_leaves max_depth
        min_data_per_group linear_tree objective ifw {TreeOptions.r_order}"""

    num_leaves: int = tunable(32, "The most leaves.", integer(2, 131_072))
    min_data_per_group: int = tunable(100, "The fewest cases in a group of levels.", integer(1))
    feature_fraction: float = tunable(1.0, "The share of features that it may use.", FRACTION)

    def estimate(self, cases: Cases, context: Context) -> LightCARTModel:
        settings = {"boosting": "gbdt", "learning_rate": 1}
        tree = fit_booster(self, settings, 1, cases, None, context.n_threads, unshrunk=True)
        wording, classes = RuleWording.learn(cases.x), cases.outcome.levels
        return LightCARTModel(**asdict(tree, recurse=False), wording=wording, classes=classes)


setup_LightCART = LightCARTHyperparameters
