"""The decompositions that there are, what each can do, and the metrics that suit it."""

from typing import Any

import pandas as pd

from pyrtemis.core.listing import listing
from pyrtemis.core.notices import write_line
from pyrtemis.core.options import choice, flag, integer
from pyrtemis.core.records import NamedList
from pyrtemis.steps.decomposition.base import DecompositionConfig
from pyrtemis.steps.decomposition.ica import ICAConfig
from pyrtemis.steps.decomposition.isomap import IsomapConfig
from pyrtemis.steps.decomposition.nmf import NMFConfig
from pyrtemis.steps.decomposition.pca import PCAConfig
from pyrtemis.steps.decomposition.tsne import tSNEConfig
from pyrtemis.steps.decomposition.umap import UMAPConfig

ALGORITHMS: dict[str, type[DecompositionConfig]] = {
    "ICA": ICAConfig,
    "Isomap": IsomapConfig,
    "NMF": NMFConfig,
    "PCA": PCAConfig,
    "tSNE": tSNEConfig,
    "UMAP": UMAPConfig,
}

_RECONSTRUCTION = "reconstruction", ("invertible",), False
_COMPONENTS = "components", (), False
_GENERALIZATION = "generalization", ("can_apply", "invertible"), True
_METRICS = [
    ("explained_variance_ratio", *_RECONSTRUCTION, True, "(-Inf, 1]"),
    ("relative_reconstruction_error", *_RECONSTRUCTION, False, "[0, Inf)"),
    ("reconstruction_rmse", *_RECONSTRUCTION, False, "[0, Inf)"),
    ("max_abs_component_correlation", *_COMPONENTS, False, "[0, 1]"),
    ("effective_dimensionality", *_COMPONENTS, None, "[1, k]"),
    ("oos_explained_variance_ratio", *_GENERALIZATION, True, "(-Inf, 1]"),
    ("oos_relative_reconstruction_error", *_GENERALIZATION, False, "[0, Inf)"),
    ("reconstruction_gap", *_GENERALIZATION, False, "(-Inf, Inf)"),
]


def algorithm_named(algorithm: object) -> str:
    """An algorithm's name as it is spelled here, from one in any case."""
    spelled = {name.lower(): name for name in ALGORITHMS}.get(str(algorithm).lower(), algorithm)
    return str(choice(*ALGORITHMS)("algorithm", spelled))


def decomposition_traits(algorithm: str | None = None) -> pd.DataFrame:
    """A row for each decomposition, or for one, with its `name` and `description`, and:

    - `linear`: the features are modelled as weighted sums of the components.
    - `can_apply`: it places new rows, so `apply_decomp()` and `train()` take it.
    - `invertible`: `reconstruct()` takes it.
    - `orthogonal`, `ordered`: the axes are at right angles; the first ones stay as `k` grows.
    - `deterministic`: it has no random start.
    - `preserves`: `variance`, `reconstruction`, or the `global` or `local` distances.
    - `nonneg`: it needs features of at least 0.
    - `package`: the library that it rests on.
    """
    names = ALGORITHMS if algorithm is None else [algorithm_named(algorithm)]
    return pd.DataFrame([{"name": name, **ALGORITHMS[name].traits._asdict()} for name in names])


def applicable_metrics(algorithm: str | None = None) -> pd.DataFrame:
    """Which of the metrics of `decomp_metrics()` (rows) each decomposition (columns) has.

    For one `algorithm`, its metrics: each one's `group`, the traits that it `requires`, whether
    it `needs_new_data`, whether `higher_is_better`, and its `range`.
    """
    columns = ["name", "group", "requires", "needs_new_data", "higher_is_better", "range"]
    table = pd.DataFrame(_METRICS, columns=columns).astype({"higher_is_better": "boolean"})
    applies = {
        name: [all(getattr(kind.traits, trait) for trait in needs) for needs in table["requires"]]
        for name, kind in ALGORITHMS.items()
    }
    if algorithm is None:
        return pd.DataFrame({"name": table["name"], **applies})
    return table.loc[applies[algorithm_named(algorithm)]]


def available_decomposition(verbosity: int = 1, traits: bool = False) -> Any:
    """Print and return the decompositions, each with its description.

    - `verbosity`: 0 only returns them.
    - `traits`: give the table of `decomposition_traits()` instead.
    """
    texts = {name: kind.traits.description for name, kind in ALGORITHMS.items()}
    table = decomposition_traits() if flag("traits", traits) else None
    if integer()("verbosity", verbosity) > 0:
        write_line(listing(texts, pad=2, classes=False) if table is None else table.to_string())
    return NamedList.of(texts.items()) if table is None else table
