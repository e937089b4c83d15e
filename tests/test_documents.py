import collections
import contextlib
import os
import pickle
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

protocols = st.integers(0, pickle.HIGHEST_PROTOCOL)
plain = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("pickles") / "data.pkl"

    def read(data):
        path.write_bytes(data)
        return documents.read_pickle(path, {})

    return read


@given(plain, protocols)
def test_plain_data_comes_back(read, data, protocol):
    assert read(pickle.dumps(data, protocol)) == data


@given(arrays.arrays(st.sampled_from(["<f4", ">f8", "u1", "<i8", "?"]), (2, 3)), protocols)
def test_arrays_and_their_scalars_come_back(read, array, protocol):
    data = collections.OrderedDict(rows=array, columns=array.T, first=array[0, 0])
    for name, value in read(pickle.dumps(data, protocol)).items():
        np.testing.assert_array_equal(np.asarray(value), data[name])


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_code_is_refused_by_name_and_never_runs(read, tmp_path, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"data.pkl.*posix.mkdir, which is not on the allow-list"):
        read(pickle.dumps([Trap()], protocol))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pickle.dumps(np.array([print], object)), "only numbers or text"),
        (pickle.dumps(np.zeros(1, [("field", object)])), "only numbers or text"),
        (pickle.dumps([1, 2, 3])[:-4], "cut short|exhausted"),
        (b"", "cut short"),
        (b"})" + b"2\x86" * 100 + b"Ns.", "nested tuples"),  # A key of 2^100 leaves.
        (b"\x96" + struct.pack("<Q", 2**40), "cut short"),  # A terabyte that is not there.
        (b"cnumpy\ndtype\nN}U\x08__init__Ns\x86b.", "not its own"),  # Replaces a class's method.
    ],
)
def test_what_could_do_harm_is_refused_at_once(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@given(st.data())
def test_a_damaged_pickle_is_read_or_refused(read, data):
    whole = bytearray(pickle.dumps({"a": np.arange(3), "b": [1.5, "text"]}, 2))
    whole[data.draw(st.integers(0, len(whole) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(InputError):
        read(whole)
    assert read(pickle.dumps(np.arange(3), 2)).tolist() == [0, 1, 2]


def test_json_too_large_or_too_deep_is_refused(tmp_path):
    path = tmp_path / "data.json"
    path.write_text("[" * 10**6)
    with pytest.raises(InputError, match="cannot be read as JSON"):
        documents.read_json(path)
    os.truncate(path, documents.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        documents.read_json(path)
