"""The replay memory, in NumPy arrays on the host."""
