"""Scores of predictions, as pure NumPy functions."""
