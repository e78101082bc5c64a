"""How rtemis lays a config out in JSON, and which of its keys change nothing here."""

from collections.abc import Callable
from functools import cache
from typing import Any

from attrs import frozen

from pyrtemis.clustering.base import ClusterConfig, ClusteringConfig
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, ConfigTypeError, suggestion
from pyrtemis.files.models.classes import class_named, components, name_of
from pyrtemis.learners.hyperparameters import Hyperparameters
from pyrtemis.steps.decomposition.base import DecomposeConfig, DecompositionConfig
from pyrtemis.steps.decomposition.catalog import ALGORITHMS
from pyrtemis.steps.preprocessing.config import PreprocessorConfig, SupervisedPreprocessorConfig
from pyrtemis.training.config import SuperConfig

SCHEMAS: dict[type[Config], str] = {
    SuperConfig: "https://schema.rtemis.org/supervised/v1/schema.json",
    ClusterConfig: "https://schema.rtemis.org/cluster/v1/schema.json",
    ClusteringConfig: "https://schema.rtemis.org/clustering/v1/schema.json",
    PreprocessorConfig: "https://schema.rtemis.org/preprocessor/v1/schema.json",
    SupervisedPreprocessorConfig: "https://schema.rtemis.org/supervisedpreprocessor/v1/schema.json",
    DecomposeConfig: "https://schema.rtemis.org/decompose/v1/schema.json",
    DecompositionConfig: "https://schema.rtemis.org/decomposition/v1/schema.json",
}
"""The configs that can be a file. Each address is only a name: nothing is fetched."""

POSITIONS = frozenset({"exclude", "resamples"})
"""The options that hold positions of columns or rows."""


@frozen
class Block:
    """A JSON object that holds one config.

    `kinds` gives a class, by its name in files, for each value of the key `tag`. rtemis 1.3 puts
    the options under the key `nest`, where there is one; later versions put them beside the tag.
    """

    _kinds: dict[str, str] | Callable[[], dict[str, str]]
    tag: str | None = None
    nest: str | None = None

    @property
    def kinds(self) -> dict[str, str]:
        return self._kinds() if callable(self._kinds) else self._kinds

    def around(self, config: Config, options: dict[str, Any]) -> dict[str, Any]:
        """The block for a config's options."""
        if self.tag is None:
            return options
        word = next(word for word, name in self.kinds.items() if name == name_of(type(config)))
        # R passes over keys that start with $, and runs the backends that it lacks in series.
        tags = {self.tag: "none", f"${self.tag}": word} if word in _OURS else {self.tag: word}
        return tags | ({self.nest: options} if self.nest else options)

    def opened(self, given: object, where: str) -> tuple[type[Config], dict[str, tuple[str, Any]]]:
        """The class that a block asks for, and each option's path in the file and value."""
        block = _object(given, where)
        word = "" if self.tag is None else block.get(f"${self.tag}", block.get(self.tag))
        if not isinstance(word, str) or word not in self.kinds:
            raise ConfigError(
                f"{where}{self.tag} is {'missing' if word is None else repr(word)[:80]}, but must "
                f"name one that pyrtemis has. {suggestion(word, self.kinds)}"
            )
        entries = _entries(block, where)
        entries.pop(self.tag or "$", None)
        if self.nest in entries:
            place, nested = entries.pop(self.nest)
            inner = _entries(_object(nested, f"{place}."), f"{place}.")
            for key in entries.keys() & inner.keys():
                raise ConfigError(f"{where}{key} is given in {place} too. Keep one.")
            entries |= inner
        return class_named(self.kinds[word]), entries


def _object(given: object, where: str) -> dict[str, Any]:
    if given == []:  # How R writes an empty list.
        return {}
    if not isinstance(given, dict):
        raise ConfigTypeError(f"{where[:-1]} must be a JSON object, not {given!r:.80}.")
    return given


def _entries(block: dict[str, Any], where: str) -> dict[str, tuple[str, Any]]:
    return {key: (where + key, value) for key, value in block.items() if not key.startswith("$")}


def _configs(*words: str) -> dict[str, str]:
    return {word: f"{word}Config" for word in words}


@cache
def _learners() -> dict[str, str]:
    """Listing them imports every one, so that waits until a file needs it."""
    return {
        each.kind.setup_name().removeprefix("setup_"): tag
        for tag, each in components().items()
        if each.kind.__module__.startswith("pyrtemis.") and issubclass(each.kind, Hyperparameters)
    }


_OURS = {"auto": "AutoExecutionConfig", "dask": "DaskExecutionConfig"}
_BACKENDS = {
    "none": "SerialExecutionConfig",
    "future": "FutureExecutionConfig",
    "mirai": "FutureExecutionConfig",
}
_RESAMPLER = Block(
    _configs("KFold", "StratSub", "StratBoot", "Bootstrap", "LOOCV", "RollingOrigin", "Custom"),
    "type",
)
BLOCKS = {
    "preprocessor_config": Block({"": "SupervisedPreprocessorConfig"}),
    "treatment_config": Block({"": "TreatmentsConfig"}),
    "selection_config": Block({"": "FeatureSelectionConfig"}),
    "decomposition_config": Block(_configs(*ALGORITHMS), "algorithm", "config"),
    "hyperparameters": Block(_learners, "algorithm", "hyperparameters"),
    "meta_learner": Block(_learners, "algorithm", "hyperparameters"),
    "clustering_config": Block(
        _configs("KMeans", "HardCL", "NeuralGas", "CMeans", "DBSCAN"), "algorithm", "config"
    ),
    "tuner_config": Block(_configs("GridSearch", "RaceSearch", "OptunaSearch"), "type", "config"),
    "calibration_config": Block({"": "CalibrationConfig"}),
    "resampler_config": _RESAMPLER,
    "inner_resampling_config": _RESAMPLER,
    "outer_resampling_config": _RESAMPLER,
    "execution_config": Block(_BACKENDS | _OURS, "backend"),
}
"""The options that hold a config."""


def block_of(kind: type[Config]) -> Block:
    """The block for a class of config, or for the base class of one block's kinds."""
    if kind is DecompositionConfig:
        return BLOCKS["decomposition_config"]
    if kind is ClusteringConfig:
        return BLOCKS["clustering_config"]
    if (name := name_of(kind)) is None or not kind.__module__.startswith("pyrtemis."):
        raise ConfigTypeError(f"{kind.__name__} is not one of pyrtemis's, so it has no JSON form.")
    return next(
        (each for each in BLOCKS.values() if name in each.kinds.values()), Block({"": name})
    )


def _any_value(keys: str) -> dict[str, Any]:
    return dict.fromkeys(keys.split(), ...)


_BY_LEVEL = _any_value("n_workers_outer n_workers_tuning")
_INERT: dict[str, dict[str, Any]] = {
    "SerialExecutionConfig": _BY_LEVEL,
    "FutureExecutionConfig": _BY_LEVEL,
    "SupervisedPreprocessorConfig": {
        "complete_cases": False,
        "remove_duplicates": False,
        "remove_cases_thres": None,
        "remove_features_thres": None,
    },
    "LOOCVConfig": _any_value("n_resamples"),
}
"""Keys that only files may hold, each with R's default, or `...` if no value changes a result."""


R_DEFAULTS: dict[str | None, dict[str, Any]] = {
    "GLMNETHyperparameters": {"ifw": True},
    "NNLSHyperparameters": {"normalize": True},
}
"""Where R's default is not ours. A file that leaves the key out must run alike in both."""


def is_inert(kind: type[Config], key: str, value: object) -> bool | None:
    """Whether a key that `kind` lacks can be passed over. None if R has no such key either."""
    if kind.passes_over(key, value):
        return True
    inert = _INERT.get(name_of(kind) or "", {})
    if key not in inert and key not in kind.refused:
        return None
    return value is None or inert.get(key) in (..., value)
