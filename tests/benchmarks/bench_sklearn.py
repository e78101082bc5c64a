"""`pyrtemis.sklearn`, beside scikit-learn's own transformers and splitters."""

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler, TargetEncoder

from pyrtemis import setup_KFold, setup_SupervisedPreprocessor, setup_Treatments
from pyrtemis.sklearn import PreprocessorTransformer, ResamplerCV, TreatmentsTransformer
from tests.benchmarks.bench_preprocessing import USUAL, feature_table, usual_transformer
from tests.benchmarks.bench_treatments import assert_alike, many_levels
from tests.benchmarks.harness import Race, job


def same_but_for_divisor(n_rows, n_scaled):
    """R's standard deviation divides by n - 1, and scikit-learn's by n."""

    def agree(ours, theirs):
        factors = np.where(np.arange(ours.shape[1]) < n_scaled, np.sqrt(n_rows / (n_rows - 1)), 1)
        np.testing.assert_allclose(ours * factors, theirs, atol=1e-9)

    return agree


def usual():
    return PreprocessorTransformer(setup_SupervisedPreprocessor(**USUAL))


def preprocessor_job(n_rows, n_numeric, n_factors, target):
    @job(f"PreprocessorTransformer, {n_rows:,} x {n_numeric + n_factors}", target)
    def race():
        x = feature_table(n_rows, n_numeric, n_factors, missing=0.05)
        return Race(
            ours=lambda: usual().fit_transform(x),
            peers={"scikit-learn": lambda: usual_transformer(x).fit_transform(x)},
            agree=same_but_for_divisor(n_rows, n_numeric),
        )


preprocessor_job(300, 6, 5, target=2)
preprocessor_job(200_000, 30, 10, target=3)


@job("PreprocessorTransformer, one row of 40 columns", target=5)
def preprocess_one_row():
    x = feature_table(2_000, 30, 10, missing=0.05)
    ours, theirs, row = usual().fit(x), usual_transformer(x).fit(x), x[:1]
    return Race(
        ours=lambda: ours.transform(row),
        peers={"scikit-learn": lambda: theirs.transform(row)},
        agree=same_but_for_divisor(len(x), 30),
    )


def scaling_job(n_rows, n_columns):
    @job(f"PreprocessorTransformer, scaling an array of {n_rows:,} x {n_columns}")
    def race():
        x = np.random.default_rng(0).normal(size=(n_rows, n_columns))
        config = setup_SupervisedPreprocessor(scale=True)
        return Race(
            ours=lambda: PreprocessorTransformer(config).fit_transform(x),
            peers={"StandardScaler": lambda: StandardScaler().fit_transform(x)},
            agree=same_but_for_divisor(n_rows, n_columns),
        )


scaling_job(300, 11)
scaling_job(200_000, 40)


def impact_job(name, *shape):
    @job(f"TreatmentsTransformer, {name} text columns")
    def race():
        x, config = many_levels(*shape), setup_Treatments(codes="impact")
        y = x.pop("y").astype(int)
        return Race(
            ours=lambda: TreatmentsTransformer(config).fit_transform(x, y),
            peers={"TargetEncoder": lambda: TargetEncoder().fit_transform(x, y)},
            agree=assert_alike,
        )


impact_job("500 x 3", 500, (40, 12, 25))
impact_job("33,000 x 9", 33_000)


@job("TreatmentsTransformer, one row of 9 text columns")
def treat_one_row():
    x = many_levels(33_000, numeric=True)
    y, row = x.pop("y"), x[:1]
    ours = TreatmentsTransformer(setup_Treatments(codes="impact", smoothing=5)).fit(x, y)
    encoder = TargetEncoder(smooth=5).fit(x, y)
    return Race(
        ours=lambda: ours.transform(row),
        peers={"TargetEncoder": lambda: encoder.transform(row)},
        agree=lambda ours, theirs: np.testing.assert_allclose(ours, theirs - y.mean(), atol=1e-9),
    )


def splitter_job(n_rows):
    @job(f"ResamplerCV, 10 stratified folds of {n_rows:,} rows")
    def race():
        x, y = np.empty((n_rows, 1)), np.random.default_rng(0).integers(2, size=n_rows)
        peer = StratifiedKFold(10, shuffle=True, random_state=1)

        def agree(ours, theirs):
            positives = [[y[test].sum() for _, test in splits] for splits in (ours, theirs)]
            np.testing.assert_allclose(*positives, atol=1)

        return Race(
            ours=lambda: list(ResamplerCV(setup_KFold(seed=1)).split(x, y)),
            peers={"StratifiedKFold": lambda: list(peer.split(x, y))},
            agree=agree,
        )


splitter_job(300)
splitter_job(200_000)
