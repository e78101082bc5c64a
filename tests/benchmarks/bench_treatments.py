"""Treatments beside scikit-learn's encoders and, where it runs, pyvtreat."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import TargetEncoder

from pyrtemis import apply_treatments, r, treat, treated, vtreat
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table

LEVELS = (7500, 4200, 130, 180, 450, 340, 2300, 70, 340)


def many_levels(n_rows, levels=LEVELS, *, numeric=False):
    """Text columns whose levels follow Zipf's law, and an outcome that depends on each."""
    rng = np.random.default_rng(0)
    columns, signal = {}, rng.logistic(size=n_rows)
    for j, n_levels in enumerate(levels):
        shares = 1 / np.arange(1, n_levels + 1)
        codes = rng.choice(n_levels, n_rows, p=shares / shares.sum())
        columns[f"g{j}"] = np.array([f"id{k}" for k in range(n_levels)], dtype=object)[codes]
        signal += rng.normal(size=n_levels)[codes]
    return pd.DataFrame(columns).assign(y=signal if numeric else signal > np.median(signal))


def assert_alike(ours, theirs):
    """Folds and smoothing differ, so out-of-fold codes agree in rank but not in value."""
    ranks = [pd.DataFrame(np.asarray(codes)).rank() for codes in (ours, theirs)]
    assert ranks[0].shape == ranks[1].shape
    assert ranks[0].corrwith(ranks[1]).mean() > 0.75


def impact_race(x):
    features = x.drop(columns="y")
    return Race(
        ours=lambda: treated(treat(x, codes="impact", verbosity=0)),
        peers={"TargetEncoder": lambda: TargetEncoder().fit_transform(features, x["y"])},
        agree=lambda ours, theirs: assert_alike(ours.drop(columns="y"), theirs),
    )


@job("Impact codes, 33,000 x 9 text columns")
def impact_codes():
    return impact_race(many_levels(33_000))


@job("Impact codes for a numeric outcome, 300,000 x 4 text columns")
def impact_codes_tall():
    return impact_race(many_levels(300_000, (50_000, 3000, 200, 20), numeric=True))


@job("Impact codes, 500 x 3 text columns")
def impact_codes_small():
    return impact_race(many_levels(500, (40, 12, 25)))


def apply_race(x, new):
    ours = treat(x, codes="impact", smoothing=5, verbosity=0)
    encoder = TargetEncoder(smooth=5).fit(x.drop(columns="y"), x["y"])
    return Race(
        ours=lambda: apply_treatments(ours, new),
        peers={"TargetEncoder": lambda: encoder.transform(new)},
        agree=lambda ours, theirs: np.testing.assert_allclose(
            ours, theirs - x["y"].mean(), atol=1e-9
        ),
    )


@job("apply_treatments, 33,000 x 9 text columns")
def apply_to_many():
    x = many_levels(66_000, numeric=True)
    return apply_race(x[:33_000], x[33_000:].drop(columns="y"))


@job("apply_treatments, one row of 9 text columns")
def apply_to_one():
    x = many_levels(33_000, numeric=True)
    return apply_race(x, x[:1].drop(columns="y"))


@job("Hash buckets, 33,000 x 9 text columns")
def hash_buckets():
    x = many_levels(33_000).drop(columns="y")
    hasher = FeatureHasher(32, input_type="string", alternate_sign=False)

    def peer():
        return np.hstack([hasher.transform(x[[name]].to_numpy()).toarray() for name in x])

    return Race(
        ours=lambda: treated(treat(x, outcome=None, codes="hash", verbosity=0)),
        peers={"FeatureHasher": peer},
        agree=lambda ours, theirs: np.testing.assert_equal(
            ours.sum(axis=1).to_numpy(), theirs.sum(axis=1)
        ),
    )


def cross_frame_race(x, ours, n_folds):
    import vtreat as pyvtreat

    options = {"filter_to_recommended": False, "cross_validation_k": n_folds}
    features, y = x.drop(columns="y"), (x["y"] == x["y"].iloc[0]).to_numpy()
    text = features.select_dtypes(exclude="number").columns

    def peer():
        parameters = pyvtreat.vtreat_parameters(options)
        treatment = pyvtreat.BinomialOutcomeTreatment(outcome_target=True, params=parameters)
        return treatment.fit_transform(features, y)

    def agree(ours, theirs):
        assert ours.filter(like="_lev_").shape == theirs.filter(like="_lev_").shape
        assert_alike(ours[text + "_catB"], theirs[text + "_logit_code"])

    x = x.assign(y=y)
    return Race(ours=lambda: ours(x), peers={"pyvtreat": peer}, agree=agree)


def plain_face(x):
    plan = treat(x, min_fraction=0.02, verbosity=0)  # All of vtreat's codes, as the peer makes.
    assert len(plan.score_frame)
    return treated(plan)


def r_face(x):
    r.set_seed(1)
    experiment = vtreat.mkCrossFrameCExperiment(x, x.columns, "y", True)
    assert len(experiment.treatments.scoreFrame)
    return experiment.crossFrame


# pyvtreat 1.3.1 fails on pandas 3.
if find_spec("vtreat") and int(pd.__version__.split(".")[0]) < 3:

    @job("treat(): cross frame and scores, 33,000 x 9 text columns", target=10)
    def cross_frame():
        return cross_frame_race(many_levels(33_000), plain_face, 5)

    @job("mkCrossFrameCExperiment, 33,000 x 9 text columns", target=10)
    def cross_frame_as_in_r():
        return cross_frame_race(many_levels(33_000), r_face, 3)

    @job("treat(): cross frame and scores, 1,000 x 25 with gaps")
    def cross_frame_small():
        x = mixed_table(1000, 22, 3, n_levels=12, missing=0.05, text=True)
        return cross_frame_race(x, plain_face, 5)
