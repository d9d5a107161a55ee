"""Tiny files of each format, as version 1 wrote them. They are never made again.

The networks' weights are random or coarsely rounded, to keep them small.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import manifest, tree

from segmentation.model import load_segmenter
from synth_backend.compose.paste import paste
from synth_backend.compose.site import Site
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.pairs.store import PairSet
from synth_backend.placement.placer import OspPlacer
from synth_backend.refine.refine import refine
from synth_backend.training.weights import read_tensors, write_tensors


@pytest.fixture
def old(tmp_path):
    """The files, moved to another place."""
    return shutil.copytree(Path(__file__).parent / "formats" / "v1", tmp_path / "moved")


def test_a_library_still_gives_its_dataset(old, tmp_path):
    job = {"count": 2, "site": Site(height=0.5)}
    again = paste(old / "flames", old / "background.png", tmp_path / "again", **job)
    assert tree(again / "instances") == tree(old / "dataset" / "instances")
    before = tree(old / "dataset" / "images")
    paste(old / "flames", old / "background.png", old / "dataset", **job)  # it is the same job
    assert tree(old / "dataset" / "images") == before


def test_a_dataset_opens_whole_and_is_refined_from_its_recipes(old, tmp_path):
    dataset = Dataset.open(old / "dataset")
    boxes = [[list(fire.box) for fire in e.read()[1].fires] for e in dataset.examples.values()]
    assert dataset.real_fire == "none" and boxes == [
        row["boxes"] for row in manifest(old / "dataset")
    ]
    inputs = {"flames": old / "flames", "backgrounds": old / "background.png"}
    lit = refine(old / "dataset", tmp_path / "lit", weights=old / "refiner", **inputs)
    assert tree(lit / "masks") == tree(old / "dataset" / "masks")


def test_a_run_gives_the_logits_that_it_gave(old):
    model, _ = load_segmenter(old / "run", torch.device("cpu"))
    with torch.no_grad():
        (prediction,) = model(
            torch.tensor(read_image(old / "dataset" / "images" / "0000000.jpg"))[None]
        )
    expected = [[-2.9961, -2.9926, -3.0009], [-2.9955, -2.9804, -2.9874]]
    assert prediction.logits[::16, ::16].numpy() == pytest.approx(np.array(expected), abs=1e-3)


def test_pairs_and_a_placer_open(old):
    (pair, *_) = PairSet.open([old / "pairs"]).splits["train"]
    placement_map = OspPlacer(old / "placer")(pair.picture("scarred"), pair.fires().mask)
    assert np.isfinite(placement_map.maps).all() and placement_map.maps[..., 0].std() > 0


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("flames/clip-00000/clip.json", "paste --flames flames --backgrounds background.png"),
        ("dataset/dataset.json", "export dataset --format coco"),
        ("pairs/pairs.json", "train-placer pairs"),
        ("run/weights.safetensors", "predict run background.png"),
        ("refiner/weights.safetensors", "refine dataset --weights refiner"),
        ("placer/weights.safetensors", "heatmap background.png --placer placer"),
    ],
)
def test_a_newer_version_is_refused_by_name(old, refused, monkeypatch, file, line):
    monkeypatch.chdir(old)
    if file.endswith(".json"):
        (old / file).write_text(json.dumps({**json.loads((old / file).read_text()), "version": 2}))
    else:
        tensors, about = read_tensors(old / file)
        write_tensors(old / file, tensors, {**about, "version": 2})
    assert f"{Path(file)} has format version 2" in refused(*line.split(), "--out", "out")
