"""The leakage audit: findings from a table's marks, and from the evidence that `train()` kept."""

from collections.abc import Iterator

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.wording import NOTE, THRESHOLD, WARNING, Finding, joined
from pyrtemis.audit.copies import Copies
from pyrtemis.audit.drift import Drift
from pyrtemis.audit.estimates import GivenEstimates
from pyrtemis.audit.suspects import Identifier, Proxy
from pyrtemis.core.errors import quoted

_INSIDE_TRAIN = {
    "preprocess()": "preprocessor_config=setup_SupervisedPreprocessor(...)",
    "decomp()": "decomposition_config=setup_PCA(...) or the like",
}
_TREATMENTS = "treatment_config=setup_Treatments(...)"
_NOT_NEW = "The test rows helped to shape the features, so they were not new to the procedure."


def leaks(model: Assessment) -> Iterator[Finding]:
    held_out = [scored for name, scored in model.models[0].samples.items() if name != "training"]
    if steps := [step for scored in held_out for step in scored.truth.estimated_steps]:
        yield _preprocessed(steps)
    if (evidence := model.mod.evidence) is None:
        return
    if evidence.centered and not steps:
        yield _centered(evidence.centered)
    if evidence.given:
        yield _given(evidence.given)
    if evidence.copies:
        yield _duplicates(evidence.copies, model)
    if evidence.identifiers:
        yield _groups(evidence.identifiers, model)
    if evidence.proxies:
        yield _proxy(evidence.proxies)
    if evidence.drift:
        yield _time(evidence.drift)


def _preprocessed(steps: list[str]) -> Finding:
    by_verb: dict[str, list[str]] = {}
    for step in dict.fromkeys(steps):
        verb, _, what = step.partition(": ")
        by_verb.setdefault(verb, []).append(what)
    estimates = joined([f"{verb} ({', '.join(whats)})" for verb, whats in by_verb.items()])
    arguments = dict.fromkeys(_INSIDE_TRAIN.get(verb, _TREATMENTS) for verb in by_verb)
    return Finding(
        "LEAK_PREPROCESSED",
        WARNING,
        f"Rows that were later tested went into the estimates of {estimates}.",
        _NOT_NEW,
        f"Give train() the table as it was before, with {joined(list(arguments))}.",
    )


def _centered(names: tuple[str, ...]) -> Finding:
    return Finding(
        "LEAK_PREPROCESSED",
        WARNING,
        f"The values of {quoted(names, 3)} were centered on, or filled with, the exact mean of "
        "the training and test rows together.",
        _NOT_NEW,
        f"Give train() the table as it was before, with {' or '.join(_INSIDE_TRAIN.values())}.",
    )


def _given(given: GivenEstimates) -> Finding:
    subject = (
        f"The scale_centers or scale_coefficients of {quoted(given.tested or given.untraced, 3)}"
    )
    remedy = (
        "leave both options out of preprocessor_config, so that train() learns them in each split."
    )
    if given.tested:
        message = f"{subject} were estimated on rows that were later tested."
        return Finding("LEAK_PREPROCESSED", WARNING, message, _NOT_NEW, remedy.capitalize())
    return Finding(
        "GIVEN_ESTIMATES",
        NOTE,
        f"{subject} were estimated outside train(), on rows that the audit cannot identify.",
        "If any of those rows were tested, they were not new to the procedure.",
        f"Unless they come from other cases, {remedy}",
    )


def _duplicates(copies: Copies, model: Assessment) -> Finding:
    first, second = copies.example
    example = f", such as the rows at positions {first} and {second}" if model.is_resampled else ""
    rare = f" To find more of a rare class, use {THRESHOLD} instead of copying rows."
    return Finding(
        "LEAK_DUPLICATE_CASES",
        WARNING,
        f"{copies.n_exposed:,} of {copies.n_tested:,} tested cases have an identical row, outcome "
        f"included, on the training side of a split{example}. Chance does not explain so many.",
        "The model was tested on cases that it had been shown, with their answers.",
        "Remove the copies before splitting, with x.drop_duplicates()."
        + rare * model.lacks_threshold,
    )


def _groups(identifiers: tuple[Identifier, ...], model: Assessment) -> Finding:
    first, *others = identifiers
    also = f" The same holds for {quoted((other.name for other in others), 4)}." if others else ""
    remedy = f"Pass groups={first.name!r} to train()"
    if model.mod.config.time_column() and not model.is_resampled:
        remedy += f", with {model.mod.config.how_to_resample()} in place of dat_test"
    elif not model.is_resampled:
        remedy = f"Split by subject, with resample(x, setup_StratSub(id_strat={first.name!r})), "
        remedy += f"and pass groups={first.name!r} to train()"
    return Finding(
        "LEAK_GROUPS",
        WARNING,
        f"Column {first.name!r} looks like a subject's id: it has {first.n_values:,} values, which "
        f"repeat and account for {first.explained:.0%} of the outcome's variation. "
        f"{first.n_exposed:,} of {first.n_tested:,} tested cases share theirs with a training "
        f"row.{also}",
        "The model can score well by recognising subjects, which will not help with new ones.",
        f"{remedy}. If that column only describes the subjects, use the one that identifies them.",
    )


def _time(drift: Drift) -> Finding:
    return Finding(
        "LEAK_TIME",
        WARNING,
        f"Cases that are neighbours in {drift.name!r} share what the other features leave "
        f"unexplained (correlation {drift.correlation:.2f}), and the splits mix early and late "
        "cases.",
        "The model was tested on periods that it had learned from. Future cases will be harder.",
        f"Test on later cases, with outer_resampling_config=setup_RollingOrigin(order_by="
        f"{drift.name!r}). If the column is not the time at which cases arise, turn it into a "
        "number, such as an age.",
    )


def _proxy(proxies: tuple[Proxy, ...]) -> Finding:
    first, *others = proxies
    also = f" So, nearly, can {quoted((other.name for other in others), 4)}." if others else ""
    return Finding(
        "LEAK_OUTCOME_PROXY",
        WARNING,
        f"Column {first.name!r} alone can account for {first.explained:.0%} of the outcome's "
        f"variation.{also}",
        "So strong a feature is usually the outcome in another form, or was recorded after it.",
        "Unless it will be known when predictions are needed, train on "
        f"exc(x, {[proxy.name for proxy in proxies]!r}). If it identifies subjects, pass "
        f"groups={first.name!r} instead.",
    )
