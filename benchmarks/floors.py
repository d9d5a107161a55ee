"""The least that any `paste` must do."""

from functools import partial
from pathlib import Path

import numpy as np

from synth_backend.datasets.images import image_files, read_image, resized, write_image, write_mask
from synth_backend.parallel import parallel_map


def copy_with_labels(backgrounds: Path, out: Path, size: tuple[int, int], count: int) -> None:
    """Decode a background, and write it with empty labels, on every core."""
    chunks = [range(start, min(start + 16, count)) for start in range(0, count, 16)]
    list(parallel_map(partial(_copy, image_files(backgrounds), size, out), chunks, None))


def _copy(files: list[Path], size: tuple[int, int], out: Path, chunk: range) -> None:
    empty = np.zeros(size[::-1], bool)
    for index in chunk:
        picture = read_image(files[index * 7919 % len(files)])
        write_image(out / "images" / f"{index}.jpg", resized(picture, size))
        for label in ("masks", "instances", "smoke"):
            write_mask(out / label / f"{index}.png", empty)
