"""`flamesynth heatmap`: where the placer would stand a flame on each background."""

from pathlib import Path

import cv2
import numpy as np

from ..compose.config import FireConfig
from ..compose.recipe import Framing
from ..compose.site import Site
from ..datasets.images import decodable
from ..datasets.sheets import heated
from ..errors import InputError
from ..progress import Progress, console_progress
from ..resizing import resized_mask, size_of
from ..storage.hashes import files_hash
from ..storage.images import write_image
from ..storage.media import named_images
from ..storage.output import OutputFormat, claimed
from .placer import OspPlacer

HEAT_MAPS = OutputFormat("heatmaps.json", "flamesynth-heatmaps", 1, r"(?P<name>.+)\.jpg")
_CONE = np.array([(8, 0), (16, 24), (12, 32), (4, 32), (0, 24)])  # a typical flame's outline


def write_heat_maps(
    source: Path | str,
    out: Path | str,
    *,
    placer: Path | str | None = None,
    site: Site | None = None,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write `<name>.jpg` into the folder `out` for an image or a folder, and return it.

    `placer` is a `train-placer` run. The `site`'s region and height apply as in `paste`.
    """
    source, out, site, model = Path(source), Path(out), site or Site(), OspPlacer(placer)
    if site.at or site.occluder:
        raise InputError("a heat map uses only a site's region and height.")
    files = named_images(source)
    job = {"weights": model.digest, "inputs": files_hash(files), "site": site.record()}
    flame = cv2.fillPoly(np.zeros((33, 17), np.uint8), [_CONE], (1,)) > 0
    heights = (site.height, site.height) if site.height else FireConfig().height
    names = list(files)
    with claimed(out, HEAT_MAPS, job, overwrite=overwrite, inputs=[source], names=names) as folder:
        pending = {n: path for n, path in files.items() if not (folder / f"{n}.jpg").exists()}
        for name, picture in progress(decodable(pending, len(files)), len(pending), "image"):
            size = size_of(picture)
            chances = cv2.resize(
                model(picture, flame).shown(Framing(), size).chances(heights), size
            )
            if site.region_mask is not None:
                chances = chances * resized_mask(site.region_mask, size)
            write_image(folder / f"{name}.jpg", heated(picture, chances))
    return out
