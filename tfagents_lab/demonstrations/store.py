"""Demonstrations as a network takes them: checked once, and kept on disk for random draws."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.data.reading import listed
from tfagents_lab.demonstrations.source import Chunk, Source, scratch_file
from tfagents_lab.envs.host import conformance
from tfagents_lab.envs.spaces import MASK, Actions, Arrays, Observations
from tfagents_lab.errors import InputError
from tfagents_lab.io import files

_log = logging.getLogger(__name__)

_ACTION = "/action"  # No leaf of an observation has this name.
_ROUNDING = 1e-4  # Of a Box's range.


class Drawn(NamedTuple):
    """Steps, or with a further axis for time, sequences."""

    observation: Any
    action: Any  # As a policy has it.
    ended: Any  # The flags of the last step of each episode.
    valid: Any  # The flags of the steps that count.


class Demonstrations:
    """Reads all sources, and refuses the first bad step by its file and row.

    The arrays are memory maps of nameless files, so the system keeps in memory what there is room
    for. `episodes` numbers the episodes, and `digests` tells them apart by their content.
    """

    def __init__(
        self, sources: Sequence[Source], observations: Observations, actions: Actions
    ) -> None:
        self._names = [source.name for source in sources]
        self._observations = observations
        self._actions = actions
        self._store(chunk for source in sources for chunk in source.chunks())
        self.episodes = np.arange(len(self.starts))

    def announce(self) -> None:
        counts = f"{len(self.episodes):,} episodes, {self.lengths.sum():,} steps"
        _log.info("%-12s %s, from %s", "Episodes:", counts, listed(self._names, most=3))

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(sorted(self.digests))).hexdigest()[:16]

    def split(self, shares: Sequence[float], seed: int) -> list[np.ndarray]:
        """Returns the episodes that each share holds out, and then the rest.

        An episode that has copies is never held out: one would give the other away, and to hold
        out all would lose a case that is common. At least one episode is left to train on.
        """
        copies = Counter(self.digests)
        single = [episode for episode in self.episodes if copies[self.digests[episode]] == 1]
        single.sort(key=lambda at: hashlib.sha256(b"%d %b" % (seed, self.digests[at])).digest())
        counts = [max(round(share * len(single)), share > 0) for share in shares]
        ends = np.minimum(np.cumsum(counts), len(self.episodes) - 1)
        held_out = [np.sort(part) for part in np.split(np.array(single, int), ends)[:-1]]
        return [*held_out, np.setdiff1d(self.episodes, np.concatenate(held_out))]

    def sequences(self, episodes: np.ndarray, length: int) -> "Sequences":
        return Sequences(self, episodes, length)

    def at(self, rows: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """Returns the observations and the actions of these steps."""
        found = {name: np.asarray(array[rows]) for name, array in self._arrays.items()}
        return found, found.pop(_ACTION)

    def _store(self, chunks: Iterator[Chunk]) -> None:
        scratch = {name: scratch_file() for name in (*self._observations.leaves, _ACTION)}
        self.digests: list[bytes] = []
        ends = []
        steps = 0
        hashes = {name: hashlib.sha256() for name in scratch}  # Of the episode under way.
        with files.writing(files.cache()):
            for chunk in chunks:
                arrays = self._checked(chunk)
                for name, array in arrays.items():
                    scratch[name].write(array.tobytes())
                cuts = np.flatnonzero(chunk.ended) + 1
                for first, end in zip([0, *cuts], [*cuts, None], strict=True):
                    for name, array in arrays.items():
                        hashes[name].update(array[first:end].tobytes())
                    if end is not None:
                        self.digests.append(b"".join(each.digest()[:8] for each in hashes.values()))
                        hashes = {name: hashlib.sha256() for name in scratch}
                ends += (steps + cuts).tolist()
                steps += len(chunk.rows)
            if not steps:
                raise InputError(f"{listed(self._names)}: holds no steps.")
            self._arrays = {}
            for name, like in arrays.items():
                with scratch[name] as file:
                    file.flush()
                    self._arrays[name] = np.memmap(
                        file, like.dtype, "r", shape=(steps, *like.shape[1:])
                    )
        self.lengths = np.diff([0, *ends])
        self.starts = np.array(ends) - self.lengths

    def _checked(self, chunk: Chunk) -> Arrays:
        """Returns the chunk's arrays. If it is refused, its first bad row is found by halving."""
        try:
            return self._converted(chunk, slice(None))
        except (InputError, ValueError, TypeError) as error:
            cause = error
        good, bad = 0, len(chunk.rows)  # The first `good` rows pass, and the first `bad` do not.
        while bad - good > 1:
            middle = (good + bad) // 2
            try:
                self._converted(chunk, slice(middle))
                good = middle
            except (InputError, ValueError, TypeError) as error:
                bad = middle
                cause = error
        raise InputError(f"{chunk.origin}, row {chunk.rows[good]}: {str(cause).rstrip('.')}.")

    def _converted(self, chunk: Chunk, rows: slice) -> Arrays:
        observations = self._observations
        actions = self._actions
        arrays = {
            name: leaf.fitted(leaf.of(chunk.observation)[rows])
            for name, leaf in observations.leaves.items()
        }
        if fault := observations.fault(arrays):
            raise InputError(f"has {fault[1]}")
        firsts = {name: array[:1] for name, array in arrays.items()}  # As for an environment.
        conformance.check_ranges("the demonstrations", observations, firsts)
        given = np.asarray(chunk.action[rows], float)
        if given[0].size != (size := int(np.prod(actions.space.shape or ()))):
            raise InputError(f"an action has {given[0].size} numbers, and {actions.space} {size}")
        if not np.isfinite(given).all():
            raise InputError("has a NaN or infinite action")
        chosen = actions.from_env(given)
        if actions.dimensions:
            given = given.reshape(-1, *actions.low.shape)
            excess = np.abs(given - np.clip(given, actions.low, actions.high))
            if (outside := excess > _ROUNDING * np.maximum(actions.radius, 1e-3)).any():
                raise InputError(
                    f"an action holds {given[outside][0]:g}, outside {actions.space}. If the "
                    "environment clips actions, save them clipped"
                )
        if observations.masked and actions.forbidden(chosen, arrays[MASK]).any():
            raise InputError(f"has an action that its {MASK} forbids")
        return {**arrays, _ACTION: chosen}


class Sequences:
    """Some episodes, one after another, from which steps or sequences of `length` are taken.

    A sequence begins where an episode does, or a multiple of `length` later, and runs on into the
    episodes that follow.
    """

    def __init__(self, demonstrations: Demonstrations, episodes: np.ndarray, length: int) -> None:
        self._demonstrations = demonstrations
        self._length = length
        self._starts = demonstrations.starts[episodes]
        self._lengths = demonstrations.lengths[episodes]
        self._ends = np.cumsum(self._lengths)
        self._counts = np.cumsum(-(-self._lengths // length))  # Of sequences, up to each episode.
        self.episodes = len(episodes)
        self.steps = int(self._lengths.sum())

    def draw(self, random: np.random.Generator, shape: tuple[int, ...], in_time: bool) -> Drawn:
        """Returns random ones. Without `in_time`, the length is 1, and there is no axis for it."""
        return self._take(random.integers(self._counts[-1], size=shape), in_time)[0]

    def each(self, rows: int, in_time: bool) -> Iterator[Drawn]:
        """Yields batches of so many rows, in which every step is valid exactly once."""
        for first in range(0, self._counts[-1], rows):
            numbers = np.arange(first, first + rows)
            drawn, own = self._take(np.minimum(numbers, self._counts[-1] - 1), in_time)
            yield drawn._replace(valid=(own.T & (numbers < self._counts[-1])).T)

    def _take(self, numbers: np.ndarray, in_time: bool) -> tuple[Drawn, np.ndarray]:
        """Also returns the flags of the steps that lie in the episode in which a row began."""
        began = np.searchsorted(self._counts, numbers, side="right")
        within = numbers - np.append(0, self._counts)[began]
        places = self._ends[began] - self._lengths[began] + within * self._length
        if in_time:
            began = began[..., None]
            places = places[..., None] + np.arange(self._length)
        own = places < self._ends[began]
        places = places % self.steps
        episode = np.searchsorted(self._ends, places, side="right")
        left = self._ends[episode] - places
        rows = self._starts[episode] + self._lengths[episode] - left
        return Drawn(*self._demonstrations.at(rows), left == 1, np.ones_like(own)), own
