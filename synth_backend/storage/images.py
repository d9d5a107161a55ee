"""Image files: opening them with their values as stored, and writing them."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import HeifImageFile, is_supported

from ..limits import MAX_PIXELS
from .colour_spaces import profile_transform
from .decoding import UndecodableError
from .files import write_bytes

_JPEG_END = b"\xff\xd9"
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, struct.error)
JPEG_QUALITY = 95


@contextmanager
def opened(
    path: Path, shortest: int | None = None, header_only: bool = False
) -> Iterator[Image.Image]:
    """The upright picture with its values as stored, which is how a mask is read.

    A JPEG may come smaller, with sides of at least `shortest`.
    """
    data = path.read_bytes()  # outside the `try`: an I/O error is no decoding error
    try:
        image = _header(data, shortest)
        if not header_only:
            try:
                image.load()
            except OSError:
                if image.format != "JPEG":
                    raise
                image = _without_end_marker(data, shortest)
            with suppress(*_DAMAGE, TypeError):  # bad EXIF does not spoil the pixels
                ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError:
        raise UndecodableError(f"{path} has over {MAX_PIXELS:,} pixels; shrink it.") from None
    except _DAMAGE:
        raise UndecodableError(f"{path} is damaged or is not an image.") from None
    yield image


def _header(data: bytes, shortest: int | None = None) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        if not is_supported(data):
            raise
        image = HeifImageFile(io.BytesIO(data))  # to register it would change the host's Pillow
    if math.prod(image.size) > MAX_PIXELS:
        raise Image.DecompressionBombError
    if shortest:
        image.draft("RGB", (shortest, shortest))
    return image


def _without_end_marker(data: bytes, shortest: int | None) -> Image.Image:
    """A JPEG is whole if the bytes that follow it make no difference to its pixels."""
    data = data.removesuffix(_JPEG_END[:1])
    ended = _header(data + _JPEG_END, shortest)
    # Only a progressive one cannot be decoded at all until its end marker comes.
    padding = bytes(range(254, 0, -7)) + _JPEG_END * bool(ended.info.get("progressive"))
    if ended.tobytes() != _header(data + padding, shortest).tobytes():
        raise EOFError
    return ended


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height as it is shown. A JPEG is not decoded for that."""
    with opened(path, header_only=True) as image:
        if image.format in ("JPEG", "MPO"):
            with suppress(*_DAMAGE):
                if image.getexif().get(ExifTags.Base.Orientation) in range(5, 9):
                    return image.height, image.width
            return image.size
    with opened(path) as image:
        return image.size


def read_values(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 of a picture that holds numbers, to which no colour profile applies."""
    with opened(path) as image:
        return np.array(eight_bit(image).convert("RGB"))


def eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        values = np.asarray(image)
        # A TIFF of 32-bit integers is how NumPy's default type saves 8-bit values.
        small = image.mode == "I" and image.format == "TIFF" and values.max() <= 255
        return Image.fromarray((values.clip(0) if small else values >> 8).astype(np.uint8))
    if _holds_fractions(image):  # which Pillow would round to black
        return Image.fromarray(np.rint(np.asarray(image) * 255).astype(np.uint8))
    return image


def holds_fractions(path: Path) -> bool:
    """Whether its values are floats from 0 to 1."""
    with opened(path, header_only=True) as image:
        if image.mode != "F":
            return False
    with opened(path) as image:
        return _holds_fractions(image)


def _holds_fractions(image: Image.Image) -> bool:
    return image.mode == "F" and bool((np.abs(np.asarray(image) - 0.5) <= 0.5).all())


def is_plain(path: Path) -> bool:
    """Whether it is an upright RGB JPEG or PNG, which other tools read as `read_image` does."""
    data = path.read_bytes()
    try:
        image = _header(data, shortest=1)  # which keeps any decoding brief
        if image.format not in ("JPEG", "PNG") or image.mode != "RGB" or profile_transform(image):
            return False
        if not data.endswith(_JPEG_END):
            image.load()
    except (*_DAMAGE, Image.DecompressionBombError):
        return False
    with suppress(*_DAMAGE):
        return image.getexif().get(ExifTags.Base.Orientation) not in range(2, 9)
    return True


def encode_image(image: np.ndarray, suffix: str, quality: int = JPEG_QUALITY) -> bytes:
    """The file bytes of an RGB or single-channel picture."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def write_image(path: Path, image: np.ndarray) -> None:
    write_bytes(path, encode_image(image, path.suffix))


def write_mask(path: Path, mask: np.ndarray) -> None:
    """Save an (H, W) bool mask as 0 and 255."""
    write_image(path, mask.view(np.uint8) * np.uint8(255))
