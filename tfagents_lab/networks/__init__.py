"""Keras 3 models and layers."""
