"""Drawing a recipe from a seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..colour import LUMA
from ..errors import InputError
from ..flames.clip import Clip
from ..flames.radiance import black_body
from ..settings import Range
from .config import CameraConfig, PasteConfig
from .dice import Dice
from .occlusion import KINDS
from .placing import PlacementMap
from .recipe import Blaze, Camera, Colour, Decoy, Framing, Lighting, Puff, Sprite
from .site import Site

MOST_FIRES, MOST_FLAMES = 5, 4
_MURK_BY_DAY = 0.15
_SMOKY = 0.4  # clips with this much smoke beside their flame lend it to plumes

# Flame-coloured paints: reds, oranges, yellows, and the pale pink and cream of faded footage.
_PAINTS = (
    *((0.8, 0.04, 0.02), (0.9, 0.12, 0.02), (1.0, 0.25, 0.02), (1.0, 0.4, 0.03), (1.0, 0.6, 0.04)),
    *((0.95, 0.8, 0.06), (0.9, 0.35, 0.15), (1.0, 0.75, 0.45)),
)
_SIGNALS = ((1.0, 0.03, 0.02), (1.0, 0.2, 0.01), (1.0, 0.55, 0.03), (0.1, 0.25, 1.0))


@dataclass(frozen=True)
class RecipeSampler:
    """Draws the parts of recipes from one split's clips."""

    clips: tuple[Clip, ...]
    config: PasteConfig
    site: Site
    region: np.ndarray | None  # (H, W) bool over the finished image
    placement_map: Callable[[Clip, int], PlacementMap] | None = (
        None  # a placer's, for a clip's frame
    )

    @cached_property
    def _smoky(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.smoke > _SMOKY]

    @cached_property
    def _wild(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.wild]

    def sprite(self, dice: Dice, height: float | None = None) -> Sprite:
        """A flame at a uniformly random place, or where the site and the placer say."""
        if self.placement_map:
            return self._placed(dice, self.placement_map)
        height = self.site.height or height or self._height(dice)
        if self.site.at:
            x, y = self.site.at
        elif self.region is not None:
            row, column = divmod(int(dice.rng.choice(self._places)), self.region.shape[1])
            x, y = (column + 0.5) / self.region.shape[1], (row + 0.5) / self.region.shape[0]
        else:
            x, y = dice.even((0.03, 0.97)), dice.even((0.8 * height, max(1.03, 0.5 + 0.7 * height)))
        return Sprite(*_frame(dice, dice.pick(self.clips)), x, y, height, dice.pick((1.0, -1.0)))

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.flatnonzero(np.asarray(self.region))
        if not len(places):
            raise InputError(f"nothing of {self.site.region} is left at this size; paint more.")
        return places

    def _placed(self, dice: Dice, placement_map: Callable[[Clip, int], PlacementMap]) -> Sprite:
        clip = dice.pick(self.clips)
        _, frame = _frame(dice, clip)
        heights = (self.site.height,) * 2 if self.site.height else self._heights(dice)
        region = self.region if self.region is not None and len(self._places) else None
        place = placement_map(clip, frame).draw(dice, heights, self.site.at, region)
        return Sprite(clip.id, frame, *place, dice.pick((1.0, -1.0)))

    def _heights(self, dice: Dice) -> Range:
        fire, roll = self.config.fire, dice.rng.random()
        if roll < fire.distant:
            return fire.distant_height
        return fire.close_up_height if roll > 1 - fire.close_up else fire.height

    def _height(self, dice: Dice) -> float:
        return dice.log(self._heights(dice))

    def fires(self, dice: Dice, burning: bool, night: bool) -> tuple[Blaze, ...]:
        """The visible fires, if `burning`, and perhaps one that is hidden."""
        fire = self.config.fire
        overexposed = dice.chance(fire.overexposed * (2 if night else 1))
        exposure = dice.log(fire.overexposure if overexposed else fire.exposure)
        gain = np.array([1, dice.log(fire.green), dice.log(fire.blue)]) * exposure
        gain[2] *= dice.log(fire.whitening) if overexposed else 1
        height = self._height(dice)
        count = (1 if self.site.at else dice.count(fire.another_fire, MOST_FIRES)) if burning else 0
        fires = [
            self._blaze(dice, height * (dice.log((0.25, 1.0)) if n else 1), gain)
            for n in range(count)
        ]
        if dice.chance(self.config.decoys.hidden_fire * (0.3 if burning else 1)):
            fires.append(replace(self._blaze(dice, min(height, 0.6), gain), hidden=True))
        return tuple(sorted(fires, key=lambda blaze: blaze.flames[0].y))

    def _blaze(self, dice: Dice, height: float, gain: np.ndarray) -> Blaze:
        fire, scene = self.config.fire, self.config.scene
        main = self.sprite(dice, height)
        alone = main.clip not in {clip.id for clip in self._wild}
        if alone and not (
            self.site.height or self.placement_map
        ):  # a candle or a burner seldom fills the view
            main = replace(main, height=min(main.height, dice.log((0.05, 0.6))))
        lean = dice.even(fire.lean)
        flames = [replace(main, stretch=main.stretch * dice.log(fire.stretch), lean=lean)]
        alone |= bool(self.site.at or self.site.height) or self.region is not None
        for _ in range(0 if alone else dice.count(fire.another_flame, MOST_FLAMES) - 1):
            flames.append(
                Sprite(
                    *_frame(dice, dice.pick(self._wild)),
                    x=main.x + main.height * dice.even((-0.4, 0.4)),
                    y=main.y + main.height * dice.even((-0.3, 0.08)),
                    height=main.height * dice.log((0.3, 0.9)),
                    stretch=dice.pick((1, -1)) * dice.log(fire.stretch),
                    lean=lean + dice.around(6),
                )
            )
        return Blaze(
            flames=tuple(flames),
            gain=_colour(gain * dice.log((0.8, 1.25))),
            opacity=dice.log(fire.opacity),
            contrast=dice.even(fire.core_contrast if gain[0] > fire.exposure[1] else fire.contrast),
            reddening=dice.even(fire.reddening),
            mottling=dice.even(fire.mottling),
            softness=dice.log(fire.softness) if dice.chance(fire.soft) else 0.0,
            occluder=dice.pick(KINDS) if dice.chance(scene.occlusion) else None,
            charring=dice.even((0.4, 0.97)) if dice.chance(scene.charring) else 0.0,
            embers=int(dice.log((5, 80))) if dice.chance(fire.embers) else 0,
            seed=dice.seed(),
        )

    def smoke(self, dice: Dice, fires: tuple[Blaze, ...]) -> tuple[Puff, ...]:
        """Plumes that rise and widen from each fire, and veils in front."""
        smoke, puffs = self.config.smoke, []
        drift = dice.around(0.35)
        for blaze in fires if self._smoky else ():
            flame = blaze.flames[0]
            x, y, height = flame.x, flame.y, max(flame.height, 0.08) * dice.even((0.9, 1.5))
            density = dice.log(smoke.density)
            for _ in range(dice.pick((1, 2, 3)) if dice.chance(smoke.plume) else 0):
                puffs.append(Puff(self._puff(dice, x, y, height, drift), density, in_front=False))
                x, y, height = x + 0.4 * drift * height, y - 0.3 * height, height * 1.4
            if dice.chance(smoke.veil):
                x, y = (at + flame.height * dice.around(0.25) for at in (flame.x, flame.y))
                veil = self._puff(dice, x, y + 0.6 * flame.height, flame.height * 1.2, drift)
                puffs.append(Puff(veil, dice.log(smoke.veil_density), in_front=True))
        return tuple(puffs)

    def _puff(self, dice: Dice, x: float, y: float, height: float, drift: float) -> Sprite:
        stretch = dice.pick((1, -1)) * dice.log((1.0, 1.8))
        lean = math.degrees(math.atan(drift))
        return Sprite(*_frame(dice, dice.pick(self._smoky)), x, y, height, stretch, lean)

    def lighting(self, dice: Dice) -> Lighting:
        scene, smoke = self.config.scene, self.config.smoke
        night = dice.chance(scene.night)
        # Night light runs from sodium lamps to blue dusk.
        tint = _tint(dice.log((2600, 14000))) if night else np.ones(3)
        ambient = tint * dice.log(scene.night_light if night else scene.daylight)
        return Lighting(
            ambient=_colour(ambient),
            night=night,
            glow=dice.log(scene.night_glow if night else scene.glow),
            murk=dice.log(scene.murk) * (1 if night else _MURK_BY_DAY),
            reflection=dice.log((0.02, 0.2)) if dice.chance(scene.wet) else 0.0,
            haze=dice.log(scene.haze_depth) if dice.chance(scene.haze) else 0.0,
            smoke_colour=_colour(_tint(dice.log((4800, 8500))) * dice.log(smoke.albedo)),
            scatter=dice.log(smoke.scatter),
        )

    def decoys(self, dice: Dice, night: bool) -> tuple[Decoy, ...]:
        chances, found = self.config.decoys, []

        def add(kind: str, size: float, colour: np.ndarray, lowest: float = 1.0) -> None:
            x, y = dice.even((0, 1)), dice.even((0, lowest))
            found.append(Decoy(kind, x, y, size, _colour(colour), dice.seed()))

        def light() -> np.ndarray:
            signal = dice.chance(0.3)
            return np.array(dice.pick(_SIGNALS)) if signal else _tint(dice.log((1900, 7000)))

        if dice.chance(chances.paint):
            for _ in range(dice.count(0.5, 4)):
                add("paint", dice.log((0.04, 0.5)), np.array(dice.pick(_PAINTS)))
        if dice.chance(chances.lamps * (3 if night else 1)):
            for _ in range(dice.count(0.6, 6)):
                add("lamp", dice.log((0.006, 0.06)), light() * dice.log((1, 30)))
        if dice.chance(chances.glare):
            sun = _tint(dice.log((1700, 4500))) * dice.log((0.5, 4))
            add("glare", dice.log((0.1, 0.6)), sun, lowest=0.6)
        if dice.chance(chances.signs):
            add("sign", dice.log((0.03, 0.16)), light() * dice.log((0.7, 5)))
        return tuple(found)


def draw_framing(dice: Dice, config: PasteConfig) -> Framing:
    scene = config.scene
    return Framing(
        dice.even(scene.zoom), dice.even((0, 1)), dice.even((0, 1)), dice.chance(scene.mirror)
    )


def draw_camera(dice: Dice, config: CameraConfig) -> Camera:
    return Camera(
        white_balance=dice.log(config.white_balance),
        crosstalk=dice.log(config.crosstalk),
        shoulder=dice.even(config.shoulder),
        gamma=dice.log(config.gamma),
        black_level=dice.even(config.black_level),
        white_level=dice.even(config.white_level),
        saturation=dice.even(config.saturation),
        bloom=dice.log(config.bloom),
        blur=dice.even(config.blur),
        sharpening=dice.even(config.sharpening),
        noise=dice.log(config.noise),
        resolution=dice.even(config.cctv_scale) if dice.chance(config.cctv) else 1.0,
        quality=round(dice.even(config.quality)) if dice.chance(config.compressed) else None,
    )


def _frame(dice: Dice, clip: Clip) -> tuple[str, int]:
    return clip.id, dice.pick(clip.developed_frames)


def _tint(kelvin: float) -> np.ndarray:
    """The colour of light at this temperature, with a luminance of 1."""
    colour = black_body(np.array(kelvin))
    return np.asarray(colour / (colour @ LUMA))


def _colour(rgb: np.ndarray) -> Colour:
    return float(rgb[0]), float(rgb[1]), float(rgb[2])
