"""The bidirectional feature pyramid of EfficientDet (Tan, Pang and Le, 2020)."""

import torch
from torch import nn


class BiFPN(nn.Module):
    """One pass down and up `levels` maps of one `width`, finest first."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(_Fusion(width, 2) for _ in range(levels - 1))
        # A middle level also takes its own input directly; the top one has had no pass down.
        self.up = nn.ModuleList(
            _Fusion(width, 3 if n < levels - 1 else 2) for n in range(1, levels)
        )

    def forward(self, given: list[torch.Tensor]) -> list[torch.Tensor]:
        middle = [given[-1]]
        for fusion, level in zip(self.down, given[-2::-1], strict=True):
            middle.insert(0, fusion([level, nn.functional.interpolate(middle[0], level.shape[2:])]))
        out = middle[:1]
        for n, fusion in enumerate(self.up, start=1):
            below = nn.functional.adaptive_max_pool2d(
                out[-1], (given[n].shape[2], given[n].shape[3])
            )
            out.append(fusion([below, given[n], *middle[n : len(given) - 1][:1]]))
        return out


class _Fusion(nn.Module):
    """Fast normalised fusion, and a separable convolution."""

    def __init__(self, width: int, inputs: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))
        self.mix = nn.Sequential(
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
            nn.Conv2d(width, width, 1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        shares = self.shares.relu()
        total = sum(share * each for share, each in zip(shares, inputs, strict=True))
        mixed: torch.Tensor = self.mix(total / (shares.sum() + 1e-4))
        return mixed
