"""Draws the manual's charts, from the recorded runs and from the tables of its page on speed."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from scripts.results import rows

_DOCS = Path(__file__).parents[2] / "docs"
# By panel: what its score is, and the label of each row in it.
_PANELS = {
    "Following instructions from rewards": (
        "Success",
        {
            "grounding_flattened-gated": "Gated attention",
            "grounding_flattened-concatenation": "Concatenation",
        },
    ),
    "Object-goal navigation from pixels": (
        "Success",
        {"object_navigation_pixels": "Averaged RMSProp", "object_navigation_pixels-adam": "Adam"},
    ),
    "Fashion-MNIST with few labels": (
        "Top-1",
        {"fashion_mean_teacher": "Mean teacher", "fashion_few_labels": "No consistency loss"},
    ),
    "Photos": (
        "Macro F1",
        {"classifier-photos": "ResNet-18", "classifier-photos_from_scratch": "From scratch"},
    ),
}
_PEERS = {"jax": "JAX", "sbx": "SBX", "torch": "PyTorch", "fit": "Keras's fit"}


def draw_all() -> None:
    for name, figure in {"learning-curves": _learning_curves(), "speed": _speeds()}.items():
        figure.savefig(_DOCS / "images" / f"{name}.png", dpi=100, metadata={"Software": None})


def _learning_curves() -> Figure:
    """Each seed is a line."""
    records = rows.records()
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(2, 2).flat
    for panel, (title, (score, labels)) in zip(panels, _PANELS.items(), strict=True):
        for number, name in enumerate(name for name in labels if name in records):
            for index, run in enumerate(each for each in records[name]["runs"] if each["curve"]):
                label = None if index else labels[name]
                panel.plot(*np.transpose(run["curve"]), ".-", color=f"C{number}", label=label)
        panel.set(title=title, xlabel="Step", ylabel=f"{score} in validation")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.grid(alpha=0.3)
        panel.legend()
    return figure


def _speeds() -> Figure:
    page = (_DOCS / "explanation" / "performance.md").read_text(encoding="utf-8")
    found = re.findall(r"^\| `(\w+)` \|.*?\| [\d,]+ / [\d,]+ \| ([\d.]+) \|", page, re.MULTILINE)
    ratios = {case: float(ratio) for case, ratio in found if not case.endswith("_threads")}
    figure = Figure(figsize=(8, 6), layout="constrained")
    panel = figure.subplots()
    by_peer: dict[str, list[str]] = {}
    for case in ratios:
        peer = next((_PEERS[w] for w in case.split("_") if w in _PEERS), "Stable-Baselines3")
        by_peer.setdefault(peer, []).append(case)
    for peer, cases in by_peer.items():
        bars = panel.barh(cases, [ratios[case] - 1 for case in cases], left=1, label=peer)
        panel.bar_label(bars, [f"{ratios[case]:.2f}" for case in cases], padding=3)
    panel.set(xscale="log", xlim=(0.45, 10), xlabel="Our steps per second, over the peer's")
    panel.set_xticks([0.5, 1, 2, 4, 8], ["0.5", "1", "2", "4", "8"])
    panel.minorticks_off()
    panel.axvline(1, color="black", linewidth=0.8)
    panel.invert_yaxis()
    panel.legend(title="The peer", loc="center right")
    return figure
