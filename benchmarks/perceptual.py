"""LPIPS, with its authors' calibration on timm's copy of the VGG-16 that it was made for."""

import warnings
from collections.abc import Sequence
from functools import cache

import lpips
import numpy as np
import timm
import torch

from synth_backend.training.device import autocast, choose_device


@cache
def _metric() -> lpips.LPIPS:
    with warnings.catch_warnings(action="ignore"):
        metric = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    layers = timm.create_model("vgg16.tv_in1k", pretrained=True).features.state_dict()
    metric.net.load_state_dict({n: layers[n.split(".", 1)[1]] for n in metric.net.state_dict()})
    return metric.to(memory_format=torch.channels_last)


def mean_lpips(a: Sequence[np.ndarray], b: Sequence[np.ndarray]) -> float:
    """Between equally sized (H, W, 3) uint8 sRGB pictures, pair by pair."""
    batches = (
        (torch.from_numpy(np.stack(x)).permute(0, 3, 1, 2) / 127.5 - 1).split(8) for x in (a, b)
    )
    with torch.no_grad(), autocast(choose_device("cpu")):
        return (
            torch.cat([_metric()(*both).float() for both in zip(*batches, strict=True)])
            .mean()
            .item()
        )
