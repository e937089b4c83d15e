"""One module for each kind of problem. A world knows no algorithm."""
