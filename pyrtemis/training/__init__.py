"""Fitting steps and a learner in every split: tuning, execution and the finished models."""
