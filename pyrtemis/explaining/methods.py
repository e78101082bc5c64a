"""The method that `explain()` takes for each learner."""

from collections.abc import Iterable

import pandas as pd

_METHODS = {
    ("GLM", "GLMNET"): ("LinearSHAP", "A coefficient times a column's distance from its mean."),
    ("Cox",): ("LinearSHAP", "As for a GLM, on the scale of the log hazard."),
    ("LinearSVM",): ("LinearSHAP", "As for a GLM. More than two classes take the kernel."),
    ("NNLS",): ("LinearSHAP", "As for a GLM. Classes take the kernel, as the sum is cut off."),
    ("GAM",): ("GAMTerms", "Each feature's term, less its mean."),
    ("Isotonic",): ("Isotonic", "The one feature gets the whole difference."),
    ("CART", "Ranger"): ("TreeSHAP", "One walk over each tree, weighed by its training rows."),
    ("BoostedTrees",): ("TreeSHAP", "As for a forest, on the scale of the scores."),
    ("LightCART", "LightGBM", "LightRF"): ("TreeSHAP", "LightGBM's own contributions."),
}
_KERNEL = "KernelSHAP", "Every subset of up to 10 features; a sample of the subsets of more."


def methods_of(algorithms: Iterable[str]) -> pd.DataFrame:
    own = {name: method for names, method in _METHODS.items() for name in names}
    methods = {name: own.get(name, _KERNEL) for name in algorithms}
    rows = [(name, method, name in own, why) for name, (method, why) in methods.items()]
    table = pd.DataFrame(rows, columns=["name", "estimator", "exact", "rationale"])
    is_tree = table["estimator"] == "TreeSHAP"
    return table.assign(perturbation=is_tree.map({True: "conditional", False: "interventional"}))
