"""`outdir=`: a new folder for each run, with its result and its config."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pyrtemis.core.errors import ConfigTypeError, FileError, PyrtemisError
from pyrtemis.core.notices import PyrtemisWarning, say, warn
from pyrtemis.files.configs.verbs import write_config
from pyrtemis.files.models.saving import pack, save
from pyrtemis.files.paths import a_path, writing
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.run import Job, run


def run_and_save(job: Job) -> Supervised | SupervisedRes:
    """Whatever would stop the saving is looked for first, and never costs a trained model."""
    config = job.config
    pack([config, job.training.truth, *(dataset.truth for dataset in job.held_out.values())])
    name = f"train_{config.pipeline().learner.algorithm}"
    folder = _new_folder(a_path("outdir", config.outdir), name)
    try:
        model = run(job)
    except BaseException:
        with suppress(OSError):
            folder.rmdir()
        raise
    try:
        save(model, folder / "model.pyrtemis")
        with writing(folder / "summary.txt", overwrite=False) as stream:
            stream.write(f"{model}\n".encode(errors="backslashreplace"))
        # A function or an estimator has no form in JSON.
        with suppress(ConfigTypeError):
            write_config(config, folder / "config.json")
        say(config.verbosity, f"Saved the run in {folder}.")
    except Exception as error:
        warn(
            PyrtemisWarning,
            f"The model is trained, but the run could not be saved in {folder}. {error} "
            "Keep the model that train() returned, and give it to save().",
        )
    return model


def save_run(result: object, noun: str, verb: str, config: Any) -> None:
    """Save what `cluster` or `decomp` found. A failure never costs the result."""
    try:
        folder = _new_folder(a_path("outdir", config.outdir), f"{verb}_{config.algorithm}")
        save(result, folder / f"{noun}.pyrtemis")
        write_config(config, folder / "config.json")
        say(config.verbosity, f"Saved the run in {folder}.")
    except PyrtemisError as error:
        warn(PyrtemisWarning, f"{error} The {noun} is returned all the same, for save().")


def _new_folder(outdir: Path, name: str) -> Path:
    """Making a folder either fails or claims its name, even among runs that start together."""
    try:
        outdir.mkdir(parents=True, exist_ok=True)
        number = 1
        while True:
            folder = outdir.absolute() / (name if number == 1 else f"{name}_{number}")
            with suppress(FileExistsError):
                folder.mkdir()
                return folder
            number += 1
    except OSError as error:
        raise FileError(
            f"Cannot save a run in outdir {outdir}: {error.strerror}. Name a folder that you "
            "can write to."
        ) from error
