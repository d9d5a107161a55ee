"""The settings of a refiner: its two presets, and the switches of the papers' ablations."""

from dataclasses import dataclass

from ..errors import InputError
from ..pairs.region import LOCAL_SCALE
from ..settings import Settings, setting


@dataclass(frozen=True)
class RefinerConfig(Settings):
    """The defaults are the slim preset. The papers give no loss weights."""

    width: int = setting(12, "Channels of a generator's first layer", 4, 128)
    critic_width: int = setting(8, "Channels of a discriminator's first layer", 4, 128)
    kernel: int = setting(3, "Side of a generator's first and last kernels; odd", 1, 9)
    normalised: bool = setting(False, "Instance normalisation in the generators")
    local_side: int = setting(
        96, "Size at which the local region is seen; a multiple of 32", 64, 1024, "pixels"
    )
    global_side: int = setting(
        64, "Size at which the picture is seen; a multiple of 32", 64, 1024, "pixels"
    )
    local_scale: float = setting(LOCAL_SCALE, "The local region's side over the flame's", 1, 10)
    local_stage: bool = setting(True, "Use the local generator")
    global_stage: bool = setting(True, "Use the global generator, or for LGC-GAN the global loss")
    fire_mask: bool = setting(True, "Give the generators the fire mask")
    fire_free: float = setting(0.1, "Share of samples with no fire (FGL-GAN's Eq. 3)", 0, 0.9)
    l1: float = setting(500.0, "Weight of the local L1 loss", 0, 10_000)
    texture: float = setting(1500.0, "Weight of an L1 loss on the local region's slopes", 0, 10_000)
    global_l1: float = setting(500.0, "Weight of an L1 loss on FGL-GAN's global stage", 0, 10_000)
    global_adversarial: float = setting(1.0, "Weight of the global adversarial loss", 0, 100)
    monce: float = setting(0.25, "Weight of FGL-GAN's MoNCE loss; 0 leaves it out", 0, 100)
    patches: int = setting(48, "Patches a layer in MoNCE", 2, 1024)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.local_side % 32 or self.global_side % 32 or not self.kernel % 2:
            raise InputError("local_side and global_side must be multiples of 32, and kernel odd.")
        if not (self.local_stage or self.global_stage):
            raise InputError("local_stage and global_stage are both off; keep one.")


@dataclass(frozen=True)
class Preset:
    config: RefinerConfig
    batch: int
    learning_rate: float


PRESETS = {
    "slim": Preset(RefinerConfig(), 8, 1.5e-3),
    "paper": Preset(
        RefinerConfig(
            64, 64, 7, True, 256, 256, l1=100, texture=0, global_l1=0, monce=1, patches=256
        ),
        1,
        2e-4,
    ),
}
