"""Finding the pictures and videos in a folder, and naming them."""

import logging
from collections import defaultdict
from pathlib import Path

from PIL import Image

from ..errors import InputError
from .files import visible_files
from .images import opened
from .videos import is_video

log = logging.getLogger(__name__)

# Pillow recognises these formats, but has no decoder for them or runs another program.
_UNREAD = ("BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF")
_HEIF = (".heic", ".heics", ".heif", ".heifs", ".hif")
IMAGE_SUFFIXES = _HEIF + tuple(
    suffix
    for suffix, kind in Image.registered_extensions().items()
    if kind in (*Image.OPEN, "MPO") and kind not in _UNREAD
)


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
