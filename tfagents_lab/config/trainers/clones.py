"""The flags that a run takes over from the cloned policy that it starts from."""

from pathlib import Path

from tfagents_lab.config import flagfile
from tfagents_lab.config.imports import FROM_PYTHON

# The weights mean nothing under other values of these.
_OF_THE_NETWORK = (
    *("policy", "encoder", "image_layers", "fusion", "hidden", "activation", "lstm_units"),
    *("normalize_observations", "normalize_pixels", "frame_stack", "action_mask"),
)


def network_flags(source: Path) -> dict[str, str]:
    """Returns those of the run that a folder or a checkpoint belongs to, if `bc` trained it."""
    for folder in (source, *source.absolute().parents[:2]):
        if (folder / flagfile.SAVED).is_file():
            saved = {each.name: each.value or "" for each in flagfile.read(folder / flagfile.SAVED)}
            names = saved.keys() & _OF_THE_NETWORK if saved.get("trainer") == "bc" else ()
            return {name: saved[name] for name in names if saved[name] != FROM_PYTHON}
    return {}
