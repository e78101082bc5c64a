"""Configs as rtemis's JSON."""
