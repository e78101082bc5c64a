import json
from types import SimpleNamespace

import pytest
from sklearn.linear_model import Ridge

import pyrtemis as rt
from pyrtemis import ConfigError, ConfigTypeError, FileError, read_config, write_config
from pyrtemis.files.configs.verbs import config_to_json
from tests.files.examples import patients
from tests.recorded import FIXTURES, read_fixture

SAMPLES = FIXTURES / "rtemis" / "configs"
WRITTEN_BY_R = read_fixture("rtemis/written_configs")
SUPERVISED = "https://schema.rtemis.org/supervised/v1/schema.json"
LEARNERS = "GLM GLMNET GAM CART KNN LightGBM LightRF LinearSVM RadialSVM".split()  # noqa: SIM905


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.json"


@pytest.fixture
def read(path):
    def read_document(document):
        path.write_text(json.dumps({"$schema": SUPERVISED} | document))
        return read_config(path)

    return read_document


def serial(seed):
    return rt.setup_SerialExecution(on_error="continue", seed=seed)


EXPECTED = {
    "pca": rt.setup_PCA(k=2, scale=False),
    "preprocessor": rt.setup_Preprocessor(
        scale=True,
        scale_centers={"age": 50, "income": 20000},
        scale_coefficients={"age": 12.5, "income": 10000},
        remove_features="city",
        one_hot=True,
        one_hot_levels={"group": ["treated", "control"]},
    ),
    "train_glm_kfold": rt.setup_SuperConfig(
        dat_training_path="training.csv",
        preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True, impute_type="missRanger"),
        hyperparameters=rt.setup_GLM(ifw=True),
        outer_resampling_config=rt.setup_KFold(seed=2026),
        execution_config=serial(2026),
        question="Who responds?",
        outdir="results/",
    ),
    "train_glmnet_grid": rt.setup_SuperConfig(
        dat_training_path="training.csv",
        dat_test_path="test.csv",
        decomposition_config=rt.setup_PCA(k=4),
        hyperparameters=rt.setup_GLMNET(alpha=rt.tune_over(0, 0.5, 1), ifw=True),
        tuner_config=rt.setup_GridSearch(rt.setup_StratSub(n_resamples=3, seed=5)),
        execution_config=serial(6),
        outdir="results/",
    ),
}


def assert_within(ours, theirs):
    """Every key that we write is R's, with R's value."""
    for key, value in ours.items():
        if isinstance(value, dict):
            assert_within(value, theirs[key])
        else:
            assert value == theirs[key], key


@pytest.mark.parametrize("name", EXPECTED)
def test_files_from_r_are_read_and_written_alike(name):
    file = SAMPLES / f"{name}.json"
    assert read_config(file) == EXPECTED[name]
    assert_within(config_to_json(EXPECTED[name]), json.loads(file.read_text()))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_with_rs_defaults_has_ours(name, read):
    config = read(WRITTEN_BY_R[name])
    assert config.hyperparameters == getattr(rt, f"setup_{name}")(ifw=name == "GLMNET")
    assert_within(config_to_json(config), WRITTEN_BY_R[name])


@pytest.mark.parametrize(
    ("name", "option", "expected"),
    [
        ("Ranger", "hyperparameters", rt.setup_Ranger(sample_fraction=1)),
        ("StratBoot", "outer_resampling_config", rt.setup_StratBoot()),
        ("Bootstrap", "outer_resampling_config", rt.setup_Bootstrap()),
        ("LOOCV", "outer_resampling_config", rt.setup_LOOCV()),
        ("ICA", "decomposition_config", rt.setup_ICA(k=2, features=["a", "b"])),
        (
            "exclude",
            "preprocessor_config",
            rt.setup_SupervisedPreprocessor(exclude=0, impute_type="missRanger"),
        ),
        (
            "future",
            "execution_config",
            rt.setup_FutureExecution(n_workers=2, on_error="continue", seed=1),
        ),
    ],
)
def test_other_blocks_from_r(name, option, expected, read):
    assert read(WRITTEN_BY_R[name])[option] == expected


def test_glmnet_weighs_classes_as_r_would_from_the_same_file(read):
    ours = config_to_json(rt.setup_SuperConfig(hyperparameters=rt.setup_GLMNET()))
    assert read(ours).hyperparameters.ifw is False
    del ours["hyperparameters"]["hyperparameters"]["ifw"]
    assert read(ours).hyperparameters.ifw is True


def test_the_flat_layout_reads_as_the_nested_one(read):
    flat = json.loads((SAMPLES / "train_glmnet_grid.json").read_text())
    for block in flat["hyperparameters"], flat["tuner_config"], flat["decomposition_config"]:
        block |= block.pop("config", None) or block.pop("hyperparameters")
    assert read(flat) == EXPECTED["train_glmnet_grid"]


@pytest.mark.parametrize(
    "options",
    [
        {
            "treatment_config": rt.setup_Treatments(
                codes=rt.tune_over(["clean"], ["clean", "level"])
            )
        },
        {"selection_config": rt.setup_FeatureSelection(k=None), "groups": "patient é \ud800"},
        {"hyperparameters": rt.setup_GLMNET(lambda_=1 / 3e7, penalty_factor=[1])},
        {"outer_resampling_config": rt.setup_Custom({"a": [0, 2], "$b": [1]})},
        {"execution_config": rt.setup_AutoExecution(seed=3)},
        {"execution_config": rt.setup_DaskExecution(seed=3)},
        {"preprocessor_config": rt.setup_SupervisedPreprocessor(scale_centers={"candidates": 1})},
    ],
)
def test_a_config_comes_back_equal(options, path):
    write_config(config := rt.setup_SuperConfig(**options), path)
    assert read_config(path) == config


def test_a_supervised_preprocessor_stays_one(path):
    write_config(config := rt.setup_SupervisedPreprocessor(impute=True), path)
    assert read_config(path) == config


def test_files_have_rs_names_and_count_from_1():
    assert config_to_json(rt.setup_Preprocessor(exclude=[0, "id"]))["exclude"] == [1, "id"]
    assert config_to_json(rt.setup_Custom([[0, 4]]))["resamples"] == {"Custom_1": [1, 5]}
    assert config_to_json(rt.setup_GLMNET(lambda_=2))["hyperparameters"]["lambda"] == 2
    rounds = config_to_json(rt.setup_LightGBM(nrounds=7))["hyperparameters"]
    assert (rounds["force_nrounds"], "nrounds" in rounds) == (7, False)
    assert config_to_json(rt.setup_SuperConfig()) == {
        "$schema": SUPERVISED,
        "outdir": None,
        "verbosity": 1,
    }


def test_train_runs_a_file_with_paths_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients(n=200).to_csv("training.csv", index=False)
    mod = rt.train(read_config(SAMPLES / "train_glm_kfold.json"), verbosity=0)
    direct = rt.train(
        patients(n=200),
        hyperparameters=rt.setup_GLM(ifw=True),
        outer_resampling_config=rt.setup_KFold(seed=2026),
        verbosity=0,
    )
    assert str(mod.metrics_test) == str(direct.metrics_test)
    assert (tmp_path / "results" / "train_GLM" / "model.pyrtemis").is_file()


def learner(algorithm, **options):
    return {"hyperparameters": {"algorithm": algorithm, "hyperparameters": options}}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"questoin": "?"}, "Unknown key questoin. Did you mean 'question'"),
        (
            {"tuner_config": {"type": "GridSearch", "resampler_config": {"type": "KFold", "n": 3}}},
            "Unknown key tuner_config.resampler_config.n. ",
        ),
        (learner("GLMNET", lambda_=1), "hyperparameters.hyperparameters.lambda_. .*'lambda'"),
        (learner("GLMNET", alpha=2), "hyperparameters.hyperparameters.alpha: alpha must be"),
        (learner("GLMNET", alpha={"candidates": [1]}), "at least two"),
        (learner("GLMNET", offset=[1]), "cannot honour offset"),
        (learner("Ranger", holdout=True), "holdout is True, but"),
        (learner("BART"), "hyperparameters.algorithm is 'BART'"),
        ({"hyperparameters": {}}, "hyperparameters.algorithm is missing"),
        ({"decomposition_config": {"algorithm": "PCA", "k": 1, "config": {"k": 2}}}, "Keep one"),
        ({"preprocessor_config": {"complete_cases": True}}, "a prediction for every case"),
        ({"preprocessor_config": {"exclude": [0]}}, "start at 1"),
        ({"execution_config": {"backend": "none", "device": "cuda"}}, "cannot honour device"),
    ],
)
def test_a_wrong_key_is_named_by_its_path(document, message, read):
    with pytest.raises(ConfigError, match=message):
        read(document)


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (b'{"$schema": ', FileError, "not valid JSON"),
        (b"\xff\x00\x01", FileError, "not valid JSON"),
        (b"[" * 100_000, FileError, "not valid JSON"),
        (b"[1]", FileError, r"\$schema must be"),
        (b'{"a": 1, "a": 2}', ConfigError, "'a' is given twice"),
    ],
    ids=["cut short", "binary", "deep", "no schema", "repeated key"],
)
def test_other_files_are_refused(content, error, message, path):
    path.write_bytes(content)
    with pytest.raises(error, match=message):
        read_config(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection_config": rt.setup_FeatureSelection(method=lambda x, y: 0)}, "is a function"),
        ({"hyperparameters": rt.setup_Sklearn(Ridge())}, r"setup_Sklearn\(\) is a Ridge"),
        ({"execution_config": rt.setup_DaskExecution(SimpleNamespace(scatter=None))}, "client"),
    ],
)
def test_what_json_cannot_hold_is_refused(options, message, path):
    with pytest.raises(ConfigTypeError, match=message):
        write_config(rt.setup_SuperConfig(**options), path)
    assert not path.exists()


def test_only_rs_kinds_of_file_are_written_and_none_over_another(path):
    with pytest.raises(ConfigTypeError, match="setup_SuperConfig"):
        write_config(rt.setup_GLM(), path)
    write_config(rt.setup_PCA(k=1), path)
    with pytest.raises(FileError, match="exists already"):
        write_config(rt.setup_PCA(k=2), path)
    write_config(rt.setup_PCA(k=3), path, overwrite=True)
    assert read_config(path).k == 3


def test_an_nnls_runs_alike_in_r_whose_default_is_to_normalize(read):
    library = {"weights": rt.setup_NNLS(), "tree": rt.setup_CART()}
    stack = rt.setup_SuperConfig(hyperparameters=rt.setup_SuperLearner(base_learners=library))
    document = config_to_json(stack)
    written = document["hyperparameters"]["hyperparameters"]
    assert written["base_learners"]["weights"]["hyperparameters"]["normalize"] is False
    assert "normalize" not in written["meta_learner"]["hyperparameters"]
    assert read(document).hyperparameters.meta_learner == rt.setup_NNLS()
    assert read({"hyperparameters": {"algorithm": "NNLS"}}).hyperparameters.normalize is True
