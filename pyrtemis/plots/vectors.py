"""rtemis's `draw_` functions, which take vectors where the `plot_` functions take a model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrtemis.applying.models import predict, se
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, quoted
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import choice, either, flag, instance, integer, number, optional
from pyrtemis.core.records import NamedList
from pyrtemis.learners.base import Learner
from pyrtemis.learners.gam import GAMHyperparameters
from pyrtemis.learners.glm import GLMHyperparameters
from pyrtemis.metrics.resampled import ClassificationMetricsRes
from pyrtemis.metrics.results import ClassificationMetrics
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.metrics.verbs import aligned_columns, complete_rows, finite_numbers, given_risks
from pyrtemis.plots import canvas, cuts, truth
from pyrtemis.plots.arguments import refusing_r_arguments
from pyrtemis.plots.calibration import calibration_curves
from pyrtemis.plots.canvas import PALETTE, SQUARE, axis_label, plain_each
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.results import Supervised
from pyrtemis.training.run import fit_and_test, prepare

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FITS = {"glm": GLMHyperparameters(), "gam": GAMHyperparameters()}
_FIT = optional(either(choice(*_FITS), instance(Learner, "a setup, such as setup_CART(),")))
_CONFUSED = instance(ClassificationMetrics | ClassificationMetricsRes, "metrics of classes")
_N_FITTED = 200


def _is_list(values: Any) -> bool:
    is_nested = isinstance(values, list | tuple) and bool(values) and np.ndim(values[0]) > 0
    return is_nested or isinstance(values, Mapping | NamedList)


def _named(values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping | NamedList):
        return {str(name): each for name, each in values.items()}
    return {str(k): each for k, each in enumerate(values, 1)}


def _scorings(labels: Any, risks: Any, binclasspos: int | None) -> dict[str, Scoring]:
    """One pair of vectors, or a list or dict of each. One vector of labels can serve for all."""
    if not _is_list(labels) and not isinstance(risks, Mapping | NamedList):
        return {"": given_risks(labels, risks, binclasspos)}
    if not (each := _named(risks)):
        raise DataError("predicted_prob is empty. Give it the probabilities of some cases.")
    own = _named(labels) if _is_list(labels) else dict.fromkeys(each, labels)
    if own.keys() != each.keys():
        raise DataError(
            f"true_labels has the parts {quoted(own)}, but predicted_prob has {quoted(each)}. "
            "Give each the same."
        )
    return {name: given_risks(own[name], each[name], binclasspos) for name in each}


@refusing_r_arguments
def draw_roc(
    true_labels: Any, predicted_prob: Any, *, main: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """ROC curves, as `plot_roc()` draws them.

    - `true_labels`, `predicted_prob`: as for `classification_metrics()`, or a dict or list of each.
      More than two classes need a column of probabilities for each.
    - `main`, `ax`: the title, and the Axes to draw on and return.
    """
    return canvas.labelled(cuts.roc_curves(_scorings(true_labels, predicted_prob, None), ax), main)


@refusing_r_arguments
def draw_calibration(
    true_labels: Any,
    predicted_prob: Any,
    n_bins: int = 10,
    bin_method: str = "quantile",
    binclasspos: int | None = None,
    *,
    main: str | None = None,
    xlab: str | None = None,
    ylab: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Observed against predicted risks, as `plot_calibration()` draws them.

    - `true_labels`, `predicted_prob`, `main`, `ax`: as for `draw_roc()`.
    - `n_bins`, `bin_method`: the points beside the curve, for bins of equal size ("quantile") or
      of equal width ("equidistant").
    - `binclasspos`: which of two classes is positive, counting from 1; by default the second.
    - `xlab`, `ylab`: the labels of the axes.
    """
    scorings = _scorings(true_labels, predicted_prob, binclasspos)
    by_width = choice("quantile", "equidistant")("bin_method", bin_method) == "equidistant"
    ax = calibration_curves(scorings, ax, n_bins=integer(0)("n_bins", n_bins), by_width=by_width)
    return canvas.labelled(ax, main, xlab, ylab)


@refusing_r_arguments
def draw_confusion(
    x: Any,
    xlab: str | None = None,
    ylab: str | None = None,
    *,
    main: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A confusion matrix, as `plot_true_pred()` draws it.

    - `x`: from `classification_metrics()`, or a model's `metrics_test` or the like.
    - `xlab`, `ylab`, `main`, `ax`: the labels, the title, and the Axes to draw on and return.
    """
    counts = getattr(_CONFUSED("x", x), "confusion", x)
    return canvas.labelled(truth.confusion(ax, counts), main, xlab, ylab)


@refusing_r_arguments
def draw_scatter(
    x: Any,
    y: Any = None,
    fit: Any = None,
    se_fit: bool = False,
    se_times: float = 1.96,
    *,
    group: Any = None,
    diagonal: bool = False,
    main: str | None = None,
    xlab: str | None = None,
    ylab: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Points, with a fitted curve for each group.

    - `x`, `y`: numbers; or a table as `x` alone, of which the first two columns are drawn. A case
      with a missing value is left out.
    - `fit`: "glm", "gam" or a learner's setup. The legend then has its R². A group whose `y` does
      not vary gets none.
    - `se_fit`, `se_times`: for a GLM or GAM, a band of that many standard errors.
    - `group`: labels to colour by.
    - `diagonal`: give both axes one scale, and draw the line on which they agree.
    - `main`, `xlab`, `ylab`, `ax`: the title, the labels, and the Axes to draw on and return.
    """
    if y is None:
        if (table := pd.DataFrame(x)).shape[1] < 2:
            raise ConfigError("draw_scatter() needs y, or a table of two columns as x.")
        x, y = table.iloc[:, 0], table.iloc[:, 1]
    learner = _FIT("fit", fit.lower() if isinstance(fit, str) else fit)
    learner = _FITS[learner] if isinstance(learner, str) else learner
    reach = number(0)("se_times", se_times) * flag("se_fit", se_fit)
    columns = aligned_columns(x=x, y=y, **{} if group is None else {"group": group})
    rows = complete_rows(columns)
    across, up = (finite_numbers(column.take(rows)) for column in columns[:2])
    codes, names = canvas.coded(columns[2].take(rows)) if columns[2:] else (rows * 0, [""])
    ax, entries = canvas.axes(ax, SQUARE if flag("diagonal", diagonal) else (6.4, 4.8)), []
    if diagonal:
        truth.agreement(ax, across, up)
    for code, (name, color) in enumerate(zip(plain_each(names), PALETTE, strict=False)):
        own = across[codes == code], up[codes == code]
        drawn = truth.points(ax, *own, color, len(rows), as_density=len(names) == 1)
        if learner is not None and np.ptp(own[1]):
            drawn, rsq = _fitted(ax, learner, *own, reach, color)
            name = f"{name}{': ' * bool(name)}{learner.algorithm}, R² {dd_sci(rsq, 3)}"
        entries.append((drawn, name))
    if any(name for _, name in entries):
        canvas.legend(ax, entries, loc="best")
    return canvas.labelled(ax, main, axis_label(xlab, x, "x"), axis_label(ylab, y, "y"))


def _fitted(
    ax: "Axes", learner: Learner, x: Floats, y: Floats, reach: float, color: str
) -> tuple[Any, float]:
    config = SuperConfig(hyperparameters=learner, verbosity=0)
    mod = fit_and_test(prepare(config, pd.DataFrame({"x": x, "y": y}), {}, None))
    assert isinstance(mod, Supervised)
    grid = pd.DataFrame({"x": np.linspace(x.min(), x.max(), _N_FITTED)})
    [line] = ax.plot(grid["x"], fitted := predict(mod, grid), color=color, linewidth=2)
    if reach and hasattr(mod.model, "se"):
        margin = reach * se(mod, grid)
        ax.fill_between(grid["x"], fitted - margin, fitted + margin, color=color, alpha=0.25, lw=0)
    return line, mod.metrics["training"].scores["rsq"]


def draw_fit(
    x: Any,
    y: Any,
    xlab: str = "True",
    ylab: str = "Predicted",
    fit: Any = "glm",
    se_fit: bool = True,
    **options: Any,
) -> "Axes":
    """Predicted against true values, as `plot_true_pred()` draws them, with a fitted line.

    The arguments are those of `draw_scatter()`.
    """
    options.setdefault("diagonal", True)
    return draw_scatter(x, y, fit, se_fit, xlab=xlab, ylab=ylab, **options)
