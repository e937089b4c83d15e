"""A checkpoint is scored, loaded and exported with greedy or sampled actions: the better way."""

import gymnasium
import keras
import numpy as np
import pytest

from tests.support import runs
from tfagents_lab import api


class Blind(gymnasium.Env):
    """Shows nothing. It pays for each change of action, or for each repeat."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, change):
        self._change = change

    def reset(self, *, seed=None, options=None):
        self._actions = []
        return np.zeros(1, np.float32), {}

    def step(self, action):
        paid = bool(self._actions) and (action != self._actions[-1]) == self._change
        self._actions.append(action)
        return np.zeros(1, np.float32), float(paid), len(self._actions) == 21, False, {}


@pytest.mark.parametrize(("change", "score", "actions"), [(True, 10, {0, 1}), (False, 20, {0})])
def test_the_better_way_to_act_goes_with_the_checkpoint(change, score, actions, tmp_path):
    flags = {"env": f"{__name__}:Blind", "env_kwargs": f"change={change}", "learning_rate": 0}
    api.train(api.A3CSettings(run_dir=tmp_path, steps=1, **flags))
    (validated,) = runs.rows(tmp_path, "Validation Score")
    assert float(validated["value"]) == pytest.approx(score, abs=2)
    assert api.evaluate(tmp_path)["summary"]["return"] == pytest.approx(score, abs=1)
    greedy = api.evaluate(tmp_path, evaluation_temperature=0)["summary"]["return"]
    assert greedy == (0 if change else 20)
    agent = api.load(tmp_path)
    assert {agent.act([0]) for _ in range(30)} == actions
    model = keras.saving.load_model(api.export(tmp_path, format="keras") / "model.keras")
    assert set(model({"observation": np.zeros((30, 1), "float32")})["action"].numpy()) == actions
