"""The least that any `paste` must do."""

from functools import partial
from pathlib import Path

import numpy as np

from synth_backend.compose.recipe import Framing
from synth_backend.datasets.images import read_image
from synth_backend.datasets.record import PARTS
from synth_backend.parallel import parallel_map
from synth_backend.resizing import resized, size_of
from synth_backend.storage.images import encode_image
from synth_backend.storage.media import image_files


def copy_with_labels(backgrounds: Path, out: Path, size: tuple[int, int], count: int) -> None:
    """Decode a background, crop and scale it, and write it with empty labels, on every core.

    It takes every short cut that `paste` does: a JPEG is decoded no larger than is needed, and an
    empty label is encoded once.
    """
    for part in PARTS:
        (out / part).mkdir(parents=True)
    empty = encode_image(np.zeros(size[::-1], np.uint8), ".png")
    chunks = [range(start, min(start + 16, count)) for start in range(0, count, 16)]
    list(parallel_map(partial(_copy, image_files(backgrounds), size, empty, out), chunks, None))


def _copy(files: list[Path], size: tuple[int, int], empty: bytes, out: Path, chunk: range) -> None:
    for index in chunk:
        picture = read_image(files[index * 7919 % len(files)], max(size))
        left, top, width, height = Framing().window(size_of(picture), size)
        shown = resized(picture[top : top + height, left : left + width], size)
        (out / "images" / f"{index}.jpg").write_bytes(encode_image(shown, ".jpg"))
        for label in PARTS[1:]:
            (out / label / f"{index}.png").write_bytes(empty)
