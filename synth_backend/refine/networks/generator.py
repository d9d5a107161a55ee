"""The encoder, residual blocks and decoder of Johnson, Alahi and Fei-Fei, which both papers use."""

import torch
from torch import nn

from ..config import RefinerConfig

LIGHT_CHANNELS = 6  # a gain and an offset for each of red, green and blue
_RANGES = (1.5, 1.5, 1.5, 0.05, 0.05, 0.05)  # so that both are learned at one pace


class Generator(nn.Module):
    """Maps (B, 3, S, S) sRGB from 0 to 1 and the (B, 1, S, S) fire mask to (B, 6, S, S) light.

    The papers' generators paint a new picture, which blurs the background and fixes the
    resolution. This one gives the change, which `relit` applies to a picture of any size.
    """

    def __init__(self, config: RefinerConfig, blocks: int) -> None:
        super().__init__()
        width, self._masked = config.width, config.fire_mask
        # With no normalisation, one large step can switch plain ReLUs off for good.
        leak, share = (0, 1) if config.normalised else (0.1, 0.2)

        def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            return [convolution, *([nn.GroupNorm(outputs, outputs)] if config.normalised else [])]

        def block() -> nn.Module:
            last = layer(4 * width, 4 * width)
            nn.init.zeros_(last[-1].get_parameter("weight"))  # a deep stack starts as the identity
            return _Residual([*layer(4 * width, 4 * width), nn.LeakyReLU(leak), *last], share)

        self.encoder = nn.ModuleList(
            nn.Sequential(*layer(*shape), nn.LeakyReLU(leak))
            for shape in (
                (4, width, config.kernel),
                (width, 2 * width, 3, 2),
                (2 * width, 4 * width, 3, 2),
            )
        )
        self.blocks = nn.Sequential(*(block() for _ in range(blocks)))
        # Resizing and then convolving leaves no chequered pattern, as a transposed layer would.
        self.decoder = nn.Sequential(
            *(nn.Upsample(scale_factor=2), *layer(4 * width, 2 * width), nn.LeakyReLU(leak)),
            *(nn.Upsample(scale_factor=2), *layer(2 * width, width), nn.LeakyReLU(leak)),
        )
        self.head = nn.Conv2d(width, LIGHT_CHANNELS, config.kernel, padding="same")
        for weight in self.head.parameters():
            nn.init.zeros_(weight)
        self.channels = (width, 2 * width, 4 * width)

    def encode(self, picture: torch.Tensor, mask: torch.Tensor) -> list[torch.Tensor]:
        """The features after each layer of the encoder."""
        given = torch.cat([2 * picture - 1, mask * self._masked], dim=1)
        features = [given.contiguous(memory_format=torch.channels_last)]
        for layer in self.encoder:
            features.append(layer(features[-1]))
        return features[1:]

    def forward(self, picture: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        light: torch.Tensor = self.head(self.decoder(self.blocks(self.encode(picture, mask)[-1])))
        return light.float() * picture.new_tensor(_RANGES).view(-1, 1, 1)


class _Residual(nn.Sequential):
    def __init__(self, layers: list[nn.Module], share: float) -> None:
        super().__init__(*layers)
        self._share = share

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        change: torch.Tensor = super().forward(input)
        return input.add(change, alpha=self._share)
