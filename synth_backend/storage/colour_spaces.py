"""Converting to sRGB: ICC profiles by Little CMS, and the colour tags of video by FFmpeg."""

import io
from functools import lru_cache
from itertools import product

import av
import numpy as np
from av.filter import Graph
from PIL import Image, ImageCms, ImageFilter

_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK", "Lab ": "LAB"}  # by ICC colour space
_SAME = 3  # levels: the many profiles called sRGB differ by this much

# Colour tags are the numbers of ITU-T H.273.
_WIDE_PRIMARIES = {9: "bt2020", 11: "smpte431", 12: "smpte432"}
_SRGB = "iec61966-2-1"
# PQ and HLG, with their signals for half of reference white's light, and for all (BT.2408).
_HDR = {16: ("smpte2084", 0.51, 0.58), 18: ("arib-std-b67", 0.63, 0.75)}
_LATTICE = 65  # points along each side of a table of colours


def profile_transform(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """What takes the picture to sRGB. None if it is sRGB already, or has no profile that fits."""
    profile = image.info.get("icc_profile")
    return _transform(profile, image.mode) if isinstance(profile, bytes) else None


@lru_cache(maxsize=32)
def _transform(data: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    held = mode if mode in ("CMYK", "LAB") else "L" if Image.getmodebase(mode) == "L" else "RGB"
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        space = _MODES.get(profile.profile.xcolor_space, "")
        if space != held and (space, held) != ("RGB", "L"):
            return None  # left over from before a change of mode, and viewers ignore it
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), space, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    levels = np.array([[*product(range(0, 256, 15), repeat=3)]], np.uint8)
    chart = Image.fromarray(levels).convert(space)
    change = np.array(transform.apply(chart), int) - np.array(chart.convert("RGB"))
    return transform if np.abs(change).max() > _SAME else None


@lru_cache(maxsize=8)
def tag_transform(primaries: int, transfer: int) -> ImageFilter.Color3DLUT | None:
    """What takes HDR or wide-gamut RGB to sRGB. None for tags that are near enough to it.

    FFmpeg takes seconds to set up for each size of picture, so it converts a table, once.
    """
    if primaries not in _WIDE_PRIMARIES and transfer not in _HDR:
        return None
    signal, curve = np.linspace(0, 1, _LATTICE), _SRGB
    if transfer in _HDR:
        # FFmpeg's colorimetric intent clips at reference white, and its perceptual one darkens
        # the whole scene. So highlights roll off first, as an ordinary camera's do.
        curve, knee, white = _HDR[transfer]
        shoulder = knee + (white - knee) * np.tanh((signal - knee) / (white - knee))
        signal = np.where(signal > knee, shoulder, signal)
    levels = np.rint(signal * 65535).astype(np.uint16)
    lattice = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1)
    frame = av.VideoFrame.from_ndarray(lattice.reshape(-1, _LATTICE, 3), format="rgb48le")
    gamut = "bt709" if primaries == 1 else _WIDE_PRIMARIES.get(primaries, "bt2020")
    graph = Graph()
    graph.link_nodes(
        graph.add("buffer", f"video_size={frame.width}x{frame.height}:pix_fmt=rgb48le:time_base=1"),
        graph.add(
            "scale",
            f"in_primaries={gamut}:in_transfer={curve}:out_primaries=bt709:out_transfer={_SRGB}"
            ":intent=relative_colorimetric",
        ),
        graph.add("format", "rgb48le"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(frame)
    table = graph.vpull().to_ndarray().astype(np.float32) / 65535
    return ImageFilter.Color3DLUT(_LATTICE, table.ravel())
