"""`flamesynth paste`: a labelled dataset from a flame library and backgrounds."""

import logging
from functools import partial
from pathlib import Path

from ..datasets.backgrounds import Backgrounds
from ..datasets.formats.own import DatasetWriter
from ..datasets.manifest import Rows, has_manifest
from ..datasets.record import DATASET
from ..datasets.splits import FEWEST_SOURCES, VALIDATION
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
    count: int = 1000,
    size: tuple[int, int] | None = None,
    blend: str = "physical",
    config: PasteConfig | None = None,
    site: Site | None = None,
    placer: Placer | None = None,
    keep_scene: bool = False,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    shard: Shard = (0, 1),
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write `count` samples to the folder `out`, and return it. The same call again resumes.

    `backgrounds` is a folder, an image or a video. With no `size`, each keeps its own. With
    no `placer`, flames stand anywhere.
    """
    flames, backgrounds, out = Path(flames), Path(backgrounds), Path(out)
    require_range(named("count"), count, 1, MAX_SAMPLES)
    require_workers(workers, ray)
    config, site = config or PasteConfig(), site or Site()
    options = PasteOptions(config, blend, size, site, keep_scene, seed, placer)
    require_applicable(options)
    stream = Stream.of(read_library(flames), Backgrounds.scan(backgrounds), options)
    if VALIDATION not in stream.pools.splits:
        log.warning(
            "There is no validation split: that needs %d different flames and %d different "
            "backgrounds.",
            FEWEST_SOURCES,
            FEWEST_SOURCES,
        )
    with (
        claimed(
            out,
            DATASET,
            {"count": count, **stream.record()},
            overwrite=overwrite,
            shard=shard,
            finished=has_manifest,
            inputs=(flames, backgrounds),
            notes={
                "real_fire": stream.real_fire,
                "inputs": origins(
                    out, flames=flames, backgrounds=backgrounds, occluder=site.occluder
                ),
            },
        ) as folder,
        stream.working_in(folder),
    ):
        # JPEG would alter the pixels that --keep-scene promises to keep.
        writer = DatasetWriter(folder, count, ".png" if keep_scene else ".jpg")
        writer.fill(partial(_paste_chunk, stream, writer), shard, workers, ray, progress)
    return out


def _paste_chunk(stream: Stream, writer: DatasetWriter, chunk: range) -> Rows:
    rows = []
    for index in chunk:
        recipe, sample = stream.sample(index)
        row = writer.write(index, sample, recipe.split, recipe.sources)
        name = stream.backgrounds.name(recipe.background)
        rows.append({**row, "background": name, "recipe": recipe.stored()})
    return rows
