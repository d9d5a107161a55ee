"""What an evaluation scores on: labelled datasets, and pictures and videos with no fire."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from synth_backend.datasets.example import Example, Label
from synth_backend.datasets.formats.masks import MaskFile
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError, named
from synth_backend.storage.media import named_media
from synth_backend.storage.videos import Video, is_video

from .matching import PictureSet
from .tally import filming


@dataclass(frozen=True)
class Negatives:
    """The pictures and videos of `no_fire`, by name."""

    source: Path | str | None  # as it was given
    stills: dict[str, Example]
    videos: dict[str, Video]

    @classmethod
    def open(cls, source: Path | str | None) -> "Negatives":
        if source and Path(source, "masks").is_dir():  # blank masks would pass for pictures
            raise InputError(
                f"{source} has masks; give {named('no_fire')} only the folder of its images."
            )
        media = named_media(Path(source)) if source else {}
        videos = {name: Video.open(path) for name, path in media.items() if is_video(path)}
        stills = {name: Example(path) for name, path in media.items() if name not in videos}
        return cls(source, stills, videos)


@dataclass(frozen=True)
class EvaluationData:
    datasets: dict[str, Dataset]  # by their paths, as they were given
    parts: dict[str, dict[str, Example]]  # the examples of each that are scored
    negatives: Negatives

    @classmethod
    def open(
        cls,
        datasets: Sequence[Path | str],
        no_fire: Path | str | None,
        split: str | None,
        fire_class: Collection[str],
    ) -> "EvaluationData":
        negatives = Negatives.open(no_fire)
        opened = {str(source): _labelled(Path(source), fire_class) for source in datasets}
        parts = {name: _part(name, dataset, split) for name, dataset in opened.items()}
        return cls(opened, parts, negatives)

    @property
    def labels(self) -> list[Label]:
        """Of every example, scored or not."""
        examples = (e for dataset in self.datasets.values() for e in dataset.examples.values())
        return [example.label for example in examples if example.label]

    @property
    def has_video(self) -> bool:
        return bool(self.negatives.videos) or any(map(filming, self.datasets.values()))

    @property
    def inputs(self) -> set[Path]:
        """The files and folders that an evaluation must not write into."""
        paths = {path for dataset in self.datasets.values() for path in dataset.inputs}
        paths |= {label.path.parent for label in self.labels if isinstance(label, MaskFile)}
        return paths | ({Path(self.negatives.source)} if self.negatives.source else set())

    def picture_sets(self) -> list[PictureSet]:
        """What stored predictions may be for."""
        sets = [
            PictureSet.of(Path(name), dataset.examples, self.parts[name], {})
            for name, dataset in self.datasets.items()
        ]
        if source := self.negatives.source:
            stills, videos = self.negatives.stills, self.negatives.videos
            sets.append(PictureSet.of(Path(source), stills, stills, videos))
        return sets


def _labelled(source: Path, fire_class: Collection[str]) -> Dataset:
    if is_video(source):
        raise InputError(
            f"{source} has no labels; give the folder that `paste` wrote with {named('video')}, "
            f"or {named('no_fire')} for a video with no fire."
        )
    return Dataset.open(source, fire_class)


def _part(source: str, dataset: Dataset, split: str | None) -> dict[str, Example]:
    examples = {name: e for name, e in dataset.examples.items() if split in (None, e.split)}
    if not examples:
        raise InputError(f"{source} has no {split} split; leave out {named('split')}.")
    return examples
