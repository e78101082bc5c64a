"""R's `cv.glmnet()`, on any splits, with each path cut short once it has clearly overfitted."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import FitError
from pyrtemis.linear.likelihood import Losses

_CLEAR_RISE, _CLEAR_DISTANCE, _FEWEST_CASES = 2.0, 2.0, 10
"""A path ends at a loss this many standard errors above its least, and a lambda this many times
smaller, if it has this many held-out cases to tell by."""


@frozen(eq=False)
class ScoredPath:
    """Fits at falling lambdas, with the mean loss of the held-out cases at each."""

    lambdas: Floats
    coefficients: Floats
    losses: Floats
    error: float
    """The standard error of the least loss."""
    weight: float
    """That of all held-out cases."""

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, fits: Iterator[tuple[Floats, ...]], x: Floats, held_out: Losses, weight: float
    ) -> "ScoredPath":
        """Score `fits` on the columns `x`, and ask for no more once they only get worse."""
        lambdas: list[float] = []
        means: list[float] = []
        tried, shares, least = [], held_out.weights, np.zeros(len(held_out.weights))
        for some, stack, trained in fits:
            eta = stack[..., 1:].reshape(stack[..., 0].size, len(x)) @ x
            eta += stack[..., 0].reshape(-1, 1)
            losses = held_out.losses(eta.reshape(*stack.shape[:2], x.shape[1]), trained)
            tried.append(stack)
            lambdas += some.tolist()
            means += (losses @ shares).tolist()
            if (best := means.index(min(means))) >= len(means) - len(some):
                least = losses[best - len(means)]
            if (
                len(shares) >= _FEWEST_CASES
                and lambdas[best] >= _CLEAR_DISTANCE * lambdas[-1]
                and means[-1] - means[best] > _CLEAR_RISE * _error(losses[-1] - least, shares)
            ):
                break
        error = _error(least, shares)
        return cls(np.array(lambdas), np.concatenate(tried), np.array(means), error, weight)

    def nearest(self, lambda_: float) -> Floats:
        coefficients: Floats = self.coefficients[np.abs(self.lambdas - lambda_).argmin()]
        return coefficients


@frozen(eq=False)
class CrossValidation:
    """The mean held-out loss at falling lambdas, and the standard error of the least."""

    lambdas: Floats
    cvm: Floats
    error: float

    @classmethod
    def of(cls, paths: Sequence[ScoredPath]) -> "CrossValidation":
        """Beyond its ends, a path's loss is taken as level. Half of the paths reach each lambda."""
        if not (paths := [path for path in paths if path.weight]):
            raise FitError(
                "GLMNET could score no held-out row, as all have missing or infinite values. "
                "Fill them with treatment_config=setup_Treatments(), or set lambda_."
            )
        ends = sorted(path.lambdas[-1] for path in paths)
        lambdas = max(paths, key=lambda path: path.lambdas[0]).lambdas
        deepest = min(paths, key=lambda path: path.lambdas[-1] or math.inf).lambdas
        lambdas = np.append(lambdas, deepest[(deepest < lambdas[-1]) & (deepest > 0)])
        lambdas = lambdas[lambdas >= ends[(len(ends) - 1) // 2]]
        losses = np.array([np.interp(-lambdas, -path.lambdas, path.losses) for path in paths])
        shares = np.array([path.weight for path in paths])
        cvm = (shares := shares / shares.sum()) @ losses
        error = _error(losses[:, cvm.argmin()], shares) if len(paths) > 1 else paths[0].error
        return cls(lambdas, cvm, error)

    def best(self, rule: str) -> float:
        """R's `lambda.min`, or its `lambda.1se`: the largest within one standard error of that."""
        limit = self.cvm.min() + (self.error if rule == "lambda.1se" else 0)
        return float(self.lambdas[(self.cvm <= limit).argmax()])


def _error(values: Floats, shares: Floats) -> float:
    """The standard error of a weighted mean, as `cv.glmnet` takes it."""
    deviations = values - values @ shares
    # The squares of squared errors could overflow.
    unit = np.abs(deviations).max(initial=0) or 1
    return float(unit * math.sqrt(np.square(deviations / unit) @ shares / max(len(values) - 1, 1)))
