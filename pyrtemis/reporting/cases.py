"""The cases of a study: how many there were, what they were like, and what was missing."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pyrtemis.assessing.wording import rounded
from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import counted
from pyrtemis.data.columns import DISCRETE, SECONDS_PER_DAY, TIMES, Column, Kind
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome
from pyrtemis.reporting.page import Block, Listing
from pyrtemis.reporting.study import FEWEST, External, Study, common_levels, first_of

_MOST_LEVELS, _MOST_CLASSES = 10, 6
_NOTE = (
    "Median (lower to upper quartile), or count (share), with no case weights. A level's share is "
    f"of the known values. Counts under {FEWEST} are not shown, and rare levels are pooled."
)


def cases_section(study: Study) -> Iterator[Block]:
    samples = _samples(study)
    if study.cases is not None:
        yield _gaps(study.cases.x, study.mod.config.exposure)
        if exposure := study.mod.config.exposure:
            total = _count(study.cases.x[exposure].values.sum())
            yield f"The exposure, {exposure}, came to {total} in all."
        repeated = study.mod.config.group_column()
        note = _NOTE + f" Each row is a case, so one {repeated} can count often." * bool(repeated)
        yield Listing("The training cases", _by_outcome(study.cases), note=note)
    else:
        yield "The training table was not given, so its values and its gaps are not described."
    if samples:
        yield Listing("Cases in each sample", *_sizes(samples, study.are_counts))
    yield from _beside_training(study)


def _samples(study: Study) -> dict[str, tuple[Outcome, Ints | None]]:
    """Each table's outcome and groups. Resamples have one table between them."""
    own = first_of(study.tested).samples
    truths = {name.title(): scored.truth for name, scored in own.items()}
    if "training" in own and own["training"].rows is not None:
        truths = {"Training and resampling": truths["Training"]}
    if study.window is not None and "training" in study.first.samples:
        truths["Final model"] = study.first.samples["training"].truth
    truths |= {name: each.mod.samples["test"].truth for name, each in _externals(study).items()}
    return {name: (truth.y, truth.groups) for name, truth in truths.items()}


def _externals(study: Study) -> dict[str, External]:
    """By names that the model's own samples do not have."""
    own = "Training", "Validation", "Test", "Final model"
    return {name + " (external)" * (name in own): each for name, each in study.externals.items()}


def _sizes(
    samples: Mapping[str, tuple[Outcome, Ints | None]], are_counts: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    columns = {}
    for name, (y, groups) in samples.items():
        rows: dict[str, float] = {"Cases": len(y)}
        rows |= {} if groups is None else {"Groups": len(np.unique(groups))}
        tally = y.tally()
        rows |= {f"{y.name}: {k}": n for k, n in tally.items() if 1 < len(tally) <= _MOST_LEVELS}
        rows |= {f"Total {y.name}": y.values.sum()} if are_counts else {}
        if isinstance(y, HorizonOutcome):
            when = f"{y.followup} = {y.horizon:g}"
            rows[f"Events by {when}"] = int(np.sum(y.values[y.time <= y.horizon] > 0))
            rows[f"Censored before {when}"] = int(np.sum(y.values[y.time < y.horizon] == 0))
        if isinstance(y, SurvivalOutcome):
            table = y.follow_up.table()
            # Schemper and Smith's (1996), in which an event ends the watch for censoring.
            [reached] = np.nonzero(table.followed[1:] <= 0.5)
            rows[f"Median follow-up ({y.followup})"] = np.append(table.times[reached], np.nan)[0]
        columns[name] = pd.Series(rows)
    data = pd.DataFrame(columns)
    return data, data.map(_count).reset_index(names="")


def _count(n: float) -> str:
    return "" if np.isnan(n) else f"{n:,.0f}" if n % 1 == 0 or n >= 1000 else rounded(n)


def _gaps(x: Table, exposure: str | None) -> str:
    missing = np.array([column.is_missing() for column in x if column.name != exposure])
    if not missing.any():
        return f"None of the {counted(len(missing), 'predictor')} had a missing value."
    return (
        f"{missing.any(axis=1).sum():,} of the {counted(len(missing), 'predictor')} had missing "
        f"values: {missing.mean():.1%} of all values, in {missing.any(axis=0).mean():.1%} of the "
        f"{x.n_rows:,} cases."
    )


def _by_outcome(cases: Cases) -> pd.DataFrame:
    y, parts = cases.outcome, {"All": np.ones(cases.n_rows, dtype=bool)}
    columns, [first, *rest] = list(cases.x), y.facets
    if first.levels and len(first.levels) <= _MOST_CLASSES:
        parts |= {f"{y.name}: {name}": first.values == k for k, name in enumerate(first.levels)}
    else:
        rest = y.facets
    return described([*rest, *columns], parts)


def _beside_training(study: Study) -> Iterator[Block]:
    """The training cases beside those of each external table that was given."""
    named = {"Training": study.cases} | {k: each.cases for k, each in _externals(study).items()}
    tables = {name: cases for name, cases in named.items() if cases is not None}
    if tables.keys() - {"Training"}:
        sizes = [cases.n_rows for cases in tables.values()]
        owners = np.arange(len(sizes)).repeat(sizes)
        each = ([*cases.outcome.facets, *cases.x] for cases in tables.values())
        columns = [_stacked(list(parts)) for parts in zip(*each, strict=True)]
        parts = {name: owners == k for k, name in enumerate(tables)}
        yield Listing("The cases of each table", described(columns, parts), note=_NOTE)


def _stacked(parts: list[Column]) -> Column:
    if not parts[0].levels:
        return Column(parts[0].field, np.concatenate([part.values for part in parts]))
    field = parts[0].field
    for part in parts[1:]:
        field = field.followed_by(part.unseen_in(field))
    return Column(field, np.concatenate([part.codes_in(field) for part in parts]))


def described(columns: list[Column], parts: Mapping[str, Bools]) -> pd.DataFrame:
    """A row for each number and each level, and a column of text for each part of the cases."""
    rows = []
    for column in columns:
        gaps, first = column.is_missing(), column.name
        known = [part & ~gaps for part in parts.values()]
        for level, cells in (_levels if column.kind in DISCRETE else _quartiles)(column, known):
            rows.append([first, level, *cells])
            first = ""
        if gaps.any():
            lacking = (_share(int((gaps & part).sum()), int(part.sum())) for part in parts.values())
            rows.append([first, "(missing)", *lacking])
    names = [f"{name} (n = {part.sum():,})" for name, part in parts.items()]
    return pd.DataFrame(rows, columns=["Variable", "Level", *names])


def _share(n: int, n_all: int) -> str:
    if 0 < n < FEWEST or n_all < FEWEST:
        return f"<{FEWEST}"
    return f"{n:,} ({n / n_all:.1%})"


def _levels(column: Column, parts: list[Bools]) -> Iterator[tuple[str, list[str]]]:
    factor = column.as_factor()
    totals = factor.level_counts()
    common = common_levels(totals, _MOST_LEVELS)
    counts = [np.bincount(factor.values[part], minlength=len(totals)) for part in parts]
    for code in common:
        yield factor.levels[code], [_share(int(own[code]), int(own.sum())) for own in counts]
    if n_others := int(np.count_nonzero(totals)) - len(common):
        others = [_share(int(own.sum() - own[common].sum()), int(own.sum())) for own in counts]
        yield f"({counted(n_others, 'other')})", others


def _quartiles(column: Column, parts: list[Bools]) -> Iterator[tuple[str, list[str]]]:
    values = column.values
    known = values[~np.isnan(values)]
    if column.kind not in TIMES and len(known) and np.isin(known, (0, 1)).all():
        yield "1", [_share(int(values[part].sum()), int(part.sum())) for part in parts]
        return

    def text(own: Floats) -> str:
        if len(own := own[np.isfinite(own)]) < FEWEST:
            return ""
        ends = np.quantile(own, [0.5, 0.25, 0.75])
        if column.kind in TIMES:
            days = ends // (1 if column.kind is Kind.DATE else SECONDS_PER_DAY)
            return "{} ({} to {})".format(*days.astype(np.int64).astype("datetime64[D]"))
        # With a comma, a year would read as 2,003.
        texts = [rounded(end).replace(",", "," * bool(ends[2] >= 10_000)) for end in ends]
        return "{} ({} to {})".format(*texts)

    yield "", [text(values[part]) for part in parts]
