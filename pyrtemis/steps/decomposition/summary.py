"""What describes the rows of a decomposition: their fingerprint, and how well they are kept."""

from collections.abc import Callable
from math import isnan, nan, sqrt
from typing import Any

import numpy as np
import pandas as pd
from attrs import asdict, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.listing import listing
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.data.fingerprint import DataFingerprint
from pyrtemis.metrics.text import title
from pyrtemis.steps.decomposition.axes import feature_means, slices

Restorer = Callable[[Floats], Floats]


@stored("DecompositionMetrics")
@frozen(eq=False)
class DecompositionMetrics(Record):
    """The result of `decomp_metrics()`. A metric that is undefined is NaN."""

    sample: str | None
    explained_variance_ratio: float
    relative_reconstruction_error: float
    reconstruction_rmse: float
    max_abs_component_correlation: float
    effective_dimensionality: float
    oos_explained_variance_ratio: float = nan
    oos_relative_reconstruction_error: float = nan
    reconstruction_gap: float = nan

    @classmethod
    def of(cls, block: Floats, scores: Floats, restored: Restorer | None) -> "DecompositionMetrics":
        """Of the training rows."""
        kept = (nan, nan, nan) if restored is None else reconstruction_scores(block, restored)
        return cls("Training", *kept, *_component_scores(scores))

    @property
    def metrics(self) -> "pd.Series[float]":
        """All eight, by name."""
        return pd.Series(asdict(self, filter=lambda spec, _: spec.name != "sample"))

    def __str__(self) -> str:
        scores = self.metrics.items()
        shown = {str(name).replace("_", " ").title(): v for name, v in scores if not isnan(v)}
        return f"{title(self.sample, 'Decomposition Metrics')}\n{listing(shown, classes=False)}"


def reconstruction_scores(block: Floats, restored: Restorer) -> tuple[float, float, float]:
    """The share of variance that is kept, the relative error, and the root mean square error."""
    means, sums = feature_means(block)[:, None], np.zeros(3)
    for rows in slices(block.shape[1], len(block)):
        x = block[:, rows]
        sums += [np.vdot(part, part) for part in (x - restored(x), x - means, x)]
    lost, varying, whole = sums.tolist()
    return 1 - lost / (varying or nan), sqrt(lost / (whole or nan)), sqrt(lost / block.size)


def _component_scores(scores: Floats) -> tuple[float, float]:
    """The largest correlation of two components that vary, and the participation ratio."""
    centered = scores - feature_means(scores)[:, None]
    if not len(centered := centered[centered.any(axis=1)]):
        return nan, nan
    centered /= np.abs(centered).max()
    products = centered @ centered.T
    variances = products.diagonal()
    correlations = np.triu(products / np.sqrt(np.outer(variances, variances)), 1)
    largest = min(float(np.abs(correlations).max()), 1.0) if len(centered) > 1 else nan
    return largest, float(variances.sum() ** 2 / (variances @ variances))


@stored("DecompositionSummary")
@frozen(eq=False, slots=False)
class Summary:
    """Both of the above. They take longer than a PCA does, so they wait until one is read."""

    data_fingerprint: DataFingerprint
    metrics: DecompositionMetrics

    @classmethod
    def pending(
        cls, names: tuple[str, ...], block: Floats, scores: Floats, restored: Restorer | None
    ) -> "Summary":
        """One that holds the rows until it is first read, printed or saved."""
        summary = object.__new__(cls)
        vars(summary)["rows"] = names, block, scores, restored
        return summary

    def __getattr__(self, name: str) -> Any:
        if rows := vars(self).get("rows"):
            names, block, scores, restored = rows
            vars(self).update(
                data_fingerprint=DataFingerprint.of(names, block),
                metrics=DecompositionMetrics.of(block, scores, restored),
                rows=None,
            )
        return object.__getattribute__(self, name)
