"""What every architecture offers. `pixels` are normalised (B, 3, H, W), in multiples of 32."""

from dataclasses import dataclass

import torch
from torch import nn

RARE = -3.0  # the logit that a new network gives everywhere: flame is rare


@dataclass(frozen=True)
class Sight:
    """What a network sees in one picture."""

    logits: torch.Tensor  # (H, W) float32; positive is flame
    # From a network that tells fires apart: (N, H, W) float32 logits, and (N,) scores.
    fires: tuple[torch.Tensor, torch.Tensor] | None = None


class Network(nn.Module):
    """A semantic network only has to define `forward`, which gives (B, 1, h, w) coarse logits."""

    encoder: nn.Module

    def logits(self, pixels: torch.Tensor) -> torch.Tensor:
        """(B, H, W) float32."""
        coarse = self(pixels).float()
        return nn.functional.interpolate(coarse, pixels.shape[2:], mode="bilinear")[:, 0]

    def see(self, pixels: torch.Tensor) -> list[Sight]:
        return [Sight(logits) for logits in self.logits(pixels)]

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
