"""Plots of finished models, on matplotlib."""
