"""SynFAGnet's object-scene placement network, and its weights file.

The paper sends the fire mask through the backbone too. Here it joins at the heads, so that all
but those is computed once for each background.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from ..errors import InputError
from ..resizing import resized, scaled_to
from ..training.depthwise import speed_up_depthwise
from ..training.device import autocast
from ..training.pretrained import IMAGENET_MEAN, IMAGENET_STD, downloading
from ..training.weights import read_tensors, weights_path
from .bifpn import BiFPN

BACKBONE = "swin_tiny_patch4_window7_224.ms_in1k"
SHIPPED = Path(__file__).parent / "weights" / "ospnet.safetensors"
SIDE, CELLS, SILHOUETTE = 224, 28, 32  # pixels of a background, cells of a map, pixels of a mask
_CHANNELS, _WIDTH, _PASSES = (192, 384, 768), 48, 2
_USUAL_HEIGHT, _LEAST_SPREAD = -1.2, 0.25  # of the logarithm of a flame's share of the picture


class Backbone:
    """The pretrained Swin Transformer. It is frozen, and no weights file holds it."""

    def __init__(self, device: torch.device) -> None:
        import timm  # takes seconds, and only `paste`'s workers need it

        with downloading(BACKBONE) as cached:
            swin = timm.create_model(
                BACKBONE, pretrained=True, features_only=True, out_indices=(1, 2, 3), **cached
            )
        self._swin, self._device = swin.to(device).eval().requires_grad_(False), device

    def __call__(self, picture: torch.Tensor) -> list[torch.Tensor]:
        """(C, h, w) features at three scales, of one (SIDE, SIDE, 3) uint8 sRGB picture."""
        mean, std = (
            torch.tensor(each, device=self._device) for each in (IMAGENET_MEAN, IMAGENET_STD)
        )
        with torch.no_grad(), autocast(self._device):
            levels = self._swin(((picture.to(self._device) - mean) / std).permute(2, 0, 1)[None])
        return [
            nn.functional.layer_norm(f[0].float(), f.shape[-1:]).bfloat16().permute(2, 0, 1)
            for f in levels
        ]


class OspNet(nn.Module):
    """The neck and the heads."""

    def __init__(self) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(count, _WIDTH, 1), nn.BatchNorm2d(_WIDTH))
            for count in _CHANNELS
        )
        self.pyramid = nn.Sequential(*(BiFPN(_WIDTH, len(_CHANNELS)) for _ in range(_PASSES)))
        self.flame = nn.Sequential(
            nn.AvgPool2d(4), nn.Flatten(), nn.Linear((SILHOUETTE // 4) ** 2, _WIDTH), nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH),
        )  # fmt: skip
        self.confidence, self.box = (
            nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, outputs))
            for outputs in (1, 2)
        )
        speed_up_depthwise(self)

    def scene(self, features: list[torch.Tensor]) -> torch.Tensor:
        """(B, CELLS, CELLS, C) from batches of the backbone's features."""
        levels = self.pyramid(
            [side(each.float()) for side, each in zip(self.lateral, features, strict=True)]
        )
        fused = sum(
            nn.functional.interpolate(each, (CELLS, CELLS), mode="bilinear") for each in levels
        )
        return torch.as_tensor(fused).permute(0, 2, 3, 1)

    def forward(self, scene: torch.Tensor, silhouettes: torch.Tensor) -> torch.Tensor:
        """(B, CELLS, CELLS, 3) maps as `PlacementMap` holds them, for (B, S, S) uint8 silhouettes.

        A box stands on its cell, and has its flame's proportions, so its head gives its height.
        """
        both = scene + self.flame(silhouettes[:, None] / 255)[:, None, None]
        mean, spread = self.box(both).float().unbind(-1)
        logit, spread = self.confidence(both).float()[..., 0], nn.functional.softplus(spread)
        return torch.stack([logit, mean + _USUAL_HEIGHT, spread + _LEAST_SPREAD], dim=-1)


def silhouette(mask: np.ndarray) -> np.ndarray:
    """(S, S) uint8: the flame of a bool mask, standing in a square that it just fills."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    square = np.zeros((SILHOUETTE, SILHOUETTE), np.uint8)
    if width:
        flame = mask[y : y + height, x : x + width].view(np.uint8) * np.uint8(255)
        width, height = scaled_to(flame, SILHOUETTE)
        square[-height:, (SILHOUETTE - width) // 2 :][:, :width] = resized(flame, (width, height))
    return square


def placer_weights(run: Path | str | None) -> Path:
    """The user's weights, or else those that come with flamesynth."""
    return weights_path(Path(run) if run else SHIPPED, "train-placer")


def load_ospnet(path: Path) -> tuple[OspNet, dict[str, Any]]:
    tensors, about = read_tensors(path)
    try:
        model = OspNet()
        model.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"{path} does not hold a placer; give a `train-placer` run.") from None
    return model.eval(), about
