"""Optimizers, and the one place where gradients are applied."""
