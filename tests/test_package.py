"""The package as a whole: its layers, its public names, and life without the extras."""

import ast
import inspect
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import attrs
import pytest

import pyrtemis
from pyrtemis.training.config import TrainOptions

SOURCE = Path(pyrtemis.__file__).parent
LAYERS = [
    {"core"},
    {"data"},
    {"base_r"},
    {"outcomes"},
    {"resampling", "metrics", "linear", "trees"},
    {"steps", "learners", "clustering"},
    {"execution"},
    {"composing"},
    {"tuning"},
    {"ensembles"},
    {"audit"},
    {"training"},
    {"calibrating"},
    {"files"},
    {"applying"},
    {"assessing"},
    {"regions", "explaining"},
    {"analyses"},
    {"plots", "parity"},
    {"reporting"},
    {"__init__", "__main__", "supervised", "clusters", "extend", "r", "vtreat", "sklearn"},
    {"drawings"},
]
STEPS_AND_LEARNERS = 5
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
SETUPS = [name for name in pyrtemis.__all__ if name.startswith("setup_")]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
            package, part, *_ = f"{name}.__init__".split(".")
            if package == "pyrtemis":
                yield part


def test_imports_run_down_the_layers():
    upward = []
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        ceiling = DEPTH[own] - (DEPTH[own] == STEPS_AND_LEARNERS)
        upward += [(path, p) for p in imported_parts(path) if p != own and DEPTH[p] > ceiling]
    assert upward == []


def test_no_modules_import_each_other_and_no_classes_share_a_name():
    imports, names = {}, Counter()
    for path in SOURCE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        module = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        imports[module] = {n.module for n in froms} | {
            f"{n.module}.{a.name}" for n in froms for a in n.names
        }
        names.update(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    TopologicalSorter(imports).prepare()
    assert [name for name, n in names.items() if n > 1] == []


def test_train_shows_and_types_every_option_of_its_config():
    shown = set(inspect.signature(pyrtemis.train).parameters)
    assert shown == {"x", "outer_resampling_config", *TrainOptions.__annotations__}
    assert all(f"`{name}`" in pyrtemis.train.__doc__ for name in shown)
    with pytest.raises(
        pyrtemis.ConfigTypeError, match=r"no argument 'group'. Did you mean 'groups'"
    ):
        pyrtemis.train(None, group="id")


@pytest.mark.parametrize("name", pyrtemis.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(pyrtemis, name).__doc__.strip()


@pytest.mark.parametrize("name", SETUPS)
def test_help_shows_every_option_with_its_meaning(name):
    setup = getattr(pyrtemis, name)
    assert setup.setup_name() == name
    assert set(inspect.signature(setup).parameters) == set(attrs.fields_dict(setup))
    for spec in attrs.fields(setup):
        assert f"`{spec.name}" in setup.__doc__
        assert spec.metadata["doc"] in setup.__doc__


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n_resample": 5}, pyrtemis.ConfigTypeError, "no option 'n_resample'. Did you mean"),
        ({"n_resamples": "5"}, pyrtemis.ConfigTypeError, "n_resamples must be a whole number"),
        ({"n_resamples": 2.5}, pyrtemis.ConfigError, "n_resamples must be a whole number"),
        ({"seed": -1}, pyrtemis.ConfigError, "seed must be a whole number"),
        ({"seed": pyrtemis.tune_over(1, 2)}, pyrtemis.ConfigTypeError, "seed cannot be tuned"),
    ],
)
def test_a_bad_option_is_refused_when_it_is_given(arguments, error, message):
    with pytest.raises(error, match=message):
        pyrtemis.setup_KFold(**arguments)


def test_a_list_for_a_tunable_option_points_to_tune_over():
    with pytest.raises(pyrtemis.ConfigTypeError, match="tune_over"):
        pyrtemis.setup_PCA(k=[2, 3])


def test_a_config_is_frozen_and_evolves():
    config = pyrtemis.setup_KFold(n_resamples=5.0)
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        config.seed = 1
    assert attrs.evolve(config, seed=1) == pyrtemis.setup_KFold(n_resamples=5, seed=1)


WITHOUT_EXTRAS = """
import runpy, sys

extras = "sklearn skops lightgbm matplotlib python_calamine pyreadstat rdata distributed"
sys.modules.update(dict.fromkeys(extras.split()))
from collections import Counter
from graphlib import TopologicalSorter
from pyrtemis.training.config import TrainOptions
from pyrtemis import *

script = runpy.run_module("pyrtemis", run_name="__main__")
x, glm = script["voters"], {"hyperparameters": setup_GLM(), "verbosity": 0}
gapped = x.assign(**{x.columns[0]: x.iloc[:, 0].mask(x.index < 5)})
print(train(preprocessed(preprocess(gapped, impute=True)), verbosity=0).algorithm, "ran")
open("table.xlsx", "wb").close()
for call in [
    lambda: train(x, hyperparameters=setup_KNN()),
    lambda: train(x, hyperparameters=setup_GLMNET()),
    lambda: train(x, hyperparameters=setup_LightGBM()),
    lambda: plot_roc(train(x, **glm)),
    lambda: read("table.xlsx"),
    lambda: train(x, outer_resampling_config=setup_KFold(), execution_config=setup_DaskExecution()),
]:
    try:
        call()
    except MissingExtraError as error:
        print(error)
"""


def test_the_main_job_needs_no_extra_and_each_missing_one_is_named(tmp_path):
    script = f"import sys; sys.path.insert(0, {str(SOURCE.parent)!r})" + WITHOUT_EXTRAS
    command = [sys.executable, "-X", "utf8", "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert "⟳ Tested using 10 independent folds." in result.stdout, result.stderr
    assert "Ranger ran" in result.stdout, result.stderr
    for extra in "sklearn", "lightgbm", "plot", "io", "dask":
        assert f'pip install ".[{extra}]"' in result.stdout, result.stderr


def test_the_manual_says_truly_which_exports_are_ported():
    page = (Path(__file__).parents[1] / "docs/translating-from-r.md").read_text(encoding="utf-8")
    rtemis = page[page.index("## Exports of rtemis") : page.index("## Exports of vtreat")]
    rows = re.findall(r"(?m)^\| (`.*`) \| (.*) \|$", rtemis)
    assert len(rows) > 10
    for names, counterpart in rows:
        ours = {name in pyrtemis.__all__ for name in re.findall(r"`(.*?)`", names)}
        assert ours == {counterpart == "The same names"}, names
