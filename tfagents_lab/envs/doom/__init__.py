"""ViZDoom as a headless renderer of maps written at run time."""
