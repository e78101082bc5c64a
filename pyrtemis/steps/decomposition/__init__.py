"""PCA and ICA: steps that replace numeric features by a few components."""
