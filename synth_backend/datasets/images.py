"""Reading a picture as it is shown. In memory it is (H, W, 3) uint8 sRGB, in RGB order."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from ..storage.colour_spaces import profile_transform, tag_transform
from ..storage.decoding import UndecodableError, video_stream
from ..storage.images import eight_bit, opened

log = logging.getLogger(__name__)


def read_image(path: Path, shortest: int | None = None) -> np.ndarray:
    """The picture as it is shown, whatever its mode and colours; see `opened` for `shortest`."""
    with opened(path, shortest) as image:
        profile, tags = profile_transform(image), _tag_transform(path, image)
        image = eight_bit(image)
        if profile:
            return np.array(profile.apply(image.convert(profile.input_mode)))
        image = image if image.mode == "RGB" else image.convert("RGB")
        return np.array(image.filter(tags) if tags else image)


def _tag_transform(path: Path, image: Image.Image) -> ImageFilter.Color3DLUT | None:
    """For HEIC and AVIF, which may have a video's colour tags in the place of a profile."""
    if image.info.get("icc_profile"):
        return None
    if tags := image.info.get("nclx_profile"):
        return tag_transform(tags["color_primaries"], tags["transfer_characteristics"])
    if image.format == "AVIF":  # Pillow does not pass them on
        with video_stream(path) as (_, stream):
            codec = stream.codec_context
            return tag_transform(codec.color_primaries, codec.color_trc)
    return None


def decodable(files: Mapping[str, Path], total: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each name and picture. Damaged files are named and counted, unless the job has only one."""
    skipped = 0
    for name, path in files.items():
        try:
            yield name, read_image(path)
        except UndecodableError as error:
            if total == 1:
                raise
            log.warning("Skipped: %s", error)
            skipped += 1
    if skipped:
        log.warning("%d of %d images were skipped.", skipped, total)
