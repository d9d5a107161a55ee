"""A recipe: every choice in one sample. It names its inputs by content, never by file name.

Positions are fractions of the image's width and height from the top left. Lengths are fractions
of its height. Colours are linear RGB, where 1 is the camera's white.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, get_args, get_type_hints

import numpy as np

from ..datasets.splits import TRAIN
from ..resizing import resized, size_of
from .config import PasteConfig

Window = tuple[slice, slice]
Colour = tuple[float, float, float]
WHITE: Colour = (1.0, 1.0, 1.0)


def as_colour(rgb: np.ndarray) -> Colour:
    return float(rgb[0]), float(rgb[1]), float(rgb[2])


@dataclass(frozen=True)
class Sprite:
    """Where one library frame goes."""

    clip: str
    frame: int
    x: float  # of the flame's base
    y: float
    height: float  # of the flame
    stretch: float = 1.0  # width factor; negative mirrors
    lean: float = 0.0  # degrees, to the right


@dataclass(frozen=True)
class Blaze:
    """One fire, which is one instance however many flames it has."""

    flames: tuple[Sprite, ...]
    gain: Colour = WHITE  # on the clip's typical emission
    opacity: float = 1.0  # factor on optical depth
    contrast: float = 1.0
    reddening: float = 0.0
    mottling: float = 0.0
    softness: float = 0.0  # blur, over each flame's height
    occluder: str | None = None  # one of occlusion.KINDS
    charring: float = 0.0
    embers: int = 0
    age: float = 0.0  # seconds for which the embers have flown
    hidden: bool = False  # only its light and smoke are in view
    seed: int = 0


@dataclass(frozen=True)
class Puff:
    """The smoke of one library frame, as part of a plume."""

    sprite: Sprite
    density: float
    in_front: bool


@dataclass(frozen=True)
class Decoy:
    """Something that looks like fire and is not."""

    kind: str  # lamp, glare, paint or sign
    x: float
    y: float
    size: float
    colour: Colour
    seed: int


@dataclass(frozen=True)
class Lighting:
    ambient: Colour = WHITE  # on the background
    night: bool = False
    glow: float = 0.0
    murk: float = 0.0
    reflection: float = 0.0
    haze: float = 0.0
    smoke_colour: Colour = (0.05, 0.05, 0.05)
    scatter: float = 0.0


@dataclass(frozen=True)
class Camera:
    """The defaults change nothing."""

    white_balance: float = 1.0
    crosstalk: float = 0.0
    shoulder: float = 0.0
    gamma: float = 1.0
    black_level: float = 0.0
    white_level: float = 1.0
    saturation: float = 1.0
    bloom: float = 0.0
    blur: float = 0.0
    sharpening: float = 0.0
    noise: float = 0.0
    resolution: float = 1.0
    quality: int | None = None


@dataclass(frozen=True)
class Framing:
    """The part of the background that is shown."""

    zoom: float = 1.0
    x: float = 0.5
    y: float = 0.5
    mirrored: bool = False

    def window(self, whole: tuple[int, int], size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Left, top, width and height in a `whole` background, in the proportions of `size`."""
        scale = self.zoom * min(whole[0] / size[0], whole[1] / size[1])
        width, height = (max(1, round(side * scale)) for side in size)
        return (
            round((whole[0] - width) * self.x),
            round((whole[1] - height) * self.y),
            width,
            height,
        )

    def shown(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """That part of a picture or uint8 mask, at (width, height) and never squashed."""
        left, top, width, height = self.window(size_of(image), size)
        shown = resized(image[top : top + height, left : left + width], size)
        return np.ascontiguousarray(shown[:, ::-1] if self.mirrored else shown)


@dataclass(frozen=True)
class Patch:
    """A sprite's layers over a window of the picture."""

    window: Window
    layers: np.ndarray  # (h, w, 4) float32: linear emission and opacity
    level: float  # its clip's typical emission


class Sprites(Protocol):
    def patch(self, sprite: Sprite, size: tuple[int, int]) -> Patch | None:
        """The sprite in a picture of (width, height), unless it falls outside."""


class Setup(NamedTuple):
    """What all the recipes of a job share, and so what the job stores in their place."""

    sprites: Sprites
    config: PasteConfig = (
        PasteConfig()
    )  # a decoy's or occluder's shape comes from its seed and this
    blend: str = "physical"


@dataclass(frozen=True)
class Recipe:
    setup: Setup = field(compare=False, repr=False)
    # A stream says where it took the scene from.
    split: str = TRAIN
    background: str = ""
    framing: Framing = Framing()
    fires: tuple[Blaze, ...] = ()  # from back to front
    smoke: tuple[Puff, ...] = ()
    decoys: tuple[Decoy, ...] = ()
    lighting: Lighting = Lighting()
    camera: Camera = Camera()
    seed: int = 0  # of the noise

    @classmethod
    def parse(cls, stored: dict[str, Any], setup: Setup) -> "Recipe":
        """From what `stored` and JSON made of it."""
        return cls(setup, **{name: _rebuilt(_HINTS[cls][name], v) for name, v in stored.items()})

    def stored(self) -> dict[str, Any]:
        """Its own choices. The parts are dataclasses, which JSON takes as their `vars`."""
        return {name: value for name, value in vars(self).items() if name != "setup"}

    def at(self, age: float, growth: float, frame: int, sprites: Sprites) -> "Recipe":
        """A video's `frame`, `age` seconds after ignition, when the flames look like `sprites`.

        Embers start once the fire has had `growth` seconds to grow.
        """
        fires = (replace(f, age=age, embers=f.embers * (age >= growth)) for f in self.fires)
        return replace(
            self,
            setup=self.setup._replace(sprites=sprites),
            fires=tuple(fires) if age >= 0 else (),
            seed=self.seed + frame,
        )

    @property
    def burning(self) -> bool:
        """Whether a flame is meant to be seen."""
        return any(not blaze.hidden for blaze in self.fires)

    @property
    def sources(self) -> list[str]:
        """The ids of the background and of every clip used."""
        flames = [flame for blaze in self.fires for flame in blaze.flames]
        sprites = flames + [puff.sprite for puff in self.smoke]
        return [self.background, *(sprite.clip for sprite in sprites)]


def _rebuilt(kind: Any, stored: Any) -> Any:
    if kind in _HINTS:
        return kind(**{name: _rebuilt(_HINTS[kind][name], each) for name, each in stored.items()})
    if isinstance(stored, list):
        return tuple(_rebuilt(get_args(kind)[0], each) for each in stored)
    return stored


_HINTS: dict[Any, dict[str, Any]] = {
    kind: get_type_hints(kind)
    for kind in (Sprite, Blaze, Puff, Decoy, Lighting, Camera, Framing, Recipe)
}
