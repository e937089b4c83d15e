"""Gathers the texts that an environment shows, from which a run makes its vocabulary."""

import contextlib
from collections.abc import Iterator

from tfagents_lab.envs.host import conformance
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.spaces import Observations
from tfagents_lab.envs.vocabulary import words_of

_FIRST_SEED = 2**31 - 2**20  # Above those of training and of scores.
_MOST_EPISODES = 1000
_PATIENCE = 100  # Episodes in a row that bring neither a new word nor a longer text.
_STEPS = 3  # Random ones in each episode, for texts that answer an action.


def sample(recipe: Recipe) -> Iterator[str]:
    """Yields the texts at the start of seeded episodes, until they bring nothing new."""
    known: set[str] = set()
    longest = 0
    last_news = 0
    with contextlib.closing(recipe.make()) as env:
        leaves = Observations(env.observation_space, recipe.version).texts
        for episode in range(_MOST_EPISODES):
            seen = [conformance.reset(recipe.task, env, _FIRST_SEED + episode)]
            env.action_space.seed(episode)
            for _ in range(0 if recipe.action_mask else _STEPS):
                observation, _, *ended, _ = conformance.step(
                    recipe.task, env, env.action_space.sample()
                )
                seen.append(observation)
                if any(ended):
                    break
            for text in {leaf.text(leaf.of(each)) for each in seen for leaf in leaves.values()}:
                yield text
                if not known.issuperset(words := words_of(text)) or len(words) > longest:
                    known.update(words)
                    longest = max(longest, len(words))
                    last_news = episode
            if episode - last_news >= _PATIENCE:
                return
