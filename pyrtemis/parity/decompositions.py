"""A decomposition, repeated in R."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.applying.decompositions import decomp_metrics, reconstruct
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import integer
from pyrtemis.data.fingerprint import DataFingerprint
from pyrtemis.data.frames import to_table, to_table_like
from pyrtemis.data.table import Table
from pyrtemis.files.configs.verbs import config_to_json
from pyrtemis.parity.exchange import Place, table_json
from pyrtemis.parity.job import FITTED, STOPPED, Known, RJob, not_the_same, table_parts
from pyrtemis.steps.decomposition.base import Decomposition

_SINGLE_PRECISION = 1e-4
_ICA = (
    "ICA's components agree with R's only up to order, signs and tol, so what they keep of the "
    "table is compared. R finds them in single precision."
)


def decomposition_job(
    fit: Decomposition, frame: pd.DataFrame, test: pd.DataFrame | None, seed: int | None
) -> RJob:
    config, is_ica = evolve(fit.config, features=None), fit.algorithm == "ICA"
    if fit.data_fingerprint is None:
        raise ConfigError("This decomposition belongs to a model. Compare the model.")
    if not (config.traits.deterministic or config.traits.linear):
        raise ConfigError(
            f"{fit.algorithm} agrees with R only statistically, so there is nothing to compare. "
            "PCA, ICA, NMF and Isomap can be compared."
        )
    x = to_table(frame, fit.features)
    if fit.data_fingerprint != DataFingerprint.of(x.names, x.numbers):
        raise not_the_same("x", "its numbers are not those that were decomposed")
    seed, given = integer()("seed", 1 if seed is None else seed), seed
    again, scores = config.fit(x, seed)
    if fit.algorithm == "NMF" and not np.allclose(again["basis"], fit.decom["basis"], atol=0):
        raise ConfigError(
            f"R must draw the same start, which seed={given} does not give. Pass as seed what "
            "r.set_seed() was given just before decomp()."
        )
    metrics = decomp_metrics(fit, frame, test).metrics
    parts = {Place("metrics", "", "values"): metrics}
    if not is_ica:
        named = zip(again.names, scores, strict=True)
        parts |= {Place("components", "", name): pd.Series(values) for name, values in named}
    if config.traits.invertible:
        restored = reconstruct(fit, frame if test is None else test, verbosity=0)
        parts |= table_parts("reconstruction", to_table(restored, fit.features))
    request = {
        "package": "rtemis",
        "job": "decomp",
        "x": table_json(x),
        "dat_test": None if test is None else table_json(to_table_like(test, x.schema, "dat_test")),
        "config": config_to_json(config),
        "seed": seed,
    }
    stages = ["components"] * (not is_ica) + ["reconstruction", "metrics"]
    tolerances: dict[str, float | None]
    tolerances = dict.fromkeys(stages, _SINGLE_PRECISION if is_ica else FITTED)
    known = [Known(text, (*stages, STOPPED)) for text in _conditions(fit, x)]
    return RJob(request, parts, tolerances, known, [_ICA] * is_ica)


def _conditions(fit: Decomposition, x: Table) -> Iterator[str]:
    options = fit.config.options()
    if fit.k < options["k"]:
        yield "Only components that vary are kept here. R keeps those of rounding error too."
    if options.get("scale") and not np.ptp(x.numbers, axis=1).all():
        yield "PCA cannot scale a constant column in R, and can here."
    if options.get("nrun", 1) > 1:
        yield "NMF keeps the best of several runs here, and fails in R."
    if fit.algorithm == "NMF" and not (x.numbers.any(axis=0).all() and x.numbers.any(axis=1).all()):
        yield "NMF takes a feature or a case of zeros here, and not in R."
