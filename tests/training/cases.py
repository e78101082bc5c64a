"""Runs a recorded case of `train()`."""

import pyrtemis
from tests.recorded import python_arguments, table


def setup(name, arguments):
    r_defaults = {"ifw": True} if name == "GLMNET" else {}
    return getattr(pyrtemis, f"setup_{name}")(**r_defaults | python_arguments(arguments))


def trained(case):
    options = {"hyperparameters": setup(case["algorithm"], case["hyperparameters"])}
    if "dat_test" in case:
        options["dat_test"] = table(case["dat_test"])
    if "preprocessor" in case:
        options["preprocessor_config"] = setup("SupervisedPreprocessor", case["preprocessor"])
    if step := case.get("decomposition"):
        options["decomposition_config"] = setup(step["algorithm"], step["config"])
    if outer := case.get("resampler"):
        options["outer_resampling_config"] = setup(outer["type"], outer["config"])
    return pyrtemis.train(
        table(case["data"]),
        weights=case.get("weights"),
        execution_config=pyrtemis.setup_SerialExecution(seed=1),
        verbosity=0,
        **options,
    )
