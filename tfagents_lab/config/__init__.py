"""From flag files to frozen settings. Nothing here imports TensorFlow."""
