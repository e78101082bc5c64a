"""`write_config` and `read_config`: configs as rtemis's JSON, so that one file drives R too."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from attrs import fields_dict

from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, ConfigTypeError, FileError, quoted, suggestion
from pyrtemis.core.options import Candidates, SearchRange, tune_range
from pyrtemis.core.records import NamedList
from pyrtemis.ensembles.stacking import StackHyperparameters
from pyrtemis.files.configs.layout import (
    BLOCKS,
    POSITIONS,
    R_DEFAULTS,
    SCHEMAS,
    Block,
    block_of,
    is_inert,
)
from pyrtemis.files.models.classes import name_of
from pyrtemis.files.paths import reading, writing
from pyrtemis.learners.nnls import NNLSHyperparameters
from pyrtemis.metrics.metric import Metric
from pyrtemis.tuning.variants import HyperparametersSet

MAX_BYTES = 100_000_000


def write_config(config: Config, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a config as JSON that `read_config` reads, here and in R.

    - `config`: from `setup_SuperConfig` (or a model's `config`), `setup_Preprocessor`,
      `setup_SupervisedPreprocessor`, `setup_DecomposeConfig`, `setup_ClusterConfig`, or
      `setup_PCA`, `setup_KMeans` and their siblings.
    - `path`: the file to write.
    - `overwrite`: replace the file if it exists.
    """
    if not isinstance(config, tuple(SCHEMAS)):
        raise ConfigTypeError(
            "write_config() takes the config of a training run, a preprocessor, a clustering or a "
            f"decomposition, not a {type(config).__name__}. Put any other config into "
            "setup_SuperConfig(...), give a model's .config, or use save()."
        )
    text = json.dumps(config_to_json(config), indent=2, ensure_ascii=False)
    with writing(path, overwrite) as stream:
        # A lone surrogate, which UTF-8 lacks, becomes the escape that JSON has for it.
        stream.write(f"{text}\n".encode(errors="backslashreplace"))


def config_to_json(config: Config) -> dict[str, Any]:
    """Any config as plain JSON values, with a `$schema` if it can be a file of its own."""
    url = next((url for kind, url in SCHEMAS.items() if isinstance(config, kind)), None)
    return ({"$schema": url} if url else {}) | _written(config)


def _weighs_entries(kind: type[Config], option: str) -> bool:
    """Whether this is a stack's meta learner, where an NNLS normalizes by default, as in R."""
    return option == "meta_learner" and issubclass(kind, StackHyperparameters)


def _written(config: Config, weighs_entries: bool = False) -> dict[str, Any]:
    options: dict[str, Any] = {}
    specs = fields_dict(type(config))
    for name, value in config.options().items():
        spec = specs[name]
        if _weighs_entries(type(config), name):
            options[name] = _written(value, weighs_entries=True)
        # An option that is left out reads as its default, which for R's outdir is not NULL.
        elif value is not None or spec.default is not None or spec.name == "outdir":
            plain = _plain(value, f"{spec.name} of {config.setup_name()}()")
            options[spec.name.removesuffix("_")] = _shifted(spec.name, plain, +1)
    if name_of(type(config)) == "LightGBMHyperparameters" and "nrounds" in options:
        # R's constructor takes a number of rounds only under the other name.
        options.setdefault("force_nrounds", options.pop("nrounds"))
    if isinstance(config, NNLSHyperparameters) and not weighs_entries:
        options = {"normalize": False} | options
    return block_of(type(config)).around(config, options)


def _plain(value: object, what: str) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Config():
            return _written(value)
        case Metric():
            return value.name
        case Candidates():
            return {"candidates": _plain(value.values, what)}
        case SearchRange():
            return {"low": value.low, "high": value.high, "log": value.log}
        case Mapping() | pd.Series() | NamedList():
            return {name: _plain(item, what) for name, item in value.items()}
        case tuple():
            return [_plain(item, what) for item in value]
        case np.ndarray():
            return value.tolist()
    raise ConfigTypeError(
        f"The {what} is a {type(value).__name__}, which JSON cannot hold. Write the config "
        "without it, and set it after read_config() with attrs.evolve()."
    )


def _shifted(option: str, value: Any, by: int) -> Any:
    """Files count rows and columns from 1."""
    if option not in POSITIONS:
        return value
    if isinstance(value, dict):
        return {name: _shifted(option, item, by) for name, item in value.items()}
    if isinstance(value, list):
        return [_shifted(option, item, by) for item in value]
    if type(value) not in (int, float):
        return value
    if min(value, value + by) < 0:
        raise ConfigError(f"{option} holds {value}, but positions in a file start at 1.")
    return value + by


def read_config(path: str | PathLike[str]) -> Any:
    """Read a config that `write_config` wrote, here or in R. `train()` runs a training config.

    As in R, a relative path inside the file starts from the working folder, not from the file's.
    A key that is left out takes R's default, so GLMNET's `ifw` and NNLS's `normalize` are True.
    An unknown key is an error, and so is one of R's that asks for what pyrtemis cannot do.

    - `path`: the JSON file, of up to 100 MB.
    """
    with reading(path, MAX_BYTES) as stream:
        try:
            return _from_document(json.load(stream, object_pairs_hook=_without_repeats))
        except (ConfigError, ConfigTypeError) as error:
            raise type(error)(f"In {path}: {error}") from None
        except FileError:
            raise
        except (ValueError, RecursionError) as error:
            raise FileError(f"it is not valid JSON ({error}).") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
        raise ConfigError(f"{quoted(repeated)} is given twice in one block. Keep one.")
    return dict(pairs)


def _from_document(document: object) -> Config:
    for kind, url in SCHEMAS.items():
        if isinstance(document, dict) and document.get("$schema") == url:
            return _read(block_of(kind), document, "")
    raise FileError(
        f"it is no config that pyrtemis can run. Its $schema must be one of "
        f"{quoted(SCHEMAS.values())}."
    )


def _read(block: Block, given: object, where: str, weighs_entries: bool = False) -> Config:
    """`where` is the block's path in the file, such as `tuner_config.config.`."""
    kind, entries = block.opened(given, where)
    specs = {name.removesuffix("_"): spec for name, spec in fields_dict(kind).items()}
    options = dict(R_DEFAULTS.get(name_of(kind), {}))
    if weighs_entries:
        options.pop("normalize", None)
    for key, (place, value) in entries.items():
        if key not in specs:
            _check_inert(kind, key, place, value, suggestion(key, specs))
        elif key == "hyperparameters" and isinstance(value, dict) and list(value) == ["variants"]:
            options[key] = _variants(value["variants"], f"{place}.variants")
        elif key == "base_learners":
            options[key] = _library(value, place)
        elif key in BLOCKS and value is not None:
            options[key] = _read(BLOCKS[key], value, f"{place}.", _weighs_entries(kind, key))
        else:
            options[specs[key].name] = _at(place, _option, key, value, specs[key].metadata)
    config: Config = _at(where.removesuffix("."), kind, **options)
    return config


def _variants(given: object, where: str) -> Any:
    if not isinstance(given, dict):
        raise ConfigTypeError(f"{where} must be a JSON object, not {given!r:.80}.")
    block = BLOCKS["hyperparameters"]
    setups = {name: _read(block, each, f"{where}.{name}.") for name, each in given.items()}
    return _at(where, HyperparametersSet, setups)


def _library(given: object, where: str) -> Any:
    """One learner or several. R's lists have no names."""
    block = BLOCKS["hyperparameters"]
    if isinstance(given, list):
        return [_read(block, each, f"{where}.{i}.") for i, each in enumerate(given, 1)]
    if isinstance(given, dict) and not isinstance(given.get(block.tag), str):
        return {name: _read(block, each, f"{where}.{name}.") for name, each in given.items()}
    return _read(block, given, f"{where}.")


def _option(key: str, value: object, declared: Mapping[str, Any]) -> Any:
    """Checked here as well as by the config, so that an error can give the key's path."""
    rule = declared["rule"]
    if declared["tunable"] and isinstance(value, dict) and value.keys() == {"low", "high", "log"}:
        return tune_range(**value)
    if not (declared["tunable"] and isinstance(value, dict) and list(value) == ["candidates"]):
        return rule(key, _shifted(key, value, -1))
    if not isinstance(candidates := value["candidates"], list) or len(candidates) < 2:
        raise ConfigError("candidates must be a list of at least two values.")
    return Candidates(tuple(rule(key, candidate) for candidate in candidates))


def _check_inert(kind: type[Config], key: str, place: str, value: object, hint: str) -> None:
    match is_inert(kind, key, value):
        case None:
            raise ConfigError(f"Unknown key {place}. {hint}")
        case False:
            raise ConfigError(f"{place} is {value!r:.80}, but {kind._unknown_option(key)}")


def _at(place: str, call: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    try:
        return call(*args, **kwargs)
    except (ConfigError, ConfigTypeError) as error:
        raise type(error)(f"{place}: {error}" if place else str(error)) from None
