"""Writes the files beside it with real PyTorch, which the tests do not need.

    python tests/support/torch/make.py

`NAME.npz` has a model's inputs, and its outputs in evaluation mode.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn

HERE = Path(__file__).parent


class Mixed(nn.Module):
    """One of each kind of layer that can be loaded."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU())
        self.depthwise = nn.Conv2d(3, 6, 2, groups=3)
        self.up = nn.ConvTranspose2d(6, 2, 2, 2)
        self.fc = nn.Linear(2 * 4 * 6, 4)
        self.words = nn.Embedding(5, 3)
        self.gru = nn.GRU(3, 4, batch_first=True)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.norm = nn.LayerNorm(4)

    def forward(self, image, tokens):
        maps = self.up(self.depthwise(self.stem(image.permute(0, 3, 1, 2))))
        read = self.lstm(self.gru(self.words(tokens))[0])[0][:, -1]
        return self.norm(self.fc(maps.flatten(1)) + read)


class Grounding(nn.Module):
    """A small network with the layout and the names of Chaplot et al.'s."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 4, 4, 2)
        self.conv2 = nn.Conv2d(4, 4, 2, 2)
        self.conv3 = nn.Conv2d(4, 3, 2, 1)
        self.embedding = nn.Embedding(17, 32)
        self.gru = nn.GRU(32, 4, batch_first=True)
        self.attn_linear = nn.Linear(4, 3)
        self.time_emb_layer = nn.Embedding(31, 32)
        self.linear = nn.Linear(3 * 3 * 6, 5)
        self.lstm = nn.LSTMCell(5, 4)
        self.critic_linear = nn.Linear(36, 1)
        self.actor_linear = nn.Linear(36, 3)

    def forward(self, image, tokens):
        maps = image.permute(0, 3, 1, 2) / 255
        for conv in (self.conv1, self.conv2, self.conv3):
            maps = conv(maps).relu()
        gate = self.attn_linear(self.gru(self.embedding(tokens))[1][0]).sigmoid()
        state, _ = self.lstm(self.linear((maps * gate[..., None, None]).flatten(1)).relu())
        both = torch.cat([state, self.time_emb_layer(torch.tensor([1]))], 1)
        return torch.cat([self.actor_linear(both), self.critic_linear(both)], 1)


def randomised(model):
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.2, 1) if tensor.dim() == 1 else tensor.normal_(0, 0.3)
    return model.eval()


def save_outputs(name, model, image, tokens):
    outputs = model(image, tokens).detach()
    np.savez(HERE / f"{name}.npz", image=image, tokens=tokens, outputs=outputs)


torch.manual_seed(0)
mixed = randomised(Mixed())
save_outputs("mixed", mixed, torch.rand(2, 5, 6, 2), torch.tensor([[1, 4, 2], [0, 3, 3]]))
torch.save(mixed.state_dict(), HERE / "mixed.pth")
mixed.fc.weight.data = mixed.fc.weight.data.T.contiguous().T  # The same values, by other strides.
optimizer = torch.optim.Adam(mixed.parameters(), lr=0)
mixed.norm.weight.sum().backward()
optimizer.step()
wrapped = {f"module.{name}": tensor for name, tensor in mixed.state_dict().items()}
checkpoint = {"epoch": 3, "state_dict": wrapped, "optimizer": optimizer.state_dict()}
torch.save(checkpoint, HERE / "old_checkpoint.pth.tar", _use_new_zipfile_serialization=False)
torch.save(nn.Linear(1, 1), HERE / "whole_model.pt")

grounding = randomised(Grounding())
view = torch.randint(256, (1, 18, 32, 3), dtype=torch.uint8)
save_outputs("grounding", grounding, view, torch.tensor([[0, 1, 2, 4, 10]]))  # Go to the red pillar
torch.save(grounding.state_dict(), HERE / "grounding", _use_new_zipfile_serialization=False)
