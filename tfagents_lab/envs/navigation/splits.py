"""The names of the parts into which targets, and whole scenes, are divided."""

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
