"""Filling holes in a photograph: with LaMa if the user has its weights, or else with OpenCV."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..errors import InputError, named, needs_extra
from ..resizing import resized, scaled_to, size_of

_OPENCV_SIDE, _LAMA_SIDE = 160, 512  # pixels; OpenCV's fill is smooth, so it needs few


def inpainted(image: np.ndarray, hole: np.ndarray, lama: Path | None) -> np.ndarray:
    """(H, W, 3) uint8 sRGB `image`, with new pixels where the (H, W) bool `hole` is true."""
    size = (
        (_LAMA_SIDE, _LAMA_SIDE) if lama else scaled_to(image, min(_OPENCV_SIDE, max(hole.shape)))
    )
    small, gap = resized(image, size), resized(hole.view(np.uint8) * np.uint8(255), size) > 0
    if lama:
        filled = _by_lama(small, gap, lama)
    else:
        filled = cv2.inpaint(small, gap.view(np.uint8), 3, cv2.INPAINT_TELEA)
    return np.where(hole[..., None], resized(filled, size_of(hole)), image)


@cache
def lama_session(path: Path) -> Any:
    """LaMa as ONNX, which unlike its .pt and .ckpt files holds no code."""
    with needs_extra(named("lama"), "onnx"):
        import onnxruntime
    try:
        session = onnxruntime.InferenceSession(
            path.read_bytes(), providers=["CPUExecutionProvider"]
        )
    except Exception:  # its errors share no narrower base
        session = None
    if session is None or {each.name for each in session.get_inputs()} != {"image", "mask"}:
        raise InputError(f"{path} is not LaMa as ONNX, with the inputs `image` and `mask`.")
    return session


def _by_lama(image: np.ndarray, hole: np.ndarray, path: Path) -> np.ndarray:
    pixels = image.transpose(2, 0, 1)[None].astype(np.float32) / 255
    given = {"image": pixels, "mask": hole[None, None].astype(np.float32)}
    filled = lama_session(path).run(None, given)[0][0].transpose(1, 2, 0)
    scale = 1 if filled.max() > 2 else 255  # exports differ in their range
    return np.asarray(np.clip(np.rint(filled * scale), 0, 255).astype(np.uint8))
