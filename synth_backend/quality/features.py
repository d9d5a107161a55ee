"""Inception features of pictures."""

from collections.abc import Sequence

import numpy as np
import timm
import torch

from ..training.device import autocast, choose_device
from ..training.pretrained import downloading

INCEPTION = "inception_v3.tv_in1k"
_BATCH = 16


def inception_features(pictures: Sequence[np.ndarray], device: str | None) -> np.ndarray:
    """(N, 2048) pooled features of equally sized (H, W, 3) uint8 sRGB pictures."""
    hardware = choose_device(device)
    with downloading(INCEPTION) as cached:
        model = timm.create_model(INCEPTION, pretrained=True, num_classes=0, **cached)
    model.to(hardware).eval()
    config = timm.data.resolve_model_data_config(model)
    mean, std = (
        torch.tensor(config[name], device=hardware).view(3, 1, 1) for name in ("mean", "std")
    )
    features = []
    with torch.inference_mode(), autocast(hardware):
        for batch in torch.from_numpy(np.stack(pictures)).split(_BATCH):
            pixels = batch.to(hardware).permute(0, 3, 1, 2) / 255
            pixels = torch.nn.functional.interpolate(
                pixels, config["input_size"][1:], mode="bilinear"
            )
            features.append(model((pixels - mean) / std).float().cpu())
    return torch.cat(features).numpy()
