"""Prioritised replay (Schaul et al., 2016): records are drawn by the size of their last error."""

from collections.abc import Mapping

import numpy as np

from tfagents_lab.replay.ring import Ring

_LEAST_ERROR = 1e-6  # So that no record's chance is 0.


class Priorities:
    """A priority for each place in a ring, in a tree of sums.

    Each sum is worked out afresh from the two below it. So the tree depends on the priorities
    alone, and a loaded one draws just what the saved one would have.
    """

    def __init__(self, capacity: int, exponent: float) -> None:
        self._capacity = capacity
        self._exponent = exponent
        self._largest = 1.0
        self._levels = [np.zeros(2**depth) for depth in range((capacity - 1).bit_length() + 1)]

    def admit(self, serials: np.ndarray) -> None:
        """Gives new records the largest priority so far, so that each is soon drawn."""
        self._set(serials, self._largest)

    def retire(self, serials: np.ndarray) -> None:
        """Keeps these records from being drawn."""
        self._set(serials, 0.0)

    def update(self, serials: np.ndarray, errors: np.ndarray) -> None:
        priorities = (np.abs(errors, dtype=np.float64) + _LEAST_ERROR) ** self._exponent
        self._largest = max(self._largest, float(priorities.max()))
        self._set(serials, priorities)

    def of(self, serials: np.ndarray) -> np.ndarray:
        return self._levels[-1][serials % self._capacity]

    def draw(self, ring: Ring, count: int, random: np.random.Generator) -> np.ndarray:
        """Returns records of the ring, each with a chance in proportion to its priority."""
        left = random.random(count) * self._levels[0][0]
        places = np.zeros(count, np.int64)
        for level in self._levels[1:]:
            first = level[2 * places]
            # Rounding must not lead into an empty branch.
            second = (left >= first) & (level[2 * places + 1] > 0)
            left -= first * second
            places = 2 * places + second
        return ring.serials_at(places)

    def importance(self, serials: np.ndarray, exponent: float) -> np.ndarray:
        """Returns the weights that offset the draw's bias. The largest in each batch is 1."""
        priorities = self.of(serials)
        return ((priorities.min(axis=-1, keepdims=True) / priorities) ** exponent).astype("float32")

    def arrays(self, ring: Ring) -> dict[str, np.ndarray]:
        held = self.of(np.arange(ring.begin, ring.end))
        return {"priorities": held, "largest_priority": np.array(self._largest)}

    def loaded(self, ring: Ring, arrays: Mapping[str, np.ndarray]) -> "Priorities":
        """Returns priorities for a loaded ring: those in the saved `arrays`, or else equal ones."""
        other = Priorities(ring.capacity, self._exponent)
        serials = np.arange(ring.begin, ring.end)
        saved = arrays.get("priorities", np.ones(len(serials)))
        values = saved[len(saved) - len(serials) :]
        largest = float(arrays.get("largest_priority", 1.0))
        if not (np.isfinite(values).all() and (values >= 0).all() and 0 < largest < np.inf):
            raise ValueError("its priorities are not all numbers from 0 up")
        other._largest = largest
        other._set(serials, values)
        return other

    def _set(self, serials: np.ndarray, priorities: np.ndarray | float) -> None:
        places = serials % self._capacity
        below = self._levels[-1]
        below[places] = priorities
        for level in reversed(self._levels[:-1]):
            places = places // 2
            level[places] = below[2 * places] + below[2 * places + 1]
            below = level
