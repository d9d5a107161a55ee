"""FCN-8s (Long, Shelhamer and Darrell, 2015)."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from .defaults import COARSE
from .interface import RARE, Levellers, Network


class FCN(Network):
    """Scores from strides 32, 16 and 8, summed from coarse to fine through learned upsampling."""

    name = "fcn"
    cpu_defaults = replace(COARSE, widths=(128,))
    gpu_defaults = cpu_defaults.enlarged()

    def __init__(self, encoder: Any, width: int) -> None:
        super().__init__()
        self.encoder, (*skips, deepest) = encoder, encoder.out_channels[-3:]
        self.levellers = Levellers([*skips, deepest])
        self.classifier = nn.Sequential(  # the paper's fc6, fc7 and score layer
            *(nn.Conv2d(deepest, width, 3, padding=1), nn.ReLU(), nn.Dropout(0.1)),
            *(nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, 1, 1)),
        )
        self.scores = nn.ModuleList(_zero_score(count) for count in reversed(skips))
        self.upsamplers = nn.ModuleList(_bilinear_doubling() for _ in skips)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        *skips, deepest = self.levellers(self.encoder(pixels))
        fused: torch.Tensor = self.classifier(deepest)
        for skip, score, doubled in zip(skips[::-1], self.scores, self.upsamplers, strict=True):
            fused = doubled(fused) + score(skip)
        return fused + RARE


def _zero_score(channels: int) -> nn.Conv2d:
    """A skip starts silent, so that the coarser prediction is learned first."""
    score = nn.Conv2d(channels, 1, 1, bias=False)
    nn.init.zeros_(score.weight)
    return score


def _bilinear_doubling() -> nn.ConvTranspose2d:
    layer = nn.ConvTranspose2d(1, 1, 4, stride=2, padding=1, bias=False)
    taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
    layer.weight.data[0, 0] = taps.outer(taps)
    return layer
