import json

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env

from tfagents_lab.envs.painting import brush, mypaint
from tfagents_lab.envs.painting.canvas import MyPaintCanvases, Rules, ToyCanvases
from tfagents_lab.errors import InputError


def play(env, *paintings):
    """Each painting is its moves: a cell, and whether the pen is down."""
    state, rewards = env.start(0, len(paintings), ()), []
    for moves in zip(*paintings, strict=True):
        step = env.advance(state, tf.constant([2 * cell + down for cell, down in moves]), ())
        state, rewards = step.state, [*rewards, step.reward.numpy()]
    return state.canvas.numpy()[..., 0], np.transpose(rewards), step.terminated.numpy()


def real(path=brush.MARKER, radius=None, side=64):
    return MyPaintCanvases(side, 8, Rules(3), brush.parse(path.read_bytes(), path, radius))


def test_the_toy_pen_marks_pixels_and_pays_its_penalties():
    env = ToyCanvases(Rules(3, staying_penalty=0.25, empty_penalty=2))
    ink, rewards, ended = play(env, [(0, 1), (4, 0), (5, 1)], [(0, 0), (0, 0), (1, 0)])
    assert [np.flatnonzero(each).tolist() for each in ink] == [[0, 5], []]
    assert rewards.tolist() == [[0, 0, 0], [0, -0.25, -2]] and ended.all()


@pytest.mark.usefixtures("libmypaint")
@pytest.mark.parametrize("side", [64, 96])
def test_a_real_stroke_runs_from_cell_to_cell_and_a_lifted_pen_leaves_none(side):
    env, cell = real(radius=2, side=side), side // 8
    line, nothing = play(env, [(17, 0), (22, 1), (63, 0)], [(9, 0), (50, 0), (7, 0)])[0]
    rows, columns = np.nonzero(line > 0.5)
    assert (rows.min(), rows.max()) == (2.5 * cell - 2, 2.5 * cell + 1)
    assert (columns.min(), columns.max()) == pytest.approx((1.5 * cell, 6.5 * cell), abs=2.5)
    assert line.max() == 1 and not nothing.any()
    assert not play(env, [(9, 0), (50, 0), (7, 0)])[0].any()  # The sheet was cleared.


@pytest.mark.usefixtures("libmypaint")
@pytest.mark.parametrize("name", ["1pixel", "dry_brush", "pen", "pencil"])
def test_public_brushes_draw_and_repeat_themselves(name, public_data):
    env, moves = (
        real(public_data / "painting" / "brushes" / f"{name}.myb"),
        [(9, 0), (54, 1), (14, 1)],
    )
    first, second = play(env, moves, moves)[0]
    assert first.sum() > 10 and first[:, :6].sum() == 0
    np.testing.assert_array_equal([first, first], [second, play(env, moves)[0][0]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# mypaint brush file\nversion 2\n", "JSON format"),
        ("{}", "'settings' is missing"),
        ({"opaque": {"base_value": 1, "inputs": {"pressure": [[1, 0], [0, 1]]}}}, "left to right"),
        ({"dabs_per_second": {"base_value": 1e9}}, "limit"),
        ({"hardness": {"base_value": float("nan")}}, "limit"),
    ],
)
def test_a_malformed_brush_is_refused(content, cause):
    text = content if isinstance(content, str) else json.dumps({"settings": content})
    with pytest.raises(InputError, match=rf"mine\.myb: .*{cause}"):
        brush.parse(text.encode(), "mine.myb", None)


@pytest.mark.usefixtures("libmypaint")
def test_what_the_library_does_not_know_of_a_brush_is_passed_over(caplog):
    curve = {"mood": [(0, 0), (1, 1)]}
    kept = mypaint.known({"glitter": brush.Setting(1, {}), "opaque": brush.Setting(1, curve)})
    assert kept == {"opaque": brush.Setting(1, {})} and "glitter, mood" in caplog.text


def test_an_absent_library_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(mypaint, "LIBRARIES", ("libabsent.so",))
    with pytest.raises(InputError, match="apt install libmypaint"):
        mypaint.library.__wrapped__()


@pytest.mark.usefixtures("libmypaint")
@pytest.mark.parametrize("options", [{}, {"targets": np.eye(32)[None], "grid_size": 8}])
def test_it_is_a_gymnasium_environment(options):
    check_env(gymnasium.make("Painting-v0", **options).unwrapped)
