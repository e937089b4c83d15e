import types

import keras

from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.optim.updater import Updater
from tfagents_lab.runtime.tracking import Tracked


def test_parts_are_found_in_lists_dictionaries_and_helpers_but_not_in_functions():
    layer, other = (keras.Sequential([keras.Input([2]), keras.layers.Dense(1)]) for _ in range(2))
    updater = Updater(layer.trainable_weights, OptimizerSettings())
    count = keras.Variable(0, name="count")
    helper = types.SimpleNamespace(by_name={"one": (layer,)}, count=count, judge=other.predict)
    trainer = types.SimpleNamespace(updaters=[updater], helper=helper)
    helper.owner = trainer
    tracked = Tracked.of(trainer)
    assert tracked.all(Updater) == [updater] and tracked.all(keras.Layer) == [layer]
    assert [each.path for each in tracked.weights] == [*(w.path for w in layer.weights), "count"]
    assert len(tracked.learning_state) == len(updater.variables)
