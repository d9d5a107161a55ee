"""Images and masks on disk. In memory an image is (H, W, 3) uint8 sRGB, in RGB order."""

import io
import logging
import math
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFilter, ImageOps
from pillow_heif import register_heif_opener

from ..errors import InputError, require_range
from ..limits import MAX_PIXELS, MAX_SAMPLE_SIDE, MIN_SIDE
from .colour_spaces import profile_transform, tag_transform
from .decoding import UndecodableError as UndecodableError
from .decoding import video_stream
from .files import visible_files, write_bytes
from .videos import is_video

register_heif_opener()
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `opened` has its own limit
log = logging.getLogger(__name__)

# Pillow recognises these formats, but has no decoder for them or runs another program.
_UNREAD = ("BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF")
IMAGE_SUFFIXES = tuple(
    suffix
    for suffix, kind in Image.registered_extensions().items()
    if kind in (*Image.OPEN, "MPO") and kind not in _UNREAD
)
_JPEG_END = b"\xff\xd9"
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, struct.error)
JPEG_QUALITY = 95


def require_size(size: tuple[int, int], max_side: int = MAX_SAMPLE_SIDE) -> None:
    for name, side in zip(("width", "height"), size, strict=True):
        require_range(f"the {name} in --size", side, MIN_SIDE, max_side, "pixels")


def image_files(source: Path) -> list[Path]:
    """`source` itself if it is a file, or else every image below it."""
    files = media_files(source)
    images = [path for path in files if not is_video(path)]
    if not images:
        raise InputError(f"{files[0]} is a video, and this needs pictures.")
    for path in filter(is_video, files):
        log.warning("Skipped: %s is a video, and this needs pictures.", path)
    return images


def media_files(source: Path) -> list[Path]:
    """`source` itself if it is a file, or else every image and video below it."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise InputError(f"{source} does not exist.")
    found = [p for p in visible_files(source) if p.suffix.lower() in IMAGE_SUFFIXES or is_video(p)]
    if not found:
        raise InputError(f"{source} holds no images or videos (.jpg, .png, .mp4 and the like).")
    return found


def video_files(source: Path) -> list[Path]:
    """`source` itself if it is a file, or else every video below it, animated GIFs included."""
    files = media_files(source)
    videos = [path for path in files if path == source or is_video(path) or _is_animated(path)]
    if not videos:
        raise InputError(f"{source} holds only pictures, and this needs videos.")
    if pictures := sorted({*files} - {*videos}):
        log.warning("Skipped: %d still pictures, such as %s.", len(pictures), pictures[0])
    return videos


def _is_animated(path: Path) -> bool:
    if path.suffix.lower() not in (".gif", ".apng"):
        return False
    with opened(path, header_only=True) as image:
        return getattr(image, "is_animated", False)


def named_media(source: Path) -> dict[str, Path]:
    """As `named_images`, with videos too."""
    return named_files(media_files(source), source if source.is_dir() else source.parent)


def named_images(source: Path) -> dict[str, Path]:
    """Each image under its relative path: without the suffix, unless two would then clash."""
    return named_files(image_files(source), source if source.is_dir() else source.parent)


def named_files(files: list[Path], root: Path) -> dict[str, Path]:
    """As `named_images`, for some of the files below `root`."""
    stems = defaultdict(list)
    for path in files:
        stems[str(path.with_suffix("")).casefold()].append(path)
    return {
        (path if len(twins) > 1 else path.with_suffix("")).relative_to(root).as_posix(): path
        for twins in stems.values()
        for path in twins
    }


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
    image = Image.open(io.BytesIO(data))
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


def read_image(path: Path, shortest: int | None = None) -> np.ndarray:
    """The picture as it is shown, whatever its mode and colours; see `opened` for `shortest`."""
    with opened(path, shortest) as image:
        profile, tags = profile_transform(image), _tag_transform(path, image)
        image = _eight_bit(image)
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


def read_values(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 of a picture that holds numbers, to which no colour profile applies."""
    with opened(path) as image:
        return np.array(_eight_bit(image).convert("RGB"))


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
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


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`image` at (width, height), with pixel centres aligned and no aliasing."""
    # Halving and then interpolating is several times faster than a general area filter.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return image if image.shape[1::-1] == size else cv2.resize(image, size)


def resized_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An (H, W) bool mask at (width, height): true where it covers half of a pixel."""
    return resized(mask.view(np.uint8) * np.uint8(255), size) > 127


def resized_numbers(numbers: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(H, W) uint8 instance numbers at (width, height), with `resized_mask`'s outline."""
    if numbers.shape[::-1] == size:
        return numbers
    result = np.zeros(size[::-1], np.uint8)
    for number in range(1, int(numbers.max()) + 1):
        result[resized_mask(numbers == number, size)] = number
    return result


def size_of(picture: np.ndarray) -> tuple[int, int]:
    """Its width and height."""
    return picture.shape[1], picture.shape[0]


def scaled_to(image: np.ndarray, longest: float) -> tuple[int, int]:
    """The (width, height) of `image` with its longer side made `longest`."""
    height, width = image.shape[:2]
    scale = longest / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))
