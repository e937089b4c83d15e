"""Each private name of Keras and TensorFlow still does what it is used for."""

import re

import keras
import numpy as np
import tensorflow as tf

from tests.support import processes
from tfagents_lab.plumbing import private


def test_sublayers_are_found_at_any_depth():
    inner = keras.layers.Dense(1)
    middle = keras.layers.TimeDistributed(inner)
    outer = keras.Sequential([middle])
    assert set(private.sublayers(outer)) == {outer, middle, inner}


def test_adams_moments_are_those_of_the_variable():
    variables = [keras.Variable([0.0]), keras.Variable([0.0])]
    adam = keras.optimizers.Adam(beta_1=0.5, beta_2=0.75)
    adam.apply([tf.constant([1.0]), tf.constant([6.0])], variables)
    for second in (variables[1], variables[1].value):
        assert private.variable_index(adam, second) == 1
        np.testing.assert_allclose(private.adam_moments(adam, second), [[3], [9]])


def test_shapes_are_the_public_ones():
    assert private.shapes([tf.ones([2, 3, 4]), tf.ones([])], first_axis=1) == [(3, 4), ()]


def test_a_flat_call_takes_the_captures_last():
    offset = tf.Variable(10.0)
    function = tf.function(lambda pair: {"b": pair[0] - pair[1], "a": pair[0] + offset})
    concrete = function.get_concrete_function((tf.TensorSpec([]),) * 2)
    call = private.flat_caller(concrete)
    results = call(tf.constant(3.0), tf.constant(1.0), *concrete.captured_inputs)
    assert list(map(float, results)) == [13, 2]


def test_no_other_module_uses_them():
    names = r"tensorflow\.python|keras\.src|__internal__|\.inference_fn|\._shape_tuple"
    names += r"|\._flatten_layers|\._get_variable_index|\._momentums"
    modules = (processes.ROOT / "tfagents_lab").rglob("*.py")
    users = [path.name for path in modules if re.search(names, path.read_text(encoding="utf-8"))]
    assert users == ["private.py"]
