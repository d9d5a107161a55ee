"""Files that look a little like mistakes, and are not."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pillow_heif import from_pillow

from synth_backend.datasets.classes import fire_names
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError
from synth_backend.storage.files import write_bytes
from synth_backend.storage.images import upright_size, write_image

PICTURE = np.zeros((20, 40, 3), np.uint8)


def test_coco_truth_may_score_every_annotation_1(tmp_path):
    def opened(*scores):
        entries = [
            {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": s} for s in scores
        ]
        stored = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": entries}
        (tmp_path / "a.json").write_text(json.dumps(stored))
        return Dataset.open(tmp_path)

    write_image(tmp_path / "a.png", PICTURE)
    assert len(opened(1, 1.0).examples["a"].read()[1].fires) == 2
    with pytest.raises(InputError, match="detector's output"):
        opened(1, 0.9)


@pytest.mark.parametrize("name", ["fireplace", "Fire Place", "brand_logo", "firewood"])
def test_a_class_beside_fire_that_is_plainly_something_else(name):
    assert fire_names(["fire", name], (), "set") == {"fire"}


def test_a_detectors_runs_are_no_part_of_a_yolo_folder(tmp_path):
    for name in ("images/a", "runs/detect/predict/a"):
        write_image(tmp_path / f"{name}.png", PICTURE)
    write_bytes(tmp_path / "labels/a.txt", b"0 .5 .5 .5 .5")
    write_bytes(tmp_path / "runs/detect/predict/labels/a.txt", b"0 .2 .2 .1 .1 .9")
    (example,) = Dataset.open(tmp_path).examples.values()
    assert [fire.box for fire in example.read()[1].fires] == [(10, 5, 20, 10)]


@pytest.mark.parametrize("scale", [1, 257])
def test_a_tiff_of_32_bit_integers(tmp_path, scale):
    levels = np.arange(256, dtype=np.int32).reshape(16, 16)
    Image.fromarray(levels * scale).save(tmp_path / "a.tif")
    assert (read_image(tmp_path / "a.tif") == levels[..., None]).all()


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_the_size_of_a_turned_picture(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(PICTURE).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert upright_size(path) == (20, 40)


def test_reading_heic_leaves_the_hosts_pillow_as_it_was(tmp_path):
    from_pillow(Image.fromarray(PICTURE)).save(tmp_path / "a.heic")
    script = """
import sys, warnings
from pathlib import Path
from PIL import Image
from synth_backend.datasets.images import read_image
from synth_backend.storage.media import image_files
assert read_image(*image_files(Path(sys.argv[1]))).shape == (20, 40, 3)
assert "HEIF" not in Image.OPEN and ".heic" not in Image.EXTENSION
assert all(each[2] is not Image.DecompressionBombWarning for each in warnings.filters)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
