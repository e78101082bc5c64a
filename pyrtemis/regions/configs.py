"""The three conformal methods."""

from attrs import frozen

from pyrtemis.core.config import Config
from pyrtemis.core.options import Rule, choice, number, option, optional, random_seed
from pyrtemis.core.storage import stored
from pyrtemis.execution.configs import seed_or_draw
from pyrtemis.regions.scores import SCORES


@frozen(kw_only=True)
class ConformalConfig(Config):
    """The base of `setup_SplitConformal`, `setup_CVPlus` and `setup_CQR`."""

    prints_classes = False

    alpha: float = option(
        0.1, "The share of outcomes that may be missed.", number(0, 1, above=True, below=True)
    )

    @property
    def type(self) -> str:
        return self.setup_name().removeprefix("setup_").removesuffix("Conformal")

    @property
    def guarantee(self) -> float:
        """The coverage that holds for any learner."""
        return 1 - self.alpha


@frozen(kw_only=True)
class ScoredConfig(ConformalConfig):
    """A method that works from any model's predictions."""

    score: str | None = option(
        None,
        'How far an outcome is from its prediction: by default "absolute" for numbers and "APS" '
        'for classes. "LAC" gives smaller sets, which adapt less to hard cases. Counts are by '
        "default compared by their roots.",
        optional(choice(*SCORES)),
    )
    seed: int | None = option(
        None,
        "Seeds the draws of APS. If None, one is drawn now, and kept.",
        Rule(random_seed.expects, seed_or_draw),
    )


@stored("SplitConformalConfig")
@frozen(kw_only=True)
class SplitConformalConfig(ScoredConfig):
    """Split conformal prediction: one model's errors on rows that it never saw set the size."""


@stored("CVPlusConfig")
@frozen(kw_only=True)
class CVPlusConfig(ScoredConfig):
    """CV+, from the folds of a resampled model (Barber, Candès, Ramdas and Tibshirani, 2021).

    It guarantees 1 - 2 alpha, and in practice covers about 1 - alpha.
    """

    @property
    def guarantee(self) -> float:
        return max(1 - 2 * self.alpha, 0.0)


@stored("CQRConfig")
@frozen(kw_only=True)
class CQRConfig(ConformalConfig):
    """Conformalized quantile regression (Romano, Patterson and Candès, 2019).

    Intervals are wide where the outcome varies much. It needs `setup_Ranger(quantreg=True)`, and
    a `calibration` table.
    """


setup_SplitConformal = SplitConformalConfig
setup_CVPlus = CVPlusConfig
setup_CQR = CQRConfig
