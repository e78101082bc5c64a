"""Plots of a model's predictions against the truth."""

from typing import TYPE_CHECKING, Any

from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.assessing.performance import a_level
from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import integer, optional
from pyrtemis.metrics.results import ClassificationMetrics, measure
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.plots import canvas, cuts, truth
from pyrtemis.plots.arguments import refusing_r_arguments
from pyrtemis.plots.calibration import calibration_curves
from pyrtemis.plots.canvas import BLUE, SQUARE, plain
from pyrtemis.plots.risks import given_limits
from pyrtemis.plots.samples import Plotted, entitle, plotted
from pyrtemis.plots.survival import plot_survival
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _classifiers(
    mod: Any, what: str | None, verb: str
) -> tuple[dict[str, Plotted], dict[str, Scoring]]:
    return (samples := plotted(mod, what, verb)), _risks(samples, verb)


def _risks(samples: dict[str, Plotted], verb: str) -> dict[str, Scoring]:
    if not (y := next(iter(samples.values())).mod.outcome).has_risks:
        fix = "is numeric. Use plot_true_pred(), or convert it with .astype('category')"
        if isinstance(y, SurvivalOutcome):
            fix = "has no horizon. Give train() one, or use plot_survival()"
        raise ConfigError(f"{verb}() is for classification, but the outcome {y.name!r} {fix}.")
    scorings = {name: sample.pooled.aimed for name, sample in samples.items()}
    if not all(len(rows.y) for rows in scorings.values()):
        raise DataError("No case of this sample was followed to the horizon. Give an earlier one.")
    return scorings


@refusing_r_arguments
def plot_roc(
    mod: Any, what: str | None = None, *, class_: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a classifier's ROC curve; with more than two classes, each against the rest.

    - `mod`: a model from `train()`, or a dict or list of them. If resampled, the curve is that of
      the pooled predictions. One such model of two classes gets a thin curve for each resample.
    - `what`: `"training"`, `"validation"` or `"test"`; by default the last that the model has.
    - `class_`: of more than two classes, the only one to draw.
    - `ax`: the Axes to draw on and return; by default those of a new figure.
    """
    samples, scorings = _classifiers(mod, what, "plot_roc")
    first, *others = samples.values()
    pooled = all(len(sample.parts) > 1 for sample in samples.values())
    ax, thin = cuts.roc_curves(scorings, ax, class_, "pooled AUC" if pooled else "AUC"), False
    if pooled and not others and len(first.pooled.aimed.y.levels) == 2:
        thin = cuts.thin_roc_curves(ax, [scoring_of(part).aimed for part in first.parts])
    entitle(ax, samples, "ROC", "thin lines: each resample" * thin)
    return ax


def plot_precision_recall(
    mod: Any, what: str | None = None, *, class_: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the precision (PPV) at each recall (sensitivity), and the prevalence to beat.

    The arguments are those of `plot_roc()`. Resamples are pooled.
    """
    samples, scorings = _classifiers(mod, what, "plot_precision_recall")
    ax = cuts.precision_recall_curves(scorings, ax, class_)
    entitle(ax, samples, "precision and recall")
    return ax


def plot_calibration(
    mod: Any,
    what: str | None = None,
    *,
    n_bins: int | None = None,
    confidence_level: float | None = 0.95,
    limits: tuple[float, float] | None = None,
    class_: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how often a class occurs against its predicted probability, above their distribution.

    Numbers get the mean outcome against the mean prediction, in bins of equal size.

    - `mod`, `what`, `class_`, `ax`: as in `plot_roc()`. Resamples are pooled.
    - `n_bins`: the number of points beside the smooth curve; by default 10 for one curve, and 0 for
      more. Each stands for an equal share of the predictions, but equal ones stay together.
    - `confidence_level`: that of the pointwise band, or None for no band. It goes by group if
      groups were declared. More than three curves get none.
    - `limits`: the ends of both axes. By default they suit the risks, so a rare outcome fills them.
    """
    samples, n_bins = plotted(mod, what, "plot_calibration"), optional(integer(0))("n_bins", n_bins)
    level = optional(a_level)("confidence_level", confidence_level)
    if ungrouped := any(sample.lacks_groups for sample in samples.values()):
        level = None
    if isinstance(next(iter(samples.values())).mod.outcome, NumericOutcome):
        scorings = {name: sample.pooled for name, sample in samples.items()}
        ax = truth.means_by_bin(ax, scorings, n_bins or 10, level)
    else:
        scorings = _risks(samples, "plot_calibration")
        ax = calibration_curves(scorings, ax, class_, given_limits(limits), n_bins, level)
    entitle(ax, samples, "calibration", "no band: the rows came without groups" * ungrouped)
    return ax


def plot_decision_curve(
    mod: Any,
    what: str | None = None,
    *,
    limits: tuple[float, float] | None = None,
    class_: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the net benefit of treating from each risk up, beside treating all and treating none.

    - `mod`, `what`, `ax`: as in `plot_roc()`. Resamples are pooled.
    - `limits`: the least and the greatest threshold. By default they suit the risks.
    - `class_`: of more than two classes, the one that is treated.
    """
    samples, scorings = _classifiers(mod, what, "plot_decision_curve")
    ax = cuts.decision_curves(scorings, ax, class_, given_limits(limits))
    entitle(ax, samples, "decision curve")
    return ax


def plot_threshold(
    mod: Supervised | SupervisedRes,
    what: str | None = None,
    *,
    limits: tuple[float, float] | None = None,
    class_: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw sensitivity, specificity, PPV and NPV at each threshold, and mark the model's own.

    The arguments are those of `plot_decision_curve()`, for one model. A threshold that is read off
    test rows is no longer tested by them: choose it with `train(threshold=setup_Threshold(...))`.
    """
    own = [getattr(model, "threshold", None) for model in models_of(mod, "plot_threshold")]
    samples, scorings = _classifiers(mod, what, "plot_threshold")
    marks = [threshold for threshold in own if threshold is not None]
    ax = cuts.threshold_curves(scorings[mod.algorithm], ax, class_, given_limits(limits), marks)
    entitle(ax, samples, "thresholds")
    return ax


@refusing_r_arguments
def plot_true_pred(
    mod: Supervised | SupervisedRes, what: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a classifier's confusion matrix, or a regression's predictions against the truth.

    `mod`, `what` and `ax` are as in `plot_roc()`. Resamples are pooled. A cell's shade is its
    share of the true class. More than 10,000 points are drawn as a density. Survival gets
    `plot_survival()`.
    """
    sample = Plotted.of(mod, what, "plot_true_pred", weighted=False)
    if isinstance(mod.outcome, SurvivalOutcome):
        return plot_survival(mod, what, ax=ax)
    samples = {mod.algorithm: sample}
    metrics = measure(sample.pooled.y, sample.pooled.prediction)
    if isinstance(metrics, ClassificationMetrics):
        ax = truth.confusion(ax, metrics)
        entitle(ax, samples, "confusion matrix")
    else:
        true, predicted = sample.pooled.y.values, sample.pooled.prediction.values
        truth.agreement(ax := canvas.axes(ax, SQUARE), true, predicted)
        truth.points(ax, true, predicted, BLUE, len(true), as_density=True)
        rsq, rmse = (dd_sci(metrics.scores[name], 3) for name in ("rsq", "rmse"))
        note = f"{'Pooled ' * (len(sample.parts) > 1)}R² {rsq}, RMSE {rmse}"
        ax.text(0.03, 0.97, note, transform=ax.transAxes, va="top", fontsize="small")
        name = plain(mod.outcome.name)
        ax.set(xlabel=f"True {name}", ylabel=f"Predicted {name}")
        entitle(ax, samples, "true and predicted")
    return ax
