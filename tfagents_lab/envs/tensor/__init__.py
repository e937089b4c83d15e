"""Environments that users write as pure TensorFlow functions, and what steps and checks them."""
