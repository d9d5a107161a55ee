"""The generators of FGL-GAN and LGC-GAN, and their weights file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..defaults import METHOD
from ..errors import InputError
from ..training.weights import read_tensors, weights_path
from .config import RefinerConfig
from .lighting import BRIGHT
from .methods import method_named
from .networks.generator import Generator

SHIPPED = Path(__file__).parent / "weights"
_GLOBAL_BLOCKS = 10
_FADE = 0.45  # the outer share of the way from a crop's middle to its edge


@dataclass(frozen=True)
class Stages:
    """(B, 3, S, S) pictures from 0 to 1, named as in FGL-GAN's Figure 2."""

    local: torch.Tensor  # L_g
    recovered: torch.Tensor  # G_g
    final: torch.Tensor  # I_c


class Refiner(nn.Module):
    """LGC-GAN's global combination has no generator: it is the recovery, under a global critic."""

    def __init__(self, method: str, config: RefinerConfig) -> None:
        super().__init__()
        self.method, self.config = method_named(method), config
        if not (self.method.global_generator or config.local_stage):
            raise InputError(
                f"{self.method.title} has no generator but the local one; keep local_stage."
            )
        coordinates = self.method.global_generator and config.global_stage
        self.local = Generator(config, self.method.local_blocks) if config.local_stage else None
        self.whole = Generator(config, _GLOBAL_BLOCKS) if coordinates else None
        self.to(memory_format=torch.channels_last)

    def local_light(self, crops: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        """The light in local regions, as it is recovered."""
        assert self.local
        return self._faded(self.local(crops, masks))

    def forward(
        self,
        picture: torch.Tensor,
        mask: torch.Tensor,
        crop: torch.Tensor,
        crop_mask: torch.Tensor,
        to_crop: torch.Tensor,
    ) -> Stages:
        """`to_crop` is (B, 2, 3): from the picture to the local region, in grid_sample's terms."""
        local, recovered = crop, picture
        if self.local:
            light = self.local(crop, crop_mask)
            local = relit(crop, crop_mask, light)
            with torch.autocast(light.device.type, enabled=False):  # Eq. 2, local region recovery
                grid = nn.functional.affine_grid(to_crop, [*picture.shape], align_corners=False)
                placed = nn.functional.grid_sample(self._faded(light), grid, align_corners=False)
            recovered = relit(picture, mask, placed)
        final = relit(recovered, mask, self.whole(recovered, mask)) if self.whole else recovered
        return Stages(local, recovered, final)

    def describe(self) -> dict[str, Any]:
        return {"task": "refinement", "method": self.method.name, "config": asdict(self.config)}

    def _faded(self, light: torch.Tensor) -> torch.Tensor:
        """The light dies away in a wide ring, as a halo does, and so leaves no seam."""
        at = torch.linspace(-1, 1, self.config.local_side, device=light.device)
        ramp = ((1 - at.hypot(at[:, None])) / _FADE).clamp(0, 1)
        return light * ramp * ramp * (3 - 2 * ramp)


def relit(picture: torch.Tensor, mask: torch.Tensor, light: torch.Tensor) -> torch.Tensor:
    """The picture under `light`, for training. `lighting.relit` does the same at full size."""
    shown = ((picture.amax(1, keepdim=True).detach() - BRIGHT[0]) / (BRIGHT[1] - BRIGHT[0])).clamp(
        0, 1
    )
    return (picture + (1 - mask * shown) * (picture * light[:, :3] + light[:, 3:])).clamp(0, 1)


def planes(pictures: torch.Tensor) -> torch.Tensor:
    """(B, C, S, S) from 0 to 1, of (B, S, S, 3) or (B, S, S) uint8."""
    return (pictures.permute(0, 3, 1, 2) if pictures.ndim == 4 else pictures[:, None]) / 255


def refiner_weights(method: str | None, run: Path | str | None) -> Path:
    """The user's weights, or else those that come with flamesynth."""
    shipped = SHIPPED / f"{method_named(method or METHOD).name}.safetensors"
    return weights_path(Path(run) if run else shipped, "train-refiner")


def load_refiner(path: Path, device: torch.device) -> tuple[Refiner, dict[str, Any]]:
    tensors, about = read_tensors(path)
    try:
        model = Refiner(about["method"], RefinerConfig().updated(about["config"]))
        model.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError):
        raise InputError(f"{path} does not hold a refiner; give a `train-refiner` run.") from None
    return model.to(device).eval(), about
