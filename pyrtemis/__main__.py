"""`python -m pyrtemis`: a cross-validated model of a public-domain table, with no download."""

from statsmodels.datasets import anes96

from pyrtemis import setup_GLM, setup_KFold, setup_SupervisedPreprocessor, train

survey = anes96.load_pandas().data
voters = survey[["age", "educ", "income", "TVnews", "selfLR"]].assign(
    vote=survey["vote"].map({0: "Clinton", 1: "Dole"})
)
print("Whom did 944 respondents to the 1996 American National Election Study expect to vote for?\n")
train(
    voters,
    preprocessor_config=setup_SupervisedPreprocessor(scale=True),
    hyperparameters=setup_GLM(),
    outer_resampling_config=setup_KFold(n_resamples=10, seed=2026),
)
