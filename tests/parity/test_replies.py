"""Reports made from R's recorded replies, so without R."""

import json
import shutil

import pytest

from pyrtemis import FileError
from pyrtemis.parity import RError, compare_with_reply, write_for_r
from tests.parity.cases import AS_CODE, AWKWARD, CASES, REPLIES

FIT = ["coefficients", "predictions", "metrics", "printed text"]
PLAN = ["prepared rows", "recommendations", "printed text"]
AGREEING = {
    "scaled_folds": ["folds", "preprocessing", *FIT],
    "weighted_pca": ["components", *FIT],
    "multinomial": FIT,
    "tuned_in_folds": ["folds", *FIT],
    "stacked": ["preprocessing", *FIT],
    "stacked_modalities": ["folds", *FIT],
    "non_negative": FIT,
    "grouped": FIT,
    "tree_with_gaps": FIT[1:],
    "awkward_names": ["preprocessing", *FIT],
    "preprocessor": ["preprocessing", "training rows", "test rows"],
    "subsamples": ["folds"],
    "neural_gas": ["centers", "clusters", "later draws", "printed text"],
    "online_cmeans": ["centers", "memberships", "clusters", "later draws", "printed text"],
    "seeded_experiment": ["folds", "scores", "cross frame", *PLAN],
    "plan_on_our_folds": ["scores", *PLAN],
}


@pytest.fixture
def compared(tmp_path):
    def compare(name, reply=None, edit=None):
        path = tmp_path / "reply.json"
        shutil.copy(REPLIES / f"{reply or name}.json", path)
        if edit:
            edit(document := json.loads(path.read_text()))
            path.write_text(json.dumps(document))
        mod, x, arguments = CASES[name]()
        return compare_with_reply(mod, x, tmp_path, **arguments)

    return compare


def part(reply, stage, what):
    return next(p for p in reply["parts"] if (p["stage"], p["what"]) == (stage, what))


@pytest.mark.parametrize("name", AGREEING)
def test_every_stage_agrees(compared, name):
    report = compared(name)
    assert report.stages["verdict"].to_dict() == dict.fromkeys(AGREEING[name], "same"), report
    assert (report.agrees, report.first_difference, report.documented) == (True, None, ())
    assert "\nEvery stage agrees." in repr(report)


def test_a_forest_is_judged_by_the_spread_between_its_seeds(compared):
    def shifted(reply):
        predictions = part(reply, "predictions", "test")
        predictions["numbers"] = [float(each) + 1 for each in predictions["numbers"]]

    verdicts = compared("forest").stages["verdict"].to_dict()
    assert verdicts == {"predictions": "same", "metrics": "not judged"}
    assert compared("forest", edit=shifted).first_difference == "predictions"


def test_doubles_come_back_with_every_digit(compared):
    assert compared("preprocessor").stages["largest_difference"].max() == 0


def test_a_planted_difference_is_traced_to_its_first_stage(compared):
    report = compared("scaled_folds", "planted")
    assert report.stages["verdict"].tolist()[:3] == ["same", "differs", "differs"]
    assert (report.agrees, report.first_difference) == (False, "preprocessing")
    assert "['x2']" in report.stages.loc["preprocessing", "where"]
    assert "The first difference is in preprocessing." in str(report)
    assert "No documented difference accounts for it." in str(report)


@pytest.mark.parametrize(
    ("name", "stage", "words"),
    [
        ("gap_in_test_rows", "predictions", "filled from the training rows"),
        ("unseen_level", "coefficients", "levels that their training rows lack ('g=a')"),
        ("constant_scaled", "preprocessing", "does not vary ('x2')"),
        ("leave_one_out", "metrics", "pooled predictions"),
        ("bootstrapped_ids", "folds", "draws twice"),
        ("dense_regions", "printed text", "neither noise"),
        ("medians", "centers", "one place higher"),
        ("weighted_plan", "scores", "squares the weights"),
    ],
)
def test_a_documented_difference_is_named(compared, name, stage, words):
    report = compared(name)
    [text] = report.documented
    assert (report.first_difference, words in text) == (stage, True), report
    assert "docs/differences-from-r.md" in str(report)


def test_a_documented_difference_does_not_excuse_an_earlier_stage(compared):
    def edit(reply):
        numbers = part(reply, "coefficients", "estimates")["numbers"]
        numbers[0] = str(float(numbers[0]) * 1.001)

    report = compared("gap_in_test_rows", edit=edit)
    assert (report.first_difference, report.documented) == ("coefficients", ())
    assert report.stages.loc["coefficients", "largest_difference"] == pytest.approx(1 - 1 / 1.001)


@pytest.mark.parametrize(
    ("edit", "where"),
    [
        (lambda r: r["parts"].remove(part(r, "predictions", "test")), "test: only here"),
        (lambda r: part(r, "predictions", "test")["numbers"].pop(), "8 values here, 7 in R"),
        (lambda r: part(r, "metrics", "test")["names"].reverse(), "'mae' stands here where R"),
        (lambda r: part(r, "metrics", "test").update(numbers=["NaN"] * 4), "here, NA in R"),
        (lambda r: part(r, "printed text", "lines")["text"].reverse(), "'<Regression>' here"),
    ],
)
def test_a_difference_of_shape_or_text_is_found(compared, edit, where):
    report = compared("weighted_pca", edit=edit)
    assert where in report.stages.loc[report.first_difference, "where"]


@pytest.mark.parametrize("flip_coefficient", [True, False])
def test_a_component_may_change_sign_only_with_its_coefficient(compared, flip_coefficient):
    def edit(reply):
        axis, estimates = part(reply, "components", "PC2"), part(reply, "coefficients", "estimates")
        axis["numbers"] = [str(-float(number)) for number in axis["numbers"]]
        if flip_coefficient:
            estimates["numbers"][-1] = str(-float(estimates["numbers"][-1]))

    assert compared("weighted_pca", edit=edit).agrees == flip_coefficient


def test_other_learners_are_shown_and_not_judged(compared):
    report = compared("neighbours")
    assert report.stages["verdict"].tolist() == ["same", "not judged", "not judged"]
    assert "Every stage that can be judged agrees.\nNote: KNN agrees with R only" in str(report)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("grouped", "R was given our folds"),
        ("tuned_in_folds", "The search is not compared"),
        ("awkward_names", "rtemis refuses text"),
    ],
)
def test_what_r_was_spared_is_noted(compared, name, note):
    assert note in " ".join(compared(name).notes)


def test_a_failure_that_nothing_explains_is_an_error(compared):
    with pytest.raises(RError, match=r"failed in R 4\.4\.3, rtemis 1\.3\.7: out of cheese"):
        compared("scaled_folds", edit=lambda reply: reply.update(error="out of cheese", parts=[]))


def test_a_reply_to_another_request_is_refused(compared):
    with pytest.raises(FileError, match="answers another request"):
        compared("scaled_folds", "neighbours")


@pytest.mark.parametrize("content", [None, "", '{"request": "a", "parts": [', "[1]", "{}"])
def test_an_absent_or_damaged_reply_is_refused(tmp_path, content):
    mod, x, _ = CASES["subsamples"]()
    if content is not None:
        (tmp_path / "reply.json").write_text(content)
    with pytest.raises(FileError, match="no such file" if content is None else "no complete reply"):
        compare_with_reply(mod, x, tmp_path)


def test_names_reach_r_only_as_data(tmp_path):
    for name in "awkward_names", "subsamples":
        write_for_r(*CASES[name]()[:2], tmp_path / name)
    first, second = (path.read_bytes() for path in tmp_path.glob("*/compare.R"))
    assert first == second
    request = json.loads((tmp_path / "awkward_names/request.json").read_text(encoding="ascii"))
    assert [column["name"] for column in request["x"]] == [*AWKWARD, "outcome"]
    assert json.dumps(AS_CODE) not in json.dumps(request)
