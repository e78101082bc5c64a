"""What some learners can say of their own fit."""

from collections.abc import Iterator

import pandas as pd

from pyrtemis.assessing.wording import figure, rounded
from pyrtemis.reporting.digits import p_values
from pyrtemis.reporting.page import Block, Listing
from pyrtemis.reporting.study import Study


def fit_section(study: Study) -> Iterator[Block]:
    if study.first is not study.mod:
        return
    model = study.first.model
    if (tests := getattr(model, "proportional_hazards", None)) is not None and len(tests):
        shown = {
            "Predictor": tests.index,
            "Chi-squared": tests["chisq"].map("{:.2f}".format).array,
            "df": tests["df"].array,
            "p": p_values(tests["p"]),
        }
        note = "A small p says that the hazard ratio changes over time (Grambsch and Therneau)."
        yield Listing("Tests of proportional hazards", tests, pd.DataFrame(shown), note)
    if (entries := getattr(model, "cv_risk", None)) is not None:
        shown = {
            "Learner": entries["learner"].array,
            "Squared error out of fold": entries["cv_risk"].map(rounded).array,
            "Weight": entries["weight"].map(figure).array,
        }
        yield Listing("The stack", entries, pd.DataFrame(shown))
