"""Several runs at once: sweeps that make them, and reports that compare them."""
