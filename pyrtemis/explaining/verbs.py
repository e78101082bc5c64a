"""`explain()`: choosing a method, running it, and carrying its values to the caller's columns."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.applying.models import each_prediction, new_frame, new_table
from pyrtemis.base_r.random import stream
from pyrtemis.base_r.weighted import weighted_draws
from pyrtemis.composing.calibrated import CalibratedModel
from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.notices import (
    DataWarning,
    UnscoredWarning,
    gather_warnings,
    one_warning_per_cause,
    say,
    warn,
)
from pyrtemis.core.options import choice, instance
from pyrtemis.core.records import NamedList
from pyrtemis.data.expectations import watching
from pyrtemis.data.frames import to_table_like
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Table
from pyrtemis.explaining.config import USUAL_BACKGROUND, SHAPConfig
from pyrtemis.explaining.kernel import Coalitions, KernelExplainer, check_work
from pyrtemis.explaining.probing import given_weights
from pyrtemis.explaining.results import SHAP, fingerprint
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.base import Model
from pyrtemis.outcomes.cases import Cases
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

_NO_ROWS = np.empty(0, np.intp)


class _Method(NamedTuple):
    """An `explainer` of what `transform` gives, and the caller's column behind each source."""

    explainer: Explainer
    transform: Callable[[Table], Table]
    origins: dict[str, str | None]

    @property
    def components(self) -> list[str]:
        """The columns that come from no single one of the caller's."""
        return [name for name, origin in self.origins.items() if origin is None]


@one_warning_per_cause()
def explain(
    x: Supervised | SupervisedRes,
    newdata: Any,
    background: Any = None,
    config: SHAPConfig | None = None,
    verbosity: int = 1,
    *,
    type: str = "avg",
) -> Any:
    """Split the prediction for each row of `newdata` among its features, as Shapley values.

    - `x`: a model from `train()`. `explanation_methods()` lists each learner's method.
    - `newdata`: the rows to explain, as for `predict()`. One that cannot be scored gets NaN.
    - `background`: the rows that they are compared with, usually those of training. Their case
      weights count. Trees need none, unless `config` asks for the kernel.
    - `config`: from `setup_SHAP()`.
    - `type`: a resampled model gives the mean of its resamples' values, or with "all" a named
      list of each one's result.

    Returns a `SHAP`, which `shap_case()`, `shap_long()`, `shap_by_level()`, `get_varimp()`,
    `plot_beeswarm()`, `plot_waterfall()` and `plot_dependence()` take.
    """
    models = models_of(x, "explain", with_rows=False)
    config = SHAPConfig() if config is None else config
    instance(SHAPConfig, "the result of setup_SHAP()")("config", config)
    averages = choice("avg", "all")("type", type) == "avg" or isinstance(x, Supervised)
    rows, index = new_table(models, newdata)
    if not rows.n_rows:
        raise DataError("newdata has no rows. Give the cases to explain.")
    check_cells("table of contributions", rows.n_rows, dict.fromkeys(rows.names, 1))
    methods = _methods(models, rows.take(_NO_ROWS), config, averages)
    first, reference = methods[0].explainer, None
    if first.perturbation == "interventional":
        reference = _background(models, background, config, first)
        kernels = [each for each, *_ in methods if isinstance(each, KernelExplainer)]
        check_work(kernels, rows.n_rows, reference.n_rows)
    if len(models) > 1:
        say(verbosity, f"Explaining {len(models)} resamples...")
    with watching(x.expected, rows):
        scored = [prediction.is_scored for prediction in each_prediction(models, rows)]
    job = _Request(rows, index, reference, config)
    each = zip(models, methods, scored, strict=True)
    if averages:
        return job.result(list(each))
    return NamedList(models.keys(), tuple(job.result([one]) for one in each))


def _scale(model: Supervised, link: str) -> str:
    return "probability" if model.outcome.has_risks and link == "identity" else "margin"


def _methods(
    models: NamedList[Supervised], x: Table, config: SHAPConfig, averages: bool
) -> list[_Method]:
    """The models' own, where they give what is asked for, and else the kernel."""
    if config.scale == "probability" and not models[0].outcome.has_risks:
        raise ConfigError(
            f'scale="probability" is for classes, but {models[0].outcome.name!r} holds '
            f"{models[0].outcome.holds}. Leave it out."
        )
    fitted = [model.predictor.model for model in models]
    if config.estimator != "kernel":
        own = [
            _Method(e, each.transform, each.origins(x))
            for each in fitted
            if (e := each.explainer())
        ]
        if (obstacle := _obstacle(models, own, config, averages)) is None:
            return own
        if config.estimator == "exact":
            raise ConfigError(f'{obstacle} Use estimator="auto" or "kernel".')
    if config.perturbation == "conditional":
        raise ConfigError(
            'perturbation="conditional" is only for the exact method of trees, on its own scale. '
            "Leave it out."
        )
    link = "logit" if config.scale == "margin" and models[0].outcome.has_risks else "identity"
    return [_kernel(each, x, config, link) for each in fitted]


def _kernel(model: Model, x: Table, config: SHAPConfig, link: str) -> _Method:
    """Steps that keep the caller's columns apart run once, and what they drop costs nothing."""
    transform: Callable[[Table], Table] = model.transform
    owners, predict = model.origins(x), model.finish
    if not owners or None in owners.values():
        transform, owners, predict = lambda x: x, {name: name for name in x.names}, model.predict
    used = {*owners.values()}
    names = tuple(name for name in x.names if name in used)
    coalitions = Coalitions.of(len(names), config.n_coalitions, config.seed or 0)
    explainer = KernelExplainer(
        link=link,
        columns=names,
        sources=names,
        exact=coalitions.are_all,
        predict=predict,
        owners=owners,
        coalitions=coalitions,
    )
    return _Method(explainer, transform, {name: name for name in names})


def _obstacle(
    models: NamedList[Supervised], own: list[_Method], config: SHAPConfig, averages: bool
) -> str | None:
    """Why the models' own methods will not do."""
    if len(own) < len(models):
        return f"This {models[0].algorithm} model has no exact method."
    if len({(each.explainer.estimator, each.explainer.link) for each in own}) > 1:
        return "The resamples' models have different exact methods."
    first = own[0].explainer
    if averages and len(own) > 1 and any(each.components for each in own):
        return "Each resample has its own components, whose contributions cannot be averaged."
    if config.perturbation not in (None, first.perturbation):
        return f"{first.estimator} is {first.perturbation}."
    if config.scale not in (None, scale := _scale(models[0], first.link)):
        return f"{first.estimator} of this model is on the {scale} scale."
    return None


def _background(
    models: NamedList[Supervised], given: Any, config: SHAPConfig, explainer: Explainer
) -> Cases:
    """Its rows, or a sample of them, that every model can score."""
    if given is None:
        raise ConfigError(
            f"{explainer.estimator} compares each row with a background, and a model keeps no "
            "training features. Give background=, usually the training table."
        )
    frame = new_frame(models[0], given, "background")
    x = to_table_like(frame, models[0].predictor.schema, "background")
    cases = Cases(x, weights=given_weights(models[0], frame, x)).weighing()
    size, seed = config.background_n, config.seed
    if size is None and isinstance(explainer, KernelExplainer):
        # No one asked for this draw, so it is the same each time, and leaves R's stream alone.
        size, seed = USUAL_BACKGROUND, seed or 0
    if size is not None and size < cases.n_rows:
        if (weights := cases.weights) is None:
            drawn = stream(seed).sample_int(cases.n_rows, size)
        else:
            drawn = weighted_draws(weights, size, stream(seed), replace=True)
        cases = Cases(cases.x.take(drawn))
    with gather_warnings() as notices:
        scored = np.all([each.is_scored for each in each_prediction(models, cases.x)], axis=0)
    notices.relay(skip=(UnscoredWarning,))
    if not scored.any():
        raise DataError("The model can score no row of background. Give rows with every feature.")
    if n_lost := int((~scored).sum()):
        warn(DataWarning, f"{counted(n_lost, 'background row')} got no prediction: left out.")
    return cases.take(np.flatnonzero(scored))


class _Totals:
    """Contributions, added up under each name, as names x rows x outputs."""

    def __init__(self) -> None:
        self.by_name: dict[str, Floats] = {}

    def add(self, names: Iterable[str], values: Floats) -> None:
        for name, own in zip(names, values.swapaxes(0, 1), strict=True):
            self.by_name[name] = self.by_name.get(name, 0) + own

    def frames(self, names: Sequence[str], blank: pd.DataFrame) -> NamedList[pd.DataFrame]:
        """One for each column of `blank`, which is 0 but for rows that have no prediction."""
        zeros = blank.to_numpy()
        values = np.array([self.by_name.get(name, 0) + zeros for name in names])
        return NamedList.of(
            (output, pd.DataFrame(values[:, :, k].T, blank.index.view(), list(names)))
            for k, output in enumerate(blank.columns)
        )


@frozen(eq=False)
class _Request:
    x: Table
    index: "pd.Index[Any]"
    background: Cases | None
    config: SHAPConfig

    def result(self, parts: list[tuple[Supervised, _Method, Bools]]) -> SHAP:
        """The mean over some models, each with its method and the rows that it can score."""
        (model, first, _), x = parts[0], self.x
        outputs = model.outcome.levels[len(model.outcome.levels) == 2 :] or ("outcome",)
        blank = pd.DataFrame(0.0, self.index.view(), list(outputs))
        blank.iloc[~np.all([scored for *_, scored in parts], axis=0)] = np.nan
        phi, encoded, baseline = _Totals(), _Totals(), np.zeros(len(outputs))
        background = self.background or Cases(x.take(_NO_ROWS))
        # Predicting these rows has given their warnings already.
        with gather_warnings(), np.errstate(invalid="ignore", over="ignore"):
            for _, method, _ in parts:
                explainer, origins = method.explainer, method.origins
                others = background.with_x(method.transform(background.x))
                values, start = explainer(method.transform(x), others)
                values /= len(parts)
                baseline += start / len(parts)
                phi.add((origins[name] or name for name in explainer.sources), values)
                encoded.add(explainer.columns, values)
            features = x
            if components := first.components:
                kept = x.select([name for name in x.names if name in first.origins.values()])
                features = kept.append(first.transform(x).select(components))
            frames = phi.frames(features.names, blank)
            is_encoded = not encoded.by_name.keys() <= {*features.names}
            by_column = encoded.frames(list(encoded.by_name), blank) if is_encoded else None
        sums = np.column_stack([frame.to_numpy().sum(axis=1) for frame in frames])
        calibration = "after" if isinstance(first.explainer, KernelExplainer) else "before"
        return SHAP(
            phi=frames,
            phi_encoded=by_column,
            baseline=blank + baseline,
            predicted=blank + baseline + sums,
            scale=_scale(model, first.explainer.link),
            link=first.explainer.link,
            space="model" if components else "input",
            estimator=first.explainer.estimator,
            perturbation=first.explainer.perturbation,
            exact=all(method.explainer.exact for _, method, _ in parts),
            calibration=calibration if model.predictor.layers_of(CalibratedModel) else None,
            config=self.config,
            data_fingerprint=fingerprint(x),
            background_fingerprint=None if self.background is None else fingerprint(background.x),
            features=features,
            model=model,
        )
