"""Anyone's dataset or folder of pictures, as the input of `refine`: it is taken as cut-paste."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..datasets.annotation import FIRE
from ..datasets.example import Example
from ..datasets.exported import EXPORT
from ..datasets.formats.own import DatasetWriter
from ..datasets.labelled import Dataset, is_dataset
from ..datasets.sample import Sample
from ..datasets.splitting import split_up
from ..errors import InputError, named
from ..provenance import RealFire
from ..storage.hashes import content_hash
from ..storage.images import opened
from ..storage.media import named_images
from .source import Row, Source
from .subjects import Subject, of_example

log = logging.getLogger(__name__)


class ForeignSource(Source):
    """Pictures are stored as PNG, so that what the light does not reach stays as it was."""

    def __init__(self, path: Path, fire_class: Sequence[str]) -> None:
        if EXPORT.marks(path) and EXPORT.read(path).get("lit"):
            raise InputError(f"{path} has its firelight; refine a dataset before you export it.")
        if is_dataset(path):
            dataset = Dataset.open(path, fire_class, unmasked=True)
            guessed = {n for n, e in dataset.examples.items() if dataset.masked and not e.label}
            self.inputs = dataset.inputs
        elif fire_class:
            raise InputError(f"{named('fire_class')} is about labels, and {path} has none.")
        else:
            folder = path / "images" if (path / "images").is_dir() else path
            dataset = Dataset(path, {name: Example(p) for name, p in named_images(folder).items()})
            guessed, self.inputs = set(dataset.examples), [folder]
        if others := [name for name in dataset.classes if name != FIRE]:
            log.warning("Only fire's labels are kept, and not those of %s.", ", ".join(others))
        if guessed:
            log.warning("%d pictures have no mask; theirs are guessed from colour.", len(guessed))
        self.names, self.real_fire = list(dataset.examples), dataset.real_fire
        self._examples = dict(zip(self.names, split_up([*dataset.examples.values()]), strict=True))
        self._guessed, self._synthetic = guessed, dataset.synthetic
        contents = [
            (name, e.split, e.sources[0], e.label and e.label.digest())
            for name, e in self._examples.items()
        ]
        self.job = {"count": len(self.names), "pictures": content_hash(repr(contents).encode())}

    def notes(self, out: Path, real_fire: RealFire) -> Mapping[str, Any]:
        return {"synthetic": self._synthetic, "real_fire": real_fire}

    def rows(self) -> Iterator[Row]:
        for name, example in self._examples.items():
            with opened(example.image, header_only=True) as image:
                size = image.size
            row = {"id": name, "split": example.split, "sources": example.sources, "size": size}
            yield row | ({"mask": "guessed"} if name in self._guessed else {})

    def subject(self, row: Row) -> Subject:
        return of_example(self._examples[row["id"]], row["id"] in self._guessed)

    def write(self, out: Path, row: Row, sample: Sample | None) -> Row:
        assert sample
        writer = DatasetWriter(out, len(self.names), ".png")
        return row | writer.write(row["id"], sample, row["split"], row["sources"])
