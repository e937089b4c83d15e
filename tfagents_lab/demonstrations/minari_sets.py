"""Reads and writes Minari data sets, through Minari's own storage."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec

from tfagents_lab.demonstrations.source import Chunk, Source
from tfagents_lab.envs.host.advice import Advised
from tfagents_lab.envs.host.minigrid import Declared
from tfagents_lab.envs.spaces import Observations, is_text
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents, files
from tfagents_lab.plumbing import extras

with extras.needed("imitation"):
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

_METADATA = "metadata.json"
_ID = r"([-\w]+/)*[-\w]+-v[0-9]+"
_STEPS_AT_ONCE = 2000  # That are written together, as each write measures the whole data set.
_LONGEST_TEXT = 2**16
_HARMLESS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    Advised,
    Declared,
)


def place_of(dataset_id: str) -> Path:
    """Returns the folder in which Minari looks for a data set."""
    if not re.fullmatch(_ID, dataset_id):
        raise InputError(f"{dataset_id!r} is no Minari id, such as hopper/expert-v0.")
    root = os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets"
    return Path(root, dataset_id)


def find(name: str) -> Path | None:
    """Returns the `data` folder of the data set that has this id, or that this path lies in."""
    path = Path(name)
    places = [path / "data", path, *[path.parent] * path.is_file()]
    if not path.exists() and re.fullmatch(_ID, name):
        places = [place_of(name) / "data"]
    return next((place for place in places if (place / _METADATA).is_file()), None)


class DataSet(Source):
    def __init__(self, folder: Path) -> None:
        self.name = str(folder.parent if folder.name == "data" else folder)
        facts = documents.read_json(folder / _METADATA)
        # Without these, Minari would import and call whatever code the file names.
        if not isinstance(facts, dict) or not {"observation_space", "action_space"} <= set(facts):
            raise InputError(f"{folder / _METADATA}: has no observation_space or action_space.")
        with self._reading(self.name):
            self._storage = MinariStorage.read(folder)
            self._episodes = int(self._storage.total_episodes)

    @property
    def has_text(self) -> bool:
        return bool(Observations(self._storage.observation_space).texts)

    def spaces(self) -> tuple[gymnasium.Space, gymnasium.Space]:
        return self._storage.observation_space, self._storage.action_space

    def chunks(self) -> Iterator[Chunk]:
        with self._reading(self.name):
            episodes = iter(self._storage.get_episodes(range(self._episodes)))
        for number in range(self._episodes):
            origin = f"{self.name}, episode {number}"
            with self._reading(origin):
                episode = next(episodes)
                rows = np.arange(len(episode["actions"]))
                observation = _without_last(episode["observations"], len(rows))
            if len(rows):
                yield Chunk(observation, episode["actions"], rows == rows[-1], origin, rows)

    @contextlib.contextmanager
    def _reading(self, origin: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A damaged file may make HDF5 or Arrow raise nearly anything.
            cause = f"{error!s:.300}" or type(error).__name__
            raise InputError(f"{origin}: cannot be read as Minari's: {cause}") from None


def _without_last(observation: Any, steps: int) -> Any:
    """Drops the observation that the last action led to."""
    if isinstance(observation, dict):
        return {key: _without_last(part, steps) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(_without_last(part, steps) for part in observation)
    if len(observation) != steps + 1:
        raise ValueError(f"{steps} actions need {steps + 1} observations, not {len(observation)}.")
    return observation[:steps]


class Episode(NamedTuple):
    seed: int
    observations: list[Any]  # One more than there are of the others.
    actions: list[Any]
    rewards: list[float]
    terminated: bool


def write(
    folder: Path, dataset_id: str, env: gymnasium.Env, episodes: Iterable[Episode], **facts: Any
) -> None:
    """Writes a new data set, which appears whole or not at all. Pictures are kept without loss."""
    space = _storable(env.observation_space)
    with files.creating_folder(folder.absolute()) as scratch:  # Minari fails on others.
        storage = MinariStorage.new(
            scratch / "data", space, env.action_space, _spec(env), jpeg_encoding=False
        )
        storage.update_metadata(
            {"dataset_id": dataset_id, "minari_version": minari.__version__, **facts}
        )
        waiting: list[EpisodeBuffer] = []
        steps = 0
        for episode in episodes:
            waiting.append(_buffer(episode, space, env.action_space))
            if (steps := steps + len(episode.actions)) >= _STEPS_AT_ONCE:
                storage.update_episodes(waiting)
                waiting = []
                steps = 0
        storage.update_episodes(waiting)


def _spec(env: gymnasium.Env) -> EnvSpec | None:
    """Returns how to make the environment again, if JSON can say it and no wrapper is needed."""
    limit = None
    while isinstance(env, _HARMLESS):
        if isinstance(env, wrappers.TimeLimit) and env.spec:
            limit = env.spec.max_episode_steps
        env = env.env
    if env is not env.unwrapped or not (spec := env.spec):
        return None
    plain = EnvSpec(spec.id, spec.entry_point, max_episode_steps=limit, kwargs=spec.kwargs)
    try:
        plain.to_json()
    except (TypeError, ValueError):
        return None
    return plain


def _storable(space: gymnasium.Space) -> gymnasium.Space:
    """Puts `Text` in the place of MiniGrid's missions, whose space Minari cannot write."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _storable(part) for key, part in space.items()})
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_storable, space))
    if is_text(space) and not isinstance(space, spaces.Text):
        printable = "".join(map(chr, range(ord(" "), ord("~") + 1)))
        return spaces.Text(_LONGEST_TEXT, min_length=0, charset=printable)
    return space


def _buffer(episode: Episode, space: gymnasium.Space, actions: gymnasium.Space) -> EpisodeBuffer:
    last = np.arange(len(episode.actions)) == len(episode.actions) - 1
    return EpisodeBuffer(
        seed=episode.seed,
        observations=_stacked(episode.observations, space),
        actions=_stacked(episode.actions, actions),
        rewards=episode.rewards,
        terminations=(last & episode.terminated).tolist(),
        truncations=(last & (not episode.terminated)).tolist(),
    )


def _stacked(values: list[Any], space: gymnasium.Space) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _stacked([each[key] for each in values], space[key]) for key in space}
    if isinstance(space, spaces.Tuple):
        return tuple(_stacked([each[at] for each in values], part) for at, part in enumerate(space))
    if isinstance(space, spaces.Text):
        return list(map(str, values))
    return np.array(values, space.dtype).reshape(len(values), *space.shape or ())
