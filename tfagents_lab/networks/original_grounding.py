"""The weights of Chaplot et al.'s own A3C_LSTM_GA, for a `GatedAttention` of its sizes."""

from collections.abc import Sequence

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.networks import gated_attention, pretrained, torch_layers
from tfagents_lab.networks.gated_attention import GatedAttention

# The original numbers its words from 0, as they first appear in its training instructions.
_WORDS = (
    "go to the short red object torch green tall smallest pillar blue yellow skullkey largest "
    "keycard armor"
)


def converted(
    network: GatedAttention, weights: pretrained.Weights, vocabulary: Sequence[str]
) -> dict[str, np.ndarray]:
    """Returns the arrays by the paths of the network's variables."""
    downs = network.vision.downs
    config = network.get_config()
    is_altered = config["bearings"] or config["centred"] or config["gate_gain"] != 1
    if is_altered or not (network.gate and network.cell) or len(downs) != 3:
        raise InputError(
            f"--init_from={weights.source} needs the original's network. Give "
            "--flagfile=grounding_original."
        )
    layers = {f"conv{number}": layer for number, layer in enumerate(downs, start=1)}
    layers |= {"embedding": network.words, "gru": network.gru, "attn_linear": network.gate}
    layers |= {"linear": network.fuse, "lstm": network.cell, "time_emb_layer": network.times}
    layers |= dict(zip(("actor_linear", "critic_linear"), network.heads, strict=False))
    arrays = {name: torch_layers.converted(layer, weights, name) for name, layer in layers.items()}

    kernel, bias = arrays["conv1"]  # It took pixels from 0 to 1, and ours takes standardised ones.
    shift = gated_attention.MEAN * kernel.sum(axis=(0, 1, 2))
    arrays["conv1"] = [gated_attention.DEVIATION * kernel, bias + shift]
    arrays["linear"][0] = torch_layers.after_flatten(arrays["linear"][0], downs[-1].filters)
    (times,) = arrays["time_emb_layer"]  # Its first step is number 1, and ours is 0.
    arrays["time_emb_layer"] = [np.concatenate([times[1:], times[-1:]])]
    arrays["embedding"] = [_renumbered(arrays["embedding"][0], network, vocabulary, weights.source)]
    for name, layer in layers.items():
        torch_layers.require_fit(layer, arrays[name], f"{weights.source}: {name}")
    return {
        weight.path: array
        for name, layer in layers.items()
        for weight, array in zip(layer.weights, arrays[name], strict=True)
    }


def _renumbered(
    theirs: np.ndarray, network: GatedAttention, vocabulary: Sequence[str], source: str
) -> np.ndarray:
    """Gives each word its embedding. One that the original lacks keeps its fresh one."""
    table = network.words.embeddings.numpy()
    words = _WORDS.split()
    if theirs.shape != (len(words), table.shape[1]):
        raise InputError(f"{source} does not embed the original's {len(words)} words.")
    for number, word in enumerate(vocabulary, start=1):
        if word in words:
            table[number] = theirs[words.index(word)]
    return table
