import keras
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.envs.spaces import Actions, Observations
from tfagents_lab.errors import InputError
from tfagents_lab.networks.encoders import SpaceEncoder
from tfagents_lab.serving.policy import ServedPolicy

sizes, starts = st.integers(1, 4), st.integers(-3, 3)
shapes = st.lists(sizes, max_size=2).map(tuple)
leaves = st.one_of(
    st.builds(spaces.Discrete, sizes, start=starts),
    st.builds(lambda n, start: spaces.MultiDiscrete([n, 2], start=[start, 0]), sizes, starts),
    st.builds(spaces.MultiBinary, sizes),
    st.builds(lambda low, n, shape: spaces.Box(low, low + n, shape), starts, sizes, shapes),
    st.builds(lambda shape: spaces.Box(0, np.inf, shape), shapes),
)
nested = st.recursive(
    leaves,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["a", "a_0", "a b", "a/b", "é"]), parts, min_size=1).map(
            spaces.Dict
        )
    ),
    max_leaves=5,
)


@given(nested)
def test_observations_survive_the_round_trip(space):
    space.seed(0)
    observations, samples = Observations(space), [space.sample(), space.sample()]
    back = observations.row(observations.stack(samples), 1)
    assert data_equivalence(spaces.flatten(space, back), spaces.flatten(space, samples[1]))


@given(leaves, st.floats(-50, 50))
def test_every_action_sent_is_legal(space, wild):
    space.seed(0)
    actions, sample = Actions(space), space.sample()
    ours = actions.from_env([sample])
    np.testing.assert_allclose(actions.to_env(ours)[0], sample, atol=1e-5)
    sent = actions.to_env(ours if actions.sizes else ours + np.float32(wild))
    assert space.contains(sent[0, ...])


@pytest.mark.parametrize(
    "space", [spaces.OneOf([spaces.Text(3)]), spaces.Sequence(spaces.Discrete(2))]
)
def test_other_spaces_are_refused_by_name(space):
    with pytest.raises(InputError, match=f"{type(space).__name__} at order"):
        Observations(spaces.Dict(order=space))
    with pytest.raises(InputError, match=type(space).__name__):
        Actions(space)


def features(space, pictures, version=2):
    """What the default encoder gives its first convolution, or else its output."""
    leaves = Observations(space, version).describe()
    encoder = SpaceEncoder.from_config(SpaceEncoder(leaves).get_config())
    inputs = Observations(space).stack(pictures)
    encoder(inputs)
    for image in encoder.images.values():
        image.stages = []
    return encoder(inputs).numpy()


@pytest.mark.parametrize(
    ("space", "seen"),
    [
        (spaces.Box(0, 255, (3, 5, 5), np.float32), (5, 5, 3)),
        (spaces.Box(-1, 1, (5, 5, 3), np.float64), (5, 5, 3)),
        (spaces.Box(0, 4000, (36, 36), np.uint16), (36, 36, 1)),
        (spaces.Box(0, 255, (6, 6), np.int64), (36,)),
        (spaces.Box(1, np.tile([255, 255, 255, 10], (5, 5, 1)), dtype=np.uint8), (5, 5, 4)),
        (spaces.Box(0, np.tile(np.float32([255, 10]), (5, 5, 1)).T), (5, 5, 2)),
    ],
)
def test_pictures_run_from_0_to_1_whatever_their_type(space, seen):
    darkest, brightest = features(space, [space.low, space.high])
    np.testing.assert_allclose(darkest, np.zeros(seen), atol=1e-6)
    np.testing.assert_allclose(brightest, np.ones(seen), atol=1e-6)


def test_a_stored_run_keeps_its_scales():
    space = spaces.Box(0, 255, (3, 5, 5))
    assert features(space, [space.high], version=1).min() == 255
    assert Actions(spaces.Box(5, np.inf), version=1).to_env(np.float32([[3]])) == 5


@given(st.integers(-(10**9), 10**9), st.booleans())
def test_an_action_with_one_bound_explores_and_is_served_alike(bound, is_low):
    ends = (bound, np.inf) if is_low else (-np.inf, bound)
    actions = Actions(spaces.Box(*ends, (1,)))
    drawn = np.float32([[-0.9], [0], [0.9]])
    sent = actions.to_env(drawn)
    assert len(np.unique(sent)) == 3
    facts = actions.describe() | {"shape": (1,)}
    served = ServedPolicy(keras.layers.Identity(), {"mean": ([1], "float32")}, facts)
    np.testing.assert_allclose(served.serve({"mean": drawn})["action"], sent, rtol=1e-6)
