"""A learned code that moves only by rounding error is a constant."""

import numpy as np
import pandas as pd
import pytest

from pyrtemis import treat, vtreat

SHOP = np.resize(["north", "south", "east"], 24)
EFFECT = 3 * (SHOP == "north") - 2 * (SHOP == "east")
# Each shop gets each of these twice, so all have one deviation.
NOISE = np.resize([0.5, -1, 0.25, 2], 24)


def shops(y):
    return pd.DataFrame({"shop": SHOP, "y": y})


def codes(plan):
    return set(plan.scoreFrame["code"])


@pytest.mark.parametrize("unit", [1, 1e-20, 1e20])
@pytest.mark.parametrize("y", [EFFECT + NOISE, EFFECT / 7 + 0.1], ids=["equal", "zero"])
def test_equal_deviations_give_no_code(y, unit):
    # For the first outcome, vtreat 1.6.5 makes shop_catN and three indicators.
    assert codes(vtreat.designTreatmentsN(shops(y * unit), ["shop"], "y")) == {"catN", "lev"}
    assert "shop_catD" not in treat(shops(y * unit), codes=["impact", "deviation"], seed=1).sources


@pytest.mark.parametrize("unit", [1, 1e-20, 1e20])
def test_a_small_real_difference_is_kept(unit):
    y = EFFECT + NOISE * np.where(SHOP == "east", 1 + 1e-7, 1)
    assert "catD" in codes(vtreat.designTreatmentsN(shops(y * unit), ["shop"], "y"))


def test_equal_shares_and_rates_give_no_code():
    # Every shop has a weight of 0.6 in each class, summed in another order.
    weights = np.tile([0.1, 0.2, 0.3, 0.3, 0.2, 0.1, 0.2, 0.3, 0.1], 2)
    x = pd.DataFrame({"shop": list("aaabbbccc") * 2, "y": np.repeat([True, False], 9)})
    weights[9:] = weights[:9][::-1]
    assert codes(vtreat.designTreatmentsC(x, ["shop"], "y", True, weights=weights)) == {"lev"}
    assert set(treat(x, weights=weights, seed=1).score_frame["code"]) == {"rank"}


@pytest.mark.parametrize("key", ["n.same", "n.same.center"])
def test_a_custom_coder_of_equal_scores_gives_no_code(key):
    x = pd.DataFrame({"shop": list("abbbcccccccccc"), "y": np.arange(14.0)})
    coders = {key: lambda name, keys, y, weights: np.full(len(y), 0.1)}
    assert "same" not in codes(vtreat.designTreatmentsN(x, ["shop"], "y", customCoders=coders))


def test_the_mean_of_equal_numbers_fills_with_that_number():
    x = pd.DataFrame({"dose": [0.1, 0.1, 0.1, None]})
    assert codes(vtreat.designTreatmentsZ(x, ["dose"], missingness_imputation=np.mean)) == {"isBAD"}


def test_a_fold_with_equal_deviations_scales_them_to_zero():
    x = pd.concat([shops(EFFECT + NOISE), shops(EFFECT * NOISE)], ignore_index=True)
    even, uneven = np.arange(48).reshape(2, -1)
    plan = [{"train": even, "app": uneven}, {"train": uneven, "app": even}]
    experiment = vtreat.mkCrossFrameNExperiment(
        x, ["shop"], "y", scale=True, splitFunction=lambda *_: plan
    )
    assert (experiment.crossFrame["shop_catD"].iloc[uneven] == 0).all()


def test_a_code_that_differs_between_folds_only_by_rounding_is_left_out():
    # Each half has the same three weights, so an unseen id has one prevalence.
    x = pd.DataFrame({"id": list("abcdef"), "y": [1.0, 2, 4, 8, 16, 32]})
    plan = [{"train": [0, 1, 2], "app": [3, 4, 5]}, {"train": [3, 4, 5], "app": [0, 1, 2]}]
    experiment = vtreat.mkCrossFrameNExperiment(
        x, ["id"], "y", weights=[0.1, 0.2, 0.3, 0.3, 0.2, 0.1], splitFunction=lambda *_: plan
    )
    assert "id_catP" in experiment.treatments.dropped
