"""Learners for tests: one that records what it is given, and ones that misbehave on cue."""

import os
import warnings
from pathlib import Path

import numpy as np
from attrs import frozen

from pyrtemis import setup_GLM
from pyrtemis.core.options import flag, integer, option, optional, text
from pyrtemis.extend import Hyperparameters, Model, NumericPrediction

SEEN = []


@frozen(eq=False)
class Constant(Model):
    value: float

    def predict(self, x):
        return NumericPrediction(np.full(x.n_rows, self.value))


@frozen(kw_only=True)
class SpyHyperparameters(Hyperparameters):
    """Appends each fit's training and validation rows to `SEEN`."""

    description = "Spy"
    ifw: bool = option(False, "", flag)
    level: int = option(0, "The constant that it predicts; 99 fails.", integer(), tunable=True)

    def estimate(self, cases, context):
        SEEN.append((cases, context.validation))
        if self.level == 99:
            raise ArithmeticError("level 99")
        return Constant(self.level)


@frozen(kw_only=True)
class TroubledHyperparameters(Hyperparameters):
    """A GLM that first does something in the second outer resample."""

    description = "Troubled"
    ifw: bool = option(False, "", flag)
    trouble: str = option("", "", text)
    folder: str | None = option(None, "Where it leaves a file once it has died.", optional(text))

    def estimate(self, cases, context):
        if self.trouble == "warn":
            warnings.warn("a backend's own warning", RuntimeWarning, stacklevel=1)
        if context.seed[1] == 1 and self.trouble == "fail":
            raise ArithmeticError("no luck")
        if (
            context.seed[1] == 1
            and self.trouble == "die"
            and not Path(self.folder, "died").exists()
        ):
            Path(self.folder, "died").touch()
            os._exit(1)
        return setup_GLM().fit(cases, context)
