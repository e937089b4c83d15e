import numpy as np
import pytest
from PIL import Image

from tfagents_lab.config import commands
from tfagents_lab.envs.navigation.recorder import grid_graph
from tfagents_lab.envs.navigation.scene import read_scene
from tfagents_lab.errors import InputError
from tfagents_lab.recording import place

CELLS = [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)]
HEADER = ["File", "X", "Y", "Heading", "blocked"]


@pytest.fixture
def rows(tmp_path):
    """They are measured a little wrongly, as by hand. State n is row n + 2 of the table."""
    (tmp_path / "den").mkdir()
    random, rows = np.random.default_rng(0), []
    for state, (x, y) in enumerate(np.repeat(CELLS, 4, axis=0)):
        picture = Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8))
        picture.save(tmp_path / "den" / f"{state}.png")
        x, y = 0.5 * np.array([x, y]) + random.uniform(-0.03, 0.03, 2)
        rows.append([f"{state}.png", x, y, 90 * (state % 4) + random.uniform(-4, 4), ""])
    return rows


def build(folder, rows, *flags, cell=str, delimiter=","):
    lines = [delimiter.join(map(cell, row)) for row in [HEADER, *rows]]
    (folder / "den" / "poses.csv").write_text("\n".join(lines))
    flags = f"--poses={folder}/den/poses.csv", f"--out={folder}", "--features=pixels", *flags
    place.record(commands.for_record(flags))
    return read_scene(folder / "den.h5")


def test_the_graph_is_that_of_the_grid(rows, tmp_path):
    scene = build(tmp_path, rows)
    np.testing.assert_array_equal(scene.graph, grid_graph(CELLS))
    assert scene.features.shape == (20, 1, 576) and len(set(scene.cells)) == 5
    with pytest.raises(InputError, match="exists"):
        build(tmp_path, rows)


def test_decimal_commas_and_the_headings_of_mathematics_give_the_same(rows, tmp_path):
    turned = [[*row[:3], 90 - row[3], ""] for row in rows]

    def cell(value):
        return value if isinstance(value, str) else str(value).replace(".", ",")

    scene = build(tmp_path, turned, "--headings=anticlockwise_from_x", cell=cell, delimiter=";")
    np.testing.assert_array_equal(scene.graph, grid_graph(CELLS))


def test_a_wall_blocks_the_way_from_both_sides(rows, tmp_path):
    rows[0][4] = "yes"
    graph, grid = build(tmp_path, rows).graph, grid_graph(CELLS)
    assert np.argwhere(graph != grid).tolist() == [[0, 0], [2, 3], [4, 3], [6, 0]]


def changed(state, column, value):
    def change(rows):
        for row in rows[state] if isinstance(state, slice) else [rows[state]]:
            row[column] = value(row[column]) if callable(value) else value

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (changed(5, 0, "gone.png"), "row 7: there is no picture 'gone.png'"),
        (changed(5, 0, "4.png"), "row 7: has the same picture as row 6"),
        (changed(5, 0, "poses.csv"), "row 7: .*poses.csv"),
        (changed(5, 1, "left"), "row 7: its x is 'left'"),
        (changed(5, 2, 7.0), "row 7: no other picture was taken within 0.1"),
        (changed(6, 3, 90.0), "row 8: has the position and the heading of row 7"),
        (changed(5, 4, "maybe"), "row 7: blocked is 'maybe'"),
        (changed(slice(16, 20), 1, 9.0), "row 18: no path joins it to row 2, and 4 pictures"),
        (changed(slice(None), 3, np.radians), "Give degrees"),
        (lambda rows: rows.pop(4), "row 2: one step ahead of it lies the position of row 6"),
    ],
)
def test_a_wrong_table_is_refused_by_its_row(change, message, rows, tmp_path):
    change(rows)
    with pytest.raises(InputError, match=message):
        build(tmp_path, rows)
    assert not (tmp_path / "den.h5").exists()
