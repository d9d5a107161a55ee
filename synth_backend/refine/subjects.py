"""What `refine` works on: our own samples rebuilt without firelight, or anyone's pictures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..compose.config import PasteConfig
from ..compose.options import PasteOptions
from ..compose.recipe import Recipe, Setup
from ..compose.render import COMPOSITOR_VERSION, Exposure, expose, render
from ..compose.scene import Scene
from ..compose.site import Site
from ..compose.stream import Stream
from ..compose.video.timeline import frames
from ..datasets.annotation import Annotation
from ..datasets.backgrounds import Backgrounds
from ..datasets.example import Example
from ..datasets.images import read_image
from ..datasets.manifest import manifest_rows
from ..datasets.record import DatasetRecord
from ..datasets.sample import Sample
from ..errors import InputError, named
from ..flames.library import read_library
from ..pairs.colour_rule import guess_fire_mask
from ..resizing import size_of
from .relighter import Light


@dataclass(frozen=True)
class Subject:
    """A picture with no firelight."""

    unlit: Sample
    exposure: Exposure | None = None  # if a camera is still to come

    def under(self, light: Light | None) -> Sample:
        lit = light.on(self.unlit.image, self.unlit.mask) if light else self.unlit.image
        if self.exposure is None:
            return self.unlit._replace(image=lit)
        self.exposure.add(self.unlit.image, lit)
        return self.exposure.sample()


def of_recipe(recipe: Recipe, scene: Scene) -> Subject:
    """Smoke keeps its analytic firelight, because the generators have learned none."""
    if recipe.setup.blend != "physical":
        return Subject(render(recipe, scene))
    dark = replace(recipe.lighting, glow=0, murk=0, reflection=0)
    exposure = expose(replace(recipe, lighting=dark), scene)
    return Subject(exposure.labels._replace(image=exposure.neutral()), exposure)


def of_example(example: Example, guessed: bool) -> Subject:
    """A stored picture, taken as cut-paste input."""
    if guessed:
        image = read_image(example.image)
        fires = Annotation.of_mask(guess_fire_mask(image))
    else:
        image, label = example.outlined()
        fires = label.at_size(size_of(image))
    return Subject(Sample(image, fires.whole().numbers(), np.zeros(image.shape[:2], bool)))


@dataclass(frozen=True)
class Rebuilder:
    """The inputs of a dataset that `paste` wrote, checked against what it recorded."""

    record: DatasetRecord
    stream: Stream
    paths: dict[str, Path]

    @classmethod
    def of(cls, record: DatasetRecord, given: Mapping[str, Any]) -> "Rebuilder":
        folder, job = record.folder, record.paste
        assert job
        if job.compositor != COMPOSITOR_VERSION:
            raise InputError(
                f"{folder} is from compositor version {job.compositor} and this is "
                f"{COMPOSITOR_VERSION}; paste it again."
            )
        if given.get("occluder") and not job.occluder:
            raise InputError(f"{folder} was made with no {named('occluder')}; leave it out.")
        needed = ("flames", "backgrounds", *(["occluder"] if job.occluder else []))
        paths = {name: record.origin(name, given.get(name)) for name in needed}
        clips, pictures = read_library(paths["flames"]), Backgrounds.scan(paths["backgrounds"])
        site = Site(occluder=paths.get("occluder"))
        if site.record()["occluder"] != job.occluder:
            raise InputError(
                f"{paths['occluder']} is not the {named('occluder')} that {folder} was made with."
            )
        known = {clip.id for clip in clips}
        for row in manifest_rows(folder):
            for key in set(row["sources"]) - known - pictures.places.keys():
                part = "flames" if key in job.flames else "backgrounds"
                what = (
                    f"the clip {key}" if part == "flames" else row.get("background", "the footage")
                )
                raise InputError(
                    f"{paths[part]} no longer has {what} as it was when {folder} was made; "
                    f"give the same {named(part)}."
                )
        config = PasteConfig().updated(job.config)
        options = PasteOptions(config, job.blend, job.size, site, job.keep_scene, job.seed)
        return cls(record, Stream.of(clips, pictures, options), paths)

    def still(self, row: Mapping[str, Any]) -> tuple[Recipe, Scene]:
        recipe = self._recipe(row.get("recipe"))
        return recipe, self.stream.scene(recipe.background, recipe.framing)

    def film(self) -> Iterator[tuple[Recipe, Scene]]:
        assert self.record.timing
        return frames(self.stream, self._recipe(self.record.recipe), self.record.timing)

    def _recipe(self, stored: Any) -> Recipe:
        options = self.stream.options
        try:
            return Recipe.parse(stored, Setup(self.stream.clips, options.config, options.blend))
        except (KeyError, TypeError, AttributeError, IndexError):
            raise InputError(
                f"a recipe in {self.record.folder} is damaged; paste it again."
            ) from None
