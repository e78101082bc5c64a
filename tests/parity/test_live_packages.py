"""The script itself, run now. These need rtemis or vtreat in the R on PATH, but for the last."""

import json
import subprocess
from pathlib import Path

import pytest

from pyrtemis.parity import compare_with_r, write_for_r
from tests.parity.cases import CASES
from tests.parity.live import need_r


def compared(name):
    mod, x, arguments = CASES[name]()
    return compare_with_r(mod, x, **arguments)


@pytest.mark.parametrize(
    ("name", "package"),
    [("awkward_names", "rtemis"), ("preprocessor", "rtemis"), ("seeded_experiment", "vtreat")],
)
def test_r_agrees_even_in_an_ascii_locale(name, package, monkeypatch):
    need_r(package)
    monkeypatch.setenv("LC_ALL", "C")
    report = compared(name)
    assert set(report.stages["verdict"]) == {"same"}, report


@pytest.mark.parametrize(
    ("name", "package", "first_difference"),
    [
        ("neural_gas", "flexclust", None),
        ("online_cmeans", "e1071", None),
        ("dense_regions", "dbscan", "printed text"),
    ],
)
def test_r_finds_the_same_clusters(name, package, first_difference):
    need_r("rtemis", package)
    report = compared(name)
    assert report.stages["verdict"]["clusters"] == "same", report
    assert report.first_difference == first_difference, report


def test_the_constructors_of_rtemis_1_4_are_found(monkeypatch):
    need_r("rtemis")
    if "1.3.7" not in compared("subsamples").versions:
        pytest.skip("the stand-in is built on rtemis 1.3.7")
    monkeypatch.setenv("R_PROFILE_USER", str(Path(__file__).with_name("rtemis_1_4.R")))
    report = compared("scaled_folds")
    assert set(report.stages["verdict"]) == {"same"}, report
    assert report.notes == ("This rtemis lacks the options 'impute_discrete', and ran without.",)


def test_a_missing_package_is_named(tmp_path):
    need_r()
    write_for_r(*CASES["subsamples"]()[:2], tmp_path)
    request = tmp_path / "request.json"
    request.write_text(json.dumps(json.loads(request.read_text()) | {"package": "absent"}))
    result = subprocess.run(["Rscript", "compare.R"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "R has no package absent. Install it" in result.stderr
