"""Every range that `paste` draws from. A TOML file overrides any of them, section by section.

A pair is a range. Ranges marked "log" are drawn evenly in the logarithm, the others evenly.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from ..errors import InputError, require_choice
from ..settings import Range, Settings, read_toml, setting
from .fine_config import DecoyShapesConfig, FlamesConfig, LightConfig, OccludersConfig, PlumesConfig

_FINE = ("flames", "plumes", "light", "decoy_shapes", "occluders")

# What a kept scene switches off: everything that would change pixels the fire does not reach.
_NO_PLUMES = {"smoke": {"plume": 0, "veil": 0}}
_SCENE_KEPT = {**_NO_PLUMES, "scene": {"occlusion": 0, "charring": 0}, "decoys": {"hidden_fire": 0}}
# In a kept scene the footage sets the sharpness, and the flame should be typical, not a hard case.
_TYPICAL_FLAME: dict[str, dict[str, Any]] = {
    "fire": {
        "soft": 0,
        "mottling": 0,
        "exposure": (1.2, 3),
        "green": (0.9, 1.3),
        "blue": (0.5, 1.5),
    },
    "scene": {"glow": (0.08, 0.25), "night_glow": (0.5, 1.5), "murk": (0.01, 0.04)},
}
_JUST_THERE: dict[str, dict[str, Any]] = {"scene": {"occlusion": 0}, "fire": {"lean": (-5, 5)}}


@dataclass(frozen=True)
class FireConfig(Settings):
    negatives: float = setting(0.3, "Share of samples with no flame")
    another_fire: float = setting(0.25, "Chance of each further fire, up to five", 0, 1)
    another_flame: float = setting(0.5, "Chance of each further flame in a fire, up to four", 0, 1)
    height: Range = setting(
        (0.12, 0.85), "Usual flame height, as a fraction of the picture's (log)", 0.002, 4
    )
    distant: float = setting(0.14, "Chance of a distant fire")
    distant_height: Range = setting(
        (0.02, 0.12), "Height of a distant fire, likewise (log)", 0.002, 4
    )
    close_up: float = setting(0.06, "Chance of a close-up")
    close_up_height: Range = setting((0.9, 2.4), "Height of a close-up, likewise (log)", 0.002, 4)
    stretch: Range = setting((0.8, 1.7), "Factor on the flame's width (log)", 0.2, 5)
    lean: Range = setting((-25.0, 25.0), "How far the flame leans, in degrees", -60, 60)
    exposure: Range = setting(
        (0.3, 3.0), "Typical brightness of the flame, where 1 is white (log)", 0.05, 200
    )
    overexposed: float = setting(0.28, "Chance that the flame is overexposed; twice this at night")
    overexposure: Range = setting(
        (2.5, 30.0), "Brightness of an overexposed flame (log)", 0.05, 200
    )
    whitening: Range = setting((1.0, 6.0), "Further gain of blue when overexposed (log)", 0.1, 20)
    green: Range = setting((0.55, 1.55), "Gain of the flame's green channel (log)", 0.1, 4)
    blue: Range = setting((0.3, 3.5), "Gain of the flame's blue channel (log)", 0.05, 20)
    opacity: Range = setting((1.5, 10.0), "Factor on the flame's optical depth (log)", 0.1, 20)
    contrast: Range = setting(
        (0.6, 1.2), "Exponent on the flame's light; low is more solid", 0.2, 3
    )
    core_contrast: Range = setting((0.7, 1.2), "The same exponent for an overexposed flame", 0.2, 3)
    reddening: Range = setting((0.0, 0.4), "How much redder the flame's dim parts are", 0, 0.5)
    mottling: Range = setting((0.0, 0.8), "Strength of photographic texture in the flame", 0, 3)
    soft: float = setting(0.7, "Chance that motion and heat haze soften the flame")
    softness: Range = setting(
        (0.004, 0.03), "Size of that blur, as a fraction of the flame's height (log)", 0.001, 0.2
    )
    embers: float = setting(0.15, "Chance that a fire throws embers")


@dataclass(frozen=True)
class SmokeConfig(Settings):
    plume: float = setting(0.7, "Chance of a plume behind a fire")
    veil: float = setting(0.3, "Chance of smoke in front of a fire")
    density: Range = setting((0.6, 6.0), "Optical depth of a plume (log)", 0.01, 50)
    veil_density: Range = setting((0.2, 1.3), "Optical depth of smoke in front (log)", 0.01, 50)
    albedo: Range = setting(
        (0.015, 0.7), "Brightness of smoke, from black to white (log)", 0.001, 1
    )
    scatter: Range = setting((0.02, 0.35), "Firelight that smoke reflects (log)", 0.001, 10)


@dataclass(frozen=True)
class SceneConfig(Settings):
    zoom: Range = setting((1.0, 1.0), "Share of the background's side that is shown", 0.05, 1)
    mirror: float = setting(0.0, "Chance that the background is mirrored")
    daylight: Range = setting((0.55, 1.5), "Brightness of a day scene (log)", 0.01, 10)
    night: float = setting(0.25, "Chance that the scene is turned to night")
    night_light: Range = setting((0.004, 0.25), "Brightness of a night scene (log)", 0.0001, 1)
    glow: Range = setting((0.01, 0.15), "Firelight on the scene by day (log)", 0, 20)
    night_glow: Range = setting((0.05, 1.3), "Firelight on the scene by night (log)", 0, 20)
    murk: Range = setting((0.003, 0.1), "Glow of the air around a fire (log)", 0, 20)
    wet: float = setting(0.15, "Chance that the ground mirrors the fire")
    haze: float = setting(0.25, "Chance of haze over the whole scene")
    haze_depth: Range = setting((0.03, 0.4), "Share of the light that is haze (log)", 0.001, 0.95)
    occlusion: float = setting(0.55, "Chance that something hides part of a fire")
    charring: float = setting(0.5, "Chance that the fire has blackened its surroundings")


@dataclass(frozen=True)
class DecoyConfig(Settings):
    hidden_fire: float = setting(0.15, "Chance of glow or smoke with no flame in view")
    lamps: float = setting(0.2, "Chance of lamps; three times this at night")
    glare: float = setting(0.08, "Chance of a low sun and its glare")
    paint: float = setting(0.35, "Chance of flame-coloured objects")
    signs: float = setting(0.12, "Chance of bright lettering")


@dataclass(frozen=True)
class CameraConfig(Settings):
    white_balance: Range = setting((0.8, 1.25), "Gain of red over blue (log)", 0.2, 5)
    crosstalk: Range = setting((0.005, 0.2), "Light that leaks between channels (log)", 0, 0.9)
    shoulder: Range = setting((0.0, 0.6), "Share of the range in which highlights roll off", 0, 0.9)
    gamma: Range = setting((0.8, 1.3), "Contrast of the tone curve (log)", 0.2, 5)
    black_level: Range = setting((-0.03, 0.05), "Lift of black, as a share of white", -0.3, 0.3)
    white_level: Range = setting((0.92, 1.08), "Where white ends up; above 1 clips", 0.3, 1.5)
    saturation: Range = setting((0.7, 1.35), "Colour saturation", 0, 3)
    bloom: Range = setting((0.004, 0.08), "Share of clipped light that spreads (log)", 0, 1)
    blur: Range = setting((0.0, 0.9), "Lens blur in pixels", 0, 20)
    sharpening: Range = setting((0.0, 0.8), "Strength of edge sharpening", 0, 5)
    noise: Range = setting((0.3, 5.0), "Sensor noise in 8-bit levels (log)", 0, 50)
    cctv: float = setting(0.25, "Chance of a low-resolution camera")
    cctv_scale: Range = setting(
        (0.35, 0.8), "That camera's resolution, as a fraction of the picture's", 0.05, 1
    )
    compressed: float = setting(0.75, "Chance of visible compression")
    quality: Range = setting((30.0, 92.0), "JPEG quality when compressed", 1, 100)


@dataclass(frozen=True)
class PasteConfig:
    """All sections together."""

    fire: FireConfig = field(default_factory=FireConfig)
    smoke: SmokeConfig = field(default_factory=SmokeConfig)
    scene: SceneConfig = field(default_factory=SceneConfig)
    decoys: DecoyConfig = field(default_factory=DecoyConfig)
    camera: CameraConfig = field(default_factory=CameraConfig)
    flames: FlamesConfig = field(default_factory=FlamesConfig)
    plumes: PlumesConfig = field(default_factory=PlumesConfig)
    light: LightConfig = field(default_factory=LightConfig)
    decoy_shapes: DecoyShapesConfig = field(default_factory=DecoyShapesConfig)
    occluders: OccludersConfig = field(default_factory=OccludersConfig)
    # What `updated` has set. It is no field, as it is no part of a dataset's record.
    _named: ClassVar[frozenset[tuple[str, str]]] = frozenset()

    def sections(self) -> dict[str, Settings]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def record(self) -> dict[str, dict[str, Any]]:
        """The settings as a job freezes them, and as `updated` reads them back."""
        tables = {
            part: {
                name: getattr(section, name)
                for name, default, _ in section.described()
                if part not in _FINE or getattr(section, name) != default
            }
            for part, section in self.sections().items()
        }
        return {part: values for part, values in tables.items() if values}

    def updated(self, tables: Mapping[str, Any]) -> "PasteConfig":
        """A copy with `{section: {setting: value}}` applied."""
        sections = self.sections()
        changed: dict[str, Any] = {}
        for name, values in tables.items():
            if not isinstance(values, Mapping):
                raise InputError(f"{name} must be under a heading: [{'], ['.join(sections)}].")
            require_choice("section", name, sections)
            changed[name] = sections[name].updated(values)
        result = replace(self, **changed)
        named = {(part, name) for part, values in tables.items() for name in values}
        object.__setattr__(result, "_named", self._named | named)
        return result

    def chosen(self) -> dict[tuple[str, str], Any]:
        """By section and name, the values that were asked for, be they the defaults or not."""
        return {
            (part, name): getattr(section, name)
            for part, section in self.sections().items()
            for name, default, _ in section.described()
            if (part, name) in self._named or getattr(section, name) != default
        }

    def with_defaults(self, tables: Mapping[str, Mapping[str, Any]]) -> "PasteConfig":
        """As `updated`, but only for settings that are not `chosen`."""
        chosen = self.chosen()
        return self.updated(
            {
                part: {name: v for name, v in values.items() if (part, name) not in chosen}
                for part, values in tables.items()
            }
        )

    def with_file(self, path: Path) -> "PasteConfig":
        """A copy with a TOML file's values applied."""
        tables = read_toml(path)
        try:
            return self.updated(tables)
        except InputError as error:
            raise InputError(f"{path}: {error.template}") from None


def suited(config: PasteConfig, kept: bool, occluded: bool, placed: bool) -> PasteConfig:
    """The config for a scene that is kept, has an occluder, or says just where its fire is."""
    if not (kept or occluded or placed):
        return config
    return _suited(config, config._named, kept, occluded, placed)


@lru_cache(64)
def _suited(
    config: PasteConfig, named: object, kept: bool, occluded: bool, placed: bool
) -> PasteConfig:
    """Equal configs may differ in what was `named`, so that is part of the cache's key."""
    if kept:
        config = config.with_defaults(_TYPICAL_FLAME).updated(_SCENE_KEPT)
    if occluded:  # plumes would be drawn over the occluder
        config = config.updated(_NO_PLUMES)
    return config.with_defaults(_JUST_THERE) if placed else config
