"""A dataset that `paste` wrote, as the input of `refine`: its recipes are rendered again."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..compose.render import render
from ..datasets.labelled import Dataset
from ..datasets.manifest import MANIFEST, manifest_rows
from ..datasets.record import PARTS
from ..datasets.sample import Sample
from ..errors import InputError
from ..provenance import RealFire
from ..storage.files import write_bytes
from ..storage.hashes import file_hash
from ..storage.images import write_image
from ..storage.origins import origins
from .edits import Edits, sample_files, shows
from .source import Row, Source
from .subjects import Rebuilder, Subject, of_recipe

log = logging.getLogger(__name__)


class PastedSource(Source):
    """Labels are copied, and so are the pictures that no recipe gives: edited and added ones.

    `moved` has the paths of its flames, backgrounds and occluder, or None where they are as before.
    """

    def __init__(self, dataset: Dataset, moved: Mapping[str, Path | str | None]) -> None:
        folder, record = dataset.folder, dataset.record
        assert record
        if not record.paste:
            reason = "has been refined already" if record.refined else "was lit by Cycles"
            raise InputError(f"{folder} {reason}; more light would give it a second halo.")
        self.rebuilder = Rebuilder.of(record, moved)
        self._dataset, self._edits = dataset, Edits.of(dataset)
        count = sum(1 for _ in self.rows())
        if record.timing:
            self._require_unedited(count)
        if added := self._edits.added:
            log.warning("%d pictures were added to %s, and are not refined.", len(added), folder)
        manifest = file_hash(folder / MANIFEST)
        self.job = {**record.job, "count": count, "manifest": manifest, **self._edits.record()}
        self.real_fire, self.names = dataset.real_fire, ()
        self.inputs = [*(folder / part for part in PARTS), *self.rebuilder.paths.values()]

    def notes(self, out: Path, real_fire: RealFire) -> Mapping[str, Any]:
        recipe = self.rebuilder.record.recipe
        return {
            **({"recipe": recipe} if recipe else {}),
            "real_fire": real_fire,
            "inputs": origins(out, **self.rebuilder.paths),
        }

    def rows(self) -> Iterator[Row]:
        return manifest_rows(self._dataset.folder)

    def subject(self, row: Row) -> Subject | None:
        if not row["boxes"]:
            return None
        image, shot = self._dataset.examples[row["id"]].image, self.rebuilder.still(row)
        changed = self._edits.is_changed(image)
        if changed or (changed is None and not shows(image, render(*shot).image)):
            log.warning("%s has been edited, and is not refined.", image)
            return None
        return of_recipe(*shot)

    def write(self, out: Path, row: Row, sample: Sample | None) -> Row:
        image, *labels = sample_files(self._dataset, row["id"])
        self._copy(labels if sample else (image, *labels), out)
        if sample:
            write_image(out / image.relative_to(self._dataset.folder), sample.image)
        return row

    def copy_added(self, out: Path) -> None:
        """The samples that a user has added, which have no rows."""
        for name in self._edits.added:
            self._copy(sample_files(self._dataset, name), out)

    def _copy(self, paths: Sequence[Path], out: Path) -> None:
        for path in paths:
            write_bytes(out / path.relative_to(self._dataset.folder), path.read_bytes())

    def _require_unedited(self, count: int) -> None:
        """A video is filmed again from first to last, so no frame can be left as it is."""
        video, edited = self._dataset, sorted(self._edits.changed - {"video.mp4"})
        if count != self.rebuilder.record.count:
            edited.append(MANIFEST)
        if not edited and self._edits.is_changed(video.folder / MANIFEST) is None:
            for row, shot in zip(self.rows(), self.rebuilder.film(), strict=False):
                example, sample = video.examples[row["id"]], render(*shot)
                mask = example.read()[1].mask
                if not (shows(example.image, sample.image) and np.array_equal(mask, sample.mask)):
                    edited.append(f"frame {row['id']}")
                    break
        if edited:
            raise InputError(
                f"{edited[0]} of {video.folder} has been edited, and refining a video would undo "
                "that; refine it first, and edit the result."
            )
