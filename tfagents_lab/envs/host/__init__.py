"""Environments that step in Python. Only `batch_env` imports TensorFlow: subprocesses need none."""
