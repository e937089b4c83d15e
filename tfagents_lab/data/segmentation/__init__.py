"""Images and scans with their masks."""
