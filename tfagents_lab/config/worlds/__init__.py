"""The settings of each world, and the registry of worlds."""
