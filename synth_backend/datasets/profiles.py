"""A picture's ICC profile, and its conversion to sRGB by Little CMS."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK", "Lab ": "LAB"}  # by ICC colour space
_SAME = 3  # levels: the many profiles called sRGB differ by this much


def profile_transform(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """What takes the picture to sRGB. None if it is sRGB already, or has no profile that fits."""
    profile = image.info.get("icc_profile")
    return _transform(profile, image.mode) if isinstance(profile, bytes) else None


@lru_cache(maxsize=32)
def _transform(data: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    held = mode if mode in ("CMYK", "LAB") else "L" if Image.getmodebase(mode) == "L" else "RGB"
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        space = _MODES.get(profile.profile.xcolor_space)
        if space != held and (space, held) != ("RGB", "L"):
            return None  # left over from before a change of mode, and viewers ignore it
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), space, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    levels = np.array([[*product(range(0, 256, 15), repeat=3)]], np.uint8)
    chart = Image.fromarray(levels).convert(space)
    change = np.subtract(transform.apply(chart), chart.convert("RGB"), dtype=int)
    return transform if np.abs(change).max() > _SAME else None
