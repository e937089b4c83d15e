import os

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.envs.host import shared_memory


@given(st.lists(st.sampled_from([1, 100, 300]), min_size=1, max_size=4))
def test_pictures_stay_out_of_the_message_and_outlast_the_next(sides):
    memory = shared_memory.create()
    arrays = [np.arange(side * side).reshape(side, side) + n for n, side in enumerate(sides)]
    message = shared_memory.dumps([*arrays, arrays[0].T], memory)
    received = shared_memory.loads(message, memory)
    shared_memory.loads(shared_memory.dumps([0 * each for each in arrays], memory), memory)
    os.close(memory)
    assert len(message) < 2000
    assert all(map(np.array_equal, received, [*arrays, arrays[0].T]))
