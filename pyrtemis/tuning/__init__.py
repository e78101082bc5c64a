"""Choosing options within the training rows."""
