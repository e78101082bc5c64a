"""How badly an outcome conforms to a prediction. A region holds those that conform well enough."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from attrs import frozen
from pandas.util import hash_array

from pyrtemis.base_r.random import Stream
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.data.digests import Digests
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.classes import ClassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome


@frozen
class Conformity:
    """A score. For classes, `of_classes` gives each one's from their probabilities and a draw."""

    name: str
    outcomes: tuple[type[Outcome], ...]
    of_classes: Callable[[Floats, Floats], Floats] | None = None


def every_class(prediction: Prediction) -> Floats:
    """A column of probabilities for each class, also where there are only two."""
    values = prediction.values
    return np.column_stack([1 - values, values]) if values.ndim == 1 else values


def _adaptive(probabilities: Floats, draws: Floats) -> Floats:
    """The mass of the likelier classes, and a drawn part of its own (Romano and others, 2020)."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    ranked, scores = np.take_along_axis(probabilities, order, 1), np.empty_like(probabilities)
    np.put_along_axis(scores, order, ranked.cumsum(axis=1) - (1 - draws[:, None]) * ranked, 1)
    return scores


SCORES = {
    score.name: score
    for score in (
        Conformity("absolute", (NumericOutcome,)),
        Conformity("APS", (ClassOutcome,), _adaptive),
        Conformity("LAC", (ClassOutcome,), lambda probabilities, _: 1 - probabilities),
    )
}


def conformity_for(outcome: Outcome, name: str | None) -> Conformity:
    """The score of that name, or the first that suits the outcome."""
    suited = [key for key, score in SCORES.items() if isinstance(outcome, score.outcomes)]
    if not suited or name not in (None, *suited):
        fix = f"Use {quoted(suited)}, or leave it out." if suited else "Use predict()."
        raise ConfigError(
            f"The outcome {outcome.name!r} holds {outcome.holds}, for which there is no conformal "
            f"score{f' {name!r}' if name else ''}. {fix}"
        )
    return SCORES[name or suited[0]]


def held_out_draws(digests: Digests, units: Ints, seed: int) -> Floats:
    """R's uniform draws, but 0 for a row with a twin in another unit, as a new row would get."""
    n_units = pd.Series(units).groupby(digests, sort=False).transform("nunique")
    return np.where(n_units > 1, 0.0, Stream(seed).runif(len(digests)))


def new_draws(digests: Digests, held_out: Digests, seed: int) -> Floats:
    """A uniform draw for each new row, which depends on its features and not on its place.

    Equal rows share a draw, and where they are common its luck would not average out. So a row
    with a twin among the `held_out` ones is not drawn for, and gets 0.
    """
    mixed = hash_array(digests ^ hash_array(np.array([seed + 1], dtype=np.uint64)))
    return np.where(pd.Index(digests).isin(held_out), 0.0, mixed / 2.0**64)
