import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis.parity import compare_with_r, write_for_r
from tests.learners.fitting import fit
from tests.parity.live import need_r
from tests.recorded import read_fixture

X = pd.DataFrame(read_fixture("rtemis/decompositions")["tables"]["counts"], columns=list("ab d"))
ALL = ["components", "reconstruction", "metrics"]


@pytest.mark.parametrize(
    ("config", "packages", "stages"),
    [
        (rt.setup_PCA(k=2, features=["d", " ", "a"]), [], ALL),
        (rt.setup_NMF(), ["NMF"], ALL),
        (rt.setup_ICA(k=2), ["fastICA"], ALL[1:]),
        (rt.setup_Isomap(nsd=6), ["vegan"], ALL[::2]),
    ],
    ids=["PCA", "NMF", "ICA", "Isomap"],
)
def test_r_agrees(config, packages, stages):
    need_r("rtemis", *packages)
    rt.r.set_seed(4)
    result, new = rt.decomp(X[:30], config=config), X[30:] if config.traits.invertible else None
    report = compare_with_r(result, X[:30], dat_test=new, seed=4)
    assert report.stages["verdict"].to_dict() == dict.fromkeys(stages, "same"), report


def test_what_r_cannot_repeat_is_refused(tmp_path):
    rt.r.set_seed(4)
    tsne = rt.setup_tSNE(perplexity=3, max_iter=251, check_duplicates=False)
    mod = fit(X, rt.setup_GLM(), decomposition_config=rt.setup_PCA(k=1))
    for result, x, message in [
        (rt.decomp(X, "NMF"), X, "seed=None does not give"),
        (rt.decomp(X, "PCA"), X + 1, "not those that were decomposed"),
        (rt.decomp(X, config=tsne), X, "only statistically"),
        (mod.decomposition, X, "Compare the model"),
    ]:
        with pytest.raises(rt.PyrtemisError, match=message):
            write_for_r(result, x, tmp_path)
