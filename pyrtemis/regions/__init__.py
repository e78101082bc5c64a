"""Conformal prediction: intervals and sets that hold the outcome at a stated rate."""
