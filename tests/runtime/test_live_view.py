import re

import pytest
from PIL import Image

from tests.support import runs
from tests.support.worlds import env


def shown(run_dir):
    page = (run_dir / "live" / "index.html").read_text()
    assert 'http-equiv="refresh"' in page
    return re.findall(r'src="(.*?)\?(\d+)"', page), page


@pytest.mark.slow
def test_it_shows_the_newest_episode_and_changes_nothing_that_is_learnt(tmp_path):
    flags = ["--flagfile=cartpole_a3c", "--deterministic", "--steps=2048", "--validate_every=1024"]
    runs.train(tmp_path / "<b>", *flags, "--live_view")
    pictures, page = shown(tmp_path / "<b>")
    assert pictures == [("CartPole-v1.gif", "2048"), ("scores.png", "2048")] and "<b>" not in page
    assert Image.open(tmp_path / "<b>" / "live" / "CartPole-v1.gif").n_frames > 5
    runs.train(tmp_path / "plain", *flags)
    assert not runs.differing(runs.tensors(tmp_path / "plain"), runs.tensors(tmp_path / "<b>"))


def test_a_world_that_cannot_be_filmed_still_trains(tmp_path, caplog):
    flags = ["--trainer=a3c", env("Match"), "--steps=400", "--validate_every=200", "--live_view"]
    assert runs.train(tmp_path, *flags).finished
    assert [name for name, _ in shown(tmp_path)[0]] == ["scores.png"]
    assert caplog.text.count("The live view has no video") == 1
