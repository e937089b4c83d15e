"""One module per algorithm, and the problems that they are set."""
