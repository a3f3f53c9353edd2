"""A small network that marks letters drawn over mucosa, however blurred. It cannot read them."""

import torch
from torch import nn

_LAYERS = ((3, 16, 2, 1), (16, 32, 2, 1), (32, 32, 1, 1), (32, 32, 1, (1, 2)), (32, 32, 1, (2, 4)), (32, 32, 1, (1, 3)))
"""Each layer's channels in and out, stride and dilation. The last ones look along the line."""


class LetteringNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        blocks = (
            (nn.Conv2d(inputs, outputs, 3, stride, spread, spread, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())
            for inputs, outputs, stride, spread in _LAYERS
        )
        self.layers = nn.Sequential(*(layer for block in blocks for layer in block), nn.Conv2d(32, 1, 1))

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        """Go from RGB levels to a logit for each square of four pixels."""
        logits: torch.Tensor = self.layers(pictures.permute(0, 3, 1, 2) / 64 - 2)
        return logits[:, 0]
