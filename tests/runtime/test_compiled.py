import pytest
import tensorflow as tf

from tfagents_lab.runtime.compiled import Compiled


def test_new_values_never_cause_a_new_trace_and_new_shapes_are_an_error():
    traces = []
    double = Compiled(lambda pair: traces.append(1) or {"twice": 2 * pair[0], "absent": pair[1]})
    for value in range(3):
        result = double((tf.constant([value]), None))
        assert (result["twice"].numpy().tolist(), result["absent"]) == ([2 * value], None)
    with pytest.raises((TypeError, ValueError), match="shape"):
        double((tf.constant([1, 2]), None))
    assert len(traces) == 1


def test_any_batch_size_shares_one_trace():
    traces = []
    total = Compiled(lambda rows: traces.append(1) or tf.reduce_sum(rows), any_batch_size=True)
    assert [int(total(tf.ones([size, 2]))) for size in (1, 5)] == [2, 10]
    assert len(traces) == 1
