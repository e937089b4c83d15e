import json
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support import runs
from tests.support.rooms import write_room
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError

SMALL = ["--env=object_navigation", "--width=16", "--lstm_units=16", "--hidden=", "--workers=2"]
SMALL += ["--envs_per_worker=16", "--rollout_steps=4", "--episode_steps=10", "--deterministic"]
SMALL += ["--optimizer=adam", "--learning_rate=1e-2", "--clip_norm=1", "--evaluation_steps=12"]
TRANSFORMER = [*SMALL, "--network=transformer", "--detection_tokens=2", "--transformer_heads=1"]


@pytest.fixture(scope="module")
def pretrained(rooms, tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("pretrained")
    flags = ["--trainer=dagger", f"--scenes={rooms}", "--steps=2e4", "--validate_every=1e4"]
    flags += ["--learning_rate=5e-3", "--learning_rate_schedule=linear"]
    runs.train(run_dir, *TRANSFORMER, *flags, "--test_after_train", "--test_episodes=40")
    return run_dir


def test_the_expert_teaches_a_policy_that_evaluate_the_api_and_a3c_take_up(
    pretrained, rooms, tmp_path
):
    report = json.loads((pretrained / "evaluation.json").read_text())
    summary = report["summary"]
    assert list(report["tasks"]) == ["kitchen", "living_room"] and report["validation_scores"]
    assert summary["success"] > 0.6 > 0.2 > summary["random_success"]
    assert summary["long_length"] > summary["length"] and 0 < summary["long_spl"] <= 1
    tasks = {row["task"] for row in runs.rows(pretrained, "Episode Success")}
    assert tasks == {"kitchen", "living_room", "kitchen-val", "living_room-val"}

    again = runs.evaluate(
        pretrained,
        f"--checkpoint={report['step']}",
        "--video",
        "--feature_gigabytes=0",
        f"--scenes={rooms}/FloorPlan22,{rooms}/FloorPlan222",
    )
    assert again["summary"] == summary
    assert Image.open(pretrained / "videos" / "kitchen.gif").n_frames > 4

    agent, rewards = api.load(pretrained, checkpoint="best"), []
    env = agent.make_env()
    for seed in range(20):
        observation, over = env.reset(seed=seed)[0], False
        agent.reset()
        while not over:
            observation, reward, *endings, _ = env.step(agent.act(observation))
            over = any(endings)
        rewards.append(reward)
    assert rewards.count(5) >= 11

    flags = ["--trainer=a3c", f"--scenes={rooms}", "--steps=500", f"--init_from={pretrained}"]
    runs.train(
        tmp_path, *TRANSFORMER, *flags, "--train_only=network/critic", "--validate_every=1e9"
    )
    before, after = (
        runs.rows(pretrained, "Validation Score"),
        runs.rows(tmp_path, "Validation Score"),
    )
    assert float(after[-1]["value"]) == max(float(row["value"]) for row in before)  # The best.


def test_disk_and_an_interruption_change_nothing_and_a_wrong_done_is_no_success(tmp_path):
    for number in (1, 2):  # SAVN's, which have no detections.
        write_room(tmp_path / "scenes" / f"FloorPlan{number}_physics", detector=None)
    flags = [*SMALL, "--trainer=a3c", "--network=lstm", f"--scenes={tmp_path / 'scenes'}"]
    flags += ["--validate_every=0", "--summary_every=1000", "--learning_rate_schedule=constant"]
    runs.train(tmp_path / "whole", *flags, "--steps=1000")
    runs.train(tmp_path / "parts", *flags, "--steps=500", "--feature_gigabytes=0")
    runs.train(tmp_path / "parts", "--steps=1000")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "parts"))
    success, returns, length = (
        float(runs.rows(tmp_path / "whole", f"Episode {name}")[0]["value"])
        for name in ("Success", "Return", "Length")
    )
    assert 0 < success < 0.5 and np.isclose(returns, 5.01 * success - 0.01 * length)

    for more, message in {
        "--validate_every=10": "no val scene",
        "--test_after_train": "no test scene",
        "--network=graph": "needs detections",
        "--detector=detr": "has no detr_features_22cls.hdf5",
    }.items():
        with pytest.raises(InputError, match=message):
            runs.train(tmp_path / "refused", *flags, more)
        assert not (tmp_path / "refused").exists()
    shutil.rmtree(tmp_path / "scenes" / "FloorPlan2_physics")
    with pytest.raises(InputError, match="workers in: 2 training scene"):
        runs.train(tmp_path / "whole", "--steps=2000")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--trainer=a3c --env=object_navigation --network=siamese", "one of lstm, graph"),
        ("--flagfile=navigation_a3c --network=graph", "one of siamese, metric"),
        ("--flagfile=navigation_a3c --room_types=kitchen", "--room_types does not apply"),
        ("--flagfile=object_navigation_lstm --whiten=8", "--whiten does not apply"),
        ("--flagfile=object_navigation_lstm --transformer_layers=2", "to --network=lstm"),
        ("--flagfile=object_navigation_transformer --transformer_heads=5", "must divide"),
        ("--trainer=dqn --env=object_navigation --network=lstm", "needs memory"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        commands.for_train(flags.split())
