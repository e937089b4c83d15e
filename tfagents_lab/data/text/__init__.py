"""Labelled texts and their tokens."""
