"""Grid search: every candidate, or a random share of them, on every split."""

from attrs import frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import choice, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.tuning.space import every_point
from pyrtemis.tuning.trials import Trials
from pyrtemis.tuning.tuner import TunerConfig, own_options_second


@stored("GridSearchConfig")
@frozen(field_transformer=own_options_second)
class GridSearchConfig(TunerConfig):
    """How `train()` chooses among the candidates of `tune_over`, within its training rows."""

    search_type: str = option(
        "exhaustive",
        "Try every combination, or a random share.",
        choice("exhaustive", "randomized"),
    )
    randomize_p: float | None = option(
        None, "The share that a randomized search tries.", optional(number(0, 1, above=True))
    )

    def __attrs_post_init__(self) -> None:
        if (self.search_type == "randomized") != (self.randomize_p is not None):
            raise ConfigError('randomize_p and search_type="randomized" go together; give both.')

    def search(self, trials: Trials) -> None:
        points = every_point(trials.axes)
        if self.randomize_p is not None:
            size = max(round(self.randomize_p * len(points)), 1)
            chosen = stream(trials.context.seed_for("candidates")).sample_int(len(points), size)
            points = [points[i] for i in sorted(chosen)]
        trials.run(trials.add(points))

    def describe(self) -> str:
        return f"{self.search_type} grid search"


setup_GridSearch = GridSearchConfig
