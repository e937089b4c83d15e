import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.envs.spaces import Actions, Observations
from tfagents_lab.errors import InputError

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


@pytest.mark.parametrize("space", [spaces.Text(3), spaces.Sequence(spaces.Discrete(2))])
def test_other_spaces_are_refused_by_name(space):
    with pytest.raises(InputError, match=f"{type(space).__name__} at order"):
        Observations(spaces.Dict(order=space))
    with pytest.raises(InputError, match=type(space).__name__):
        Actions(space)
