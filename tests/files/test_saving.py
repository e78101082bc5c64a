import json
import os
import pickle
import pkgutil
import re
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from importlib import import_module
from inspect import isabstract
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import calibration, ensemble, linear_model, neighbors, neural_network, svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import pyrtemis as rt
from pyrtemis import FileError, load, save, vtreat
from pyrtemis.core.release import VERSION
from pyrtemis.ensembles.library import FoldModels, FoldsSideBySide
from pyrtemis.files.models import saving
from pyrtemis.files.models.classes import components, name_of
from pyrtemis.learners.base import Model
from pyrtemis.learners.sweep import Sweep
from pyrtemis.steps.base import Step
from tests.files.examples import EXAMPLES, as_lists, output, patients, quietly, trained
from tests.files.record import FORMAT_2
from tests.recorded import FIXTURES, floats, read_fixture

SAVED = FIXTURES / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pyrtemis"


def reloaded(obj, path):
    save(obj, path)
    return load(path)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, change, source=SAVED / "glm_resampled.pyrtemis"):
    """A sound zip file, whose manifest `change` has edited."""
    parts = members(source)
    manifest = json.loads(parts["pyrtemis.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {"pyrtemis.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_object_prints_and_works_identically(name, path):
    obj = quietly(EXAMPLES[name])
    loaded = quietly(reloaded, obj, path)
    assert type(loaded) is type(obj)
    assert str(loaded) == str(obj)
    pd.testing.assert_frame_equal(quietly(output, loaded), quietly(output, obj), check_exact=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("name", "expected"), read_fixture("saved/expected").items())
def test_files_of_format_1_still_give_what_they_gave(name, expected):
    loaded = quietly(load, SAVED / f"{name}.pyrtemis")
    assert_gives(loaded, expected)
    assert str(loaded)


def assert_gives(loaded, expected):
    actual = as_lists(quietly(output, loaded))
    assert list(actual) == list(expected)
    for column, values in expected.items():
        close = [pytest.approx(v, rel=1e-9) if isinstance(v, float) else v for v in values]
        assert actual[column] == close


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("name", "then"), read_fixture("released_text").items())
def test_files_of_format_1_print_review_and_save_again(name, then, path):
    for loaded in (
        (first := quietly(load, SAVED / f"{name}.pyrtemis")),
        quietly(reloaded, first, path),
    ):
        if isinstance(loaded, rt.Decomposition):  # It now prints as R's does.
            assert set(then["printed"].split("features:")[0].split()) <= set(str(loaded).split())
        elif isinstance(loaded, rt.setup_SuperConfig):  # So does this, which leaves out some NULLs.
            texts = str(loaded), then["printed"]
            now, before = (re.sub(r"\w+: <NUL> NULL", "", text) for text in texts)
            assert now.split() == before.split()
        else:
            assert str(loaded) == then["printed"]
        if "findings" in then:
            review = rt.review(loaded)
            assert review.description == then["description"]
            assert set(then["findings"]) <= set(review.findings["code"])
            for sample in "training", "test":
                assert review.performance[sample].tolist() == pytest.approx(
                    floats(then[sample]), nan_ok=True
                )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("file", sorted(FORMAT_2.glob("*.pyrtemis")), ids=lambda file: file.stem)
def test_files_of_format_2_still_give_what_they_gave(file):
    loaded, then = quietly(load, file), json.loads(file.with_suffix(".json").read_text("utf-8"))
    assert_gives(loaded, then["output"])
    assert str(loaded).splitlines()[0] == then["title"]


def test_every_stored_component_has_a_file_of_format_2():
    """For a new one, add an example, and run `python -m tests.files.record`."""
    parts = (part for file in FORMAT_2.glob("*.pyrtemis") for part in members(file).items())
    held = {tag for name, text in parts if ".json" in name for tag in json.loads(text)["classes"]}
    assert {tag for tag in components() if "." not in tag} - held == set()


def test_a_file_records_its_release_and_keeps_rows_apart(path):
    save(mod := quietly(EXAMPLES["gam"]), path)
    parts = members(path)
    manifest = json.loads(parts["pyrtemis.json"])
    assert (manifest["format"], manifest["release"]) == (2, VERSION)
    assert b'"p39"' in parts["observed.json"]
    with zipfile.ZipFile(path, "w") as archive:
        for name in "pyrtemis.json", "arrays.bin":
            assert b"p39" not in parts[name]
            archive.writestr(name, parts[name])
    bare = load(path)
    assert str(bare) == str(mod)
    pd.testing.assert_frame_equal(output(bare), output(mod))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2 of Field.*newer"),
        ({"fields": list("abcde")}, "'a', .* of Field.*newer"),
    ],
)
def test_a_component_from_a_later_release_is_named(change, message, path):
    save(quietly(EXAMPLES["cart"]), path)
    with pytest.raises(FileError, match=message):
        load(rewritten(path, lambda manifest: manifest["classes"]["Field"].update(change), path))


def test_every_config_step_and_fitted_learner_has_a_name_in_files():
    for module in pkgutil.walk_packages(rt.__path__, "pyrtemis."):
        if module.name.split(".")[1] in {"steps", "learners"}:
            import_module(module.name)
    kinds = [Step, Model, *(getattr(rt, name) for name in dir(rt) if name.startswith("setup_"))]
    for kind in kinds:
        kinds += [each for each in kind.__subclasses__() if each.__module__.startswith("pyrtemis")]
    # These end with their search, or their fold.
    kinds = [kind for kind in kinds if not issubclass(kind, Sweep | FoldModels | FoldsSideBySide)]
    assert [kind for kind in kinds if not isabstract(kind) and name_of(kind) is None] == []


def test_a_new_process_finds_every_stored_class():
    sources = Path(rt.__file__).parent.rglob("*.py")
    texts = (source.read_text(encoding="utf-8") for source in sources)
    tags = {tag for text in texts for tag in re.findall(r'(?m)^@stored\("(\w+)"', text)}
    script = "from pyrtemis.files.models import classes, graph; print(*classes.components())"
    environment = os.environ | {"PYTHONPATH": str(FIXTURES.parents[1])}
    found = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "Classification" in tags
    assert tags <= set(found.split())


def test_a_model_works_in_another_process_and_folder(path, tmp_path):
    mod = quietly(EXAMPLES["glm_resampled"])
    save(mod, path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    patients().to_csv(elsewhere / "new.csv")
    script = (
        "import pandas as pd, pyrtemis as rt; mod = rt.load('../model.pyrtemis'); "
        "print(mod); print(rt.predict(mod, pd.read_csv('new.csv')).tolist())"
    )
    environment = os.environ | {"PYTHONPATH": str(FIXTURES.parents[1]), "PYTHONUTF8": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=elsewhere, env=environment, encoding="utf-8"
    )
    assert printed == f"{mod}\n{rt.predict(mod, patients()).tolist()}\n"


def test_what_folds_share_is_stored_once_and_shared_again(path):
    mod = reloaded(quietly(EXAMPLES["glm_resampled"]), path)
    first, second = mod.models
    assert first.config is second.config is mod.config
    assert first.samples["test"].truth is second.samples["training"].truth
    assert list(members(path)) == ["pyrtemis.json", "observed.json", "arrays.bin", "observed.bin"]
    assert path.read_bytes().count(b'"p39"') == 1
    assert b"pyrtemis.training" not in path.read_bytes()


DAYS = pd.date_range("2024-03-30", periods=3)
INDEXES = {
    "range": pd.RangeIndex(9, 0, -3, name="row"),
    "integers": pd.Index([2**62, 3, 3]),
    "floats": pd.Index([0.5, np.nan, np.inf], dtype="float32", name=("a", 1)),
    "bools": pd.Index([True, False, True]),
    "text": pd.Index(["é", None, "\n"]),
    "objects": pd.Index(["a", None, "\ud800"], dtype=object),
    "string": pd.Index(["a", None, "c"], dtype="string"),
    "nullable": pd.Index([2**62 + 1, None, 3], dtype="Int64"),
    "arrow": pd.Index([date(2024, 1, 1), None, date(1, 1, 1)], dtype=pd.ArrowDtype(pa.date32())),
    "days": DAYS,
    "business days": pd.bdate_range("2024-12-24", periods=3, freq="C", holidays=["2024-12-25"]),
    "zone": pd.date_range("2024-10-27 01:00", periods=3, freq="h", tz="Europe/Paris", unit="ns"),
    "utc": DAYS.tz_localize("UTC").insert(0, pd.NaT)[:3],
    "offset": DAYS.tz_localize(timezone(timedelta(hours=5, minutes=30))),
    "periods": DAYS.to_period("M"),
    "durations": pd.timedelta_range("1h", periods=3),
    "intervals": pd.interval_range(0, 3, closed="left"),
    "categorical": pd.CategoricalIndex(["b", None, "a"], ["c", "b", "a"], ordered=True),
    "bins": pd.CategoricalIndex(pd.cut([1, 2, 9], 2)),
    "multi": pd.MultiIndex.from_arrays(
        [["a", None, "b"], DAYS.tz_localize("Asia/Tokyo")], names=["id", None]
    ),
    "tuples": pd.Index([(1, "a"), (2, "b"), (3, "c")], tupleize_cols=False),
    "mixed": pd.Index([date(2024, 1, 1), UUID(int=1), Decimal("1.10")]),
    "more mixed": pd.Index([b"\x00", time(1, 2), np.int8(3)]),
    "mixed times": pd.Index([DAYS[0], datetime(2024, 1, 1, 5), timedelta(1, 2, 3)], dtype=object),
    "gaps": pd.Index([pd.NA, pd.NaT, np.nan], dtype=object),
}


def indexed_by(index):
    return rt.preprocess(pd.DataFrame({"a": [1.0, 2, 4]}, index), scale=True, verbosity=0)


@pytest.mark.parametrize("name", INDEXES)
def test_the_callers_index_comes_back_whole(name, path):
    index = rt.preprocessed(reloaded(indexed_by(INDEXES[name]), path)).index
    expected = INDEXES[name]
    if name == "business days":
        expected = pd.DatetimeIndex(expected, freq=None)
    pd.testing.assert_index_equal(index, expected, exact=True)
    assert list(map(type, index)) == list(map(type, expected))
    assert getattr(index, "freq", None) == getattr(expected, "freq", None)


def test_an_index_of_other_objects_is_refused(path):
    with pytest.raises(rt.DataTypeError, match=r"frozenset cannot be saved.*astype"):
        save(indexed_by(pd.Index([frozenset()] * 3)), path)
    assert not list(path.parent.iterdir())


def test_a_loaded_table_keeps_its_types_and_marks_and_can_be_changed(path):
    before = quietly(EXAMPLES["preprocessor"])
    table = rt.preprocessed(reloaded(before, path))
    pd.testing.assert_frame_equal(table, rt.preprocessed(before), check_exact=True)
    assert table.attrs == rt.preprocessed(before).attrs != {}
    table.iloc[0, 0] = 7.0
    assert table.iloc[0, 0] == 7


def test_a_model_is_saved_without_the_users_function(path):
    mod = quietly(EXAMPLES["glm_all_steps"])
    with pytest.warns(rt.PyrtemisWarning, match="without the function first_column_first"):
        loaded = reloaded(mod, path)
    assert str(loaded.config) == str(mod.config)
    with pytest.raises(rt.ConfigError, match=r"first_column_first\(\) was not saved"):
        trained(rt.setup_GLM(), selection_config=loaded.selection_config)
    with pytest.raises(rt.ConfigTypeError, match="holds the function 'first_column_first'"):
        save(mod.config, path, overwrite=True)


@pytest.mark.filterwarnings("ignore::pyrtemis.FitWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), linear_model.LogisticRegression()),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        calibration.CalibratedClassifierCV(svm.SVC(), ensemble=False, cv=2),
        neighbors.KNeighborsClassifier(),
        neural_network.MLPClassifier((2,), max_iter=2),
        GridSearchCV(linear_model.LogisticRegression(), {"tol": [0.1, 1]}, cv=2, scoring="roc_auc"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_common_estimators_are_saved(estimator, path):
    mod = trained(rt.setup_Sklearn(estimator))
    pd.testing.assert_frame_equal(output(reloaded(mod, path)), output(mod), check_exact=True)


def doubled(rows):
    return rows * 2


def test_an_estimator_with_foreign_code_is_refused_by_save_and_by_load(path, monkeypatch):
    learner = rt.setup_Sklearn(make_pipeline(FunctionTransformer(doubled), linear_model.Ridge()))
    mod = trained(learner, "numbers")
    with pytest.raises(rt.ConfigTypeError, match=r"doubled', which load\(\) does not trust"):
        save(mod, path)
    with monkeypatch.context() as patch:
        patch.setattr("skops.io.get_untrusted_types", lambda data: [])
        save(mod, path)
    with pytest.raises(FileError, match="Untrusted"):
        load(path)


def test_under_another_scikit_learn_a_warning_or_an_error_names_both(path, monkeypatch):
    rewritten(
        path, lambda manifest: manifest.update({"scikit-learn": "0.1"}), SAVED / "sklearn.pyrtemis"
    )
    with pytest.warns(rt.PyrtemisWarning, match=r"saved under scikit-learn 0\.1, and 1\."):
        load(path)
    monkeypatch.setattr("skops.io.loads", full_disk)
    with pytest.raises(FileError, match=r"saved under scikit-learn 0\.1, and 1\."):
        load(path)


def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_one(path, monkeypatch):
    save(rt.setup_KFold(seed=1), path)
    path.chmod(0o600)
    mode = path.stat().st_mode
    with pytest.raises(FileError, match=r"exists already.*overwrite=True"):
        save(rt.setup_KFold(seed=2), path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(FileError, match="No space left"):
            save(rt.setup_KFold(seed=2), path, overwrite=True)
    assert (load(path).seed, list(path.parent.iterdir())) == (1, [path])
    save(rt.setup_KFold(seed=3), path, overwrite=True)
    assert (load(path).seed, path.stat().st_mode) == (3, mode)


def full_disk(*args):
    raise OSError(28, "No space left on device")


def test_wrong_arguments_are_named(tmp_path):
    config = rt.setup_GLM()
    with pytest.raises(rt.DataTypeError, match="and then a path, not a str"):
        save("model.pyrtemis", config)
    with pytest.raises(rt.ConfigTypeError, match="path must be a path"):
        save(config, None)
    with pytest.raises(FileError, match="there is no folder"):
        save(config, tmp_path / "absent" / "model")
    with pytest.raises(FileError, match="is a folder"):
        save(config, tmp_path, overwrite=True)
    with pytest.raises(FileError, match="is a folder"):
        load(tmp_path)
    with pytest.raises(FileError, match="no such file"):
        load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-30], "cut short or altered"),
        (lambda content: content.replace(b"Who responds", b"Who resounds"), "Bad CRC"),
        (lambda content: content[:-400] + b"\x55" * 8 + content[-392:], "Bad CRC"),
        (lambda content: b"", "not a file that save"),
        (lambda content: b"a,b\n1,2\n", "not a file that save"),
        (lambda content: pickle.dumps([1]), "is a pickle"),
    ],
)
def test_damaged_and_foreign_files_are_refused(damage, message, path):
    path.write_bytes(damage((SAVED / "glm_resampled.pyrtemis").read_bytes()))
    with pytest.raises(FileError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=3), "has format 3.*newer pyrtemis"),
        (lambda m: m["classes"].update({"os.system": []}), "'os.system'. Import the module"),
        (lambda m: m["classes"]["Field"].append("unit"), "altered"),
        (lambda m: m["classes"].update({"Oracle": []}), "class 'Oracle'.*newer"),
        (lambda m: m["nodes"].append(["array", "|O", "C", 0, 1]), "no array of numbers"),
        (lambda m: m["nodes"].append(["array", "<f8", "C", 0, 10**9]), "altered"),
        (lambda m: m["nodes"].append(["tuple"]), "not a file that save"),
    ],
)
def test_a_manifest_gets_only_what_this_release_knows(change, message, path):
    with pytest.raises(FileError, match=message):
        load(rewritten(path, change))


def test_a_field_that_a_file_lacks_takes_its_default(path):
    def older(manifest):
        manifest.update(classes={"KFoldConfig": ["seed"]}, nodes=[["KFoldConfig", 7]])

    assert load(rewritten(path, older)) == rt.setup_KFold(seed=7)


def test_the_size_limit_holds_for_saving_and_before_unpacking(path, monkeypatch):
    monkeypatch.setattr(saving, "MAX_BYTES", 1_000_000)
    with pytest.raises(FileError, match="2 MB, past the limit of 1 MB"):
        save(rt.setup_Custom([np.arange(250_000)]), path)
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pyrtemis.json", bytes(3_000_000))
    with pytest.raises(FileError, match="3 MB, past the limit of 1 MB"):
        load(path)


def test_each_run_gets_a_folder_of_its_own(tmp_path):
    outdir = tmp_path / "results" / "today"
    mods = [trained(rt.setup_GLM(), "numbers", outdir=outdir, question=q) for q in "ab"]
    for mod, folder in zip(mods, [outdir / "train_GLM", outdir / "train_GLM_2"], strict=True):
        assert load(folder / "model.pyrtemis").question == mod.question
        assert rt.read_config(folder / "config.json") == mod.config
        assert (folder / "summary.txt").read_text(encoding="utf-8") == f"{mod}\n"


def test_a_run_whose_config_is_no_json_is_saved_without_it(tmp_path):
    trained(rt.setup_Sklearn(linear_model.Ridge()), "numbers", outdir=tmp_path)
    assert sorted(file.name for file in tmp_path.glob("*/*")) == ["model.pyrtemis", "summary.txt"]


def test_what_would_stop_the_saving_is_found_before_training(path, monkeypatch):
    monkeypatch.setattr("pyrtemis.files.models.runs.run", pytest.fail)
    path.touch()
    with pytest.raises(FileError, match="Cannot save a run in outdir"):
        trained(rt.setup_GLM(), outdir=path)
    learner = rt.setup_Sklearn(make_pipeline(FunctionTransformer(doubled), linear_model.Ridge()))
    with pytest.raises(rt.ConfigTypeError, match="cannot be saved"):
        trained(learner, "numbers", outdir=path.parent)
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_run_leaves_no_folder(tmp_path):
    with pytest.raises(rt.DataError, match="missing"):
        rt.train(patients(gaps=True), hyperparameters=rt.setup_GLM(), outdir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_failure_to_save_does_not_cost_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.warns(rt.PyrtemisWarning, match="could not be saved.*No space left"):
        mod = trained(rt.setup_GLM(), "numbers", outdir=tmp_path)
    assert len(rt.predict(mod, patients())) == 40


def test_what_is_made_of_rows_is_refused_without_them(path):
    x = pd.DataFrame({"dose": np.arange(30.0), "y": np.arange(30.0) % 7})
    coders = {"n.line.num": vtreat.solve_piecewise}
    experiment = vtreat.mkCrossFrameNExperiment(x, ["dose"], "y", customCoders=coders)
    with pytest.raises(rt.ConfigError, match="CurveCoder is made of training rows"):
        save(experiment.treatments, path, rows=False)
    with pytest.raises(rt.ConfigError, match=r"save \.treatments"):
        save(vtreat.mkCrossFrameNExperiment(x, ["dose"], "y"), path, rows=False)
