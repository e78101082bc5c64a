"""How often `review()` faults the calibration or the threshold, of sound and unsound models."""

import warnings

import numpy as np
from tabulate import tabulate

import pyrtemis as rt
from tests.assessing.studies import OURS, SHARED, Study

RUNS, SIZES = 200, (100, 300, 1_000)
CALIBRATION, THRESHOLD = "CALIBRATION_", "THRESHOLD_"
MODELS = [
    ("GLM", "50% events", rt.setup_GLM(), (CALIBRATION, THRESHOLD)),
    ("GLM", "10% events", rt.setup_GLM(), CALIBRATION),
    ("GLM", "10% events", rt.setup_GLM(), THRESHOLD),
    ("GLM with ifw", "10% events", rt.setup_GLM(ifw=True), CALIBRATION),
    ("KNN, k = 3", "50% events", rt.setup_KNN(k=3), CALIBRATION),
]


def is_faulted(study, learner, prefix, seed):
    random = np.random.default_rng(seed)
    x, test = (study.sample(random)[[*SHARED, *OURS, "y"]] for _ in range(2))
    design = {"outer_resampling_config": rt.setup_KFold(seed=seed)}
    if study.design == "one test set":
        # So that the fitted model is sound, and not only its form.
        x, design = study.table(random, 3_000, 1)[x.columns], {"dat_test": test}
    mod = rt.train(x, hyperparameters=learner, verbosity=0, **design)
    return rt.review(mod).findings["code"].str.startswith(prefix).any()


def main():
    warnings.simplefilter("ignore", rt.PyrtemisWarning)
    rows = []
    for name, outcome, learner, prefix in MODELS:
        rows.append([name, outcome, prefix])
        for n_rows in SIZES:
            studies = (Study(each, outcome, n_rows, name) for each in ("10 folds", "one test set"))
            found = [
                [is_faulted(s, learner, prefix, seed) for seed in range(RUNS)] for s in studies
            ]
            rows[-1].append("{:.1%} ({:.1%})".format(*np.mean(found, axis=1)))
    print(tabulate(rows, ["Model", "Outcome", "Codes that start with", *SIZES], tablefmt="github"))


if __name__ == "__main__":
    main()
