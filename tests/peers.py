"""scikit-learn's way to ask for what pyrtemis computes."""

from sklearn.linear_model import LogisticRegression

# Version 1.10 replaced C by its inverse, alpha.
UNPENALIZED = {"alpha": 0} if "alpha" in LogisticRegression().get_params() else {"C": 1e12}
