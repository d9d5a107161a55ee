"""What each version of the solver and the compositor gives, so that neither changes unnoticed.

After a deliberate change, raise its version and run `python tests/test_golden.py`. That writes the
new version's files and never replaces any; look at them, and delete the old version's.
"""

import hashlib
import json
import platform
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from synth_backend.compose.options import PasteOptions
from synth_backend.compose.render import COMPOSITOR_VERSION, render
from synth_backend.compose.site import Site
from synth_backend.compose.stream import Stream
from synth_backend.compose.video.timeline import frames
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.images import read_image
from synth_backend.datasets.record import Timing
from synth_backend.datasets.sheets import contact_sheet
from synth_backend.flames.fire import Fire
from synth_backend.flames.layers import on_solid
from synth_backend.flames.library import read_library
from synth_backend.flames.presets import PRESETS, random_spec
from synth_backend.flames.solver import Solver
from synth_backend.flames.sources import shaped_source
from synth_backend.flames.spec import SOLVER_VERSION
from synth_backend.storage.images import write_image

GOLDEN = Path(__file__).parent / "golden"
SPECS = [*PRESETS.values(), *(random_spec(0, index) for index in range(4))]
SIZE = (96, 72)
# Another processor family or OpenCV rounds differently, so there the pictures need only be close.
X86 = platform.machine() in ("x86_64", "AMD64")
SLACK = 0 if X86 and cv2.__version__.startswith("4.11.") else 1.0  # mean 8-bit levels


def checksum(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()


def solver_checksum():
    return checksum(Solver(spec, shaped_source(spec), 24).fields.tobytes() for spec in SPECS)


def flames():
    fires = (Fire(spec, 24, (64, 64)) for spec in SPECS)
    return contact_sheet([on_solid(f.draw(next(f.volumes(1))), "white") for f in fires], 6)


def stream(**options):
    inputs = read_library(GOLDEN / "flames"), Backgrounds.scan(GOLDEN / "background.png")
    return Stream.of(*inputs, PasteOptions(size=SIZE, **options))


def samples():
    """Recipes and samples of every kind."""
    kinds = [(stream(), 24), (stream(keep_scene=True), 4)]
    kinds += [(stream(blend="add"), 2), (stream(blend="cut"), 2)]
    return [source.sample(index) for source, count in kinds for index in range(count)]


def recipe_checksum():
    def rounded(recipe):
        text = json.dumps(recipe.stored(), default=vars)
        return json.dumps(json.loads(text, parse_float=lambda each: f"{float(each):.4g}"))

    return checksum(rounded(recipe).encode() for recipe, _ in samples())


def with_labels(made):
    """Each picture over its labels: instances in red and smoke in blue."""
    labels = (
        np.dstack([255 - 40 * s.instances, 0 * s.instances, 0 * s.instances]) * s.mask[..., None]
        + np.uint8([0, 0, 255]) * s.smoke[..., None]
        for s in made
    )
    return contact_sheet(
        [np.vstack([s.image, each]) for s, each in zip(made, labels, strict=True)], 8
    )


def stills():
    return with_labels([sample for _, sample in samples()])


def video():
    """Of footage, so that it does not change with the solver."""
    source = stream(keep_scene=True, site=Site(at=(0.5, 0.8), height=0.5))
    footage = [replace(clip, spec=None) for clip in source.clips]
    source = Stream.of(footage, source.backgrounds, source.options)
    recipe = next(r for r, s in map(source.sample, range(9)) if s.mask.any())
    return with_labels(
        [render(*frame) for frame in islice(frames(source, recipe, Timing(10, 0.1, 0.3)), 8)]
    )


CHECKSUMS = {
    f"solver-{SOLVER_VERSION}.sha256": solver_checksum,
    f"compositor-{COMPOSITOR_VERSION}-recipes.sha256": recipe_checksum,
}
PICTURES = {
    f"solver-{SOLVER_VERSION}.png": flames,
    f"compositor-{COMPOSITOR_VERSION}-stills.png": stills,
    f"compositor-{COMPOSITOR_VERSION}-video.png": video,
}


@pytest.mark.skipif(not X86, reason="the checksums are from x86-64")
@pytest.mark.parametrize("name", CHECKSUMS)
def test_a_version_keeps_its_checksum(name):
    assert CHECKSUMS[name]() == (GOLDEN / name).read_text().strip(), __doc__


@pytest.mark.parametrize("name", PICTURES)
def test_a_version_keeps_its_pictures(name):
    assert cv2.absdiff(PICTURES[name](), read_image(GOLDEN / name)).mean() <= SLACK, __doc__


if __name__ == "__main__":
    for name, make in (CHECKSUMS | PICTURES).items():
        if (GOLDEN / name).exists():
            continue
        if name in PICTURES:
            write_image(GOLDEN / name, make())
        else:
            (GOLDEN / name).write_text(f"{make()}\n")
