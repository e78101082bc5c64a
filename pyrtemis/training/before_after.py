"""rtemis's layouts for metrics before and after calibration, trailing spaces included."""

from collections.abc import Sequence
from textwrap import indent

from pyrtemis.core.numbers import dd_sci
from pyrtemis.metrics.catalog import label
from pyrtemis.metrics.resampled import MetricsRes
from pyrtemis.metrics.results import ClassificationMetrics
from pyrtemis.metrics.text import title

_TITLE = "Metrics (Pre => Post Calibration)"


def one_sample(before: ClassificationMetrics, after: ClassificationMetrics) -> str:
    levels, labels = after.levels, [label(name) for name in after.scores]
    left = max(map(len, [*levels, *labels]))
    columns = zip(before.counts.T.tolist(), after.counts.T.tolist(), strict=True)
    counts = [[f"{a} => {b}" for a, b in zip(*column, strict=True)] for column in columns]
    scores = [f"{dd_sci(before.scores[k])} => {dd_sci(v)}" for k, v in after.scores.items()]
    lines = [
        title(after.sample, "Classification", _TITLE),
        f"{'':{left}}  Predicted",
        *_table(["Reference", *levels], left, dict(zip(levels, counts, strict=True)), ">"),
        "",
        *_table(["", *labels], left, {"1": scores}, "<"),
    ]
    return indent("\n".join(lines), "  ") + f"\n\n     Positive Class {after.positive_class}"


def _table(names: Sequence[str], left: int, columns: dict[str, list[str]], align: str) -> list[str]:
    lines = [name.rjust(left) for name in names]
    for head, cells in columns.items():
        width = max(map(len, [head, *cells]))
        texts = [head.ljust(width), *(f"{cell:{align}{width}}" for cell in cells)]
        lines = [f"{line}  {text}" for line, text in zip(lines, texts, strict=True)]
    return [f"{lines[0]}  ", *lines[1:]]


def resamples(before: MetricsRes, after: MetricsRes) -> str:
    then, now = _summaries(before), _summaries(after)
    shown = "mean (sd) across resamples" if after.pooled is None else "the pooled predictions"
    left = max(map(len, now))
    lines = [
        title("Resampled Classification", after.sample, _TITLE),
        f"Showing {shown}, Pre => Post calibration.",
        *(f"{name:>{left}}: {then[name]} => {text}" for name, text in now.items()),
    ]
    return indent("\n".join(lines), "  ")


def _summaries(metrics: MetricsRes) -> dict[str, str]:
    sds = metrics.sd_metrics
    return {
        str(name): dd_sci(mean) + ("" if metrics.pooled else f" ({dd_sci(sds[str(name)])})")
        for name, mean in metrics.mean_metrics.items()
    }
