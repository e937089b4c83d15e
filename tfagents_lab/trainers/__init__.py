"""One module for each --trainer. What families of them share is in `base`."""
