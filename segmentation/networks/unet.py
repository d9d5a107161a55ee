"""U-Net (Ronneberger, Fischer and Brox, 2015), from segmentation-models-pytorch's parts."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from segmentation_models_pytorch.base import SegmentationHead
from segmentation_models_pytorch.base.modules import Conv2dReLU
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import nn

from .defaults import Defaults
from .interface import RARE, Architecture, Levellers, Network

_DETAIL_CHANNELS = 16


class UNet(Network):
    """It stops at half resolution, because the last block has no skip and costs the most.

    Encoders such as ConvNeXt start at a quarter, so one convolution supplies the finest skip.
    """

    name = "unet"
    cpu_defaults = Defaults()
    gpu_defaults = cpu_defaults.enlarged()

    def __init__(self, encoder: Any, widths: Sequence[int]) -> None:
        super().__init__()
        colours, half, *deeper = encoder.out_channels
        self.encoder = encoder
        self.detail = Conv2dReLU(colours, _DETAIL_CHANNELS, 3, padding=1, stride=2)
        self.levellers = Levellers(deeper)
        skips = [colours, half + _DETAIL_CHANNELS, *deeper]
        self.decoder = UnetDecoder(skips, widths, n_blocks=len(widths))
        self.head = SegmentationHead(widths[-1], 1)
        nn.init.constant_(self.head[0].bias, RARE)

    @classmethod
    def build(cls, encoder: Any, architecture: Architecture) -> Self:
        return cls(encoder, architecture.decoder)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        _, half, *deeper = self.encoder(pixels)
        detail = self.detail(pixels)
        finest = torch.cat([half, detail], dim=1) if half.shape[1] else detail
        logits: torch.Tensor = self.head(self.decoder([pixels, finest, *self.levellers(deeper)]))
        return logits
