"""Analyses that give a table or a number, and no model to predict with."""
