"""PyTorch's update of the networks of `fashion_judge`, `nuclei_segmenter` and `banking_text`.

Each batch is random and already in memory, so this peer does less work than a real run.
"""

import argparse
import itertools
from pathlib import Path

import torch
from torch import nn

from scripts.benchmarks.peers.metrics import Metrics

_Task = tuple[nn.Module, torch.Tensor, torch.Tensor]  # A model, a batch of inputs, and its labels.
# MobileNetV2 at half its width, and a stride of 16: expansion, channels, blocks and first stride.
_STAGES = [(1, 8, 1, 1), (6, 16, 2, 1), (6, 16, 3, 2), (6, 32, 4, 2), (6, 48, 3, 1), (6, 80, 3, 2)]
_STAGES += [(6, 160, 1, 1)]
_TOKENS = 17  # The mean length of the run's batches, rounded.


def normed(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        wide = inputs * expansion
        first = [normed(inputs, wide, 1), nn.ReLU6(True)] * (expansion > 1)
        depthwise = normed(wide, wide, 3, stride, groups=wide)
        self.layers = nn.Sequential(*first, depthwise, nn.ReLU6(True), normed(wide, outputs, 1))
        self.adds = inputs == outputs and stride == 1 and expansion > 1

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.layers(x) if self.adds else self.layers(x)


def classifier() -> _Task:
    layers = [normed(3, 16, 3, 2), nn.ReLU6(True)]
    width = 16
    for expansion, channels, count, stride in _STAGES:
        for number in range(count):
            layers.append(Bottleneck(width, channels, expansion, 1 if number else stride))
            width = channels
    layers += [normed(width, 1280, 1), nn.ReLU6(True), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Dropout(0.1), nn.Linear(1280, 10))
    return model, torch.rand(64, 3, 28, 28), torch.randint(10, [64])


class UNet(nn.Module):
    def __init__(self, filters: list[int]) -> None:
        super().__init__()

        def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            first = normed(inputs, outputs, 3, stride)
            return nn.Sequential(first, nn.ReLU(True), normed(outputs, outputs, 3), nn.ReLU(True))

        pairs = list(itertools.pairwise(filters))
        self.down = nn.ModuleList([block(3, filters[0]), *(block(*pair, 2) for pair in pairs)])
        self.widen = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairs[::-1])
        self.up = nn.ModuleList(block(2 * a, a) for a, _ in pairs[::-1])
        self.head = nn.Conv2d(filters[0], 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for block in self.down:
            skips.append(x := block(x))
        for widen, block, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([widen(x), skip], dim=1))
        return self.head(x)


def segmenter() -> _Task:
    return UNet([16, 16, 32, 64]), torch.rand(16, 3, 64, 64), torch.randint(2, [16, 64, 64])


class Albert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(2000, 64)
        self.positions = nn.Embedding(64, 64)
        self.project = nn.Sequential(nn.LayerNorm(64), nn.Dropout(0.1), nn.Linear(64, 128))
        self.layer = nn.TransformerEncoderLayer(128, 4, 512, 0.1, "gelu", batch_first=True)
        self.layer.dropout.p = self.layer.self_attn.dropout = 0.0  # Ours has neither.
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(128, 77))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.project(self.tokens(tokens) + self.positions.weight[: tokens.shape[1]])
        for _ in range(2):
            x = self.layer(x, src_key_padding_mask=tokens == 0)
        return self.head(x.mean(dim=1))


def text() -> _Task:
    return Albert(), torch.randint(1, 2000, [32, _TOKENS]), torch.randint(77, [32])


def main() -> None:
    tasks = {task.__name__: task for task in (classifier, segmenter, text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    for name in ("steps", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--run_dir", type=Path, required=True)
    flags = parser.parse_args()
    torch.set_num_threads(flags.threads)
    model, inputs, labels = tasks[flags.task]()
    if inputs.ndim == 4:  # The faster layout on a CPU.
        model = model.to(memory_format=torch.channels_last)
        inputs = inputs.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
    metrics = Metrics(flags.run_dir)
    for step in range(len(labels), flags.steps + 1, len(labels)):
        loss = nn.functional.cross_entropy(model(inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 40)
        optimizer.step()
        metrics.log(step, "Loss", loss.item())


if __name__ == "__main__":
    main()
