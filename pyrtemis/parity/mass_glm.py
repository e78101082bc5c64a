"""The result of `massGLM()`."""

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.analyses.mass_glm import STATISTICS, MassGLM, massGLM
from pyrtemis.data.columns import DISCRETE, Column, Field
from pyrtemis.data.frames import positions_of, to_table
from pyrtemis.parity.exchange import Place, table_json
from pyrtemis.parity.job import ARITHMETIC, FITTED, STOPPED, Known, RJob, not_the_same

_STAGES = "coefficients", "standard errors", "test statistics", "p-values"


def mass_glm_job(mod: MassGLM, frame: pd.DataFrame) -> RJob:
    """`frame` holds the predictors and the outcomes, as `x.join(y)` does."""
    positions_of(frame, [*mod.xnames, *mod.ynames], "x, which must be x.join(y) for massGLM(),")
    again = massGLM(frame[mod.xnames], frame[mod.ynames], mod.scale_y, mod.center_y, 0)
    given, ours = (each.summary.iloc[:, 1:] for each in (again, mod))
    if given.shape != ours.shape or not np.allclose(given, ours, ARITHMETIC, equal_nan=True):
        raise not_the_same("x", "massGLM() gives other results from it")
    x, y = to_table(frame, mod.xnames), to_table(frame, mod.ynames)
    request = {
        "package": "rtemis",
        "job": "massGLM",
        # rtemis pastes names into a formula, where they would run as code.
        "x": table_json(_renamed(column, f"x{n}_") for n, column in enumerate(x)),
        "y": table_json(_renamed(column, f"y{n}") for n, column in enumerate(y)),
        "arguments": {"scale_y": mod.scale_y, "center_y": mod.center_y},
        "ynames": mod.ynames,
        "coefnames": mod.coefnames,
        "stages": dict(zip(STATISTICS, _STAGES, strict=True)),
    }
    parts = {
        Place(stage, "", name): pd.Series(ours[f"{statistic}_{name}"].to_numpy(), mod.ynames)
        for statistic, stage in zip(STATISTICS, _STAGES, strict=True)
        for name in mod.coefnames
    }
    known = []
    if ours.isna().any(axis=None):
        text = "What an outcome cannot estimate is missing here. R fails, or shifts the columns."
        known.append(Known(text, (*_STAGES, STOPPED)))
    if mod.separated:
        text = "Separated classes have no finite estimate, so the last steps of a fit can differ."
        known.append(Known(text, _STAGES))
    return RJob(request, parts, dict.fromkeys(_STAGES, FITTED), known, [])


def _renamed(column: Column, name: str) -> Column:
    """As rtemis takes it: a factor or doubles."""
    if column.kind not in DISCRETE:
        return Column(Field(name), column.values)
    if len((factor := column.as_factor()).levels) > 2:
        factor = factor.drop_unused()
    return Column(evolve(factor.field, name=name), factor.values)
