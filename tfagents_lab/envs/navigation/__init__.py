"""Target-driven navigation: walk to the place from which a given picture was taken."""
