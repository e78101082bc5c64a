"""How an ensemble's folds get at the rows as they were before the steps of `train()`.

A step that saw a row's outcome, such as feature selection, would flatter every prediction of that
row. So each fold learns such steps anew, once for its whole library.
"""

from typing import cast

from attrs import evolve, fields, frozen

from pyrtemis.composing.pipeline import Pipeline, PipelineModel
from pyrtemis.composing.wrapper import a_learner
from pyrtemis.core.errors import DataError, quoted, suggestion
from pyrtemis.core.options import required
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.ensembles.featureless import Featureless
from pyrtemis.learners.base import Fitted, Learner
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig
from pyrtemis.steps.decomposition.base import DecompositionConfig
from pyrtemis.steps.preprocessing.config import SupervisedPreprocessorConfig

_BLIND_TO_THE_OUTCOME = SupervisedPreprocessorConfig, DecompositionConfig


@frozen(eq=False)
class Lineage:
    """`steps`, which `configs` learned, made `table` of `source`."""

    source: Table
    configs: dict[str, StepConfig]
    steps: dict[str, Step]
    table: Table

    @classmethod
    def of(cls, x: Table, context: Context) -> "Lineage":
        if isinstance(context, _TracedContext) and context.lineage.table is x:
            return context.lineage
        return cls(x, {}, {}, x)

    @property
    def is_relearned(self) -> bool:
        """Whether folds learn the steps anew. As in rtemis, they don't if none sees the outcome."""
        return not all(isinstance(each, _BLIND_TO_THE_OUTCOME) for each in self.configs.values())

    def columns_from(self, groups: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """For each group of names, the columns of `table` that have one, or were coded from one."""
        sources = {name: name for name in self.table.names}
        for step in reversed(self.steps.values()):
            coded_from = getattr(step, "sources", {})
            sources = {name: coded_from.get(own, own) for name, own in sources.items()}
        self._check_traceable({name for group in groups.values() for name in group}, sources)
        return {
            key: tuple(name for name, own in sources.items() if name in group or own in group)
            for key, group in groups.items()
        }

    def _check_traceable(self, named: set[str], sources: dict[str, str]) -> None:
        gone = sorted(named - {*sources, *sources.values()})
        new = [k for k, own in sources.items() if own not in self.source and not {k, own} & named]
        if gone and new:
            raise DataError(
                f"feature_groups names {quoted(gone)}, but the steps leave {quoted(new)} instead. "
                "Name those, or encode with setup_Treatments(), whose columns stay in their groups."
            )
        for name in gone:
            if name not in self.source:
                raise DataError(
                    f"feature_groups names {name!r}, which is no feature. "
                    f"{suggestion(name, self.source.names)}"
                )


@frozen(eq=False, kw_only=True)
class _TracedContext(Context):
    lineage: Lineage


@frozen
class _StandIn(Featureless):
    """It costs nothing to fit, and has the steps leave alone what `learner` reserves."""

    learner: Learner = required("The learner whose place it takes.", a_learner)


@stored("TracedPipeline")
@frozen
class TracedPipeline(Pipeline):
    """A pipeline that tells its learner where the rows came from."""

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        cases = cases.weighing()
        left = Pipeline(self.steps, _StandIn(self.learner)).fitted(cases, context)
        steps = cast(PipelineModel, left.model)
        known = {spec.name: getattr(context, spec.name) for spec in fields(Context)}
        if context.validation is not None and left.validation is not None:
            known["validation"] = context.validation.with_x(left.validation)
        lineage = Lineage(cases.x, self.steps, steps.steps, left.training)
        context = _TracedContext(**known, lineage=lineage)
        inner = self.learner.fitted(cases.with_x(left.training), context)
        return evolve(inner, model=evolve(steps, learner=self.learner, inner=inner.model))
