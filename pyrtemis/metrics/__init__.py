"""Scores of predictions, for one sample and across resamples."""
