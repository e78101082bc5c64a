"""Default treatments beside scikit-learn's TargetEncoder, with the same learner and folds."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
from sklearn.preprocessing import TargetEncoder
from tabulate import tabulate

import pyrtemis as rt
from tests.benchmarks.raw_tables import CHOSEN_ON, FRESH, HELD_OUT, raw_tables

HEADERS = ["Table", "Rows", "Metric", "Treatments", "TargetEncoder", "Difference", "SE"]
CLEAR_ERROR = 0.005
"""A difference with a larger standard error gets the most repeats."""


def target_encoded(training, test, seed):
    """Both tables after the encoder, with gaps in numbers filled by the mean."""
    features = training.columns[:-1]
    text = training[features].select_dtypes(exclude=["number", "bool"]).columns
    types = {name: object if name in text else float for name in features}
    kind = "continuous" if training["y"].dtype == float else "binary"
    np.random.seed(seed)  # noqa: NPY002 (the encoder's own way to take a seed varies by version)
    encoder = make_column_transformer(
        (TargetEncoder(target_type=kind), text), remainder=SimpleImputer()
    )
    fitted = encoder.fit_transform(training[features].astype(types), training["y"])
    applied = encoder.transform(test[features].astype(types))
    return [
        pd.DataFrame(values).rename(columns=str).assign(y=x["y"].array)
        for values, x in [(fitted, training), (applied, test)]
    ]


def held_out_score(training, test, learner, seed, treatments=None):
    model = rt.train(
        training,
        treatment_config=treatments,
        hyperparameters=learner,
        execution_config=rt.setup_SerialExecution(seed=seed),
        verbosity=0,
    )
    predicted, y = rt.predict(model, test.drop(columns="y")), test["y"]
    return r2_score(y, predicted) if y.dtype == float else roc_auc_score(y.cat.codes, predicted)


def repeated_scores(x, learner, tested_rows):
    """Ours and the encoder's in each repeat of 5 folds, until `tested_rows` were predicted."""
    splitter = RepeatedKFold if x["y"].dtype == float else RepeatedStratifiedKFold
    n_repeats = int(np.clip(np.ceil(tested_rows / len(x)), 3, 100))
    folds = splitter(n_splits=5, n_repeats=n_repeats, random_state=1)
    scores = []
    for seed, rows in enumerate(folds.split(x, x["y"])):
        training, test = map(x.take, rows)
        ours = held_out_score(training, test, learner, seed, rt.setup_Treatments())
        scores.append([ours, held_out_score(*target_encoded(training, test, seed), learner, seed)])
    return np.reshape(scores, (n_repeats, 5, 2)).mean(axis=1).T


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.treatment_accuracy")
    parser.description = __doc__
    parser.add_argument("--chosen-on", action="store_true", help="the tables that shaped the rule")
    parser.add_argument("--learner", default="GLM", help="as in setup_GLM")
    parser.add_argument("--tested-rows", type=int, default=20_000, help="sets the repeats")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    learner, rows = getattr(rt, f"setup_{arguments.learner}")(), []
    for name, x in raw_tables(CHOSEN_ON.rstrip() + HELD_OUT if arguments.chosen_on else FRESH):
        ours, theirs = repeated_scores(x, learner, arguments.tested_rows)
        metric = "R²" if x["y"].dtype == float else "AUC"
        if sem(ours - theirs) > CLEAR_ERROR:
            ours, theirs = repeated_scores(x, learner, 100 * len(x))
        gain = ours - theirs
        rows.append([name, len(x), metric, ours.mean(), theirs.mean(), gain.mean(), sem(gain)])
    rows.append(["Mean", None, None, *np.mean([row[3:6] for row in rows], axis=0), None])
    print(tabulate(rows, HEADERS, "github", floatfmt=[*[".3f"] * 5, "+.3f", ".3f"], intfmt=","))


if __name__ == "__main__":
    main()
