"""The data that a user brings to `--trainer=supervised`: arrays, indexable sources, pipelines."""
