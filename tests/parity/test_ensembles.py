"""Which stacks `compare_with_r` refuses."""

import pytest

import pyrtemis as rt
from pyrtemis.parity import write_for_r
from tests.learners.fitting import fit
from tests.recorded import table

GLM, FOLDS = rt.setup_GLM(), rt.setup_KFold(n_resamples=3, seed=1)


def stack(*learners, folds=FOLDS):
    return rt.setup_SuperLearner(base_learners=learners, inner_resampling_config=folds)


@pytest.mark.parametrize(
    ("learner", "arguments", "reason"),
    [
        (
            stack(GLM, rt.setup_Ranger(num_trees=5)),
            {},
            "its Ranger agrees with R only statistically",
        ),
        (stack(GLM, GLM, folds=rt.setup_KFold()), {}, "its folds have no seed"),
        (stack(GLM, GLM), {"groups": "subject"}, "split groups"),
        (stack(GLM, GLM), {"outer_resampling_config": FOLDS}, "by another generator"),
    ],
)
def test_a_stack_that_r_would_not_repeat_is_refused(learner, arguments, reason, tmp_path):
    x = table("rt_grouped")[["subject", "x1", "y"]]
    x = x if "groups" in arguments else x.drop(columns="subject")
    with pytest.raises(rt.ConfigError, match=reason):
        write_for_r(fit(x, learner, **arguments), x, tmp_path)
