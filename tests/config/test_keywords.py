import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.config.worlds.gym import parse_keywords


@pytest.mark.parametrize(
    "text",
    [
        "map=8x8,slippery=false,size=[1,2]",
        "map = '8x8', slippery=False, size=[1, 2],",
        '{"map": "8x8", "slippery": false, "size": [1, 2]}',
        "{'map': '8x8', 'slippery': False, 'size': [1, 2]}",
    ],
)
def test_every_way_of_typing_them_gives_the_same(text):
    assert parse_keywords(text) == {"map": "8x8", "slippery": False, "size": [1, 2]}


@given(st.dictionaries(st.text(), st.none() | st.booleans() | st.integers() | st.text()))
def test_json_comes_back_as_it_was(keywords):
    assert parse_keywords(json.dumps(keywords)) == keywords


def test_code_stays_text():
    assert parse_keywords("a=exit(1)") == {"a": "exit(1)"}


@pytest.mark.parametrize("text", ["gravity", "a=[1,", "{1: 2}", "a=" + "[" * 10**5, "a=1 b=2"])
def test_what_cannot_be_read_is_refused(text):
    with pytest.raises(ValueError, match=r"expected|cannot read"):
        parse_keywords(text)
