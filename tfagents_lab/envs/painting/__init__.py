"""Canvases that are painted stroke by stroke."""
