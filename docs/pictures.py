"""Makes the manual's pictures: `python docs/pictures.py LIBRARY BACKGROUNDS`.

The backgrounds are CC0 photographs of places, from Gianni Rosato's GB82 set.
"""

import sys
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import cv2

from synth_backend.compose.options import PasteOptions
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.sheets import LABEL, contact_sheet, outlined
from synth_backend.flames.fire import Fire
from synth_backend.flames.layers import on_solid
from synth_backend.flames.library import read_library
from synth_backend.flames.presets import PRESETS
from synth_backend.storage.files import write_bytes
from synth_backend.storage.images import encode_image

FOLDER = Path(__file__).with_suffix("")

tiles = []
for name, spec in PRESETS.items():
    fire = Fire(replace(spec, seed=2), 96, (360, 440))
    layers = fire.draw(fire.volume())
    layers[..., :3] += 0.03 * (1 - layers[..., 3:])  # dark grey, so that smoke shows
    tiles.append(cv2.putText(on_solid(layers, "black"), name, (10, 24), 0, 0.6, (220,) * 3, 1, 16))
write_bytes(FOLDER / "presets.jpg", encode_image(contact_sheet(tiles, 4), ".jpg", 88))

flames, backgrounds = map(Path, sys.argv[1:])
stream = Stream.of(
    read_library(flames), Backgrounds.scan(backgrounds), PasteOptions(size=(300, 225))
)
samples = (stream.sample(index)[1] for index in count())
shown = list(islice((sample for sample in samples if 0.04 < sample.mask.mean() < 0.3), 5))
tiles = [s.image for s in shown] + [outlined(s.image, s.mask, LABEL) for s in shown]
write_bytes(FOLDER / "samples.jpg", encode_image(contact_sheet(tiles, 5), ".jpg", 88))
