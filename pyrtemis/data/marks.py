"""A small mark, in `DataFrame.attrs`, on tables that were transformed by estimates from themselves.

pandas carries `attrs` through slicing and assignment, so `review()` can tell that a step saw rows
that were later tested. The mark is plain text, so it survives Parquet as well. It also outlasts the
values that it was given for, so a step can leave a `Raw` by which to know that they are gone.
"""

import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from attrs import astuple, frozen

from pyrtemis.core.arrays import Floats, Ints

_KEY, _RAW_KEY = "pyrtemis_estimated", "pyrtemis_raw"
_PROBES = 64


@frozen
class Raw:
    """What columns were like before a step: the `digests` of some rows, or, with none, gappy."""

    names: Sequence[str]
    digests: Sequence[int] = ()

    @classmethod
    def of_numbers(cls, names: Sequence[str], block: Floats, rows: Sequence[int]) -> "Raw":
        """From those `rows` of a block that hold the named columns."""
        probes = block[:, :: max(block.shape[1] // _PROBES, 1)].take(rows, axis=0)
        return cls(names, _digests(probes).tolist())

    def is_in(self, frame: pd.DataFrame) -> bool:
        if not set(self.names) <= set(frame.columns):
            return False
        columns = frame[list(self.names)]
        if not self.digests:
            return bool(columns.isna().any().all())
        if not all(map(pd.api.types.is_numeric_dtype, columns.dtypes)):
            return False
        values = columns.to_numpy(np.float64, na_value=np.nan).T
        # A gap is the same before and after, so each column must show a value in a raw row.
        return not np.isnan(values[:, np.isin(_digests(values), self.digests)]).all(axis=1).any()


def _digests(columns: Floats) -> Ints:
    """A number for each row. Single precision forgives a scaling that was undone by arithmetic."""
    with np.errstate(over="ignore"):
        bits = np.nan_to_num(columns.astype(np.float32), copy=False).view(np.int32)
    factors = np.random.default_rng(0).integers(2**62, size=len(bits)) * 2 + 1
    digests: Ints = np.einsum("i,ij->j", factors, bits)
    return digests


def estimated_steps(frame: pd.DataFrame) -> tuple[str, ...]:
    """The steps estimated on this table's own rows, such as `preprocess(): scaling`.

    A step whose columns hold their raw values again is left out.
    """
    raw = frame.attrs.get(_RAW_KEY, {})
    undone = {text for text in set(raw.values()) if Raw(*json.loads(text)).is_in(frame)}
    return tuple([step for step in frame.attrs.get(_KEY, ()) if raw.get(step) not in undone])


def mark(
    result: pd.DataFrame,
    source: pd.DataFrame,
    steps: Iterable[str] = (),
    raw: Mapping[str, Raw] = {},
) -> pd.DataFrame:
    """Give a new frame the marks of the frame that it came from, and those in `steps`."""
    earlier, steps = estimated_steps(source), list(steps)
    if marks := list(dict.fromkeys([*earlier, *steps])):
        # As text, since pandas copies `attrs` deeply at every operation.
        texts = {step: json.dumps(astuple(raw[step], recurse=False)) for step in raw}
        texts |= {step: source.attrs.get(_RAW_KEY, {}).get(step) for step in earlier}
        # Undoing one run of a step leaves the other.
        once = set(earlier).symmetric_difference(steps)
        result.attrs[_KEY] = marks
        result.attrs[_RAW_KEY] = {
            step: text for step, text in texts.items() if text and step in once
        }
    return result


def mark_if_same(result: pd.DataFrame, training: pd.DataFrame | None) -> pd.DataFrame:
    """A step that is replayed on the very table it was learned on gives its training output."""
    if training is not None and len(result) == len(training) and result.equals(training):
        result.attrs |= {
            key: training.attrs[key].copy() for key in (_KEY, _RAW_KEY) if key in training.attrs
        }
    return result
