"""`permutation_importance()` and `effects()` beside scikit-learn's inspection tools."""

import numpy as np
from sklearn import inspection
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED


def fitted(n_rows, n_features, forest):
    """Our model, scikit-learn's, and as many other rows."""
    x = mixed_table(2 * n_rows, n_features, 0)
    x, new = x[:n_rows], x[n_rows:]
    learner = rt.setup_Ranger(num_trees=100) if forest else rt.setup_GLM()
    peer = RandomForestClassifier() if forest else LogisticRegression(**UNPENALIZED, max_iter=1000)
    peer.fit(x.iloc[:, :-1].to_numpy(), x["y"].cat.codes)
    return rt.train(x, hyperparameters=learner, verbosity=0), peer, new


def importance_race(*size, forest=False):
    mod, peer, new = fitted(*size, forest)
    rows = new.iloc[:, :-1].to_numpy(copy=True), new["y"].cat.codes.to_numpy()

    def agree(ours, theirs):
        assert np.abs(ours["importance"][new.columns[:-1]] - theirs.importances_mean).max() < 0.03

    def theirs():
        return inspection.permutation_importance(peer, *rows, scoring="neg_brier_score")

    return Race(
        ours=lambda: rt.permutation_importance(mod, new),
        peers={"scikit-learn": theirs},
        agree=agree,
    )


def dependence_race(*size, forest=False):
    mod, peer, new = fitted(*size, forest)
    rows, grid = new.iloc[:, :-1].to_numpy(), rt.effects(mod, new, "x0").index.to_numpy()

    def agree(ours, theirs):
        assert np.abs(ours["estimate"] - theirs["average"][0]).mean() < 0.03

    def theirs():
        return inspection.partial_dependence(peer, rows, 0, custom_values={0: grid})

    return Race(
        ours=lambda: rt.effects(mod, new, "x0"), peers={"scikit-learn": theirs}, agree=agree
    )


for title, race in (
    ("permutation importance", importance_race),
    ("partial dependence", dependence_race),
):
    job(f"{title}, GLM, 500 x 10")(lambda race=race: race(500, 10))
    job(f"{title}, GLM, 50,000 x 20")(lambda race=race: race(50_000, 20))
    job(f"{title}, 100 trees, 2,000 x 10")(lambda race=race: race(2_000, 10, forest=True))
