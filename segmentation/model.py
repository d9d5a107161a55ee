"""The segmentation network, and its weights file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import timm
import torch
from segmentation_models_pytorch.encoders import TimmUniversalEncoder
from torch import nn

from synth_backend.datasets.images import resized, scaled_to
from synth_backend.errors import InputError, require_choice
from synth_backend.training.depthwise import speed_up_depthwise
from synth_backend.training.device import autocast
from synth_backend.training.pretrained import downloading
from synth_backend.training.weights import WEIGHTS_FILE, read_tensors

from .unet import UNet

MODELS = ("unet",)
STRIDE = 32  # pixels; the network pads its input to a multiple of this
_EARLY_STRIDE = 8
_IMAGENET_MEAN, _IMAGENET_STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


@dataclass(frozen=True)
class Architecture:
    """What it takes to rebuild a network."""

    model: str
    encoder: str  # a timm name
    view: int  # pixels along the longer side at which pictures are shown to the network
    decoder: tuple[int, ...] = (128, 64, 32, 16)


class Segmenter(nn.Module):
    """Maps (B, H, W, 3) uint8 sRGB of any size to (B, H, W) flame logits."""

    mean: torch.Tensor
    std: torch.Tensor
    sure: torch.Tensor  # the logit that some part of a region must pass to count as flame

    def __init__(self, architecture: Architecture, pretrained: bool) -> None:
        super().__init__()
        require_choice("model", architecture.model, MODELS)
        self.architecture = architecture
        encoder = _encoder(architecture.encoder, pretrained)
        self.net = UNet(encoder, encoder.out_channels, architecture.decoder)
        speed_up_depthwise(self.net)
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(_IMAGENET_STD).view(3, 1, 1))
        self.register_buffer("sure", torch.zeros(()))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        _, height, width, _ = images.shape
        pixels = (images.permute(0, 3, 1, 2) - self.mean) / self.std
        if height % STRIDE or width % STRIDE:
            pixels = nn.functional.pad(
                pixels, (0, -width % STRIDE, 0, -height % STRIDE), "replicate"
            )
        half = self.net(pixels).float()
        logits = nn.functional.interpolate(half, scale_factor=2, mode="bilinear")
        return logits[:, 0, :height, :width]

    def freeze_encoder(self, whole: bool) -> None:
        """Keep the encoder, or its first stages, as it was pretrained on real photographs.

        It then cannot specialise in the grain of synthetic pictures, and a step is faster too.
        """
        encoder = self.net.encoder.eval()
        if whole:
            encoder.requires_grad_(False)
            return
        probe = torch.zeros(1, 3, 2 * STRIDE, 2 * STRIDE)
        features = next(f for f in encoder(probe) if f.shape[-1] * _EARLY_STRIDE == 2 * STRIDE)
        weights = list(encoder.parameters())
        gradients = torch.autograd.grad(features.sum(), weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.requires_grad_(gradient is None)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():  # a frozen normalisation layer keeps its statistics too
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()
        return self

    def look_at(self, image: np.ndarray) -> np.ndarray:
        """Float32 logits of one (H, W, 3) uint8 sRGB picture, at the size that it is seen at."""
        shown, device = resized(image, scaled_to(image, self.architecture.view)), self.mean.device
        with torch.inference_mode(), autocast(device):
            return np.asarray(self(torch.tensor(shown, device=device)[None])[0].cpu())

    def describe(self) -> dict[str, Any]:
        return {"task": "segmentation", "architecture": asdict(self.architecture)}


def weights_path(run: Path) -> Path:
    """The weights of a run folder, or `run` itself if it is a file."""
    path = run if run.is_file() else run / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(
            f"{run} has no {WEIGHTS_FILE}; give the --out folder of `flamesynth train`."
        )
    return path


def load_segmenter(run: Path, device: torch.device) -> tuple[Segmenter, dict[str, Any]]:
    """The network of a run folder or weights file, ready to predict, and its description."""
    path = weights_path(run)
    tensors, about = read_tensors(path)
    try:
        model = Segmenter(Architecture(**about["architecture"]), pretrained=False)
        model.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError):
        raise InputError(f"{path} does not hold a segmentation network.") from None
    return model.to(device).eval(), about


def _encoder(name: str, pretrained: bool) -> Any:
    """A timm model that returns its features at every stride from 1 to 32."""
    if ":" in name or not timm.is_model(name):
        raise InputError(f"unknown --encoder {name!r}; give a timm name, such as resnet18.a1_in1k.")
    with downloading(name):
        try:
            return TimmUniversalEncoder(name, pretrained=pretrained)
        except (RuntimeError, ValueError) as error:
            if isinstance(error, OSError):  # the hub's errors are also ValueErrors
                raise
            raise InputError(f"--encoder {name} has no feature pyramid: {error}") from None
