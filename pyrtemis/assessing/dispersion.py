"""Whether counts vary more than a Poisson model's standard errors assume."""

from collections.abc import Iterator
from statistics import median

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.wording import NOTE, WARNING, Finding, figure
from pyrtemis.learners.glm import GLM

_NOTABLE_RATIO = 1.25
"""From this dispersion up, standard errors are over a tenth too small."""
_BEYOND_CHANCE = 3.0


def overdispersion(model: Assessment) -> Iterator[Finding]:
    fits = [each.model.fit for each in model.models if isinstance(each.model, GLM)]
    if not (fits := [fit for fit in fits if fit.family == "poisson" and fit.df_residual]):
        return
    ratio = median(fit.pearson / fit.df_residual for fit in fits)
    excess = median((fit.pearson - fit.df_residual) / fit.pearson_sd for fit in fits)
    if ratio < _NOTABLE_RATIO or excess < _BEYOND_CHANCE:
        return
    message = f"The counts' variance is {figure(ratio)} times what the Poisson family assumes."
    if fits[0].sandwich is not None:
        allowed = "The errors of summary() are by group, and allow for that; the AIC does not."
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
