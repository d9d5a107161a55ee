"""Conditional discriminators, and the two adversarial losses."""

import torch
from torch import nn


class Critic(nn.Sequential):
    """Judges a (B, 3, S, S) picture beside the cut-paste input that it was made from."""

    def judge(self, given: torch.Tensor, picture: torch.Tensor) -> torch.Tensor:
        both = 2 * torch.cat([given, picture], dim=1) - 1
        verdict: torch.Tensor = self(both.contiguous(memory_format=torch.channels_last))
        return verdict.float()


def _layer(inputs: int, outputs: int, stride: int, normalised: bool = True) -> list[nn.Module]:
    norm = [nn.GroupNorm(outputs, outputs)] if normalised else []
    return [nn.Conv2d(inputs, outputs, 4, stride, 1), *norm, nn.LeakyReLU(0.2)]


def patch_critic(width: int) -> Critic:
    """pix2pix's PatchGAN: one verdict for each 70x70 patch."""
    return Critic(
        *_layer(6, width, 2, normalised=False),
        *_layer(width, 2 * width, 2),
        *_layer(2 * width, 4 * width, 2),
        *_layer(4 * width, 8 * width, 1),
        nn.Conv2d(8 * width, 1, 4, 1, 1),
    )


def whole_critic(width: int, side: int) -> Critic:
    """DCGAN's: strided layers down to one verdict for a picture of this side."""
    layers, channels, side = _layer(6, width, 2, normalised=False), width, side // 2
    while side >= 8:
        wider = min(2 * channels, 8 * width)
        layers += _layer(channels, wider, 2)
        channels, side = wider, side // 2
    return Critic(*layers, nn.Conv2d(channels, 1, side))


def adversarial(verdict: torch.Tensor, real: bool, least_squares: bool) -> torch.Tensor:
    """How far the verdict is from `real`: SynFAGnet's Eq. 3 and 4, or FGL-GAN's Eq. 4 and 6."""
    if least_squares:
        return (verdict - float(real)).square().mean()
    return nn.functional.softplus(-verdict if real else verdict).mean()
