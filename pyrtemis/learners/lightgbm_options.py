"""The options that LightGBM's learners share. Most go to LightGBM as they are."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from attrs import frozen

from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import Rule, choice, flag, integer, many, number, option, optional, text
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option

T = TypeVar("T")

FRACTION = number(0, 1, above=True)
_POSITIVE = optional(number(0, above=True))
_PER_FEATURE = optional(many(number(0)))

REGRESSION_OBJECTIVES = (
    *("regression", "regression_l1", "huber", "fair", "quantile"),
    *("mape", "poisson", "gamma", "tweedie"),
)
CLASS_OBJECTIVES = ("binary", "multiclass", "multiclassova")

_APPLIES_WHEN: dict[str, tuple[str, tuple[object, ...]]] = {
    "alpha": ("objective", ("huber", "quantile")),
    "tweedie_variance_power": ("objective", ("tweedie",)),
    "fair_c": ("objective", ("fair",)),
    "poisson_max_delta_step": ("objective", ("poisson",)),
    "linear_lambda": ("linear_tree", (True,)),
    **dict.fromkeys(
        ("num_grad_quant_bins", "quant_train_renew_leaf", "stochastic_rounding"),
        ("use_quantized_grad", (True,)),
    ),
    **dict.fromkeys(
        ("drop_rate", "max_drop", "skip_drop", "uniform_drop", "xgboost_dart_mode", "drop_seed"),
        ("boosting", ("dart",)),
    ),
    **dict.fromkeys(("top_rate", "other_rate"), ("data_sample_strategy", ("goss",))),
}
"""Options that LightGBM ignores unless another has one of some values."""


def _parse_groups(value: object) -> str:
    groups = "".join(text.parse(value).split())
    if not re.fullmatch(r"(\[[0-9]+(,[0-9]+)*\](,(?!$)|$))+", groups):
        raise ValueError
    return groups


_groups = Rule("lists of feature positions, as in '[0,1],[2,3]'", _parse_groups)


def tunable(default: T, doc: str, rule: Rule) -> T:
    return option(default, doc, rule, tunable=True)


@frozen(kw_only=True)
class TreeOptions(Hyperparameters):
    """How LightGBM grows a tree. None leaves an option to LightGBM."""

    takes_missing: ClassVar[bool] = True
    refused: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("tree_learner", "top_k"), "each model is grown on one machine."
    )
    inert: ClassVar[Mapping[str, object]] = {
        "tree_learner": "serial",
        "top_k": None,
        "force_col_wise": True,
        "force_row_wise": False,
        "deterministic": False,
    }
    r_order = """alpha boosting data_sample_strategy drop_rate top_rate min_data_in_leaf
        deterministic objective_seed force_row_wise histogram_pool_size top_k pos_bagging_fraction
        early_stopping_min_delta"""

    max_depth: int = tunable(-1, "The deepest level; -1 for no limit.", integer())
    lambda_l1: float = tunable(0.0, "The L1 penalty on leaf values.", number(0))
    lambda_l2: float = tunable(0.0, "The L2 penalty on leaf values.", number(0))
    max_cat_threshold: int = tunable(32, "The most levels on one side of a split.", integer(1))
    min_data_per_group: int = tunable(32, "The fewest cases in a group of levels.", integer(1))
    linear_tree: bool = tunable(False, "Fit a linear model in each leaf.", flag)
    ifw: bool = ifw_option()
    objective: str | None = option(
        None,
        "The loss. By default it follows the outcome.",
        optional(choice(*REGRESSION_OBJECTIVES, *CLASS_OBJECTIVES)),
    )
    device_type: str = option(
        "cpu", "Where to train, if LightGBM was built for it.", choice("cpu", "gpu", "cuda")
    )

    alpha: float | None = tunable(None, "The quantile, or Huber's threshold.", _POSITIVE)
    tweedie_variance_power: float | None = tunable(
        None, "1 is Poisson, and near 2 gamma.", optional(number(1, 2, below=True))
    )
    fair_c: float | None = tunable(None, "The scale of the Fair loss.", _POSITIVE)
    poisson_max_delta_step: float | None = tunable(None, "Damps the Poisson steps.", _POSITIVE)
    sigmoid: float | None = tunable(None, "The slope of the logistic function.", _POSITIVE)
    boost_from_average: bool | None = option(None, "Start from the mean outcome.", optional(flag))
    reg_sqrt: bool | None = option(None, "Fit the outcome's square root.", optional(flag))

    min_data_in_leaf: int = tunable(20, "The fewest cases in a leaf.", integer(0))
    min_sum_hessian_in_leaf: float = tunable(1e-3, "The least Hessian in a leaf.", number(0))
    min_gain_to_split: float = tunable(0.0, "The least gain of a split.", number(0))
    max_delta_step: float = tunable(0.0, "The largest leaf value; 0 for no limit.", number())
    path_smooth: float = tunable(0.0, "Shrinks a small leaf towards its parent.", number(0))
    extra_trees: bool = tunable(False, "Try one random cut per feature.", flag)
    extra_seed: int = option(6, "The seed of those cuts.", integer())
    linear_lambda: float | None = tunable(
        None, "The ridge penalty of `linear_tree`.", optional(number(0))
    )

    max_bin: int = tunable(255, "The most bins per feature.", integer(2))
    min_data_in_bin: int = tunable(3, "The fewest cases in a bin.", integer(1))
    use_missing: bool = option(True, "Learn a side for missing values at each split.", flag)
    zero_as_missing: bool = option(False, "Take zeros as missing.", flag)
    cat_l2: float = tunable(10.0, "The added L2 penalty in a factor's split.", number(0))
    cat_smooth: float = tunable(10.0, "Shrinks the effects of rare levels.", number(0))
    max_cat_to_onehot: int = tunable(
        4, "Up to this many levels, a split sets one against the rest.", integer(1)
    )

    objective_seed: int = option(5, "The seed of an objective that draws.", integer())
    histogram_pool_size: float = option(-1.0, "Megabytes for histograms; -1 for any.", number())
    pos_bagging_fraction: float = tunable(1.0, "The share of positive cases per tree.", FRACTION)
    neg_bagging_fraction: float = tunable(1.0, "The share of negative cases per tree.", FRACTION)
    bagging_seed: int = option(3, "The seed that draws cases.", integer())
    feature_fraction_bynode: float = tunable(1.0, "The share of features per split.", FRACTION)
    feature_fraction_seed: int = option(2, "The seed that draws features.", integer())

    cegb_tradeoff: float = tunable(1.0, "Multiplies the `cegb_` penalties.", number(0))
    cegb_penalty_split: float = tunable(0.0, "The price of a split, per case.", number(0))
    cegb_penalty_feature_lazy: tuple[float, ...] | None = option(
        None, "Each feature's price, per case that needs it.", _PER_FEATURE
    )
    cegb_penalty_feature_coupled: tuple[float, ...] | None = option(
        None, "Each feature's price, at its first use.", _PER_FEATURE
    )

    use_quantized_grad: bool = option(False, "Round the gradients into bins.", flag)
    num_grad_quant_bins: int | None = tunable(None, "How many bins.", optional(integer(2)))
    quant_train_renew_leaf: bool | None = option(
        None, "Compute leaf values from the unrounded gradients.", optional(flag)
    )
    stochastic_rounding: bool | None = option(None, "Round them at random.", optional(flag))

    monotone_constraints: tuple[int, ...] | None = option(
        None, "For each feature: 1 rising, -1 falling, 0 free.", optional(many(integer(-1, 1)))
    )
    monotone_constraints_method: str | None = option(
        None, "How they are enforced.", optional(choice("basic", "intermediate", "advanced"))
    )
    monotone_penalty: float | None = tunable(
        None, "Keeps constrained splits away from the root.", optional(number(0))
    )
    interaction_constraints: str | None = option(
        None, "Features that may share a branch, by position: `[0,1],[2,3]`.", optional(_groups)
    )
    feature_contri: tuple[float, ...] | None = option(
        None, "Multiplies each feature's gain.", optional(many(number()))
    )

    def resolved(self, model: Any) -> dict[str, Any]:
        # No objective asks for a forest's class shares: naming one would change the model.
        return {"objective": model.objective[0]} if model.baselines is None else {}

    def __attrs_post_init__(self) -> None:
        given: dict[str, Any] = self.options()
        given["objective"] = self.objective or given.get("family")
        for name, (switch, values) in _APPLIES_WHEN.items():
            if given.get(name) is not None:
                chosen = self.candidates().get(switch, [given[switch]])
                if not set(chosen) & set(values):
                    raise ConfigError(
                        f"{name} has no effect unless {switch} is "
                        f"{' or '.join(map(repr, values))}. Set that, or leave {name} out."
                    )


@frozen(kw_only=True)
class BoostingOptions(TreeOptions):
    """How LightGBM draws for each tree, and combines the trees."""

    feature_fraction: float = tunable(1.0, "The share of features per tree.", FRACTION)
    bagging_fraction: float = tunable(1.0, "The share of cases per tree.", FRACTION)
    bagging_freq: int = tunable(1, "Draw those cases anew after this many rounds.", integer(1))

    boosting: str = option("gbdt", "How trees are combined.", choice("gbdt", "rf", "dart"))
    drop_rate: float | None = tunable(
        None, "DART's share of trees to drop.", optional(number(0, 1))
    )
    max_drop: int | None = tunable(None, "The most trees that DART drops.", optional(integer()))
    skip_drop: float | None = tunable(None, "DART's chance to drop none.", optional(number(0, 1)))
    uniform_drop: bool | None = tunable(None, "DART drops all trees alike.", optional(flag))
    xgboost_dart_mode: bool | None = tunable(None, "DART weighs as in XGBoost.", optional(flag))
    drop_seed: int | None = option(None, "DART's seed.", optional(integer()))
    data_sample_strategy: str = option(
        "bagging", "Draw cases at random, or by their gradients.", choice("bagging", "goss")
    )
    top_rate: float | None = tunable(
        None, "GOSS's share of cases with large gradients.", optional(number(0, 1))
    )
    other_rate: float | None = tunable(None, "GOSS's share of the rest.", optional(number(0, 1)))
