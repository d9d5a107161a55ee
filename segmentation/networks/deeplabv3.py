"""DeepLabv3 (Chen, Papandreou, Schroff and Adam, 2017), with torchvision's ASPP."""

from dataclasses import replace
from typing import Any, Self

import torch
from torch import nn
from torchvision.models.segmentation.deeplabv3 import ASPP

from .defaults import COARSE
from .interface import RARE, Architecture, Levellers, Network

_PAPER_RATE, _PAPER_CROP = 12, 513


class DeepLabV3(Network):
    """Atrous spatial pyramid pooling on an encoder that is dilated from stride 8 on."""

    name = "deeplabv3"
    cpu_defaults = replace(COARSE, widths=(64,), batch=16)
    gpu_defaults = cpu_defaults.enlarged()
    output_stride = 8

    def __init__(self, encoder: Any, width: int, rate: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.levellers = Levellers(encoder.out_channels[-1:])
        self.aspp = ASPP(encoder.out_channels[-1], (rate, 2 * rate, 3 * rate), width)
        # A batch of one has no statistics at 1x1, and the paper has no dropout.
        self.aspp.convs[-1][2] = self.aspp.project[3] = nn.Identity()
        self.head = nn.Conv2d(width, 1, 1)

    @classmethod
    def build(cls, encoder: Any, architecture: Architecture) -> Self:
        return cls(encoder, architecture.decoder[0], architecture.atrous_rate or _PAPER_RATE)

    @staticmethod
    def atrous_rate(crop: int) -> int:
        """The paper's, in proportion: taps that reach past a smaller crop would never train."""
        return max(1, round(_PAPER_RATE * crop / _PAPER_CROP))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        (features,) = self.levellers(self.encoder(pixels))
        logits: torch.Tensor = self.head(self.aspp(features)) + RARE
        return logits
