"""The sizes that a replay buffer may have."""

from tfagents_lab.errors import InputError
from tfagents_lab.replay.buffer import Layout

_OTHER_BYTES = 1e9  # About what a run needs besides its replay buffer.


def require_room(size: int, layout: Layout, round_steps: int, usable_bytes: int) -> None:
    """Refuses a size that is small beside one rollout of each worker, or too large to fit."""
    if size < (least := 2 * layout.most_records(round_steps)):
        raise InputError(
            f"--replay_size={size} is too small for the workers' rollouts of {round_steps:,} "
            f"steps. Give at least {least}."
        )
    each = layout.record_bytes
    if size > (most := max(0, int(usable_bytes - _OTHER_BYTES)) // each):
        raise InputError(
            f"--replay_size={size} needs {size * each / 1e9:,.1f} GB, at {each:,} bytes a step, "
            f"and the rest of the run about 1 GB. There are {usable_bytes / 1e9:,.1f} GB, so give "
            f"at most {most}."
        )
