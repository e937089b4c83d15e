"""Threads, signals, checkpoints, summaries and devices. Knows no algorithm."""
