"""Checks of data before modelling, and of models after it."""
