"""Programs for the peers' own venv. Each appends to a `metrics.csv` like that of a run."""
