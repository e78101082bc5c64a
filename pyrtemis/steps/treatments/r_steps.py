"""vtreat's fit and transform objects, which hold the options of a design and of `prepare`."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from attrs import evolve, field, frozen

from pyrtemis.core.errors import ConfigError
from pyrtemis.core.notices import one_warning_per_cause
from pyrtemis.core.options import instance, many, optional, text
from pyrtemis.core.records import NamedList, Record
from pyrtemis.core.storage import stored
from pyrtemis.steps.treatments import r_face
from pyrtemis.steps.treatments.r_arguments import check_known, checked
from pyrtemis.steps.treatments.r_results import TreatmentPlan, score_text

_DESIGN = {
    "minFraction": 0.02,
    "rareCount": 0,
    "collarProb": 0.0,
    "codeRestriction": None,
    "customCoders": None,
    "missingness_imputation": None,
    "verbose": False,
    "use_parallel": True,
}
_TESTS = {"smFactor": 0.0, "rareSig": None, "splitFunction": None, "ncross": 3, "forceSplit": False}
_FRAMES = {"scale": False, "doCollar": False}
_CHOICES = {"pruneSig": None, "varRestriction": None, "trackedValues": None}
_CHECK = {"check_for_duplicate_frames": True}
_PREPARE = _FRAMES | _CHOICES | _CHECK
_ONE_RESPONSE = _DESIGN | _TESTS | {"catScaling": True} | _PREPARE
_PER_CLASS = {"rareSig": 1, "catScaling": False, "y_dependent_treatments": ("catB",)}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "C": _ONE_RESPONSE,
    "N": _ONE_RESPONSE,
    "M": _DESIGN | _TESTS | _FRAMES | _CHECK | _PER_CLASS | {"imputation_map": None},
    "Z": _DESIGN | _FRAMES | _CHOICES,
}
_TYPES = {"C": "BinomialOutcome", "N": "NumericOutcome", "M": "MultinomialOutcome"}


def _parameters(kind: str, given: Any, argument: str = "user_params") -> dict[str, Any]:
    given = optional(instance(Mapping, "a dict of options"))(argument, given) or {}
    check_known(argument, given, _DEFAULTS[kind])
    return _DEFAULTS[kind] | checked(given)


def classification_parameters(user_params: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options of `designTreatmentsC` and `prepare`, with the defaults for any not given."""
    return _parameters("C", user_params)


def regression_parameters(user_params: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options of `designTreatmentsN` and `prepare`, with the defaults for any not given."""
    return _parameters("N", user_params)


def multinomial_parameters(user_params: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options of `mkCrossFrameMExperiment`, with the defaults for any not given."""
    return _parameters("M", user_params)


def unsupervised_parameters(user_params: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options of `designTreatmentsZ` and `prepare`, with the defaults for any not given."""
    return _parameters("Z", user_params)


@stored("TreatmentPipeStep")
@frozen(eq=False)
class PipeStep(Record):
    """What `BinomialOutcomeTreatment` and its like return. As in R, fitting changes it in place."""

    kind: str
    """C, N, M or Z."""
    arguments: dict[str, Any]
    """Of the design and of `prepare`, under their names."""
    state: dict[str, TreatmentPlan] = field(factory=dict)

    @classmethod
    def of(cls, kind: str, given: Mapping[str, Any]) -> "PipeStep":
        arguments = _parameters(kind, given["params"], "params")
        copied = optional(many(text))("cols_to_copy", given["cols_to_copy"]) or ()
        names = [name for name in many(text)("var_list", given["var_list"]) if name not in copied]
        fills = checked({"imputation_map": given["imputation_map"]})["imputation_map"]
        fills = fills or arguments.get("imputation_map")
        arguments |= checked({"varlist": names, "extracols": copied, "imputation_map": fills})
        if kind != "Z":
            arguments["outcomename"] = text("outcome_name", given["outcome_name"])
        if kind == "C":
            arguments["outcometarget"] = given["outcome_target"]
        return cls(kind, arguments)

    @property
    def treatment_type(self) -> str:
        return f"{_TYPES.get(self.kind, 'Unsupervised')}Treatment"

    def fit(self, dframe: Any, *, weights: Any = None, parallelCluster: Any = None) -> "PipeStep":
        """Design the treatments, for other rows, and return this object."""
        if self.kind == "M":
            self.fit_transform(dframe, weights=weights)
        else:
            self.state["plan"] = self._call(dframe, weights, ()).design()
        return self

    @one_warning_per_cause()
    def fit_transform(
        self, dframe: Any, *, weights: Any = None, parallelCluster: Any = None
    ) -> pd.DataFrame:
        """Design the treatments, and return the cross frame, with the columns of `transform`."""
        if self.kind == "Z":
            return self.fit(dframe, weights=weights).transform(dframe)
        call = self._call(dframe, weights, _FRAMES)
        experiment = call.experiment(self._preparing)
        self.state["plan"] = experiment.treatments
        return experiment.crossFrame

    @one_warning_per_cause()
    def transform(self, dframe: Any, *, parallelCluster: Any = None) -> pd.DataFrame:
        """Treat new rows: the variables, then the outcome if `dframe` has it, and the copies."""
        plan = {"treatmentplan": self.plan, "dframe": dframe}
        return r_face.prepare(self._preparing | plan, "transform()", "fit_transform()")

    def get_transform(self) -> TreatmentPlan | None:
        """The plan, or None before fitting."""
        return self.state.get("plan")

    def get_score_frame(self) -> pd.DataFrame | None:
        """The plan's `scoreFrame`, or None before fitting."""
        return self.plan.scoreFrame if self.state else None

    score_frame = get_score_frame

    def get_feature_names(self, input_features: Iterable[str] | None = None) -> list[str]:
        """The variables that `transform` writes; with `input_features`, those of some columns."""
        sources = r_face.as_prepared(self.plan.learned, self._preparing).sources
        wanted = optional(many(text))("input_features", input_features)
        columns = {*(sources.values() if wanted is None else wanted)}
        listed = dict.fromkeys(self.plan.scoreFrame["varName"])
        return [name for name in listed if sources.get(name) in columns]

    def fresh_copy(self) -> "PipeStep":
        """One with the same options, not yet fitted."""
        return evolve(self, state={})

    @property
    def plan(self) -> TreatmentPlan:
        """As `get_transform()`, but an error before fitting."""
        if not self.state:
            raise ConfigError(
                f"This {self.treatment_type} is not fitted. Call its fit() or fit_transform() "
                "first. The functions fit() and fit_prepare() leave it so, and return a new one."
            )
        return self.state["plan"]

    @property
    def _preparing(self) -> dict[str, Any]:
        """The arguments of `prepare`. The design has already restricted the codes."""
        return _PREPARE | self.arguments | {"codeRestriction": None}

    def _call(self, dframe: Any, weights: Any, also: Iterable[str]) -> r_face.Call:
        self.state.clear()
        unused = {*_PREPARE, "extracols", *["catScaling"] * (self.kind == "N")}.difference(also)
        arguments = {name: value for name, value in self.arguments.items() if name not in unused}
        return r_face.Call.of(self.kind, arguments | {"dframe": dframe, "weights": weights})

    def __str__(self) -> str:
        title = f'[1] "{self.treatment_type}"'
        if (scores := self.get_score_frame()) is None:
            return title
        return f"{title}\n{score_text(scores.sort_values(['origName', 'varName']))}"


_STEP = instance(PipeStep, "the result of BinomialOutcomeTreatment() or one of its like")


def _step(vps: object) -> PipeStep:
    step: PipeStep = _STEP("vps", vps)
    return step


def fit(
    vps: PipeStep, dframe: Any, *, weights: Any = None, parallelCluster: Any = None
) -> PipeStep:
    """A copy of `vps`, fitted on `dframe`."""
    return _step(vps).fresh_copy().fit(dframe, weights=weights)


def fit_prepare(
    vps: PipeStep, dframe: Any, *, weights: Any = None, parallelCluster: Any = None
) -> NamedList[Any]:
    """`treatments`, a copy of `vps` fitted on `dframe`, and the `cross_frame` of those rows."""
    step = _step(vps).fresh_copy()
    frame = step.fit_transform(dframe, weights=weights)
    return NamedList(("treatments", "cross_frame"), (step, frame))


fit_transform = fit_prepare


def apply_transform(vps: PipeStep, dframe: Any, *, parallelCluster: Any = None) -> pd.DataFrame:
    """New rows, treated by a fitted `vps`."""
    return _step(vps).transform(dframe)


def get_transform(vps: PipeStep) -> TreatmentPlan | None:
    """The plan of `vps`, or None before fitting."""
    return _step(vps).get_transform()


def get_score_frame(vps: PipeStep) -> pd.DataFrame | None:
    """The `scoreFrame` of `vps`, or None before fitting."""
    return _step(vps).get_score_frame()


def get_feature_names(vps: PipeStep) -> list[str]:
    """The variables that a fitted `vps` writes."""
    return _step(vps).get_feature_names()
