"""What `refine` needs of its input, whether `paste` wrote it or anyone else."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from ..datasets.sample import Sample
from ..provenance import RealFire
from .subjects import Subject

Row = dict[str, Any]  # of a manifest


class Source(Protocol):
    job: Mapping[str, Any]  # what tells it from any other, with the count of its samples
    real_fire: RealFire
    inputs: Sequence[Path]  # that the output must stay out of
    names: Sequence[str]  # of its samples, unless they are numbers

    def notes(self, out: Path, real_fire: RealFire) -> Mapping[str, Any]:
        """What the refined dataset in `out` says of itself, beside its job."""

    def rows(self) -> Iterator[Row]:
        """One for each sample, with its id, split, sources and size."""

    def subject(self, row: Row) -> Subject | None:
        """The sample with no firelight, or None if it is to stay as it is."""

    def write(self, out: Path, row: Row, sample: Sample | None) -> Row:
        """Write a sample's files, given the refined sample if there is one; return its row."""
