"""A segmenter of any architecture, and its weights file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import timm
import torch
from segmentation_models_pytorch.encoders import TimmUniversalEncoder
from torch import nn

from synth_backend.errors import InputError, named
from synth_backend.resizing import resized, scaled_to
from synth_backend.training.depthwise import speed_up_depthwise
from synth_backend.training.device import autocast
from synth_backend.training.pretrained import IMAGENET_MEAN, IMAGENET_STD, downloading
from synth_backend.training.weights import read_tensors, weights_path

from .networks import network_class
from .networks.interface import STRIDE, Architecture, Prediction

_EARLY_STRIDE = 8
_THRESHOLD_KEY = "sure"  # the logit threshold's name in weights files and checkpoints


class Segmenter(nn.Module):
    """Its `images` are (B, H, W, 3) uint8 sRGB of any size."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, architecture: Architecture, pretrained: bool) -> None:
        super().__init__()
        self.architecture = architecture
        network = network_class(architecture.model)
        encoder = _encoder(architecture.encoder, pretrained, network.output_stride)
        self.net = network.build(encoder, architecture)
        speed_up_depthwise(self.net)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1))
        self.register_buffer(_THRESHOLD_KEY, torch.zeros(()))
        self.to(memory_format=torch.channels_last)

    @property
    def logit_threshold(self) -> torch.Tensor:
        """The logit that some part of a region must pass to count as flame."""
        return self.get_buffer(_THRESHOLD_KEY)

    def forward(self, images: torch.Tensor) -> list[Prediction]:
        window = np.s_[..., : images.shape[1], : images.shape[2]]
        return [
            Prediction(each.logits[window], each.fires and (each.fires[0][window], each.fires[1]))
            for each in self.net.predict(self._pixels(images))
        ]

    def losses(self, images: torch.Tensor, instances: torch.Tensor) -> dict[str, torch.Tensor]:
        """The named losses against (B, H, W) uint8 instance numbers."""
        return self.net.losses(self._pixels(images), instances)

    def predict(self, images: np.ndarray) -> list[Prediction]:
        """At the pictures' own size."""
        device = self.mean.device
        with torch.inference_mode(), autocast(device):
            return list(self(torch.tensor(np.ascontiguousarray(images), device=device)))

    def shown(self, image: np.ndarray) -> np.ndarray:
        """One (H, W, 3) picture at the size at which the network sees a whole scene."""
        return resized(image, scaled_to(image, self.architecture.view))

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

    def describe(self) -> dict[str, Any]:
        return {"task": "segmentation", "architecture": asdict(self.architecture)}

    def _pixels(self, images: torch.Tensor) -> torch.Tensor:
        _, height, width, _ = images.shape
        pixels = (images.permute(0, 3, 1, 2) - self.mean) / self.std
        if height % STRIDE or width % STRIDE:
            padding = (0, -width % STRIDE, 0, -height % STRIDE)
            return nn.functional.pad(pixels, padding, "replicate")
        return pixels


def load_segmenter(run: Path, device: torch.device) -> tuple[Segmenter, dict[str, Any]]:
    """The network of a run folder or weights file, ready to predict, and its description."""
    path = weights_path(run, "train")
    tensors, about = read_tensors(path)
    try:
        model = Segmenter(Architecture(**about["architecture"]), pretrained=False)
        model.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError):
        raise InputError(f"{path} does not hold a segmentation network.") from None
    return model.to(device).eval(), about


def _encoder(name: str, pretrained: bool, stride: int) -> Any:
    """A timm model that returns its features at every stride from 1 to `stride`."""
    if ":" in name or not timm.is_model(name):
        raise InputError(
            f"unknown {named('encoder')} {name!r}; give a timm name, such as resnet18.a1_in1k."
        )
    with downloading(name) as cached:
        try:
            return TimmUniversalEncoder(name, output_stride=stride, pretrained=pretrained, **cached)
        except (RuntimeError, ValueError, TypeError, AssertionError) as error:
            if isinstance(error, OSError):  # the hub's errors are also ValueErrors
                raise
            raise InputError(
                f"{named('encoder')} {name} has no feature pyramid down to stride {stride}: {error}"
            ) from None
