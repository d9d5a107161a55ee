"""What every architecture offers. `pixels` are normalised (B, 3, H, W), in multiples of 32."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import nn

from .defaults import Defaults

STRIDE = 32  # pixels; a network's input is padded to a multiple of this
RARE = -3.0  # the logit that a new network gives everywhere: flame is rare
_TILE = 768  # pixels


@dataclass(frozen=True)
class Architecture:
    """What it takes to rebuild a network. A weights file stores these fields."""

    model: str
    encoder: str  # a timm name
    view: int  # pixels along the longer side at which pictures are shown to the network
    decoder: tuple[int, ...] = (128, 64, 32, 16)  # widths; a model with one takes the first
    atrous_rate: int | None = None  # the smallest, of a model that has any


@dataclass(frozen=True)
class Prediction:
    """What a network gives for one picture."""

    logits: torch.Tensor  # (H, W) float32; positive is flame
    # From a network that tells fires apart: (N, H, W) float32 logits, and (N,) scores.
    fires: tuple[torch.Tensor, torch.Tensor] | None = None


class Network(nn.Module):
    """A semantic network only has to define `forward`, which gives (B, 1, h, w) coarse logits."""

    name: ClassVar[str]  # as users and weights files give it
    cpu_defaults: ClassVar[Defaults]
    gpu_defaults: ClassVar[Defaults]
    output_stride: ClassVar[int] = STRIDE  # of the encoder's deepest features
    finds_instances: ClassVar[bool] = False  # whether it learns to tell fires apart
    exports_to_onnx: ClassVar[bool] = True

    encoder: nn.Module

    @classmethod
    def build(cls, encoder: Any, architecture: Architecture) -> Self:
        """A new network on an `encoder` that gives features down to `output_stride`."""
        return cls(encoder, architecture.decoder[0])

    @staticmethod
    def atrous_rate(crop: int) -> int | None:
        """The smallest one for training crops of this side, if the model has any."""
        return None

    @staticmethod
    def tile_side(view: int) -> int:
        """Pixels along a side of the pieces in which a large picture is predicted."""
        return _TILE

    def compiled_part(self) -> nn.Module:
        """What `torch.compile` is given in training."""
        return self

    def logits(self, pixels: torch.Tensor) -> torch.Tensor:
        """(B, H, W) float32."""
        coarse = self(pixels).float()
        return nn.functional.interpolate(coarse, pixels.shape[2:], mode="bilinear")[:, 0]

    def predict(self, pixels: torch.Tensor) -> list[Prediction]:
        return [Prediction(logits) for logits in self.logits(pixels)]

    def losses(self, pixels: torch.Tensor, instances: torch.Tensor) -> dict[str, torch.Tensor]:
        """The named losses against (B, H, W) uint8 instance numbers, which may lack the padding.

        Dice is taken image by image, so that small fires count in full. In a fire-free image it
        grows with the area called flame, like a false alarm.
        """
        masks = (instances > 0).float()
        logits = self.logits(pixels)[:, : masks.shape[1], : masks.shape[2]]
        chance, slack = logits.sigmoid(), 0.002 * masks[0].numel()
        overlap, total = (chance * masks).sum((1, 2)), (chance + masks).sum((1, 2))
        return {
            "pixel_loss": nn.functional.binary_cross_entropy_with_logits(logits, masks),
            "overlap_loss": 1 - ((2 * overlap + slack) / (total + slack)).mean(),
        }


class Levellers(nn.ModuleList):
    """Brings each of a pretrained encoder's features, whose scales differ widely, to unit scale."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__(nn.BatchNorm2d(count) for count in channels)

    def forward(self, features: list[torch.Tensor]) -> list[torch.Tensor]:
        """Takes as many of the deepest `features` as there are levellers."""
        return [level(each) for level, each in zip(self, features[-len(self) :], strict=True)]
