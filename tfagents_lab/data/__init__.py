"""Data sets, and the readers of their files. They know no trainer."""
