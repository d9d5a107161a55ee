"""DeepLabv3 (Chen, Papandreou, Schroff and Adam, 2017), with torchvision's ASPP."""

from typing import Any

import torch
from torch import nn
from torchvision.models.segmentation.deeplabv3 import ASPP

from .interface import RARE, Levellers, Network

OUTPUT_STRIDE = 8


def atrous_rate(crop: int) -> int:
    """The paper's 12 is for crops of 513. Taps that reach past a smaller crop would never train."""
    return max(1, round(12 * crop / 513))


class DeepLabV3(Network):
    """Atrous spatial pyramid pooling on an encoder that is dilated from stride 8 on."""

    def __init__(self, encoder: Any, width: int, rate: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.levellers = Levellers(encoder.out_channels[-1:])
        self.aspp = ASPP(encoder.out_channels[-1], (rate, 2 * rate, 3 * rate), width)
        # A batch of one has no statistics at 1x1, and the paper has no dropout.
        self.aspp.convs[-1][2] = self.aspp.project[3] = nn.Identity()
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        (features,) = self.levellers(self.encoder(pixels))
        logits: torch.Tensor = self.head(self.aspp(features)) + RARE
        return logits
