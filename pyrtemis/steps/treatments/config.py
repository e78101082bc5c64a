"""`setup_Treatments`: the plain face's options, and the step that `train()` refits."""

from attrs import evolve, frozen

from pyrtemis.base_r.random import Stream, stream
from pyrtemis.core.errors import ConfigError, listed
from pyrtemis.core.options import (
    choice,
    either,
    flag,
    integer,
    many,
    number,
    option,
    optional,
    random_seed,
    text,
)
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splitter import inner_folds
from pyrtemis.steps.base import Step, StepConfig, check_features
from pyrtemis.steps.treatments.design import DesignRows
from pyrtemis.steps.treatments.impacts import (
    EmpiricalBayes,
    Impact,
    MEstimate,
    RandomEffects,
    Sigmoid,
)
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.recipe import CodingRules
from pyrtemis.steps.treatments.width import count_cases

_R_CODES = {
    "clean": ("clean",),
    "is_bad": ("isBAD",),
    "level": ("lev",),
    "impact": ("catB", "catN"),
    "prevalence": ("catP",),
    "deviation": ("catD",),
    "rank": ("rank",),
    "hash": ("hash",),
}
_VTREAT_CODES = ("clean", "is_bad", "level", "impact", "prevalence", "deviation")
_MIN_FRACTION = 0.02
_FEW_ROWS = 5000
"""Up to here, the noise that folds add to a code is worth the time of twice as many."""


@stored("TreatmentsConfig")
@frozen(kw_only=True)
class TreatmentsConfig(StepConfig):
    """Turn a raw table into complete numbers, for `treat()` or `train(treatment_config=)`.

    The training rows are always cross-fitted: each is coded by the other folds alone or, under
    `train(order_by=)`, by earlier ones.
    """

    codes: tuple[str, ...] | None = option(
        None,
        "The kinds of variable to derive. By default each column gets one variable, and more where "
        "there are enough cases; with no outcome, or with min_fraction, all but rank and hash.",
        optional(many(choice(*_R_CODES))),
        tunable=True,
    )
    smoothing: str | float = option(
        "random_effects",
        "How a level's impact is drawn towards the overall mean. A number m adds m rows at that "
        "mean to every level.",
        either(choice("random_effects", "empirical_bayes", "sigmoid"), number(0)),
        tunable=True,
    )
    sigmoid_midpoint: float = option(
        20.0,
        "With sigmoid smoothing, the rows at which a level's own mean counts for half.",
        number(0),
        tunable=True,
    )
    sigmoid_width: float = option(
        10.0,
        "With sigmoid smoothing, how gradually that share rises, in rows.",
        number(1e-9),
        tunable=True,
    )
    min_fraction: float | None = option(
        None,
        "The share of rows that earns a level its own indicator. A column with less than this "
        "outside its two commonest levels gets indicators alone. By default 0.02, but without "
        "codes, only the indicators that the cases can afford are made.",
        optional(number(0, 1)),
        tunable=True,
    )
    rare_count: float = option(
        0.0, "Pool the levels that have at most this many rows.", number(0), tunable=True
    )
    rare_sig: float | None = option(
        None,
        "Give no indicator or impact to a level whose own test has a larger p-value.",
        optional(number(0, 1)),
        tunable=True,
    )
    n_buckets: int = option(
        32, "The number of hash buckets for each column.", integer(2, 2**20), tunable=True
    )
    categorical: tuple[str, ...] = option(
        (), "Numeric columns that hold codes, such as postcodes.", many(text)
    )
    fill: float | None = option(
        None,
        "What replaces a missing or infinite number. By default, the column's training mean.",
        optional(number()),
        tunable=True,
    )
    collar_prob: float | None = option(
        None,
        "Clip numbers to the training quantiles at this probability from each end.",
        optional(number(0, 0.5, below=True)),
        tunable=True,
    )
    scale: bool = option(
        False,
        "Centre each variable, and multiply it by its own slope on the outcome.",
        flag,
        tunable=True,
    )
    significance: str = option(
        "deviance",
        "Test each variable by its one-variable regression, or test impact codes and indicators "
        "by their table of levels.",
        choice("deviance", "contingency"),
        tunable=True,
    )
    prune_sig: str | float | None = option(
        None,
        'Drop the variables with a larger p-value. "auto" is 1 / the number of variables.',
        optional(either(choice("auto"), number(0, 1))),
        tunable=True,
    )
    n_folds: int | None = option(
        None,
        "The number of folds for cross-fitting. By default 5, or 10 for the default codes of up to "
        "5,000 rows.",
        optional(integer(2)),
        tunable=True,
    )
    seed: int | None = option(None, "Seeds the folds.", random_seed)

    def __attrs_post_init__(self) -> None:
        if self.codes == ():
            raise ConfigError(f"codes is empty. Choose from {listed(_R_CODES)}.")

    def describe(self) -> str:
        """A few words for the summary line "Treated using ..."."""
        words = "cross-fitted variable treatments"
        if isinstance(self.codes, tuple) and set(self.codes) != set(_VTREAT_CODES):
            words += f" ({listed(self.codes)})"
        return words if self.prune_sig is None else f"{words} and pruning"

    def told(self, step: Step) -> Telling:
        words = self.describe()
        return Telling(f"▤ Treated using {words}.", f"Features were treated using {words}.")

    def learn(self, cases: Cases, context: Context) -> tuple[Treatments, Table]:
        seed = context.seed_for("treatments") if self.seed is None else self.seed
        return self.learn_with(cases, stream(seed))

    def learn_with(self, cases: Cases, draws: Stream) -> tuple[Treatments, Table]:
        """`learn`, with folds drawn from `draws`."""
        check_features("categorical", self.categorical, cases.x)
        if cases.y is None and (
            self.scale or self.prune_sig is not None or self.rare_sig is not None
        ):
            raise ConfigError(
                "scale, prune_sig and rare_sig need an outcome. Name one, or leave them out."
            )
        if cases.weights is not None and 0 < (largest := cases.weights.max()) < 1:
            # Such weights are shares. As counts, they would make every level too small to trust.
            cases = evolve(cases, weights=cases.weights / largest)
        recipe = self._recipe(cases)
        cases = evolve(cases, y=None if cases.y is None else cases.y.response)
        rows = DesignRows.of(cases, recipe)
        n_folds = self.n_folds or (10 if recipe.n_cases and cases.n_rows <= _FEW_ROWS else 5)
        # In time order, rows that no fold tests go without codes, so they are kept few.
        warm_up = 1 / (n_folds + 1)
        design = rows.design(
            None if cases.y is None else inner_folds(cases, n_folds, draws, warm_up)
        )
        if self.scale:
            design = design.with_lines(in_folds=True)
        held_out = [cases.y is not None] * len(design.candidates)
        # As in R, only the codes that are learned per level are tested out of fold.
        tested = [
            held and v.n_levels > 0 for v, held in zip(design.variables, held_out, strict=True)
        ]
        scores = design.scores(tested, contingency=self.significance == "contingency")
        collar = self.collar_prob is not None
        plan = self._pruned(design.plan(scores, design.constant(held_out)))
        frame = design.cross_frame(plan.sources, held_out, scale=self.scale, collar=collar)
        return evolve(plan, scale=self.scale, collar=collar), frame

    def _recipe(self, cases: Cases) -> CodingRules:
        suits = cases.y is not None and self.codes is None and self.min_fraction is None
        fraction = _MIN_FRACTION if self.min_fraction is None else self.min_fraction
        return CodingRules(
            codes={r_code for code in self.codes or _VTREAT_CODES for r_code in _R_CODES[code]},
            impact=self._impact(),
            min_fraction=fraction,
            rare_count=self.rare_count,
            rare_sig=self.rare_sig,
            collar_prob=self.collar_prob or 0,
            fill=self.fill,
            categorical=self.categorical,
            n_buckets=self.n_buckets,
            minor_fraction=fraction,
            n_cases=count_cases(cases) if suits else None,
            decide_once=True,
            weights_are_counts=False,
            by_group=cases.declared_groups is not None,
        )

    def _impact(self) -> Impact:
        if not isinstance(self.smoothing, str):
            return MEstimate(self.smoothing)
        if self.smoothing == "sigmoid":
            return Sigmoid(self.sigmoid_midpoint, self.sigmoid_width)
        return EmpiricalBayes() if self.smoothing == "empirical_bayes" else RandomEffects()

    def _pruned(self, plan: Treatments) -> Treatments:
        if self.prune_sig is None or not plan.kept:
            return plan
        limit = 1 / len(plan.kept) if isinstance(self.prune_sig, str) else self.prune_sig
        weak, opposed = plan.scores.best_sig > limit, plan.scores.opposed
        kept, dropped = [], dict(plan.dropped)
        for position, variable in zip(plan.kept, plan.outputs, strict=True):
            if weak[position]:
                dropped[variable.name] = f"p above {limit:.3g}"
            elif opposed[position]:
                dropped[variable.name] = "opposed to the outcome"
            else:
                kept.append(position)
        return evolve(plan, kept=tuple(kept), dropped=dropped)


setup_Treatments = TreatmentsConfig
