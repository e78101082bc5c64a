"""`compare_with_r`, and its two halves."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from pyrtemis.analyses.bias_variance import BiasVariance
from pyrtemis.analyses.mass_glm import MassGLM
from pyrtemis.clustering.base import Clustering
from pyrtemis.core.errors import ConfigTypeError, FileError
from pyrtemis.core.notices import gather_warnings
from pyrtemis.core.options import number
from pyrtemis.data.frames import as_frame
from pyrtemis.files.paths import a_path, writing
from pyrtemis.parity.clusterings import clustering_job
from pyrtemis.parity.decompositions import decomposition_job
from pyrtemis.parity.exchange import encoded, read_reply
from pyrtemis.parity.folds import resampler_job
from pyrtemis.parity.job import RJob, refuse_arguments
from pyrtemis.parity.mass_glm import mass_glm_job
from pyrtemis.parity.models import model_job
from pyrtemis.parity.plans import missingness_job, plan_job
from pyrtemis.parity.preprocessors import preprocessor_job
from pyrtemis.parity.report import Comparison, compare
from pyrtemis.parity.rscript import SCRIPT, run_script
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.steps.decomposition.base import Decomposition
from pyrtemis.steps.preprocessing.preprocessor import Preprocessor
from pyrtemis.steps.treatments.r_missingness import SimplePlan
from pyrtemis.steps.treatments.r_results import Experiment, TreatmentPlan
from pyrtemis.steps.treatments.r_steps import PipeStep
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised


def compare_with_r(
    mod: Any,
    x: Any,
    *,
    dat_test: Any = None,
    weights: Any = None,
    seed: int | None = None,
    rscript: str | PathLike[str] = "Rscript",
    timeout: float = 600,
) -> Comparison:
    """Repeat a job in R, and compare the results stage by stage.

    - `mod`: a model from `train()`, a plan or experiment from `pyrtemis.vtreat`, or the result
      of `preprocess()`, `resample()`, `decomp()` or `cluster()`.
    - `x`: the table that it was made from, with its rows in the same order.
      For the result of `massGLM(x, y)`, which is taken too, it is `x.join(y)`.
    - `dat_test`: the model's test rows, given again; for a plan or a preprocessor, any new rows.
    - `weights`: the weights that it was made with, given again.
    - `seed`: for vtreat, what `r.set_seed` was given just before. R then draws its own folds,
      which are compared too. Without it, R is given ours. NMF needs it, as does a clustering
      that draws.
    - `rscript`: R's `Rscript` program. That R needs jsonlite, and rtemis or vtreat.
    - `timeout`: the seconds after which R is stopped.

    Raises `RError` if R is absent, lacks a package, times out, or fails for a reason that is not
    a documented difference.
    """
    program, seconds = a_path("rscript", rscript), number(0, 1e6, above=True)("timeout", timeout)
    job = _job(mod, x, dat_test, weights, seed)
    with TemporaryDirectory(prefix="pyrtemis-") as folder:
        _write(job, Path(folder), overwrite=False)
        run_script(program, Path(folder), seconds)
        return _read(job, Path(folder))


def write_for_r(
    mod: Any,
    x: Any,
    folder: str | PathLike[str],
    *,
    dat_test: Any = None,
    weights: Any = None,
    seed: int | None = None,
    overwrite: bool = False,
) -> None:
    """The first half of `compare_with_r`, which explains the arguments. It needs no R.

    Writes `request.json`, which holds the tables, and `compare.R` into `folder`; `overwrite`
    replaces earlier ones. In that folder, on any machine, `Rscript compare.R` writes `reply.json`.
    """
    _write(_job(mod, x, dat_test, weights, seed), a_path("folder", folder), overwrite)


def compare_with_reply(
    mod: Any,
    x: Any,
    folder: str | PathLike[str],
    *,
    dat_test: Any = None,
    weights: Any = None,
    seed: int | None = None,
) -> Comparison:
    """The second half of `compare_with_r`: compare with the `reply.json` in `folder`.

    Give it the arguments that `write_for_r` was given. A reply to any other request is refused.
    """
    return _read(_job(mod, x, dat_test, weights, seed), a_path("folder", folder))


def _job(mod: object, x: object, dat_test: object, weights: object, seed: int | None) -> RJob:
    test = None if dat_test is None else as_frame(dat_test, "dat_test")
    # The caller had these warnings when the object was made.
    with gather_warnings():
        match mod:
            case Supervised() | SupervisedRes():
                refuse_arguments("a model, whose configs hold its seeds", seed=seed)
                return model_job(mod, as_frame(x), test, weights)
            case SimplePlan():
                refuse_arguments("a simple plan", weights=weights, seed=seed)
                return missingness_job(mod, as_frame(x), test)
            case TreatmentPlan() | Experiment() | PipeStep():
                return plan_job(mod, as_frame(x), test, weights, seed)
            case Clustering():
                refuse_arguments("a clustering", dat_test=test, weights=weights)
                return clustering_job(mod, as_frame(x), seed)
            case Decomposition():
                refuse_arguments("a decomposition", weights=weights)
                return decomposition_job(mod, as_frame(x), test, seed)
            case Preprocessor():
                refuse_arguments("a preprocessor", weights=weights, seed=seed)
                return preprocessor_job(mod, as_frame(x), test)
            case MassGLM():
                refuse_arguments("massGLM()", dat_test=test, weights=weights, seed=seed)
                return mass_glm_job(mod, as_frame(x))
            case Resampler():
                refuse_arguments("resamples", dat_test=test, weights=weights, seed=seed)
                return resampler_job(mod, as_frame(x))
            case BiasVariance():
                raise ConfigTypeError(
                    "bias_variance() cannot be compared with R: its result keeps neither its "
                    "learner nor its resamples. Compare the learner's fits instead, from "
                    "train(outer_resampling_config=setup_StratBoot(seed=1))."
                )
            case pd.DataFrame() if "targetID" in mod:
                raise ConfigTypeError(
                    "matchcases() cannot be compared with R: its result is a plain table, which "
                    "keeps neither the pool nor the options. It draws nothing, so run the same "
                    "call in R, with target_id and pool_id, and compare the ids."
                )
    raise ConfigTypeError(
        f"A {type(mod).__name__} cannot be compared with R. Give the result of train(), "
        "preprocess(), resample(), decomp(), cluster() or massGLM(), or a plan or experiment "
        "from pyrtemis.vtreat."
    )


def _write(job: RJob, folder: Path, overwrite: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    with (
        writing(folder / SCRIPT.name, overwrite) as script,
        writing(folder / "request.json", overwrite) as request,
    ):
        script.write(SCRIPT.read_bytes())
        request.write(encoded(job.request))


def _read(job: RJob, folder: Path) -> Comparison:
    return compare(job, read_reply(folder / "reply.json", job.request))
