"""The stacks that R can repeat, and the options with which it does."""

from pyrtemis.core.config import Path
from pyrtemis.core.errors import ConfigError
from pyrtemis.ensembles.base import EnsembleHyperparameters
from pyrtemis.ensembles.stacking import StackHyperparameters
from pyrtemis.learners.base import Learner
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import LOOCVConfig

LINEAR = "GLM", "GLMNET", "NNLS"
REPEATABLE = *LINEAR, "CART"
"""The algorithms that give R's very numbers."""


def check_r_can_stack(learner: Learner, cases: Cases, *, is_resample: bool) -> None:
    """Refuse an ensemble whose numbers R would not give on these training rows."""
    if not isinstance(learner, EnsembleHyperparameters):
        return
    if cause := _obstacle(learner, cases, is_resample):
        raise ConfigError(f"R cannot repeat this {learner.algorithm}: {cause}.")


def _obstacle(learner: EnsembleHyperparameters, cases: Cases, is_resample: bool) -> str | None:
    if not isinstance(learner, StackHyperparameters):
        return "its regions follow from its oracle's own draws. Compare its experts one by one"
    if len(cases.outcome.levels) > 2:
        return "rtemis stacks at most two classes. Compare its base_learners one by one"
    if cases.groups is not None:
        return "rtemis's inner folds split groups and bootstrap copies. Compare one without either"
    for each in *learner.library(cases.outcome).entries.values(), learner.meta_learner:
        if (
            each.core is not each
            or each.algorithm not in REPEATABLE
            or each.searched()
            or each.candidates()
        ):
            return (
                f"its {each.algorithm} agrees with R only statistically. Compare that alone, or a "
                "stack of GLM, NNLS, CART and GLMNET at a given lambda_"
            )
    if isinstance(folds := learner.inner_resampling_config, LOOCVConfig):
        return None
    if is_resample:
        return "within a resample, R draws its folds by another generator. Compare a single model"
    if folds.seed is None:
        return "its folds have no seed. Give inner_resampling_config=setup_KFold(seed=1)"
    return None


def spelled_out(learner: Learner, y: Outcome) -> Learner:
    """With search spaces expanded, and its library named in full."""
    if not isinstance(learner, StackHyperparameters):
        return learner
    library = learner.library(y)
    entries = {name: spelled_out(entry, y) for name, entry in library.entries.items()}
    groups: dict[Path, object] = {("feature_groups",): library.groups} if library.groups else {}
    return learner.with_options({("base_learners",): entries, **groups})
