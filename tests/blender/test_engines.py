from dataclasses import replace

import numpy as np
import pytest
from helpers import iou

from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.flames.cycles import has_blender
from synth_backend.flames.presets import PRESETS
from synth_backend.flames.render import render_library

pytestmark = pytest.mark.skipif(not has_blender(), reason="needs the blender extra")


@pytest.mark.parametrize(
    ("spec", "size", "background"),
    [
        (replace(PRESETS["campfire"], azimuth=70, elevation=35, wind=1), (96, 160), "black"),
        (PRESETS["vehicle"], (160, 120), "white"),
        (PRESETS["gas-burner"], (160, 120), "black"),
    ],
)
def test_cycles_and_direct_agree(tmp_path, spec, size, background):
    options = {"frames": 2, "size": size, "grid": 48, "background": background}
    direct, cycles = (
        render_library(tmp_path / engine, spec, engine=engine, **options)[0]
        for engine in ("direct", "cycles")
    )
    for name in ("00000.png", "00001.png"):
        masks = [read_mask(clip / "masks" / name) for clip in (direct, cycles)]
        a, b = (read_image(clip / "frames" / name).astype(float) for clip in (direct, cycles))
        assert iou(*masks) >= 0.9
        assert np.abs(a - b)[masks[0]].mean() < 12
