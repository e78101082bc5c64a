"""Which items of TRIPOD+AI (Collins and others, 2024, BMJ 385:e078378) a report covers."""

from collections.abc import Collection, Iterator

import pandas as pd

from pyrtemis.reporting.page import Block, Listing

COVERED, IN_PART, TO_WRITE = "covered", "in part", "to write"
# Each item's topic, the table or section that speaks to it, and what is then left to the author.
_ITEMS = {
    "1": ("Title", "", ""),
    "2": ("Abstract", "", ""),
    "3a-c": ("Background, intended use and users, and health inequalities", "", ""),
    "4": ("Objectives", "", ""),
    "5a-b": ("Sources and dates of the data", "", ""),
    "6a-c": ("Setting, eligibility and treatments", "", ""),
    "7": ("Preparation of the data", "Methods", "all that was done before training"),
    "8a": ("The outcome and its horizon", "Methods", "how and when it was assessed"),
    "8b-c": ("Who assessed the outcome, and blinding", "", ""),
    "9a": ("Choice of predictors", "Methods", "why these were candidates"),
    "9b-c": ("How predictors were measured, and by whom", "", ""),
    "10": ("Why the sample is large enough", "", ""),
    "11": ("Missing data", "The training cases", "why values are missing, and any cases dropped"),
    "12a": ("How the data were split", "Methods", ""),
    "12b": ("How predictors were handled", "Methods", "any recoding before training"),
    "12c": ("The model, its tuning and internal validation", "Methods", "why this learner"),
    "12d": ("Handling of differences among clusters", "", ""),
    "12e": ("Measures of performance", "Performance", "why these measures"),
    "12f": ("Updating after evaluation", "", ""),
    "12g": ("How predictions were made for evaluation", "External validation", ""),
    "13": ("Class imbalance", "", ""),
    "14": ("Fairness", "", ""),
    "15": ("The model's output and thresholds", "Methods", "the reason for any threshold"),
    "16": ("How the evaluation's setting differs", "", ""),
    "17": ("Ethical approval", "", ""),
    "18a-f": ("Funding, interests, protocol, registration, and sharing of data and code", "", ""),
    "19": ("Involvement of patients and the public", "", ""),
    "20a": ("Flow of participants", "Cases in each sample", "those who were left out"),
    "20b": (
        "Characteristics of the participants",
        "The training cases",
        "dates, and non-predictors",
    ),
    "20c": ("Evaluation beside development data", "The cases of each table", ""),
    "21": ("Participants and events in each analysis", "Cases in each sample", ""),
    "22": ("The full model", "The equation", "where to get the saved model"),
    "23a": ("Performance with intervals", "Performance", "its key subgroups, if not shown"),
    "23b": ("Performance across clusters", "Subgroups", "whether these are the clusters"),
    "24": ("Results of any updating", "", ""),
    "25": ("Interpretation", "", ""),
    "26": ("Limitations", "Review", "those of the data and the design"),
    "27a-c": ("Use in practice, and next steps", "", ""),
}


def checklist_section(present: Collection[str]) -> Iterator[Block]:
    """`present` are the titles of the report's sections and tables that have results."""
    rows = []
    for item, (topic, where, left) in _ITEMS.items():
        status = TO_WRITE if where not in present else IN_PART if left else COVERED
        rows.append((item, topic, status, *(("", "") if status == TO_WRITE else (where, left))))
    yield "TRIPOD+AI lists what a paper on a prediction model should say. Some may not apply here."
    columns = ["Item", "Topic", "Status", "Where", "Still to write"]
    note = "After Collins and others (2024), BMJ 385:e078378, which has each item in full."
    yield Listing("TRIPOD+AI", pd.DataFrame(rows, columns=columns), note=note)
