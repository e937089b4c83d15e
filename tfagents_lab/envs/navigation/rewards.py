"""The rewards of Zhu et al. (2017)."""

GOAL = 10.0
COLLISION = -0.1
STEP = -0.01
