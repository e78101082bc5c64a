"""Splitting rows into training and test sets, as rtemis does from the same seed."""
