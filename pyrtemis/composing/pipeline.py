"""Steps, then a learner."""

from functools import cached_property

from attrs import evolve, frozen

from pyrtemis.composing.wrapper import Wrapper, WrapperModel, a_learner
from pyrtemis.core.options import by_name, instance, required
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Fitted, Learner
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig, traced


@stored("PipelineModel")
@frozen(eq=False)
class PipelineModel(WrapperModel):
    """`steps` were learned by the `configs` of the same names. `xnames` are what they gave."""

    configs: dict[str, StepConfig]
    steps: dict[str, Step]
    xnames: tuple[str, ...]
    reserved: tuple[str, ...] = ()
    """The columns that go around the steps."""

    def before(self, x: Table) -> Table:
        made = x.drop(self.reserved) if self.reserved else x
        for step in self.steps.values():
            made = step.apply(made)
        return made.append(x.select(self.reserved)) if self.reserved else made

    def own_origins(self, x: Table) -> dict[str, str | None]:
        return traced(self.steps.values(), x.drop(self.reserved)) | {k: k for k in self.reserved}

    def ignored(self) -> set[str]:
        return super().ignored().union(*(step.ignored() for step in self.steps.values()))

    def told(self) -> list[Telling]:
        return [config.told(self.steps[stage]) for stage, config in self.configs.items()]


@stored("Pipeline")
@frozen
class Pipeline(Wrapper):
    """A learner that first learns some steps, each from the rows as the one before leaves them."""

    steps: dict[str, StepConfig] = required(
        "The steps, in order. Tuning names a step's option after its key, as in `selection_k`.",
        by_name(instance(StepConfig, "a step's config")),
    )
    learner: Learner = required("What is fitted on their output.", a_learner)

    def fits_at_once(self, x: Table) -> int | None:
        # Any other step changes the table's width beyond telling.
        return None if self.steps.keys() - {"preprocessor"} else self.learner.fits_at_once(x)

    @cached_property
    def _reserved(self) -> tuple[str, ...]:
        return tuple(sorted(self.learner.reserved())) if self.steps else ()

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        cases, steps = cases.weighing(), {}
        source = cases.x
        reserved, given = self._reserved, (cases, context.validation)
        if reserved:
            cases, validation = (each and each.with_x(each.x.drop(reserved)) for each in given)  # type: ignore[assignment]
            context = evolve(context, validation=validation)
        for stage, config in self.steps.items():
            steps[stage], cases, context = _learned(config, cases, context)
        if reserved:
            cases, validation = (  # type: ignore[assignment]
                made and own and made.with_x(made.x.append(own.x.select(reserved)))
                for made, own in zip((cases, context.validation), given, strict=True)
            )
            context = evolve(context, validation=validation)
        inner = self.learner.fitted(cases, context)
        model = PipelineModel(self.learner, inner.model, self.steps, steps, cases.x.names, reserved)
        is_shown = steps and context.is_shown
        return evolve(inner, model=model.within(model, source) if is_shown else model)


def _learned(config: StepConfig, cases: Cases, context: Context) -> tuple[Step, Cases, Context]:
    """A step and what it leaves. Neighbouring candidates of a search often share it."""
    if context.learned is not None and (last := context.learned.get(cases)) and last[0] is config:
        _, step, left, validation = last
    else:
        step, x = config.learn(cases, context)
        left, validation = cases.with_x(x), context.validation
        validation = validation and validation.with_x(step.apply(validation.x))
        if context.learned is not None:
            context.learned[cases] = config, step, left, validation
    return step, left, context if validation is None else evolve(context, validation=validation)
