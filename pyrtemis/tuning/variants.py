"""Several setups of one algorithm, among which tuning chooses."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from pyrtemis.composing.wrapper import Wrapper, WrapperModel, a_learner
from pyrtemis.core.config import Config, Path
from pyrtemis.core.errors import ConfigError, counted
from pyrtemis.core.options import Rule, by_name, either, instance, option, optional, required, text
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.learners.base import Fitted, Learner
from pyrtemis.learners.hyperparameters import Hyperparameters, as_chosen
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

_SETUPS = by_name(instance(Hyperparameters, "the result of a learner's setup function"))


@stored("VariantModel")
@frozen(eq=False)
class VariantModel(WrapperModel):
    """`learner` is the setup that was listed as `variant`."""

    variant: str

    def told(self) -> list[Telling]:
        return []

    def layers(self) -> list[WrapperModel]:
        return [evolve(self, learner=as_chosen(self.learner, variant=self.variant))]


@stored("HyperparametersSet")
@frozen
class HyperparametersSet(Wrapper):
    """What `train()` makes of a list or dict of setups. Their grids are searched as one."""

    variants: dict[str, Hyperparameters] = required("The setups, by name.", _SETUPS)
    variant: str | None = option(None, "The one to fit. Tuning sets it.", optional(text))

    def __attrs_post_init__(self) -> None:
        if len(algorithms := {each.algorithm for each in self.variants.values()}) != 1:
            raise ConfigError(
                "A list of setups must hold those of one algorithm, but this has "
                f"{' and '.join(sorted(algorithms)) or 'none'}. To choose among algorithms, "
                "train each on the same outer resamples."
            )

    @property
    def inner(self) -> Learner:
        return self.variants[self._name]

    @property
    def _name(self) -> str:
        return next(iter(self.variants)) if self.variant is None else self.variant

    @property
    def description(self) -> str:  # type: ignore[override]
        return self.inner.description

    def candidates(self) -> dict[str, tuple[Any, ...]]:
        is_open = self.variant is None and len(self.variants) > 1
        return {"variant": tuple(self.variants)} if is_open else {}

    def parts(self) -> dict[Path, Config]:
        parts = super().parts()
        return {path: part for path, part in parts.items() if self.variant in (None, path[-1])}

    def searched(self) -> dict[str, Path]:
        members = self.members().items()
        return {k: (*at, *path) for at, each in members for k, path in each.searched().items()}

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        inner = self.inner.fitted(cases, context)
        return evolve(inner, model=VariantModel(self.inner, inner.model, self._name))

    def __str__(self) -> str:
        how_many, names = counted(len(self.variants), "configuration"), ", ".join(self.variants)
        return f"<HyperparametersSet>\nSearching {how_many} of {self.algorithm}: {names}"


def _as_set(setups: object) -> HyperparametersSet:
    if isinstance(setups, list | tuple):
        setups = {f"variant_{number}": each for number, each in enumerate(setups, 1)}
    if not isinstance(setups, Mapping):
        raise TypeError
    return HyperparametersSet(dict(setups))


learner_or_set = either(a_learner, Rule("a list or dict of such, for one algorithm", _as_set))
