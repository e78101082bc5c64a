"""Whether what a model assumes holds: a Poisson variance, or proportional hazards."""

from collections.abc import Iterator
from itertools import starmap
from statistics import median

import pandas as pd

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.wording import NOTE, WARNING, Finding, figure
from pyrtemis.core.errors import listed
from pyrtemis.core.kish import effective_weight
from pyrtemis.learners.cox import CoxModel
from pyrtemis.learners.glm import GLM
from pyrtemis.linear.glm import GLMFit
from pyrtemis.training.results import Supervised

_NOTABLE_RATIO = 1.25
"""From this dispersion up, standard errors are over a tenth too small."""
_BEYOND_CHANCE = 3.0
_FALSE_ALARMS = 0.01


def overdispersion(model: Assessment) -> Iterator[Finding]:
    glms = ((each, each.model.fit) for each in model.models if isinstance(each.model, GLM))
    if not (fits := [(m, fit) for m, fit in glms if fit.family == "poisson" and fit.df_residual]):
        return
    ratio, excess = map(median, zip(*starmap(_dispersion, fits), strict=True))
    if ratio < _NOTABLE_RATIO or excess < _BEYOND_CHANCE:
        return
    message = f"The counts' variance is {figure(ratio)} times what the Poisson family assumes."
    if fits[0][1].sandwich is not None:
        allowed = "The errors of summary() are robust, and allow for that; the AIC does not."
        yield Finding("OVERDISPERSION", NOTE, message, allowed, "")
        return
    yield Finding(
        "OVERDISPERSION",
        WARNING,
        message,
        f"The standard errors of summary() should be about {figure(ratio**0.5)} times as large, "
        "so its intervals and p-values are too sure. The predictions stand.",
        "Use setup_GLM(family='quasipoisson'), which gives the same fit with wider errors.",
    )


def _dispersion(mod: Supervised, fit: GLMFit) -> tuple[float, float]:
    """Pearson's statistic over what Poisson counts would give, and its excess in their SDs."""
    expected, sd, training = float(fit.df_residual), fit.pearson_sd, mod.samples["training"]
    if (w := training.truth.weights) is not None:
        w = w if training.rows is None else w[training.rows]
        rank = fit.df_null + 1 - fit.df_residual
        expected = w.sum() - rank * min(w[w > 0].mean(), 1)
        if fit.sandwich is None:  # The weights count independent cases.
            sd /= effective_weight(w) ** 0.5
    return fit.pearson / expected, (fit.pearson - expected) / sd


def changing_effects(model: Assessment) -> Iterator[Finding]:
    """The features' tests share their level. Across resamples, each has its median p-value."""
    fits = [each.model for each in model.models if isinstance(each.model, CoxModel)]
    if not fits:
        return
    tests = pd.concat([fit.proportional_hazards["p"].iloc[:-1] for fit in fits], axis=1)
    p_values = tests.median(axis=1).sort_values()
    if len(found := p_values[p_values * len(p_values) < _FALSE_ALARMS]):
        yield Finding(
            "NON_PROPORTIONAL_HAZARDS",
            WARNING,
            "The hazard ratio changes over time for "
            f"{listed(f'{name!r} (p = {figure(p)})' for name, p in found.items())}.",
            "Such a coefficient is an average over the follow-up, and risks at early or late times "
            "may be off.",
            "For a factor, use setup_Cox(strata=...); otherwise compare with setup_Ranger(). "
            "Every test is in the fitted model's proportional_hazards.",
        )
