"""Calibrating a model that is already trained, as rtemis does."""
