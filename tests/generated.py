"""Awkward tables and configs, drawn from a `random.Random`."""

import re
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
from attrs import fields

import pyrtemis as rt
from tests.dtype_forms import FORMS

NAMES = ["a", "b", "c", "d", "my y", "é", "", "a_missing", "a_u", "PC1", "{}", "weights", 0, "1x"]
LABELS = ["u", "v", "w", "missing", "", "NA", "U", "é {}", "1", "a\nb"]
OPTION_VALUES = [
    *(None, True, False, 0, 1, 2, 3, 5, 12, 1e-9, 0.1, 0.5, 0.9, "a", "b", "missing"),
    *(
        ["a"],
        ["a", "b"],
        [0, 1],
        [1, 1, 1],
        [],
        {"a": 2},
        {"a": ["u", "v"]},
        [[0, 1, 2], [1, 3, 3]],
    ),
]


def _numbers(rng, n):
    scale = rng.choice([1, 1, 1, 1, 1, 1e-9, 1e9, 1e-200, 1e200])
    return rng.normal(rng.choice([0, 0, 100]), size=n) * scale


def _labels(rng, n):
    return rng.choice(rng.choice(LABELS, rng.integers(1, 5), replace=False), n).tolist()


def _days(rng, n):
    return pd.to_datetime(rng.integers(-20_000, 30_000, n), unit="D")


COLUMNS = {
    _numbers: 10,
    _labels: 3,
    _days: 1,
    lambda rng, n: rng.integers(-1, 4, n): 3,
    lambda rng, n: rng.integers(0, 250, n).astype(rng.choice(["uint8", "float32", "float16"])): 1,
    lambda rng, n: np.arange(n) * 1.0: 1,
    lambda rng, n: np.full(n, rng.choice([0, 0.1, np.nan])): 1,
    lambda rng, n: np.where(
        rng.random(n) < 0.2, rng.choice([np.inf, -np.inf], n), rng.random(n)
    ): 1,
    lambda rng, n: rng.random(n) < rng.random(): 2,
    lambda rng, n: pd.Categorical(_labels(rng, n), LABELS, ordered=rng.random() < 0.4): 3,
    lambda rng, n: pd.Categorical(rng.integers(0, 3, n) / rng.choice([1, 2])): 1,
    lambda rng, n: [f"id{i}" for i in range(n)]: 1,
    lambda rng, n: _days(rng, n).tz_localize("UTC").tz_convert(rng.choice(ZONES)): 0.5,
    lambda rng, n: _days(rng, n).date: 0.3,
    lambda rng, n: pd.to_timedelta(np.arange(n), unit="s"): 0.1,
    lambda rng, n: [[1, "u", [], 2**60, 1j][i] for i in rng.integers(0, 5, n)]: 0.1,
}
"""Each kind of column, with its weight."""
ZONES = ["UTC", "Asia/Tokyo", "+05:30", "dateutil/UTC"]
OUTCOMES = [
    _numbers,
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.choice(["No", "Yes"], n).tolist(),
    lambda rng, n: rng.random(n) < 0.15,
    lambda rng, n: pd.Categorical(rng.choice(["u", "v", "w"], n, p=[0.5, 0.45, 0.05])),
]


def a_table(random):
    rng = np.random.default_rng(random.getrandbits(32))
    n = random.choice([0, 1, 2, 3, 4, 6, 9, 14, 14, 25, 25, 40, 40, 40])
    makers = random.choices(list(COLUMNS), COLUMNS.values(), k=random.choice([0, 1, 2, 2, 3, 3, 4]))
    gaps = random.choice([0, 0, 0, 0.1, 0.5, 1])
    columns = [pd.Series(make(rng, n)) for make in makers]
    columns = [each.where(rng.random(n) >= gaps * rng.integers(2)) for each in columns]
    columns.append(pd.Series(random.choice(OUTCOMES * 8 + list(COLUMNS))(rng, n)))
    x = pd.DataFrame(dict(enumerate(columns)))
    x.columns = random.sample(NAMES[: random.choice([5, len(NAMES)])], len(columns))
    x.index = random.choice([x.index, x.index[::-1] // 2, [f"r{i}" for i in range(n)]])
    with suppress(Exception):  # Not every table has every form.
        x = random.choice([FORMS["numpy"], *FORMS.values()])(x)
    return x


def a_fair_table(random):
    """Features that most learners take, so that what comes after a fit is reached too."""
    rng = np.random.default_rng(random.getrandbits(32))
    n = random.choice([4, 9, 14, 25, 40, 40, 60])
    x = pd.DataFrame({"a": rng.normal(size=n), "b": rng.integers(0, 4, n), "c": rng.random(n)})
    if random.random() < 0.5:
        x["c"] = a_vector(random, n)
    x.index = random.choice([x.index, x.index, x.index[::-1] // 2, [f"r{i}" for i in range(n)]])
    return x


def a_vector(random, n, *usual):
    """Mostly from one of the `usual` makers, if there are any, and else any kind of column."""
    rng = np.random.default_rng(random.getrandbits(32))
    if usual and random.random() < 0.9:
        return pd.Series(random.choice(usual)(rng, n)).array
    return pd.Series(random.choices(list(COLUMNS), COLUMNS.values())[0](rng, n)).array


TIMES = [
    lambda rng, n: rng.exponential(3, n),
    lambda rng, n: rng.exponential(3, n).round(1) + 0.1,
    lambda rng, n: rng.integers(0, 5, n),
    lambda rng, n: np.where(np.arange(n) == 0, 9, rng.random(n)),
    lambda rng, n: np.full(n, 2),
    lambda rng, n: rng.lognormal(0, 9, n),
]
EVENTS = [
    lambda rng, n: rng.random(n) < 0.6,
    lambda rng, n: rng.integers(1, 3, n),
    lambda rng, n: rng.random(n) < rng.choice([0.1, 0.5, 1]),
    lambda rng, n: np.arange(n) == rng.integers(n + 1),
    lambda rng, n: rng.choice(["alive", "dead"], n).tolist(),
]
COUNTS = [
    lambda rng, n: rng.poisson(rng.choice([0.05, 1, 3, 1e6]), n),
    lambda rng, n: rng.poisson(2, n) + 1,
    lambda rng, n: rng.lognormal(0, rng.choice([1, 9]), n),
]
SHARES = [
    lambda rng, n: rng.random(n),
    lambda rng, n: rng.integers(0, 3, n) / 2,
    lambda rng, n: np.full(n, rng.choice([0, 0.5, 1])),
]


def a_study(random, outcomes, **declared):
    """A table and the arguments of `train` that name its columns, whose makers are `declared`."""
    x = a_fair_table(random) if random.random() < 0.75 else a_table(random).iloc[:, :-1].copy()
    if random.random() < 0.2:
        declared["groups"] = [lambda rng, n: rng.integers(0, rng.choice([2, 5, 20]), n)]
    if random.random() < 0.1:
        declared["order_by"] = [_days, *TIMES]
    for argument, makers in declared.items():
        x[argument] = a_vector(random, len(x), *makers)
    x["y"] = a_vector(random, len(x), *outcomes)
    run = {argument: argument for argument in declared}
    if random.random() < 0.25:
        run["weights"] = random.choices([0, 1, 1, random.choice([2, 2.5, 1e6, 1e-6])], k=len(x))
    return x, run


def a_wrong_argument(random):
    frame, array = pd.DataFrame({"a": [1, 2], "b": ["u", "v"]}), np.arange(6.0)
    odd = [object(), len, -1, np.nan, np.inf, b"a", 1j, {1}, [None], [[1], 2], rt.setup_GLM()]
    shaped = [frame, frame["a"], frame["b"], array, array.reshape(3, 2), np.array(1), range(2)]
    return random.choice(random.choice([OPTION_VALUES, odd, shaped]))


def new_rows(random, x):
    """Rows for something fitted on `x`: some of its own, or with a column that has changed."""
    new = x.iloc[: random.choice([0, 1, 3, 40]), :: random.choice([1, -1])].copy()
    if random.random() < 0.5:
        new[random.choice(list(new.columns))] = a_vector(random, len(new))
    return new


@cache
def _allowed(rule):
    """Those of some small values, and of the words that a rule names, that it takes."""
    words = re.findall(r"'([^']+)'", rule.expects)
    allowed = []
    for value in [*OPTION_VALUES, *words, words[::2], words[1:]]:
        with suppress(rt.PyrtemisError):
            rule("option", value)
            allowed.append(value)
    return allowed


def a_config(random, setup, **small):
    """Up to four options are set at random. `small` has those that keep a fit quick."""
    specs = [spec for spec in fields(setup) if _allowed(spec.metadata["rule"])]
    options = {}
    for spec in random.sample(specs, min(len(specs), random.randrange(5))):
        # A graphics card is not for a test to look for.
        allowed = ["cpu"] if spec.name == "device_type" else _allowed(spec.metadata["rule"])
        tuned = spec.metadata["tunable"] and random.random() < 0.1
        first, second = random.choices(allowed, k=2)
        options[spec.name] = rt.tune_over(first, second) if tuned else first
    return setup(**small | options)
