"""The replay buffer, in NumPy arrays on the host."""
