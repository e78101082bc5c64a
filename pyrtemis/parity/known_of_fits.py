"""The documented differences from R whose conditions one fitted model meets."""

import re
from collections.abc import Iterator
from itertools import compress

import numpy as np

from pyrtemis.base_r.layout import width_of
from pyrtemis.base_r.printing import escaped
from pyrtemis.core.errors import quoted
from pyrtemis.data.columns import DISCRETE, Kind
from pyrtemis.data.expectations import empty_columns
from pyrtemis.data.table import Table
from pyrtemis.ensembles.stacking import StackModel
from pyrtemis.learners.gam import GAMModel
from pyrtemis.learners.lightgbm import LightGBMModel
from pyrtemis.learners.svm import SVMClassifier
from pyrtemis.linear.scales import are_of_a_survey
from pyrtemis.metrics.results import ClassificationMetrics
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import THRESHOLD
from pyrtemis.parity.job import STOPPED, Known
from pyrtemis.parity.preprocessors import known_of_new_rows, known_of_training
from pyrtemis.training.results import Supervised
from pyrtemis.trees.primaries import MAX_SEARCHED_LEVELS

_LEARNING = ("preprocessing", "components", "coefficients")


def known_of_fit(model: Supervised, training: Cases, test: Cases | None) -> Iterator[Known]:
    yield from _of_steps(model, training.x)
    imputes = model.preprocessor is not None and model.preprocessor.config.impute
    if imputes and training.weights is not None and np.ptp(training.weights):
        yield Known("Fills are learned under the case weights here, and not in R.", _LEARNING)
    if imputes and (empty := empty_columns(training.x, training.x.unusable(missing=True))):
        text = f"A column with no value to impute from ({quoted(empty)}) is left out here."
        yield Known(text, (*_LEARNING, STOPPED))
    yield from _of_learner(model, training)
    yield from _of_trees(model, training.x, None if test is None else test.x)
    if test is not None:
        yield from _of_test_rows(model, training.x, test.x)
    yield from _of_metrics(model)


def _of_steps(model: Supervised, x: Table) -> Iterator[Known]:
    if model.preprocessor is not None:
        config = model.preprocessor.config
        yield from known_of_training(config, x, _LEARNING)
        handled = {
            Kind.CHARACTER: config.character2factor,
            Kind.LOGICAL: config.logical2factor or config.logical2numeric,
        }
        converted = [column.name for column in x if not handled.get(column.kind, True)]
        if converted and (config.one_hot or config.factor2integer or config.factorNA2missing):
            text = (
                f"rtemis takes {quoted(converted)} only as factors, which its steps then encode. "
                "Here text and logicals are encoded only after character2factor or logical2factor."
            )
            yield Known(text, _LEARNING)
    if (step := model.decomposition) is not None and step.algorithm == "PCA":
        if step.k < min(step.config.k, len(step.features)):
            text = "PCA keeps only components that vary here. R keeps those of rounding error too."
            yield Known(text, ("components",))
        x = x if model.preprocessor is None else model.preprocessor.apply(x)
        if step.config.scale and _constants(x.select(step.features)):
            yield Known("PCA cannot scale a constant column in R, and can here.", (STOPPED,))


def _constants(x: Table) -> list[str]:
    return [column.name for column in x if (column.values == column.values[0]).all()]


def _of_learner(model: Supervised, training: Cases) -> Iterator[Known]:
    learner, x = model.hyperparameters, model.predictor.model.transform(training.x)
    if learner.algorithm == "GLM" and "weights" in x:
        text = "R's GLM takes a feature named 'weights' for case weights too."
        yield Known(text, ("coefficients", STOPPED))
    if dots := [name for name in x.names if re.fullmatch(r"\.\.(\.|\d+)", name)]:
        yield Known(f"R's formulas cannot hold a feature named {quoted(dots)}.", (STOPPED,))
    if single := _constants(Table.of(x.of_kind(DISCRETE), x.n_rows)):
        text = f"A factor with one level in training ({quoted(single)}) is left out here. R fails."
        yield Known(text, ("coefficients", STOPPED))
    if learner.algorithm == "GLMNET":
        if learner["family"] is not None or model.model["design"].n_columns == 1:
            yield Known("GLMNET fails in R if it is given a family, or one feature.", (STOPPED,))
        if any(not column.as_factor().level_counts().all() for column in x.of_kind(DISCRETE)):
            text = "A level with no training row has a coefficient in R's GLMNET, and none here."
            yield Known(text, ("coefficients",))
    if isinstance(stack := model.model, StackModel):
        if stack.is_constrained:
            text = "R's weights do worse than the best entry. Ours are the best that sum to 1."
            yield Known(text, ("coefficients",))
        if stack.discrete_winner and not learner["discrete"]:
            text = "Every weight is 0, so R predicts 0. Here the best entry predicts."
            yield Known(text, ("coefficients",))
    if isinstance(gam := model.model, GAMModel) and not gam.coefficients[1:].all():
        text = "A GAM leaves out a constant or aliased term here. mgcv shares out its effect."
        yield Known(text, ("predictions",))
    if learner.algorithm == "GAM" and training.outcome.levels and are_of_a_survey(training):
        text = "A GAM smooths by the effective rows here. mgcv takes these weights for counts."
        yield Known(text, ("predictions",))
    if isinstance(svm := model.model, SVMClassifier) and any(not d.slope for d in svm.duels):
        text = (
            "An SVM whose sigmoid is flat or falls predicts the prevalence here. "
            "In R its probabilities can rank the rows backwards."
        )
        yield Known(text, ("predictions",))
    weighted = training.weights is not None or (
        training.outcome.levels and learner.balances_classes()
    )
    if weighted and learner.algorithm in ("KNN", "LinearSVM", "RadialSVM"):
        yield Known(f"{learner.algorithm} takes weights here, and refuses them in R.", (STOPPED,))


def _of_trees(model: Supervised, x: Table, test: Table | None) -> Iterator[Known]:
    learner, texts = model.hyperparameters, []
    tables = [model.predictor.model.transform(each) for each in (x, test) if each is not None]
    if learner.algorithm == "CART":
        if learner["cost"] is not None:
            texts.append("CART's cost is honoured here. rtemis does not pass it on to rpart.")
        if (outline := model.model["outline"]) is not None and outline.has_ties:
            texts.append("Two features are equally good for a split. Rounding error picks one.")
        sizes = (
            np.count_nonzero(c.as_factor().level_counts()) for c in tables[0].of_kind(DISCRETE)
        )
        if len(model.outcome.levels) > 2 and max(sizes, default=0) > MAX_SEARCHED_LEVELS:
            texts.append(f"Not every grouping of over {MAX_SEARCHED_LEVELS} levels is tried here.")
    if learner.algorithm == "Ranger":
        if learner["class_weights"] is not None:
            texts.append("Ranger's class_weights are honoured here. rtemis does not pass them on.")
        if any(each.unusable(missing=True) for each in tables):
            texts.append(
                "A forest can split gaps from all other values here, and a split that met none "
                "sends one to its larger side. ranger cannot, and sends it left."
            )
    booster = getattr(model.model, "model_lightgbm", model.model)
    if isinstance(booster, LightGBMModel) and booster.fills is not None:
        filled = compress(booster.coding.names, ~np.isnan(booster.fills))
        if gappy := [name for name in filled if tables[-1][name].is_missing().any()]:
            texts.append(
                f"A gap in a number that had none in training ({quoted(gappy, 3)}) is scored as "
                "its median here, and as 0 in R."
            )
    yield from (Known(text, ("predictions", STOPPED)) for text in texts)


def _of_test_rows(model: Supervised, x: Table, test: Table) -> Iterator[Known]:
    if model.preprocessor is not None:
        as_r_got_it = test.replace(column.as_factor() for column in test.of_kind(DISCRETE))
        yield from known_of_new_rows(model.preprocessor.config, as_r_got_it, "predictions")
    unseen = [
        f"{column.name}={level}"
        for column in x.of_kind(DISCRETE)
        for level in test[column.name].unseen_in(column.as_factor().drop_unused().field)
    ]
    if unseen and model.hyperparameters.algorithm in ("CART", "Ranger"):
        text = f"Trees take levels that training lacked ({quoted(unseen, 3)}) as missing here."
        yield Known(text, ("predictions", STOPPED))
    elif unseen:
        text = (
            f"Test rows hold levels that their training rows lack ({quoted(unseen, 3)}). "
            "Here they get the factor's average effect; R fails, or takes them as the first level."
        )
        yield Known(text, ("predictions", STOPPED))
    if not model.samples["test"].prediction.is_scored.all():
        text = "Test rows that cannot be scored are left out of the metrics here, and not in R."
        yield Known(text, ("predictions", "metrics", STOPPED))
    if test.n_rows == 1:
        text = (
            "Under leave-one-out, test metrics are those of the pooled predictions here. "
            "R averages metrics of single rows, most of which are undefined."
        )
        yield Known(text, ("metrics", "printed text"))


def _of_metrics(model: Supervised) -> Iterator[Known]:
    for scored in model.samples.values():
        if isinstance(scored.metrics, ClassificationMetrics):
            if (np.abs(scored.prediction.values - THRESHOLD) < 1e-12).any():
                text = "A probability is 0.5 but for rounding error, which then decides the class."
                yield Known(text, ("metrics",))
            by_class = scored.metrics.metrics["class"]
            if ((by_class["ppv"] == 0) & (by_class["sensitivity"] == 0)).any():
                text = "Where PPV and sensitivity are both 0, F1 is 0 here, and undefined in R."
                yield Known(text, ("metrics", "printed text"))
    levels = model.outcome.levels
    if len(levels) > 2 and any(not level.istitle() or not level.isalnum() for level in levels):
        text = "Per-class metrics are headed by the labels here. R capitalises and rewords them."
        yield Known(text, ("printed text",))
    if "..." in levels or any(width_of(escaped(level)) != len(level) for level in levels):
        text = "R prints a class otherwise if it is '...', or has wide or control characters."
        yield Known(text, ("printed text",))
