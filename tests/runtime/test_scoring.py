import math

import pytest

from tests.support import runs
from tests.support.hooks import Levels, LevelsSettings, best_step
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import evaluation, scoring, training
from tfagents_lab.runtime.contract import Validation
from tfagents_lab.runtime.storage.checkpoints import Checkpoints

pytestmark = pytest.mark.usefixtures("no_plot")


@pytest.fixture
def settings(run_dir):
    """Each round of 20 steps makes two updates, and is validated."""
    return LevelsSettings(run_dir=run_dir, steps=200, workers=2, deterministic=True, best_at=10)


@pytest.mark.parametrize(
    ("best_by", "step"),
    [("", 100), ("success", 60), ("min:Episode Length", 140), ("max:length", 20)],
)
def test_the_named_metric_chooses_the_best_checkpoint(settings, run_dir, best_by, step):
    training.train(settings := settings.replaced(best_by=best_by))
    assert best_step(run_dir) == step
    assert evaluation.load(settings, "all")[1] == step


def test_an_earlier_best_competes_by_the_new_metric(settings, run_dir):
    training.train(settings.replaced(steps=100))  # Its last score is 0.
    training.train(settings.replaced(best_by="success"))  # These are -6 and less.
    assert Checkpoints(run_dir / "checkpoints").best.scores[" --best_by=success"] == -4
    assert best_step(run_dir) == 100


def test_without_the_flag_a_run_keeps_its_rules(settings):
    trainer = Levels(settings)
    trainer.validation_rules = lambda: "stored"
    assert scoring.rules(trainer) == "stored"


def test_an_unknown_metric_is_refused_before_training_with_the_names(settings, run_dir):
    with pytest.raises(InputError, match="It has success, length"):
        training.train(settings.replaced(best_by="sucess"))
    assert not run_dir.exists()
    with pytest.raises(InputError, match="Give min:value_loss, or max:value_loss"):
        training.train(settings.replaced(best_by="value_loss"))
    with pytest.raises(InputError, match="--best_by does not apply to --validate_every=0"):
        settings.replaced(best_by="success", validate_every=0)


def test_the_goal_is_still_the_trainers_own_score(settings, monkeypatch):
    monkeypatch.setattr(Levels, "goal", 0)
    settings = settings.replaced(best_by="length")  # It is above the goal at every step.
    assert training.train(settings.replaced(steps=40)).step == 40
    assert training.train(settings).step == 100
    assert training.train(settings).step == 100


def test_a_validation_without_a_score_is_never_the_best(settings, run_dir, monkeypatch):
    monkeypatch.setattr(Levels, "validate", lambda self: Validation(math.nan))
    training.train(settings.replaced(checkpoint_every=100))
    assert runs.saved_steps(run_dir) == [100, 200]
    assert Checkpoints(run_dir / "checkpoints").best is None
    assert not runs.rows(run_dir, "Validation Score")
