import keras
import pytest

from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.runtime.compiled import Compiled


@pytest.mark.parametrize(
    ("every", "rate", "expected"),
    [(3, 1, [8, 8, 11, 11, 11, 14]), (2, 0.5, [8, 9, 9, 10.5, 10.5, 12.25])],
)
def test_it_starts_as_a_copy_and_moves_only_at_its_interval(every, rate, expected):
    weight = keras.Variable(8.0, name="weight")
    target = TargetWeights([weight], every, rate)

    @Compiled
    def step():
        weight.assign_add(1.0)
        target.count_step()
        with target.in_use():
            return weight + 0

    assert [float(step()) for _ in expected] == expected and weight.numpy() == 14
