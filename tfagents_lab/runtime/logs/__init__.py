"""What a run reports: TensorBoard events, metrics.csv, plots and the progress bar."""
