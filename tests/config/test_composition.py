"""Settings are composed of a trainer's and a world's, and no flag is taken that does nothing."""

import copy
import dataclasses
import pickle

import pytest

from tfagents_lab.config import commands
from tfagents_lab.config.optimizer import OptimizerSettings
from tfagents_lab.config.trainers.on_policy import PPOSettings
from tfagents_lab.errors import InputError

GYM = "--env=CartPole-v1"


def help_of(*arguments):
    with pytest.raises(commands.HelpRequest) as request:
        commands.for_train([*arguments, "--help"])
    return str(request.value)


def test_help_has_the_chosen_worlds_flags_and_defaults_alone_with_the_most_used_first():
    gym, rooms = help_of("--trainer=ppo", GYM), help_of("--trainer=a3c", "--env=object_navigation")
    assert "--frame_stack" in gym and "--scenes" not in gym
    assert "--detector" in rooms and "--frame_stack" not in rooms and "--whiten" not in rooms
    assert "--optimizer=adam" in rooms and "--optimizer=rmsprop" in help_of("--trainer=a3c", GYM)
    assert gym.index("--env=") < gym.index("--workers")


def test_keywords_stay_flat_and_the_result_is_an_ordinary_dataclass():
    settings = PPOSettings(env="navigation", whiten=8, discount=0.5)
    assert isinstance(settings, PPOSettings) and not hasattr(settings, "frame_stack")
    assert pickle.loads(pickle.dumps(settings)) == copy.deepcopy(settings) == settings
    assert dataclasses.replace(settings, seed=1).whiten == 8
    assert dataclasses.replace(PPOSettings(env="CartPole-v1"), env="navigation").whiten is None
    assert settings.world.whiten == 8 and not hasattr(settings.world, "discount")
    assert not hasattr(settings.part(OptimizerSettings), "env")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("gamma", "discount"), ("ent_coef", "entropy_weight"), ("total-timesteps", "steps")],
)
def test_a_peers_name_gets_ours_as_the_suggestion(theirs, ours):
    with pytest.raises(InputError, match=rf"Did you mean --{ours}\?"):
        commands.for_train(["--trainer=ppo", f"--{theirs}=1"])
    with pytest.raises(InputError, match=rf"Did you mean --{ours}\?"):
        PPOSettings(**{theirs: 1})


@pytest.mark.parametrize(
    ("chosen", "idle"),
    [
        (f"--trainer=ppo {GYM}", "--whiten=8"),
        (f"--trainer=ppo {GYM}", "--rmsprop_decay=0.5"),
        (f"--trainer=ppo {GYM}", "--momentum=0.5"),
        (f"--trainer=a3c {GYM}", "--beta1=0.5"),
        (f"--trainer=a3c {GYM} --optimizer=sgd", "--epsilon=0.5"),
        (f"--trainer=a3c {GYM} --clip_norm=0", "--clip_by=tensor"),
        (f"--trainer=a3c {GYM}", "--entropy_schedule=linear"),
        (f"--trainer=a3c {GYM} --hidden=", "--activation=relu"),
        (f"--trainer=dqn {GYM}", "--lstm_units=64"),
        (f"--trainer=dqn {GYM} --exploration=0.05", "--exploration_steps=5"),
        ("--trainer=a3c --env=navigation", "--encourage_symmetry"),
        ("--trainer=a3c --env=navigation", "--xla"),
        ("--trainer=dagger", "--expert_run=runs/a"),
        ("--trainer=dagger", "--embedding=4"),
        ("--trainer=dagger", "--move_weight=4"),
        ("--trainer=dagger", "--resnet_weights=mine"),
        ("--trainer=dagger --network=metric", "--history=3"),
        ("--trainer=dagger --scenes=mine", "--scene_count=2"),
        ("--trainer=dagger --targets=1,2", "--targets_per_scene=2"),
        ("--trainer=a3c --env=object_navigation --scenes=mine", "--train_rooms=2"),
        ("--trainer=a3c --env=object_navigation --network=graph", "--transformer_layers=2"),
        ("--trainer=dop --tree_steps=1", "--tree_lambda=0.5"),
        ("--trainer=spiral --env=toy", "--discriminator_width=4"),
        ("--trainer=spiral --env=toy --reward=dcgan", "--gradient_penalty=4"),
    ],
)
def test_a_flag_that_does_nothing_is_refused_unless_it_is_not_the_users_own(chosen, idle, tmp_path):
    chosen, name = chosen.split(), idle.partition("=")[0]
    for file in ("inner.cfg", "flags.cfg"):
        (tmp_path / file).write_text(idle)
    (tmp_path / "outer.cfg").write_text("--flagfile=inner.cfg")
    for given in (idle, f"--flagfile={tmp_path}/inner.cfg"):
        with pytest.raises(InputError, match=f"{name} does not apply to"):
            commands.for_train([*chosen, given])
    plain = commands.for_train([*chosen, "--run_dir=here"])
    for file in ("outer.cfg", "flags.cfg"):
        assert (
            commands.for_train([*chosen, f"--flagfile={tmp_path / file}", "--run_dir=here"])
            == plain
        )


def test_a_shipped_file_takes_another_optimizer():
    assert commands.for_train(["--flagfile=cartpole_a3c", "--optimizer=adam"]).rmsprop_decay == 0.99


def test_a_run_saved_before_a_flag_existed_keeps_the_old_behaviour():
    assert PPOSettings(env="CartPole-v1").validate_sampling
    assert not PPOSettings(env="CartPole-v1").over({"seed": "3"}).validate_sampling
