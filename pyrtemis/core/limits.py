"""The size limit on dense matrices, checked before anything is allocated."""

from collections.abc import Mapping

from pyrtemis.core.errors import SizeError

MAX_CELLS = 500_000_000
"""The most cells in a one-hot table or design matrix: 4 GB of doubles."""


def check_cells(what: str, n_rows: int, widths: Mapping[str, int]) -> None:
    """Refuse a matrix past `MAX_CELLS`. `widths` gives the columns that each feature becomes."""
    n_columns = sum(widths.values())
    if n_rows * n_columns > MAX_CELLS:
        raise SizeError(
            f"The {what} would have {n_rows:,} rows and {n_columns:,} columns "
            f"({n_rows * n_columns * 8 / 1e9:,.1f} GB); the limit is {MAX_CELLS:,} cells. "
            + widest_feature(widths)
        )


def widest_feature(widths: Mapping[str, int]) -> str:
    """Sentences that name the feature which makes a matrix too wide, and the way out."""
    name = max(widths, key=widths.__getitem__)
    if widths[name] == 1:
        return "Use fewer rows or features, for example with setup_FeatureSelection()."
    return (
        f"Column {name!r} alone gives {widths[name]:,} columns. Drop it if it is an identifier "
        f"(or pass groups={name!r} to train()), or impact-code it with setup_Treatments()."
    )
