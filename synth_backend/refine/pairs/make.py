"""`flamesynth pairs`: what the refiners and the placer learn from."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ...datasets.backgrounds import Backgrounds
from ...datasets.labelled import Dataset
from ...datasets.manifest import Chunks, has_manifest
from ...errors import InputError, require_range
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

_RENDERED_SIDE, _REAL_SIDE = 256, 512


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
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    shard: Shard = (0, 1),
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write pairs from one source to the folder `out`, and return it. The same call resumes.

    `rendered` is a number of pairs, on whose surfaces the photographs in `textures` may appear.
    `photos` is a labelled dataset, inpainted by the ONNX file `lama` if it is given. `video` is
    from a fixed camera; `fire_free` is a time in it, or a picture. `side` is the longer one.
    """
    if sum(source is not None for source in (rendered, photos, video)) != 1:
        raise InputError("give one of --rendered, --photos and --video.")
    extras = (
        ("--textures", textures, "--rendered", rendered),
        ("--lama", lama, "--photos", photos),
        ("--fire-class", fire_class or None, "--photos", photos),
        ("--fire-free", fire_free, "--video", video),
        ("--seed", seed or None, "--rendered or --photos", photos or rendered),
    )
    for option, given, source_name, needed in extras:
        if given is not None and needed is None:
            raise InputError(f"{option} goes with {source_name}.")
    side = (_RENDERED_SIDE if rendered else _REAL_SIDE) if side is None else side
    require_range("--side", side, 64, MAX_CLIP_SIDE, "pixels")
    require_range("--seed", seed, 0, MAX_SEED)
    require_workers(workers, ray)
    out, inputs = Path(out), [Path(path) for path in (textures, video) if path]
    source: PairSource
    real_fire: RealFire = "real"
    if rendered is not None:
        require_range("--rendered", rendered, 1, MAX_SAMPLES)
        pictures = Backgrounds.scan(Path(textures)) if textures else None
        source, real_fire = RenderedPairs(rendered, side, seed, pictures, worker_command()), "none"
    elif photos:
        dataset = Dataset.open(Path(photos), fire_class)
        source, inputs = (
            PhotoPairs.of(dataset, side, seed, Path(lama) if lama else None),
            dataset.inputs,
        )
        real_fire = "none" if dataset.real_fire == "none" else "real"
    else:
        source = VideoPairs.of(inputs[0], side, fire_free)
    notes = {"real_fire": real_fire}
    with claimed(
        out,
        PAIRS,
        {"count": source.count, **source.record()},
        overwrite=overwrite,
        shard=shard,
        finished=has_manifest,
        inputs=inputs,
        notes=notes,
    ) as folder:
        chunks = Chunks(folder, source.count, chunk_size=source.chunk_size)
        chunks.fill(partial(_rows, source, folder), shard, workers, ray, progress)
    return out


def _rows(source: PairSource, out: Path, chunk: range) -> list[dict[str, Any]]:
    guessed = {"mask": "guessed"} if isinstance(source, VideoPairs) else {}
    return [write_pair(out, *made) | guessed for made in source.make(chunk)]
