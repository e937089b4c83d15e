"""Policies, exploration, rollouts, and playing episodes for a score. Nothing here knows a world."""
