"""rtemis's layouts for metrics, trailing spaces included."""

from collections.abc import Mapping, Sequence

from pyrtemis.core.arrays import Ints
from pyrtemis.core.numbers import dd_sci
from pyrtemis.metrics.catalog import label

_LABEL_WIDTH = len("Balanced Accuracy")


def title(*words: str | None) -> str:
    return f"<{' '.join(word for word in words if word)}>"


def labelled_lines(texts: Mapping[str, str]) -> list[str]:
    """`label: text`, with the colons aligned."""
    width = max(len(label(metric)) for metric in texts)
    return [f"{label(metric):>{width}}: {text}" for metric, text in texts.items()]


def confusion_lines(levels: Sequence[str], counts: Ints) -> list[str]:
    left = max(_LABEL_WIDTH, *map(len, levels))
    largest = counts.max(axis=0).tolist()
    widths = [max(len(level), len(str(n))) for level, n in zip(levels, largest, strict=True)]
    header = "".join(f"{level:<{width}}  " for level, width in zip(levels, widths, strict=True))
    return [
        f"{'':{left}}  Predicted",
        f"{'Reference':>{left}}  {header}",
        *(
            f"{level:>{left}}" + "".join(f"  {n:>{w}}" for n, w in zip(row, widths, strict=True))
            for level, row in zip(levels, counts.tolist(), strict=True)
        ),
    ]


def score_lines(columns: Mapping[str, Mapping[str, float]]) -> list[str]:
    """A table with a row for each metric and the given columns."""
    cells = {
        name: {metric: dd_sci(value, 3) for metric, value in scores.items()}
        for name, scores in columns.items()
    }
    widths = {name: max(len(name), *map(len, texts.values())) for name, texts in cells.items()}
    header = "".join(f"{name:<{width}}  " for name, width in widths.items())
    return [
        f"{'':{_LABEL_WIDTH}}  {header}",
        *(
            f"{label(metric):>{_LABEL_WIDTH}}"
            + "".join(f"  {cells[name][metric]:<{width}}" for name, width in widths.items())
            for metric in next(iter(cells.values()))
        ),
    ]
