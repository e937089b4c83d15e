"""Following instructions, behind Gymnasium's interface."""

from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tfagents_lab.config.worlds.grounding import SCREEN, GroundingSettings
from tfagents_lab.envs.grounding import layout
from tfagents_lab.envs.grounding.expert import Expert
from tfagents_lab.envs.grounding.instructions import GIVEN, TRAIN, Instructions

if TYPE_CHECKING:
    from tfagents_lab.envs.grounding.room import Room

ACTIONS = 3
CAP = 30
EXPERT = "expert_action"
_RIGHT_REWARD = 1.0
_WRONG_REWARD = -0.2
_CAPTION = 26  # Pixels.


class Lesson(NamedTuple):
    difficulty: str
    split: str
    shuffled: bool = False  # The agent is told an independent draw from the split.


class LanguageGroundingEnv(gymnasium.Env):
    """Actions: turn left, turn right, go forward. Keyword arguments are the flags of the room.

    `split` is train, unseen or novel. With `expert`, an observation also holds the expert's action.
    The step limit terminates an episode, since the agent observes the time.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 7}  # noqa: RUF012 (Gymnasium's form)

    def __init__(
        self, render_mode: str | None = None, split: str = "", expert: bool = False, **flags: Any
    ) -> None:
        self.render_mode = render_mode
        self._with_expert = expert
        self._settings = settings = GroundingSettings(**flags)
        self._instructions = known = Instructions(settings)
        split = split or (GIVEN if settings.instruction else TRAIN)
        if split not in known.splits:
            raise ValueError(f"split={split!r}: expected one of {', '.join(known.splits)}.")
        self.lesson = Lesson(settings.difficulty, split)  # Of the episodes to come.
        self._room: Room | None = None
        self.action_space = spaces.Discrete(ACTIONS)
        self.observation_space = spaces.Dict(
            {EXPERT: spaces.Discrete(ACTIONS)} if expert else {},
            image=spaces.Box(0, 255, (*settings.image_size, 3), np.uint8),
            instruction=spaces.MultiDiscrete([1 + len(known.vocabulary)] * known.longest),
            time=spaces.Discrete(CAP + 1),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        from tfagents_lab.envs.grounding.room import Room  # ViZDoom is loaded only when used.

        super().reset(seed=seed)
        choices = self._instructions.splits[self.lesson.split]
        meant, other = (choices[n] for n in self.np_random.integers(len(choices), size=2))
        self._told = other if self.lesson.shuffled else meant
        self._layout = layout.draw(meant, self.lesson.difficulty, self.np_random)
        self._expert = Expert(self._layout) if self._with_expert else None
        self._room = self._room or Room(self._settings.image_size)
        self._sight = self._room.arrange(self._layout)
        self._time = 0
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        assert self._room
        if action not in self.action_space:
            raise ValueError(f"The action {action!r} is not in {self.action_space}.")
        self._sight = self._room.act(int(action))
        self._time = self._time + 1
        # By the layout, since keys and armor are picked up and vanish.
        near = abs(self._layout.places - self._sight.position) <= layout.REACH
        chosen = _RIGHT_REWARD if near[0] else _WRONG_REWARD
        reward = chosen if near.any() else self._settings.living_reward
        over = bool(near.any()) or self._time >= CAP
        return self._observation(), reward, over, False, self._info()

    def render(self) -> Any:
        """Returns the view, with the instruction as its caption."""
        view = Image.fromarray(self._sight.frame).resize(SCREEN[::-1])
        picture = ImageOps.expand(view, (0, 0, 0, _CAPTION), "white")
        middle = picture.width / 2, picture.height - _CAPTION / 2
        text = " ".join(self._told.text.split())
        font = ImageFont.load_default(min(16, 1.8 * picture.width / len(text)))
        ImageDraw.Draw(picture).text(middle, text, "black", font, "mm")
        return np.array(picture)

    def close(self) -> None:
        if self._room:
            self._room.close()
        self._room = None

    def _observation(self) -> dict[str, Any]:
        (height, width) = self._settings.image_size
        frame = Image.fromarray(self._sight.frame)
        observation = {
            "image": np.array(frame.resize((width, height), Image.Resampling.BOX, reducing_gap=1)),
            "instruction": self._instructions.encode(self._told),
            "time": np.int64(self._time),
        }
        if self._expert:
            observation[EXPERT] = np.int64(self._expert.advise(*self._sight[1:]))
        return observation

    def _info(self) -> dict[str, Any]:
        return {"instruction": self._told.text, "target": self._layout.names[0]}
