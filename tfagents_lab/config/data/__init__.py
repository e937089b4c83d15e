"""The settings that readers of data sets are handed. A trainer's settings include them."""
