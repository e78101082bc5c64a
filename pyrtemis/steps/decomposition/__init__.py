"""Decompositions: steps that replace numeric features by a few components."""
