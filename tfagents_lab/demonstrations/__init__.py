"""Recorded episodes to imitate: the readers of their files, and the store that is learnt from."""
