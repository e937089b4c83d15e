"""Nested tensors, calls between graphs and Python, other processes, and optional imports."""
