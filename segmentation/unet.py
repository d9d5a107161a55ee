"""U-Net, from segmentation-models-pytorch's parts."""

from collections.abc import Sequence

import torch
from segmentation_models_pytorch.base import SegmentationHead
from segmentation_models_pytorch.base.modules import Conv2dReLU
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import nn

_DETAIL_CHANNELS = 16


class UNet(nn.Module):
    """Maps normalised (B, 3, H, W) to (B, 1, H/2, W/2) logits; sides are multiples of 32.

    It stops at half resolution, because the last block has no skip and costs the most. Encoders
    such as ConvNeXt start at a quarter, so one convolution of its own supplies the finest skip.
    """

    def __init__(self, encoder: nn.Module, channels: Sequence[int], decoder: Sequence[int]) -> None:
        super().__init__()
        colours, half, *deeper = channels
        self.encoder = encoder
        self.detail = Conv2dReLU(colours, _DETAIL_CHANNELS, 3, padding=1, stride=2)
        # A pretrained encoder's features come in very different scales.
        self.levellers = nn.ModuleList(nn.BatchNorm2d(count) for count in deeper)
        skips = [colours, half + _DETAIL_CHANNELS, *deeper]
        self.decoder = UnetDecoder(skips, decoder, n_blocks=len(decoder))
        self.head = SegmentationHead(decoder[-1], 1)
        nn.init.constant_(self.head[0].bias, -3.0)  # flame is rare

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        _, half, *deeper = self.encoder(pixels)
        detail = self.detail(pixels)
        finest = torch.cat([half, detail], dim=1) if half.shape[1] else detail
        levelled = [level(each) for level, each in zip(self.levellers, deeper, strict=True)]
        logits: torch.Tensor = self.head(self.decoder([pixels, finest, *levelled]))
        return logits
