"""Modulated noise contrastive estimation (Zhan and others, 2022): FGL-GAN's Eq. 7 and 8."""

import math
from collections.abc import Sequence

import torch
from ot.batch import bregman_log_projection_batch
from torch import nn

TAU, BETA, Q = 0.07, 0.1, 1.0
_ITERATIONS = 50
_NEVER = -1e4  # a logarithm that stands for no weight, without the NaNs of infinity


def log_weights(similarity: torch.Tensor, beta: float) -> torch.Tensor:
    """Eq. 8 for (B, N, N) similarities: a plan with unit sums and no diagonal, as logarithms.

    Similarity is the cost, so in aligned pictures the negatives that look alike weigh less.
    """
    ones = similarity.new_ones(similarity.shape[:2])
    diagonal = torch.eye(similarity.shape[1], dtype=torch.bool, device=similarity.device)
    kernel = (-similarity.detach() / beta).masked_fill(diagonal, _NEVER)
    plan = bregman_log_projection_batch(kernel, ones, ones, max_iter=_ITERATIONS, tol=1e-3)
    weights: torch.Tensor = plan["log_T"]
    return weights


def monce(x: torch.Tensor, y: torch.Tensor, beta: float = BETA, q: float = Q) -> torch.Tensor:
    """Eq. 7, averaged, for (B, N, C) unit features of the same N patches of two pictures."""
    with torch.autocast(x.device.type, enabled=False):
        similarity = x.float() @ y.detach().float().transpose(1, 2)
        positive = similarity.diagonal(dim1=1, dim2=2) / TAU
        negatives = (
            similarity / TAU + log_weights(similarity, beta) + math.log(q * (x.shape[1] - 1))
        )
        return (torch.logaddexp(positive, negatives.logsumexp(2)) - positive).mean()


class PatchContrast(nn.Module):
    """MoNCE over an encoder's layers, each through a small projection of its own."""

    def __init__(self, channels: Sequence[int], patches: int) -> None:
        super().__init__()
        self._patches, width = patches, channels[-1]
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Linear(count, width), nn.ReLU(), nn.Linear(width, width))
            for count in channels
        )

    def forward(self, made: Sequence[torch.Tensor], real: Sequence[torch.Tensor]) -> torch.Tensor:
        count, sides = min(self._patches, made[-1][0, 0].numel()), []
        for projection, *pair in zip(self.projections, made, real, strict=True):
            where = torch.randperm(pair[0][0, 0].numel(), device=pair[0].device)[:count]
            patches = torch.stack([each.flatten(2).transpose(1, 2)[:, where] for each in pair])
            sides.append(nn.functional.normalize(projection(patches).float(), dim=-1))
        return monce(*torch.cat(sides, dim=1))
