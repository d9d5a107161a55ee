"""Sampling what surrounds a fire: the framing, the light, decoys and the camera."""

import numpy as np

from ..colour import LUMA
from ..flames.radiance import black_body
from ..settings import Range
from .config import CameraConfig, PasteConfig
from .dice import Dice
from .recipe import Camera, Decoy, Framing, Lighting, as_colour

_ANYWHERE: Range = (0, 1)
_MURK_BY_DAY = 0.15
_KEPT_SCATTER = 0.1
_LAMPS_BY_NIGHT = 3  # times as often
_MOST_PAINTED, _MOST_LAMPS = 4, 6

# Flame-coloured paints: reds, oranges, yellows, and the pale pink and cream of faded footage.
_PAINTS = (
    *((0.8, 0.04, 0.02), (0.9, 0.12, 0.02), (1.0, 0.25, 0.02), (1.0, 0.4, 0.03), (1.0, 0.6, 0.04)),
    *((0.95, 0.8, 0.06), (0.9, 0.35, 0.15), (1.0, 0.75, 0.45)),
)
_SIGNALS = ((1.0, 0.03, 0.02), (1.0, 0.2, 0.01), (1.0, 0.55, 0.03), (0.1, 0.25, 1.0))


def sample_framing(dice: Dice, config: PasteConfig) -> Framing:
    scene = config.scene
    return Framing(
        dice.even(scene.zoom), dice.even(_ANYWHERE), dice.even(_ANYWHERE), dice.chance(scene.mirror)
    )


def sample_lighting(dice: Dice, config: PasteConfig) -> Lighting:
    scene, smoke, light = config.scene, config.smoke, config.light
    night = dice.chance(scene.night)
    tint = _tint(dice.log(light.night_colour)) if night else np.ones(3)
    ambient = tint * dice.log(scene.night_light if night else scene.daylight)
    return Lighting(
        ambient=as_colour(ambient),
        night=night,
        glow=dice.log(scene.night_glow if night else scene.glow),
        murk=dice.log(scene.murk) * (1 if night else _MURK_BY_DAY),
        reflection=dice.log(light.gloss) if dice.chance(scene.wet) else 0.0,
        haze=dice.log(scene.haze_depth) if dice.chance(scene.haze) else 0.0,
        smoke_colour=as_colour(_tint(dice.log(light.smoke_colour)) * dice.log(smoke.albedo)),
        scatter=dice.log(smoke.scatter),
    )


def sample_firelight(dice: Dice, config: PasteConfig, night: bool) -> Lighting:
    """The lighting of a kept scene, to which only the fire adds."""
    scene = config.scene
    glow = dice.log(scene.night_glow if night else scene.glow)
    return Lighting(glow=glow, murk=dice.log(scene.murk) * night, scatter=_KEPT_SCATTER)


def sample_decoys(dice: Dice, config: PasteConfig, night: bool) -> tuple[Decoy, ...]:
    chances, shapes, found = config.decoys, config.decoy_shapes, []

    def add(kind: str, size: float, colour: np.ndarray, rows: Range = _ANYWHERE) -> None:
        x, y = dice.even(_ANYWHERE), dice.even(rows)
        found.append(Decoy(kind, x, y, size, as_colour(colour), dice.seed()))

    def light() -> np.ndarray:
        signal = dice.chance(shapes.signal)
        return np.array(dice.pick(_SIGNALS)) if signal else _tint(dice.log(shapes.lamp_colour))

    if dice.chance(chances.paint):
        for _ in range(dice.count(shapes.another_paint, _MOST_PAINTED)):
            add("paint", dice.log(shapes.paint_size), np.array(dice.pick(_PAINTS)))
    if dice.chance(chances.lamps * (_LAMPS_BY_NIGHT if night else 1)):
        for _ in range(dice.count(shapes.another_lamp, _MOST_LAMPS)):
            add("lamp", dice.log(shapes.lamp_size), light() * dice.log(shapes.lamp_light))
    if dice.chance(chances.glare):
        sun = _tint(dice.log(shapes.sun_colour)) * dice.log(shapes.sun_light)
        add("glare", dice.log(shapes.glare_size), sun, shapes.sun_row)
    if dice.chance(chances.signs):
        add("sign", dice.log(shapes.sign_size), light() * dice.log(shapes.sign_light))
    return tuple(found)


def sample_camera(dice: Dice, config: CameraConfig) -> Camera:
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


def _tint(kelvin: float) -> np.ndarray:
    """The colour of light at this temperature, with a luminance of 1."""
    colour = black_body(np.array(kelvin))
    return np.asarray(colour / (colour @ LUMA))
