import json
import re

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support import processes, runs
from tests.support.taught import ENV, Told, told_expert
from tfagents_lab import api
from tfagents_lab.envs.host import advice, minigrid, recipes
from tfagents_lab.envs.spaces import Observations
from tfagents_lab.envs.vocabulary import Vocabulary
from tfagents_lab.errors import InputError

QUICK = "--workers=1", "--validate_every=0", "--optimizer=adam", "--learning_rate=3e-3"
DAGGER = "--trainer=dagger", f"{ENV}Told", *QUICK, "--envs_per_worker=16", "--steps=4e3"


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Its expert is `info["expert_action"]`."""
    runs.train(run_dir := tmp_path_factory.mktemp("taught"), *DAGGER)
    return run_dir


def test_it_reads_and_fails_with_the_texts_of_others(taught):
    summary = runs.evaluate(taught)["summary"]
    assert summary["success"] == 1 and 0.15 < summary["shuffled_success"] < 0.55


def test_an_agent_takes_strings_and_an_export_the_tokens_of_the_manual(taught):
    agent, folder = api.load(taught), api.export(taught, format="saved_model")
    page = (processes.ROOT / "docs/reference/worlds/text-observations.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], manual := {})
    model = tf.saved_model.load(folder / "saved_model")
    for seed in range(6):
        seen = Told().reset(seed=seed)[0]
        assert agent.act(seen | {"order": seen["order"].upper()}) == told_expert(seen)
        tokens = manual["tokens"](seen["order"], folder / "assets" / "vocabulary.json")
        inputs = {"grid": np.int32([seen["grid"]]), "order": np.int32([tokens])}
        assert model.signatures["serving_default"](**inputs)["action"] == told_expert(seen)
    vocabulary = Vocabulary.among(
        {"vocabulary.json": (path := taught / "assets/vocabulary.json").read_bytes()}, True
    )
    assert manual["tokens"]("Ünlisted réd", path) == vocabulary.encode("Ünlisted réd").tolist()
    with pytest.raises(InputError, match=r"has 9 words and marks.*--text_length"):
        agent.act(seen | {"order": "word " * 9})


def test_a_run_that_starts_from_another_keeps_its_tokens(taught, tmp_path):
    function = "--expert_function=tests.support.taught:told_expert"  # It is given the text itself.
    flags = function, f"--init_from={taught}", "--env_kwargs=prefix=a new", "--steps=80"
    runs.train(tmp_path, *DAGGER, *flags, "--diffidence=1e12")
    old, new = (json.loads((r / "assets/vocabulary.json").read_text()) for r in (taught, tmp_path))
    assert new == old | {"words": [*old["words"], "a", "new"]}
    assert {row["value"] for row in runs.rows(tmp_path, "Episode Return")} == {"1"}


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "a3c", "dqn"])
def test_it_is_learnt_from_rewards(trainer, tmp_path):
    own = {"ppo": ["--rollout_steps=32"], "dqn": ["--exploration_steps=4e3"]}.get(trainer, [])
    runs.train(
        tmp_path,
        f"--trainer={trainer}",
        f"{ENV}Told",
        *QUICK,
        *own,
        "--steps=1.5e4",
        "--learning_rate=1e-3",
    )
    assert runs.evaluate(tmp_path)["summary"]["success"] > 0.9


@given(st.lists(st.text(max_size=12), max_size=5), st.text(max_size=12))
def test_tokens_are_in_range_and_listed_words_are_distinct(texts, other):
    vocabulary = Vocabulary().extended(texts, length=60)
    assert Vocabulary.among(vocabulary.as_assets(), final=True) == vocabulary
    tokens = vocabulary.encode(other)
    assert tokens.shape == (60,) and 0 <= tokens.min() <= tokens.max() < vocabulary.size
    assert np.count_nonzero(tokens) == len(np.trim_zeros(tokens, "b"))
    assert len(set(vocabulary.words)) == len(vocabulary.words)


def level(name, wrapper=lambda env: env):
    spec = recipes.find(f"minigrid:{name}-v0")
    return recipes.Recipe(name, lambda: wrapper(gymnasium.make(spec)), {}).make()


def test_minigrids_codes_are_a_grid_and_its_pixels_a_picture():
    from minigrid import wrappers

    kinds = {wrappers.FullyObsWrapper: "grid", wrappers.RGBImgPartialObsWrapper: "image"}
    for wrapper, kind in (kinds | {gymnasium.Wrapper: "grid"}).items():
        env = level("MiniGrid-DoorKey-5x5", wrapper)
        assert Observations(env.observation_space).leaves["image"].kind == kind
        assert env.observation_space["image"].contains(env.reset(seed=0)[0]["image"])


def test_the_bot_recovers_from_wrong_actions_and_prints_nothing(capsys):
    env, random, ends = (
        advice.Advised(level("BabyAI-PutNextLocal"), minigrid.Bot),
        np.random.default_rng(0),
        [],
    )
    for seed in range(30):
        env.reset(seed=seed)
        ended = ()
        while not any(ended):
            action = env.advice() if random.random() < 0.7 else int(random.integers(5))
            ahead = env.unwrapped.grid.get(*env.unwrapped.front_pos)
            if seed < 10 and ahead and ahead.type == "box":
                action = 5  # It opens the box, and the bot gives up.
            _, _, *ended, info = env.step(action)
        ends.append((info.get("is_success", False), info["expert_failed"]))
    assert ends.count((True, False)) >= 20 and (False, True) in ends
    assert not capsys.readouterr().out
