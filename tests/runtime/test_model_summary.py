import keras
import pytest

from tfagents_lab.runtime.logs import model_summary


def stack(depth):
    layers = [keras.layers.Dense(3, name=f"layer{number}") for number in range(depth)]
    return keras.Sequential([keras.Input((5,)), *layers], name="net")


def test_each_layer_has_its_kernel_and_its_parameters():
    lines = [" ".join(line.split()) for line in model_summary.lines(stack(2).weights)]
    assert lines == ["net/layer0 5 x 3 18", "net/layer1 3 x 3 12"]


@pytest.mark.parametrize("depth", [12, 13, 40])
def test_a_deep_network_takes_few_lines_which_still_add_up(depth):
    lines = model_summary.lines((model := stack(depth)).weights)
    assert len(lines) == 12 and f"layer{depth - 1} " in lines[-1]
    assert sum(int(line.split()[-1]) for line in lines) == model.count_params()
