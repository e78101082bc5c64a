"""R's `glmnet()` and `cv.glmnet()`, on the C++ core that glmstar shares with R.

glmstar's estimators cost several times as much as a small fit, so the core is called directly,
with the arguments that R gives it.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import FitError, needs_extra
from pyrtemis.core.threads import check_cancelled

_CONTROL = {
    "fdev": 1e-5,
    "eps": 1e-6,
    "big": 1e150,
    "mnlam": 5,
    "devmax": 0.999,
    "pmin": 1e-9,
    "exmx": 250.0,
    "prec": 1e-10,
    "mxit": 100,
    "epsnr": 1e-6,
    "mxitnr": 25,
    "maxit": 100_000,
}
"""The defaults of R's `glmnet.control()`, but for `big`, which must exceed any outcome."""
_MEAN_RANGE = 1e-150, 1e150
_LEAST_PROBABILITY = 1e-5
_FEWEST_CASES_PER_FOLD = 3


@frozen(eq=False)
class PathRows:
    """Rows to fit: `x` has a row per column, `y` holds numbers or class codes, no weight is 0."""

    x: Floats
    y: Floats | Ints
    weights: Floats

    def take(self, rows: Ints) -> "PathRows":
        return PathRows(self.x.take(rows, axis=1), self.y[rows], self.weights[rows])


@frozen(eq=False)
class Path:
    """Fits at decreasing lambdas. `coefficients[lambda, output]` starts with the intercept."""

    lambdas: Floats
    coefficients: Floats
    converged: bool = True

    def at(self, lambdas: Floats) -> Floats:
        """Coefficients interpolated at other lambdas; beyond the path, those of its nearer end."""
        places = np.interp(-lambdas, -self.lambdas, np.arange(len(self.lambdas)))
        left, right = np.floor(places).astype(int), np.ceil(places).astype(int)
        # No share is 0, because the intercept of an absent class is infinite.
        share = np.where(left == right, 0.5, places - left)[:, None, None]
        result: Floats = (1 - share) * self.coefficients[left] + share * self.coefficients[right]
        return result


@frozen(eq=False)
class CrossValidation:
    """The mean held-out deviance at each lambda of a path, and its standard error."""

    path: Path
    cvm: Floats
    cvsd: Floats

    def best(self, rule: str) -> float:
        """R's `lambda.min`, or its `lambda.1se`: the largest within one standard error of that."""
        least = self.cvm.argmin()
        limit = self.cvm[least] + (self.cvsd[least] if rule == "lambda.1se" else 0)
        return float(self.path.lambdas[(self.cvm <= limit).argmax()])


def response(family: str, coefficients: Floats, x: Floats) -> Floats:
    """The fitted mean of each case, shaped as `coefficients` but with cases on the last axis."""
    with np.errstate(invalid="ignore", over="ignore"):
        slopes = coefficients[..., 1:].reshape(coefficients[..., 0].size, len(x))
        link: Floats = (slopes @ x).reshape(*coefficients.shape[:-1], x.shape[1])
        link += coefficients[..., :1]
        fitted = link
        if family == "binomial":
            fitted = 1 / (1 + np.exp(-link))
        elif family == "multinomial":
            fitted = np.exp(link - link.max(axis=-2, keepdims=True))
            fitted /= fitted.sum(axis=-2, keepdims=True)
        elif family == "poisson":
            fitted = np.exp(link)
    return fitted


@frozen(eq=False, kw_only=True)
class ElasticNet:
    """The arguments of R's `glmnet()`. `n_classes` is 0 for a numeric outcome."""

    family: str
    n_classes: int
    penalty_factor: Floats
    alpha: float = 1.0
    nlambda: int = 100
    standardize: bool = True
    intercept: bool = True
    thresh: float = 1e-7

    def fit(self, sample: PathRows, lambda_: float | None = None) -> Path:
        """The fit at one lambda, or along glmnet's own sequence of them."""
        varies = any((row[1:] != row[:-1]).any() for row in sample.x)
        if not varies or self._is_settled(sample.y):
            return Path(np.array([lambda_ or 0.0]), self._without_features(sample)[None])
        multinomial = self.family == "multinomial"
        outputs = np.unique(sample.y).astype(int) if multinomial else np.zeros(1, dtype=int)
        with _cancellable() as progress:
            fit, packed = self._call_core(sample, outputs, lambda_, progress)
        n_fits = fit["lmu"]
        if fit["jerr"] > 0 or not n_fits or not np.isfinite(fit["alm"][1:n_fits]).all():
            raise FitError(_failure(fit["jerr"]))
        coefficients = np.zeros((n_fits, self.n_classes if multinomial else 1, len(sample.x) + 1))
        intercepts = fit["a0"].reshape(len(outputs), -1).T[:n_fits]
        if multinomial:
            intercepts = intercepts - intercepts.mean(axis=1, keepdims=True)
        coefficients[:, :, 0] = -np.inf
        coefficients[:, outputs, 0] = intercepts
        # The core lists slopes in their order of entry; `ia` gives their columns, from 1.
        entered = fit["ia"][: fit["nin"][:n_fits].max()]
        coefficients[:, outputs[:, None], entered] = packed[:n_fits, :, : len(entered)]
        lambdas = fit["alm"][:n_fits].copy()
        if lambda_ is None and n_fits > 2:
            # The core's first lambda is a stand-in for infinity.
            lambdas[0] = lambdas[1] ** 2 / lambdas[2] if lambdas[2] else 0
        return Path(lambdas, coefficients, converged=not -10_000 < fit["jerr"] < 0)

    def _is_settled(self, y: Floats | Ints) -> bool:
        """Whether the outcome is a constant that needs no feature, which the core refuses."""
        return bool((y == y[0]).all() and (self.intercept or self.n_classes or y[0] == 0))

    def _without_features(self, sample: PathRows) -> Floats:
        with np.errstate(divide="ignore"):
            if self.n_classes:
                shares = np.bincount(sample.y, sample.weights, self.n_classes)
                link = np.log(shares if self.intercept else np.sign(shares))
                link -= link[shares > 0].mean()
                link = np.diff(link) if self.family == "binomial" else link
            else:
                link = np.array([np.average(sample.y, weights=sample.weights)])
                link = np.log(link) if self.family == "poisson" else link
                link = link if self.intercept else np.zeros(1)
        return np.column_stack([link, np.zeros((len(link), len(sample.x)))])

    def _call_core(
        self, sample: PathRows, outputs: Ints, lambda_: float | None, progress: object
    ) -> tuple[dict[str, Any], Floats]:
        """The core's result, and the slopes that it wrote. It overwrites what it is given."""
        with needs_extra("glmnet", "setup_GLMNET()"):
            from glmnet._fishnet import fishnet
            from glmnet._gaussnet import gaussnet
            from glmnet._lognet import lognet
        n_columns, n_rows = sample.x.shape
        n_lambdas = self.nlambda if lambda_ is None else 1
        n_outputs = len(outputs)
        packed = np.zeros((n_lambdas, n_outputs, n_columns))
        common: dict[str, Any] = {
            **_CONTROL,
            "itrace": 1,
            "pb": progress,
            "x": sample.x.copy().T,
            "no": n_rows,
            "ni": n_columns,
            "nx": n_columns,
            "ne": n_columns + 1,
            "jd": np.zeros(1, np.int32),
            "vp": self.penalty_factor,
            "parm": self.alpha,
            "isd": self.standardize,
            "intr": self.intercept,
            "nlam": n_lambdas,
            "ulam": np.array([lambda_ or 0.0]),
            "thr": self.thresh,
            "flmin": 1 if lambda_ is not None else 0.01 if n_rows < n_columns else 1e-4,
            # R's bounds are 1e36, which the slopes of an outcome in large units can reach.
            "cl": np.full((n_columns, 2), [-np.inf, np.inf]).T,
            "ia": np.zeros(n_columns, np.int32),
            "nin": np.zeros(n_lambdas, np.int32),
            "alm": np.zeros(n_lambdas),
            "lmu": 0,
            "nlp": 0,
            "jerr": 0,
        }
        explained = np.zeros(n_lambdas)
        if self.n_classes:
            classes = np.array([1, 0]) if self.family == "binomial" else outputs
            common |= {
                "y": ((sample.y == classes[:, None]) * sample.weights).T,
                "g": np.zeros((n_outputs, n_rows)).T,
                "a0": np.zeros((n_lambdas, n_outputs)).T,
                "ca": packed.reshape(-1),
            }
            return lognet(**common, kopt=0, nulldev=0, dev=explained), packed
        common |= {
            "y": sample.y.copy(),
            "w": sample.weights.copy(),
            "a0": np.zeros(n_lambdas),
            "ca": packed[:, 0].T,
        }
        if self.family == "poisson":
            return fishnet(**common, g=np.zeros(n_rows), nulldev=0, dev=explained), packed
        return gaussnet(**common, ka=1 if n_columns < 500 else 2, rsq=explained), packed

    def cross_validate(self, sample: PathRows, folds: Ints) -> CrossValidation:
        """R's `cv.glmnet()`. `folds` numbers each row's fold, from 0."""
        path = self.fit(sample)
        n_folds = int(folds.max()) + 1
        # With few rows per fold, R takes the spread over rows and not over folds.
        by_row = len(folds) < _FEWEST_CASES_PER_FOLD * n_folds
        losses, weights = [], []
        for fold in range(n_folds):
            held_out = sample.take(np.flatnonzero(folds == fold))
            fold_path = self.fit(sample.take(np.flatnonzero(folds != fold)))
            fitted = response(self.family, fold_path.at(path.lambdas), held_out.x)
            deviance, weight = self._deviance(held_out.y, fitted), held_out.weights
            losses.append(deviance if by_row else deviance @ weight[:, None] / weight.sum())
            weights.append(weight if by_row else weight.sum(keepdims=True))
        loss, share = np.hstack(losses), np.hstack(weights) / sample.weights.sum()
        cvm = loss @ share
        # The squares of squared errors could overflow.
        unit = np.where(cvm > 0, cvm, 1)
        spread = np.square((loss - cvm[:, None]) / unit[:, None]) @ share
        return CrossValidation(path, cvm, unit * np.sqrt(spread / (len(share) - 1)))

    def _deviance(self, y: Any, fitted: Floats) -> Floats:
        """Each case's deviance (columns) at each lambda (rows)."""
        mean = fitted[:, 0]
        if self.family == "gaussian":
            deviance = (y - mean) ** 2
        elif self.family == "poisson":
            mean = mean.clip(*_MEAN_RANGE)
            deviance = 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
        else:
            binomial = self.family == "binomial"
            own = np.where(y, mean, 1 - mean) if binomial else fitted[:, y, np.arange(len(y))]
            deviance = -2 * np.log(own.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        return np.asarray(deviance)


@contextmanager
def _cancellable() -> Iterator[object]:
    """A progress bar, which is the core's only way to call back between lambdas.

    The core turns what the bar raises into an error code, so that is kept and raised afterwards.
    Only a generator is already inside its `try` when a Ctrl-C that waited for the core arrives.
    """
    stops: list[BaseException] = []

    def watch() -> Generator[None, int, None]:
        try:
            while True:
                yield
                check_cancelled()
        except BaseException as stop:
            stops.append(stop)

    check_cancelled()
    next(watcher := watch())
    yield SimpleNamespace(update=watcher.send)
    if stops:
        raise stops[0]


def _failure(code: int) -> str:
    if 8000 < code < 10_000:
        return (
            "GLMNET cannot fit a class that holds under 1 in 100,000 of the weight. "
            "Use setup_GLMNET(ifw=True), or merge or drop that class."
        )
    return (
        f"GLMNET did not converge (glmnet's code {code}). Raise lambda_ and penalize every "
        "feature, as one may separate the classes; or center and scale the features."
    )
