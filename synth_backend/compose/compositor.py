"""From `(seed, index)` to a recipe, and from a recipe to a sample."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.backgrounds import Backgrounds, by_file
from ..datasets.splits import TRAIN, VALIDATION, VALIDATION_SHARE, held_out, source_file
from ..datasets.writing import Sample
from ..errors import InputError, require_choice, require_range
from ..flames.clip import Clip
from ..limits import MAX_SEED
from ..provenance import RealFire, inherited
from ..resizing import require_size, resized, resized_mask, size_of
from ..storage.decoding import UndecodableError
from ..storage.hashes import content_hash
from .blend import BLENDS, Shot
from .config import PasteConfig
from .dice import Dice
from .matching import Look, is_dark, measure_look
from .placing import PlacementMap, Placer
from .recipe import Blaze, Framing, Lighting, Recipe
from .sampler import RecipeSampler, draw_camera, draw_framing
from .site import Site
from .sprites import LibrarySprites, Sprites

COMPOSITOR_VERSION = 1  # raise when the same recipe gives another picture
_ATTEMPTS = 60
# Bytes of cached frames. Large pictures need the memory, and mostly use uncached full-size frames.
_CACHE, _LARGE_PICTURES_CACHE, _LARGE = 1050 << 20, 300 << 20, 1024

# Each part of a recipe has dice of its own, so that changing one part's ranges leaves the rest.
_KIND, _BACKGROUND, _FIRES, _SMOKE, _LIGHT, _DECOYS, _CAMERA = range(7)

# What --keep-scene switches off: everything that would change pixels the fire does not reach.
_SCENE_KEPT = {
    "smoke": {"plume": 0, "veil": 0},
    "scene": {"occlusion": 0, "charring": 0},
    "decoys": {"hidden_fire": 0},
}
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
class Compositor:
    """A deterministic, endless source of labelled samples."""

    clips: tuple[Clip, ...]
    backgrounds: Backgrounds
    config: PasteConfig = field(default_factory=PasteConfig)
    blend: str = "physical"
    size: tuple[int, int] | None = None
    site: Site = field(default_factory=Site)
    keep_scene: bool = False
    seed: int = 0
    placer: Placer | None = None  # or else flames stand anywhere
    withheld: frozenset[str] = frozenset()  # ids of held-out clips and files that are not used

    def __post_init__(self) -> None:
        require_choice("blend", self.blend, BLENDS)
        require_range("--seed", self.seed, 0, MAX_SEED)
        if self.size:
            require_size(self.size)

    @property
    def real_fire(self) -> RealFire:
        return inherited(each.real_fire for each in (*self.clips, self.placer) if each)

    def working_in(self, out: Path) -> AbstractContextManager[None]:
        """To be held while workers make samples for the folder `out`."""
        return self.placer.sharing(out) if self.placer else nullcontext()

    def record(self) -> dict[str, Any]:
        """Everything that decides the samples, with inputs as content hashes."""
        # A default that was asked for by name looks like any other in the config, and acts apart.
        unnamed = replace(self, config=replace(self.config))._effective_config
        used = {} if unnamed == self._effective_config else {"used": asdict(self._effective_config)}
        return {
            "compositor": COMPOSITOR_VERSION,
            **{name: getattr(self, name) for name in ("seed", "blend", "size", "keep_scene")},
            "placer": self.placer and self.placer.digest,
            "site": self.site.record(),
            "config": asdict(self.config),
            **used,
            "flames": [clip.id for clip in self.clips],
            "backgrounds": self.backgrounds.ids,
            "splits": self._splits_hash(),
        }

    @cached_property
    def pools(self) -> dict[str, tuple[tuple[Clip, ...], list[str]]]:
        """Each split's clips and backgrounds. With too few of either there is only `train`."""
        flames, files = held_out(self._flames), self.backgrounds.held
        held = flames | files if flames and files else set()
        used = {TRAIN: lambda key: key not in held, VALIDATION: (held - self.withheld).__contains__}
        pools = {
            split: (
                tuple(clip for clip in self.clips if takes(clip.id)),
                [key for key in self.backgrounds.ids if takes(source_file(key))],
            )
            for split, takes in used.items()
        }
        return {split: pool for split, pool in pools.items() if all(pool)}

    def withholding(self, trained: set[str]) -> "Compositor":
        """The same, but never validating on the flames and scenes of these clips and files."""
        flames = {flame for key, flame in self._flames.items() if key in trained}
        kin = {key for key, flame in self._flames.items() if flame in flames}
        kin |= self.backgrounds.sharing_a_scene(trained)
        clips, keys = self.pools.get(VALIDATION, ((), []))
        leaked = kin & {*(clip.id for clip in clips), *map(source_file, keys)}
        return replace(self, withheld=self.withheld | leaked) if leaked else self

    @cached_property
    def sprites(self) -> Sprites:
        small = self.size and max(self.size) <= _LARGE
        return LibrarySprites(self.clips, _CACHE if small else _LARGE_PICTURES_CACHE)

    def sample(
        self, index: int, split: str | None = None, background: str | None = None
    ) -> tuple[Recipe, Sample]:
        """Sample number `index`. The split and background are drawn unless they are given."""
        dice = Dice(self.seed, index, _KIND)
        burning = not dice.chance(self.config.fire.negatives)
        validating = VALIDATION in self.pools and dice.chance(VALIDATION_SHARE)
        split = split or (VALIDATION if validating else TRAIN)
        problem = "no flame is visible; check --at, --height, --region and --occluder."
        for attempt in range(_ATTEMPTS):
            try:
                recipe, picture = self.draw(index, attempt, split, burning, background)
            except UndecodableError as error:
                problem = f"too few backgrounds can be used: {error}"
                continue
            sample = self.shot(recipe, picture, self.sprites, self.look(picture)).sample()
            if not burning or sample.instances.any():
                return recipe, sample
        raise InputError(problem)

    def draw(
        self, index: int, attempt: int, split: str, burning: bool, background: str | None = None
    ) -> tuple[Recipe, np.ndarray]:
        """A recipe, and its background as `framed`."""

        def dice(part: int) -> Dice:
            return Dice(self.seed, index, part, attempt)

        clips, _ = self.pools[split]
        config, choice = self._effective_config, dice(_BACKGROUND)
        background = background or choice.pick(choice.pick(self._files[split]))
        fixed = self.keep_scene or self.site != Site(height=self.site.height)
        framing = Framing() if fixed else draw_framing(choice, config)
        picture = self.picture(background, framing)
        region = self._over(self.site.region_mask, picture)
        placement_map = (
            partial(self._placement_map, background, framing, picture) if self.placer else None
        )
        designer = RecipeSampler(clips, config, self.site, region, placement_map)
        recipe = Recipe(split, background, framing, fires=(), seed=choice.seed())
        if self.blend != "physical":
            flames = (Blaze((designer.sprite(dice(_FIRES)),)),) if burning else ()
            return replace(recipe, fires=flames), picture
        if self.keep_scene:
            night = is_dark(picture)
            light, scene = dice(_LIGHT), config.scene
            glow = light.log(scene.night_glow if night else scene.glow)
            lighting = Lighting(glow=glow, murk=light.log(scene.murk) * night, scatter=0.1)
            fires = designer.fires(dice(_FIRES), burning, night)
            return replace(recipe, fires=fires, lighting=lighting), picture
        lighting = designer.lighting(dice(_LIGHT))
        fires = designer.fires(dice(_FIRES), burning, lighting.night)
        return replace(
            recipe,
            fires=fires,
            smoke=designer.smoke(dice(_SMOKE), fires),
            decoys=designer.decoys(dice(_DECOYS), lighting.night),
            lighting=lighting,
            camera=draw_camera(dice(_CAMERA), config.camera),
        ), picture

    def look(self, picture: np.ndarray) -> Look | None:
        return measure_look(picture) if self.keep_scene else None

    def picture(self, background: str, framing: Framing) -> np.ndarray:
        """A background, as `framed`."""
        return self.framed(self.backgrounds.read(background, self._needed(framing)), framing)

    def shot(
        self, recipe: Recipe, picture: np.ndarray, sprites: Sprites, look: Look | None
    ) -> Shot:
        """A recipe on its framed background, ready to be made."""
        covered = self._over(self.site.occluder_mask, picture)
        hidden = np.zeros(picture.shape[:2], np.uint8)
        if covered is not None:
            hidden[covered] = 255
        return Shot(self.blend, recipe, picture, sprites, hidden, look)

    def framed(self, image: np.ndarray, framing: Framing) -> np.ndarray:
        """The part of `image` that `framing` shows, at the output size and never squashed."""
        size = self.size or size_of(image)
        left, top, width, height = framing.window(size_of(image), size)
        shown = resized(image[top : top + height, left : left + width], size)
        return np.ascontiguousarray(shown[:, ::-1] if framing.mirrored else shown)

    @cached_property
    def _flames(self) -> dict[str, str]:
        """By clip. Clips of one simulation, from any engine or angle, are one flame."""
        return {c.id: f"{c.spec.shape} {c.spec.seed}" if c.spec else c.id for c in self.clips}

    @cached_property
    def _files(self) -> dict[str, list[list[str]]]:
        return {split: by_file(keys) for split, (_, keys) in self.pools.items()}

    def _splits_hash(self) -> str | None:
        """None while the inputs' contents alone decide the splits; their names can too."""
        if not (self.withheld or (self.backgrounds.held_by_scene and held_out(self._flames))):
            return None
        return content_hash(repr((sorted(self.backgrounds.held), sorted(self.withheld))).encode())

    @cached_property
    def _effective_config(self) -> PasteConfig:
        config = self.config
        if self.keep_scene:
            config = config.with_defaults(_TYPICAL_FLAME).updated(_SCENE_KEPT)
        if self.site.occluder:  # plumes would be drawn over it
            config = config.updated({"smoke": _SCENE_KEPT["smoke"]})
        if self.site.at:  # the user wants the whole flame just there
            config = config.with_defaults(_JUST_THERE)
        return config

    def _placement_map(
        self, background: str, framing: Framing, picture: np.ndarray, clip: Clip, frame: int
    ) -> PlacementMap:
        assert self.placer
        whole = self.placer.placement_map(
            background, lambda: self.backgrounds.read(background), clip, frame
        )
        return whole.shown(framing, size_of(picture))

    def _needed(self, framing: Framing) -> int | None:
        return round(max(self.size) / framing.zoom) if self.size else None

    def _over(self, mask: np.ndarray | None, picture: np.ndarray) -> np.ndarray | None:
        """A site's mask, cut and scaled as its background was."""
        if mask is None:
            return None
        if self.size:
            mask = self.framed(mask.view(np.uint8) * np.uint8(255), Framing()) > 127
        return resized_mask(mask, size_of(picture))
