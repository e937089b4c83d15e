"""What `record` makes besides Doom's scenes: demonstrations, and the scene of a real place."""
