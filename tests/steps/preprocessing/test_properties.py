"""For any config, a row's result depends on that row and on the training rows alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, fields
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pyrtemis import apply_preprocessor, preprocess, preprocessed, r, setup_Preprocessor
from tests.dtype_forms import FORMS
from tests.surprises import expects_surprises

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.DataWarning")
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=30, phases=[Phase.generate]
)

FLAGS = [spec.name for spec in fields(setup_Preprocessor) if spec.type in ("bool", bool)]
CHOICES = {
    "impute": [False, True],
    "impute_type": ["meanMode", "micePMM", "missRanger"],
    "impute_missRanger_params": [{"num.trees": 2, "maxiter": 2}],
    "numeric_cut_n": [0, 0, 0, 7],
    "numeric_quant_n": [0, 0, 0, 4],
    "unique_len2factor": [0, 5],
    "remove_cases_thres": [None, 0.3],
    "remove_features_thres": [None, 0.4],
    "remove_features": [None, "count"],
    "exclude": [None, ["text", 0]],
}
configs = st.builds(
    lambda flags, choices: setup_Preprocessor(**{**dict.fromkeys(flags, True), **choices}),
    st.sets(st.sampled_from(FLAGS), min_size=3, max_size=9),
    st.fixed_dictionaries({name: st.sampled_from(values) for name, values in CHOICES.items()}),
)
seeds = st.integers(0, 1000)


def random_table(n_rows, seed, labels):
    """Every kind of column. New rows are given other `labels` than training's."""
    rng = np.random.default_rng([seed, n_rows])

    def gappy(values, share=0.15):
        return pd.Series(values).mask(rng.random(n_rows) < share)

    return pd.DataFrame(
        {
            "number": gappy(rng.normal(size=n_rows) * len(labels)),
            "sparse": gappy(rng.normal(size=n_rows), 0.5),
            "count": rng.integers(len(labels), size=n_rows),
            "gappy count": gappy(pd.array(rng.integers(9, size=n_rows), "Int64")),
            "flag": rng.random(n_rows) < 0.5,
            "same": 1.5,
            "text": gappy(rng.choice(list(labels), n_rows)),
            "factor": gappy(pd.Categorical(rng.choice(list(labels), n_rows), list(labels))),
            "coded": gappy(pd.Categorical(rng.integers(len(labels), size=n_rows))),
            "day": gappy(pd.to_datetime(rng.integers(19_700, 19_760, n_rows), unit="D"), 0.05),
        }
    ).set_axis(rng.permutation(n_rows))


def tables(seed):
    return random_table(40, seed, "uvw"), random_table(5, seed, "zwvu")


def fit(x, config, **others):
    r.set_seed(1)
    return preprocess(x, config, verbosity=0, **others)


def cells(frame):
    """Names, index and values, whatever the dtypes."""
    values = frame.astype(object).where(frame.notna(), None)
    return list(frame), [(i, *row) for i, row in zip(frame.index, values.to_numpy(), strict=True)]


@seeded
@given(configs, seeds)
def test_a_row_is_the_same_alone_in_a_batch_and_with_columns_reordered(config, seed):
    x, new = tables(seed)
    learned = fit(x, config)
    names, rows = cells(apply_preprocessor(learned, new))
    alone = [cells(apply_preprocessor(learned, new.iloc[[i], ::-1])) for i in range(len(new))]
    assert all(own == names == list(preprocessed(learned)) for own, _ in alone)
    assert [row for _, kept in alone for row in kept] == rows


@seeded
@given(configs, seeds, st.sampled_from(["nullable", "arrow", "objects"]))
def test_dtypes_change_nothing(config, seed, form):
    x, new = tables(seed)
    plain, other = fit(x, config), fit(FORMS[form](x), config)
    assert cells(preprocessed(other)) == cells(preprocessed(plain))
    expected = cells(apply_preprocessor(plain, new))
    assert cells(apply_preprocessor(plain, FORMS[form](new))) == expected
    assert cells(apply_preprocessor(other, new)) == expected


@expects_surprises
@seeded
@given(configs, seeds)
def test_test_rows_change_nothing_learned_and_no_input_is_changed(config, seed):
    x, new = tables(seed)
    alone, beside = fit(x, config), fit(x, config, dat_validation=new[:2], dat_test=new)
    assert pickle.dumps(evolve(alone, preprocessed=None)) == pickle.dumps(
        evolve(beside, preprocessed=None)
    )
    training = preprocessed(beside).training
    pd.testing.assert_frame_equal(apply_preprocessor(alone, x).loc[training.index], training)
    for used, fresh in zip((x, new), tables(seed), strict=True):
        pd.testing.assert_frame_equal(used, fresh)
        assert used.attrs == {}
