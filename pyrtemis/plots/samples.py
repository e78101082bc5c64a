"""Which models and rows a plot shows, and the title that says so."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import frozen

from pyrtemis.assessing.held_out import as_tested, scoring_of
from pyrtemis.core.errors import ConfigError, DataError, counted, quoted
from pyrtemis.core.options import choice, optional, text
from pyrtemis.core.records import NamedList
from pyrtemis.data.expectations import FILL_ANY
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import canvas
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised
from pyrtemis.training.verbs import models_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@frozen(eq=False)
class Plotted:
    """One sample of a model: the predictions of each resample, and of all together."""

    mod: Supervised | SupervisedRes
    name: str
    parts: list[Scored]
    pooled: Scoring

    @classmethod
    def of(
        cls, mod: Supervised | SupervisedRes, what: str | None, verb: str, *, weighted: bool = True
    ) -> "Plotted":
        """By default the sample that says most of new rows, which may be a refit's assessment."""
        what = optional(text)("what", what)
        mod = as_tested(mod) if what in (None, "test") else mod
        models = models_of(mod, verb)
        own = models[0].samples
        best = next(name for name in ("test", "validation", "training") if name in own)
        name = best if what is None else choice(*own)("what", what)
        parts = [model.samples[name] for model in models]
        pooled = scoring_of(Scored.pooled(parts), weighted=weighted)
        if not len(pooled.y):
            raise DataError(
                f"No {name} row could be scored, so there is nothing to plot. If features are "
                f"missing, train with {FILL_ANY}."
            )
        return cls(mod, name, parts, pooled)

    @property
    def lacks_groups(self) -> bool:
        """Whether groups were declared, but these rows came without them."""
        return self.mod.config.group_column() is not None and self.parts[0].truth.groups is None

    @property
    def unit(self) -> str:
        return "prediction" if self.pooled.weights is None else "weighted prediction"

    @property
    def size(self) -> str:
        rows = counted(len(self.pooled.y), self.unit)
        if isinstance(self.mod, SupervisedRes):
            rows += f" from {counted(len(self.parts), 'resample')}"
        if unscored := sum(int((~part.prediction.is_scored).sum()) for part in self.parts):
            rows += f"; {unscored:,} unscored"
        return rows


def plotted(models: Any, what: str | None, verb: str) -> dict[str, Plotted]:
    """From a model, or a dict or list of them: one sample of each, if they can be compared."""
    samples = {name: Plotted.of(mod, what, verb) for name, mod in _named(models, verb).items()}
    (name, first), *others = samples.items()
    for other, sample in others:
        one, another = first.mod.outcome, sample.mod.outcome
        if (one.name, one.levels, one.told()) != (another.name, another.levels, another.told()):
            raise ConfigError(
                f"{quoted([name, other])} differ in their outcome or classes, so their scores "
                "cannot be compared. Train them on one outcome, with one positive class."
            )
        if first.name != sample.name:
            raise ConfigError(
                f"{name!r} has {first.name} scores, but {other!r} has {sample.name} "
                "scores. Train every model with outer_resampling_config or dat_test."
            )
    return samples


def _named(models: Any, verb: str) -> dict[str, Any]:
    if isinstance(models, Mapping | NamedList):
        named = {str(name): mod for name, mod in models.items()}
    else:
        mods = list(models) if isinstance(models, list | tuple) else [models]
        names = [models_of(mod, verb)[0].algorithm for mod in mods]
        uses = Counter(names)
        names = [name if uses[name] == 1 else f"{name} [{i}]" for i, name in enumerate(names)]
        named = dict(zip(names, mods, strict=True))
    if not named:
        raise ConfigError(f"{verb}() got no models. Give it a list, or a dict of them by name.")
    return named


def entitle(ax: "Axes", samples: Mapping[str, Plotted], subject: str, note: str = "") -> None:
    """Say what is drawn, of which model, and from how many rows."""
    (name, first), *others = samples.items()
    whose = counted(len(samples), "model") if others else canvas.plain(name)
    size = first.size
    if any(sample.size != size for _, sample in others):
        counts = sorted(len(sample.pooled.y) for sample in samples.values())
        size = f"{counts[0]:,} to " * (counts[0] < counts[-1]) + counted(counts[-1], "prediction")
    size += " each" * bool(others)
    if others and "weighted" not in size:
        size += ", some weighted" * any(s.pooled.weights is not None for s in samples.values())
    canvas.title(ax, f"{whose}: {subject}, {first.name} sample", size, note)
