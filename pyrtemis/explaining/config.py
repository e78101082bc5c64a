"""The options of `explain()`."""

from collections.abc import Mapping
from typing import ClassVar

from attrs import frozen

from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, integer, option, optional, random_seed
from pyrtemis.core.storage import stored

MAX_COALITIONS = 2**16
USUAL_BACKGROUND = 100


@stored("SHAPConfig")
@frozen(kw_only=True)
class SHAPConfig(Config):
    """Shapley values: each feature's share of the gap between a prediction and the baseline."""

    type: ClassVar[str] = "SHAP"
    refused: ClassVar[Mapping[str, str]] = {
        "approach": "the kernel takes absent features from the background, and fits no "
        "conditional distribution."
    }
    inert: ClassVar[Mapping[str, object]] = {"approach": None}

    estimator: str = option(
        "auto",
        "`exact` is the learner's own method, and `kernel` works for any model. `auto` takes the "
        "first where it gives what the other options ask for.",
        choice("auto", "exact", "kernel"),
    )
    perturbation: str | None = option(
        None,
        "An absent feature takes the background's values (`interventional`), or follows a tree's "
        "training rows (`conditional`). By default, the estimator's own.",
        optional(choice("interventional", "conditional")),
    )
    scale: str | None = option(
        None,
        "For classes, what contributions add up to: the `margin`, such as log odds, or the "
        "`probability`. By default, the estimator's own.",
        optional(choice("margin", "probability")),
    )
    background_n: int | None = option(
        None,
        f"The rows to draw from the background. By default all, or {USUAL_BACKGROUND} for the "
        "kernel.",
        optional(integer(1)),
    )
    n_coalitions: int | None = option(
        None,
        "The most subsets of features that the kernel tries. By default 1,024, and 2 more for "
        "each feature.",
        optional(integer(2, MAX_COALITIONS)),
    )
    seed: int | None = option(None, "Seeds the draws of rows and of subsets.", random_seed)

    def __attrs_post_init__(self) -> None:
        if self.n_coalitions is not None and self.estimator != "kernel":
            raise ConfigError('n_coalitions is for estimator="kernel". Give that, or leave it out.')

    def __str__(self) -> str:
        *options, seed = self.options().items()
        shown = dict([*options, *self.inert.items(), seed])
        return f"<SHAPConfig>\n{listing(shown, classes=False)}"


setup_SHAP = SHAPConfig
