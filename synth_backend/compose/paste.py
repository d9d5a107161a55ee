"""`flamesynth paste`: a labelled dataset from a flame library and backgrounds."""

import logging
from functools import partial
from pathlib import Path

from ..datasets.backgrounds import Backgrounds
from ..datasets.formats.own import DatasetWriter
from ..datasets.labelled import is_dataset
from ..datasets.manifest import Rows, has_manifest
from ..datasets.record import DATASET
from ..datasets.splits import FEWEST_SOURCES, TRAIN, VALIDATION
from ..defaults import BLEND, COUNT, SEED, WHOLE_JOB
from ..errors import named, require_range
from ..flames.library import read_library
from ..limits import MAX_SAMPLES
from ..parallel import require_workers
from ..progress import Progress, console_progress
from ..storage.locks import Shard
from ..storage.origins import origins
from ..storage.output import claimed
from .applicable import require_applicable
from .config import PasteConfig
from .options import PasteOptions
from .placing import Placer
from .site import Site
from .stream import Stream

log = logging.getLogger(__name__)


def paste(
    flames: Path | str,
    backgrounds: Path | str,
    out: Path | str,
    *,
    count: int = COUNT,
    size: tuple[int, int] | None = None,
    blend: str = BLEND,
    config: PasteConfig | None = None,
    site: Site | None = None,
    placer: Placer | None = None,
    keep_scene: bool = False,
    seed: int = SEED,
    workers: int | None = None,
    ray: str | None = None,
    shard: Shard = WHOLE_JOB,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write `count` samples to the folder `out`, and return it. The same call again resumes.

    `backgrounds` is a folder, an image, a video, or a dataset of other things, whose labels and
    splits are kept. With no `size`, each keeps its own. With no `placer`, flames stand anywhere.
    """
    flames, backgrounds, out = Path(flames), Path(backgrounds), Path(out)
    require_range(named("count"), count, 1, MAX_SAMPLES)
    require_workers(workers, ray)
    config, site = config or PasteConfig(), site or Site()
    options = PasteOptions(config, blend, size, site, keep_scene, seed, placer)
    require_applicable(options)
    clips, pictures = read_library(flames), Backgrounds.scan(backgrounds, labelled=True)
    stream = Stream.of(clips, pictures, options)
    _explain_splits(stream)
    job = {"count": count, **stream.record()}
    if pictures.labels:
        job["objects"] = pictures.labels.record()
        if count < len(pictures.groups):
            log.warning(
                "Only %d of the %d labelled backgrounds are used, one for each sample; "
                "raise the count to use them all.",
                count,
                len(pictures.groups),
            )
    described = backgrounds.is_file() and is_dataset(backgrounds)
    with (
        claimed(
            out,
            DATASET,
            job,
            overwrite=overwrite,
            shard=shard,
            finished=has_manifest,
            inputs=(flames, backgrounds, *(pictures.homes if described else ())),
            notes={
                "real_fire": stream.real_fire,
                "inputs": origins(
                    out, flames=flames, backgrounds=backgrounds, occluder=site.occluder
                ),
            },
        ) as folder,
        stream.working_in(folder),
    ):
        # JPEG would alter the pixels that `keep_scene` promises to keep.
        writer = DatasetWriter(folder, count, ".png" if keep_scene else ".jpg")
        writer.fill(partial(_paste_chunk, stream, writer), shard, workers, ray, progress)
    return out


def _explain_splits(stream: Stream) -> None:
    pools = stream.pools.splits
    if stream.backgrounds.splits:
        trained = {clip.id for clip in pools[TRAIN].clips} if TRAIN in pools else set()
        if any(clip.id in trained for s in pools if s != TRAIN for clip in pools[s].clips):
            log.warning(
                "The backgrounds keep their splits, but those share their flames, which flatters "
                "scores: holding flames out needs %d different ones.",
                FEWEST_SOURCES,
            )
    elif VALIDATION not in pools:
        log.warning(
            "There is no validation split: that needs %d different flames and %d different "
            "backgrounds.",
            FEWEST_SOURCES,
            FEWEST_SOURCES,
        )


def _paste_chunk(stream: Stream, writer: DatasetWriter, chunk: range) -> Rows:
    rows = []
    for index in chunk:
        recipe, sample = stream.sample(index)
        row = writer.write(index, sample, recipe.split, recipe.sources)
        name = stream.backgrounds.name(recipe.background)
        rows.append({**row, "background": name, "recipe": recipe.stored()})
    return rows
