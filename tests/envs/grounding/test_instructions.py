import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.config.worlds.grounding import DIFFICULTIES, GroundingSettings
from tfagents_lab.envs.grounding import grammar, instructions, layout
from tfagents_lab.envs.grounding.instructions import Instructions
from tfagents_lab.envs.grounding.objects import OBJECTS
from tfagents_lab.errors import InputError

TRAIN, ZERO_SHOT = grammar.built_in()
ARMOR = {"instruction": "Fetch the armor", "targets": ["GreenArmor", "BlueArmor"]}


def meanings(listed):
    return {each.text: set(each.targets) for each in listed}


def test_the_built_in_lists_and_sizes_are_the_public_ones(public_data):
    folder = public_data / "grounding"
    train, test, every = (
        meanings(instructions.read(folder / f"instructions_{name}.json"))
        for name in ("train", "test", "all")
    )
    assert meanings(TRAIN + ZERO_SHOT) == every and meanings(ZERO_SHOT) == test
    train["Go to the largest object"].add("BlueTorch")  # Only that file leaves it out.
    assert meanings(TRAIN) == train
    rows = map(str.split, (folder / "object_sizes.txt").read_text().splitlines())
    sizes = {row[1]: int(row[2]) for row in rows if row and row[1] in OBJECTS}
    assert sizes == {name: looks.size for name, looks in OBJECTS.items()}


def test_novel_instructions_are_those_that_reorder_no_training_one():
    known = Instructions(GroundingSettings())
    assert [len(each) for each in known.splits.values()] == [55, 15, 8]
    novel = meanings(known.splits["novel"])
    assert "Go to the blue torch" in novel and "Go to the green tall torch" not in novel
    assert len(known.vocabulary) == 17


@given(st.sampled_from(TRAIN + ZERO_SHOT), st.sampled_from(DIFFICULTIES), st.integers(0, 2**32))
def test_a_layout_has_one_right_object_and_room_between_all(instruction, difficulty, seed):
    drawn = layout.draw(instruction, difficulty, np.random.default_rng(seed))
    right, *wrong = (OBJECTS[name] for name in drawn.names)
    assert len(set(drawn.names)) == 5 and drawn.names[0] in instruction.targets
    named = set(instruction.words) - {"go", "to", "the", "object", "largest", "smallest"}
    rivals = [each.size for each in wrong if named <= set(each)]
    if "largest" in instruction.words:
        assert all(size < right.size - 100 for size in rivals)
    elif "smallest" in instruction.words:
        assert all(size > right.size + 100 for size in rivals)
    else:
        assert not rivals
    points = np.append(drawn.places, drawn.start)
    gaps = abs(points - points[:, None])[np.triu_indices(6, 1)]
    assert gaps.min() >= (90 if difficulty == "hard" else 64)
    assert min(*points.real, *points.imag) >= 32 and max(*points.real, *points.imag) <= 352


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("go to the RED pillar.", {"TallRedColumn", "ShortRedColumn"}),
        ("blue keycard", {"BlueCard"}),
        ("Go to the largest green torch", {"GreenTorch", "ShortGreenTorch"}),
    ],
)
def test_a_typed_instruction_finds_its_targets(text, targets):
    (found,) = Instructions(GroundingSettings(instruction=text)).splits["given"]
    assert set(found.targets) == targets


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Go to the purple torch", '"purple". The vocabulary is: armor blue go green'),
        ("Go to the yellow pillar", "describes no object"),
        ("Go to the object", "fewer than 4 wrong objects"),
        ("?", "1 to 32 words"),
    ],
)
def test_a_typed_instruction_that_cannot_be_played_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Instructions(GroundingSettings(instruction=text))


def test_a_users_list_brings_its_own_vocabulary(tmp_path):
    (path := tmp_path / "own.json").write_text(json.dumps([ARMOR]), encoding="utf-8-sig")
    known = Instructions(GroundingSettings(train_instructions=path, instruction="armor"))
    assert len(grammar.Instruction("the largest key", ("BlueCard",)).distractors("BlueCard")) == 17
    with pytest.raises(InputError, match='"fetch" has no built-in meaning'):
        Instructions(GroundingSettings(train_instructions=path, instruction="fetch armor"))
    assert known.vocabulary == ["armor", "fetch", "the"] and "unseen" not in known.splits
    assert known.encode(known.splits["given"][0]).tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="is a training instruction too"):
        Instructions(GroundingSettings(train_instructions=path, test_instructions=path))
    with pytest.raises(InputError, match=r'own.json: no training instruction has the word "fetch"'):
        Instructions(GroundingSettings(test_instructions=path))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "a list of 1 to 10,000"),
        ([ARMOR, {"instruction": "Go"}], "entry 2: expected the form"),
        ([ARMOR | {"targets": ["RedArmor"]}], "RedArmor is none of RedTorch"),
        ([ARMOR | {"instruction": "far " * 33}], "1 to 32 words"),
    ],
)
def test_a_bad_list_is_refused_with_its_place(entries, message, tmp_path):
    (path := tmp_path / "own.json").write_text(json.dumps(entries))
    with pytest.raises(InputError, match=message):
        instructions.read(path)
