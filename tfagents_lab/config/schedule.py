"""Schedules: a factor on a learning rate or a coefficient, as a function of the global step.

A schedule has no state, so it goes on after a resume exactly where it was.
"""

import dataclasses
import math
from typing import Any, Self

from tfagents_lab.config import values

_ARGUMENTS = {
    "constant": (),
    "linear": ("final", "over"),
    "exponential": ("factor", "over"),
    "milestones": ("at", "factor"),
    "cosine": ("final", "over", "growth"),
}
HELP = (
    "constant | linear[,final=0][,over=STEPS] | exponential[,factor=0.1][,over=STEPS] | "
    "milestones,at=STEP:STEP[,factor=0.1] | cosine[,final=0][,over=STEPS][,growth=1], "
    "each with an optional warmup=STEPS."
)


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Typed as `linear,final=0.1,warmup=1e4`."""

    kind: str = "constant"
    warmup: int = 0  # Steps over which the factor is also ramped up from 0.
    over: int = 0  # Steps of the decay, or of the first cosine cycle. 0 is the whole budget.
    final: float = 0.0
    factor: float = 0.1  # Applied every `over` steps, or at each milestone.
    at: tuple[int, ...] = ()
    growth: float = 1.0  # Each cosine cycle is this many times as long as the last.

    def __call__(self, step: int, budget: float) -> float:
        ramp = min(1.0, step / self.warmup) if self.warmup else 1.0
        return ramp * self._decay(step, step / (self.over or budget))

    def _decay(self, step: int, progress: float) -> float:
        match self.kind:
            case "linear":
                return 1 + (self.final - 1) * min(1.0, progress)
            case "exponential":
                return self.factor**progress
            case "milestones":
                return self.factor ** sum(step >= milestone for milestone in self.at)
            case "cosine":
                height = (1 + math.cos(math.pi * self._phase(progress))) / 2
                return self.final + (1 - self.final) * height
        return 1.0

    def _phase(self, progress: float) -> float:
        """Returns how far through its cycle the cosine is (Loshchilov and Hutter, 2017)."""
        if self.growth == 1:
            return progress % 1
        length = 1.0
        while progress >= length:
            progress = progress - length
            length = length * self.growth
        return progress / length

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, arguments = values.split_form(text)
        if kind not in _ARGUMENTS:
            raise ValueError(f"expected {HELP.rstrip('.')}")
        known = (*_ARGUMENTS[kind], "warmup")
        fields: dict[str, Any] = {}
        for name, value in arguments.items():
            if name not in known:
                raise ValueError(f"{kind} takes {', '.join(f'{each}=' for each in known)}")
            if name == "at":
                fields[name] = tuple(map(values.parse_integer, value.split(":")))
            else:
                fields[name] = values.parse(type(getattr(cls, name)), value)
        schedule = cls(kind, **fields)
        if kind == "milestones" and not schedule.at:
            raise ValueError("milestones needs its steps, as milestones,at=1e6:2e6")
        if min(schedule.warmup, schedule.over, schedule.final, *schedule.at) < 0:
            raise ValueError("expected no negative numbers")
        if not 0 <= schedule.factor <= 1 or schedule.growth < 1:
            raise ValueError("expected a factor from 0 to 1, and a growth of at least 1")
        return schedule

    def __str__(self) -> str:
        items = [self.kind]
        for name in (*_ARGUMENTS[self.kind], "warmup"):
            if (value := getattr(self, name)) != getattr(Schedule, name):
                items.append(f"{name}={':'.join(map(str, value)) if name == 'at' else value}")
        return ",".join(items)
