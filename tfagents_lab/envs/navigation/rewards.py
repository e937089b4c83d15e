"""The rewards of Zhu et al. (2017)."""

GOAL, COLLISION, STEP = 10.0, -0.1, -0.01
