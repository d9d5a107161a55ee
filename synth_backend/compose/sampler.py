"""From a scene and a key to a recipe."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..defaults import BLEND
from ..errors import InputError, named
from ..flames.clip import Clip
from ..settings import Range
from .conditions import sample_camera, sample_decoys, sample_firelight, sample_lighting
from .config import PasteConfig, suited
from .dice import Dice, Key, Part
from .matching import is_dark
from .occlusion import KINDS
from .placing import PlacementMap
from .recipe import Blaze, Puff, Recipe, Setup, Sprite, as_colour
from .scene import Scene
from .sprites import Clips

MOST_FIRES, MOST_FLAMES, _MOST_PUFFS = 5, 4, 3
_SMOKY = 0.4  # clips with this much smoke beside their flame lend it to plumes
_HIDDEN_BESIDE_FIRE = 0.3  # a hidden fire is this much rarer when another can be seen
_TALLEST_HIDDEN = 0.6  # of the picture's height


def sample_recipe(
    scene: Scene, clips: Clips, config: PasteConfig, key: Key, *, blend: str = BLEND
) -> Recipe:
    """Every choice in one sample. The same arguments always give the same recipe."""
    burning = key.rolls()[0] >= config.fire.negatives
    config = suited(config, scene.kept, scene.occluder is not None, bool(scene.at))
    sampler, dice = RecipeSampler(scene, clips, config), key.dice(Part.FIRES)
    recipe = Recipe(Setup(clips, config, blend), seed=key.dice(Part.NOISE).seed())
    if blend != "physical":
        return replace(recipe, fires=(Blaze((sampler.sprite(dice),)),) if burning else ())
    if scene.kept:
        night = is_dark(scene.image)
        lighting = sample_firelight(key.dice(Part.LIGHT), config, night)
        return replace(recipe, fires=sampler.fires(dice, burning, night), lighting=lighting)
    lighting = sample_lighting(key.dice(Part.LIGHT), config)
    fires = sampler.fires(dice, burning, lighting.night)
    return replace(
        recipe,
        fires=fires,
        smoke=sampler.smoke(key.dice(Part.SMOKE), fires),
        decoys=sample_decoys(key.dice(Part.DECOYS), config, lighting.night),
        lighting=lighting,
        camera=sample_camera(key.dice(Part.CAMERA), config.camera),
    )


@dataclass(frozen=True)
class RecipeSampler:
    """Samples the fires and the smoke of a recipe."""

    scene: Scene
    clips: Clips
    config: PasteConfig

    @cached_property
    def _smoky(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.smoke > _SMOKY]

    @cached_property
    def _wild(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.wild]

    def sprite(self, dice: Dice, height: float | None = None) -> Sprite:
        """A flame at a uniformly random place, or where the site and the placer say."""
        if self.scene.placement:
            return self._placed(dice, self.scene.placement)
        height = self.scene.height or height or self._height(dice)
        if self.scene.at:
            x, y = self.scene.at
        elif self.scene.region is not None:
            columns, rows = self.scene.size
            row, column = divmod(int(dice.rng.choice(self._places)), columns)
            x, y = (column + 0.5) / columns, (row + 0.5) / rows
        else:
            group = self.config.flames
            lowest = max(group.lowest_base, 0.5 + 0.7 * height)
            x, y = dice.even(group.base_column), dice.even((group.headroom * height, lowest))
        return Sprite(*_frame(dice, dice.pick(self.clips)), x, y, height, dice.pick((1.0, -1.0)))

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.flatnonzero(np.asarray(self.scene.region))
        if not len(places):
            raise InputError(f"nothing of {named('region')} is left at this size; paint more.")
        return places

    def _placed(self, dice: Dice, placement_map: Callable[[Clip, int], PlacementMap]) -> Sprite:
        clip = dice.pick(self.clips)
        _, frame = _frame(dice, clip)
        heights = (self.scene.height,) * 2 if self.scene.height else self._heights(dice)
        region = self.scene.region if self.scene.region is not None and len(self._places) else None
        place = placement_map(clip, frame).draw(dice, heights, self.scene.at, region)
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
        count = (
            (1 if self.scene.at else dice.count(fire.another_fire, MOST_FIRES)) if burning else 0
        )
        fires = [
            self._blaze(
                dice, height * (dice.log(self.config.flames.further_height) if n else 1), gain
            )
            for n in range(count)
        ]
        if dice.chance(self.config.decoys.hidden_fire * (_HIDDEN_BESIDE_FIRE if burning else 1)):
            fires.append(
                replace(self._blaze(dice, min(height, _TALLEST_HIDDEN), gain), hidden=True)
            )
        return tuple(sorted(fires, key=lambda blaze: blaze.flames[0].y))

    def _blaze(self, dice: Dice, height: float, gain: np.ndarray) -> Blaze:
        fire, scene, group = self.config.fire, self.config.scene, self.config.flames
        main = self.sprite(dice, height)
        alone = main.clip not in {clip.id for clip in self._wild}
        # A candle or a burner seldom fills the view.
        if alone and not (self.scene.height or self.scene.placement):
            main = replace(main, height=min(main.height, dice.log(group.tame_height)))
        lean = dice.even(fire.lean)
        flames = [replace(main, stretch=main.stretch * dice.log(fire.stretch), lean=lean)]
        alone |= bool(self.scene.at or self.scene.height) or self.scene.region is not None
        for _ in range(0 if alone else dice.count(fire.another_flame, MOST_FLAMES) - 1):
            flames.append(
                Sprite(
                    *_frame(dice, dice.pick(self._wild)),
                    x=main.x + main.height * dice.even(group.flame_across),
                    y=main.y + main.height * dice.even(group.flame_down),
                    height=main.height * dice.log(group.flame_height),
                    stretch=dice.pick((1, -1)) * dice.log(fire.stretch),
                    lean=lean + dice.around(group.flame_lean),
                )
            )
        return Blaze(
            flames=tuple(flames),
            gain=as_colour(gain * dice.log(group.fire_gain)),
            opacity=dice.log(fire.opacity),
            contrast=dice.even(fire.core_contrast if gain[0] > fire.exposure[1] else fire.contrast),
            reddening=dice.even(fire.reddening),
            mottling=dice.even(fire.mottling),
            softness=dice.log(fire.softness) if dice.chance(fire.soft) else 0.0,
            occluder=dice.pick(KINDS) if dice.chance(scene.occlusion) else None,
            charring=dice.even(self.config.occluders.char_depth)
            if dice.chance(scene.charring)
            else 0.0,
            embers=int(dice.log(group.ember_count)) if dice.chance(fire.embers) else 0,
            seed=dice.seed(),
        )

    def smoke(self, dice: Dice, fires: tuple[Blaze, ...]) -> tuple[Puff, ...]:
        """Plumes that rise and widen from each fire, and veils in front."""
        smoke, plumes, puffs = self.config.smoke, self.config.plumes, []
        drift = dice.around(plumes.drift)
        for blaze in fires if self._smoky else ():
            flame = blaze.flames[0]
            x, y, height = (
                flame.x,
                flame.y,
                max(flame.height, 0.08) * dice.even(plumes.plume_height),
            )
            density = dice.log(smoke.density)
            for _ in range(1 + dice.pick(range(_MOST_PUFFS)) if dice.chance(smoke.plume) else 0):
                puffs.append(Puff(self._puff(dice, x, y, height, drift), density, in_front=False))
                x, y, height = x + 0.4 * drift * height, y - 0.3 * height, height * 1.4
            if dice.chance(smoke.veil):
                x, y = (
                    at + flame.height * dice.around(plumes.veil_offset) for at in (flame.x, flame.y)
                )
                veil = self._puff(dice, x, y + 0.6 * flame.height, flame.height * 1.2, drift)
                puffs.append(Puff(veil, dice.log(smoke.veil_density), in_front=True))
        return tuple(puffs)

    def _puff(self, dice: Dice, x: float, y: float, height: float, drift: float) -> Sprite:
        stretch = dice.pick((1, -1)) * dice.log(self.config.plumes.plume_stretch)
        lean = math.degrees(math.atan(drift))
        return Sprite(*_frame(dice, dice.pick(self._smoky)), x, y, height, stretch, lean)


def _frame(dice: Dice, clip: Clip) -> tuple[str, int]:
    return clip.id, dice.pick(clip.developed_frames)
