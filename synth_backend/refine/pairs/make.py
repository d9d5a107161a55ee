"""`flamesynth pairs`: what the refiners and the placer learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ...datasets.backgrounds import Backgrounds
from ...datasets.labelled import Dataset
from ...datasets.manifest import Chunks, has_manifest
from ...defaults import REAL_PAIR_SIDE, RENDERED_PAIR_SIDE, SEED, WHOLE_JOB
from ...errors import InputError, named, require_range
from ...flames.cycles import worker_command
from ...limits import MAX_CLIP_SIDE, MAX_SAMPLES, MAX_SEED
from ...pairs.footage import VideoPairs
from ...pairs.photos import PhotoPairs
from ...pairs.rendered import RenderedPairs
from ...pairs.store import PAIRS, Pair, write_pair
from ...parallel import require_workers
from ...progress import Progress, console_progress
from ...provenance import RealFire
from ...storage.locks import Shard
from ...storage.output import claimed


class PairSource(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def chunk_size(self) -> int: ...

    def record(self) -> dict[str, Any]:
        """Everything that decides the pairs."""

    def make(self, chunk: range) -> Iterator[tuple[int, Pair, str, str]]:
        """Each pair's index, the pair, its split, and the id of the scene that it shows."""


def make_pairs(
    out: Path | str,
    *,
    rendered: int | None = None,
    photos: Path | str | None = None,
    video: Path | str | None = None,
    textures: Path | str | None = None,
    lama: Path | str | None = None,
    fire_free: float | Path | None = None,
    fire_class: Sequence[str] = (),
    side: int | None = None,
    seed: int = SEED,
    workers: int | None = None,
    ray: str | None = None,
    shard: Shard = WHOLE_JOB,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write pairs from one source to the folder `out`, and return it. The same call resumes.

    `rendered` is a number of pairs, on whose surfaces the photographs in `textures` may appear.
    `photos` is a labelled dataset, inpainted by the ONNX file `lama` if it is given. `video` is
    from a fixed camera; `fire_free` is a time in it, or a picture. `side` is the longer one.
    """
    request = _Request(rendered, photos, video, textures, lama, fire_free, fire_class, seed)
    side = (RENDERED_PAIR_SIDE if rendered else REAL_PAIR_SIDE) if side is None else side
    require_range(named("side"), side, 64, MAX_CLIP_SIDE, "pixels")
    require_range(named("seed"), seed, 0, MAX_SEED)
    require_workers(workers, ray)
    out, (source, real_fire, inputs) = Path(out), request.opened(side)
    with claimed(
        out,
        PAIRS,
        {"count": source.count, **source.record()},
        overwrite=overwrite,
        shard=shard,
        finished=has_manifest,
        inputs=inputs,
        notes={"real_fire": real_fire},
    ) as folder:
        chunks = Chunks(folder, source.count, chunk_size=source.chunk_size)
        chunks.fill(partial(_rows, source, folder), shard, workers, ray, progress)
    return out


@dataclass(frozen=True)
class _Request:
    """The keywords of `make_pairs` that choose its source. Any with no effect is refused."""

    rendered: int | None
    photos: Path | str | None
    video: Path | str | None
    textures: Path | str | None
    lama: Path | str | None
    fire_free: float | Path | None
    fire_class: Sequence[str]
    seed: int

    def __post_init__(self) -> None:
        rendered, photos, video = map(named, ("rendered", "photos", "video"))
        if sum(source is not None for source in (self.rendered, self.photos, self.video)) != 1:
            raise InputError(f"give one of {rendered}, {photos} and {video}.")
        extras = (
            ("textures", self.textures, rendered, self.rendered),
            ("lama", self.lama, photos, self.photos),
            ("fire_class", self.fire_class or None, photos, self.photos),
            ("fire_free", self.fire_free, video, self.video),
            ("seed", self.seed or None, f"{rendered} or {photos}", self.photos or self.rendered),
        )
        for option, given, source, needed in extras:
            if given is not None and needed is None:
                raise InputError(f"{named(option)} goes with {source}.")

    def opened(self, side: int) -> tuple[PairSource, RealFire, Sequence[Path]]:
        """The source, whether its fire is real, and the paths that it reads."""
        inputs = [Path(path) for path in (self.textures, self.video) if path]
        if self.rendered is not None:
            require_range(named("rendered"), self.rendered, 1, MAX_SAMPLES)
            textures = Backgrounds.scan(Path(self.textures)) if self.textures else None
            scenes = RenderedPairs(self.rendered, side, self.seed, textures, worker_command())
            return scenes, "none", inputs
        if self.photos:
            dataset = Dataset.open(Path(self.photos), self.fire_class)
            photos = PhotoPairs.of(dataset, side, self.seed, Path(self.lama) if self.lama else None)
            return photos, "none" if dataset.real_fire == "none" else "real", dataset.inputs
        return VideoPairs.of(inputs[0], side, self.fire_free), "real", inputs


def _rows(source: PairSource, out: Path, chunk: range) -> list[dict[str, Any]]:
    guessed = {"mask": "guessed"} if isinstance(source, VideoPairs) else {}
    return [write_pair(out, *made) | guessed for made in source.make(chunk)]
