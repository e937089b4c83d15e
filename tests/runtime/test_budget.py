import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import runs
from tfagents_lab.config.budget import Count
from tfagents_lab.config.trainers.on_policy import A3CSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.storage.checkpoints import load_chosen

A3C = ["--trainer=a3c", "--env=CartPole-v1", "--vectorization=tensor", "--workers=1", "--steps=10"]


@given(st.integers(1, 10**6), st.integers(1, 50), st.integers(1, 10**7))
def test_steps_over_the_last_step_are_the_share_of_episodes(episodes, length, total):
    budget, count = A3CSettings(episodes=total).budget(), Count(episodes * length, episodes)
    assert count.steps / budget.last_step(count) == pytest.approx(episodes / total)
    assert budget.spent(count) == (episodes >= total)


def test_budget_saves_and_schedules_count_episodes_through_a_resume(tmp_path):
    flags = [*A3C, "--checkpoint_every_episodes=40", "--validate_every=0", "--summary_every=1"]
    runs.train(tmp_path, *flags, "--episodes=100")
    assert runs.train(tmp_path).step == runs.saved_steps(tmp_path)[-1]
    with pytest.raises(InputError, match=r"--episodes is a total"):
        runs.train(tmp_path / "branch", f"--resume_from={tmp_path}")
    first = runs.record(tmp_path)["step"]
    decaying = ("--learning_rate=1e-3", "--learning_rate_schedule=linear")
    runs.train(tmp_path, "--episodes=200", *decaying, "--resume")

    prefixes = (tmp_path / "checkpoints" / f"checkpoint-{n}" for n in runs.saved_steps(tmp_path))
    saved = [load_chosen(prefix).episodes for prefix in prefixes]
    assert [count // 10 for count in saved] == [4, 8, 10, 12, 16, 20]
    counts, rates = (
        [float(row["value"]) for row in runs.rows(tmp_path, name) if int(row["step"]) > first]
        for name in ("Episodes", "Learning Rate")
    )
    assert rates[1:] == pytest.approx([1e-3 * (1 - count / 200) for count in counts[:-1]])
