"""Each format is read back by a library that did not write it."""

import cv2
import numpy as np
import pytest
import yaml
from helpers import manifest, tree
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from torchvision.datasets import VOCDetection, VOCSegmentation

from synth_backend.compose.paste import paste
from synth_backend.datasets.annotation import Instance
from synth_backend.datasets.images import read_image, write_image, write_mask
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.outlines import polygon


@pytest.fixture(scope="module")
def data(tmp_path_factory, library, backgrounds):
    return paste(library, backgrounds, tmp_path_factory.mktemp("data"), count=40, workers=1)


def stored(data, part, row):
    return read_image(data / part / f"{row['id']}.png")[..., 0]


def test_coco_is_lossless_and_keeps_splits_and_fire_free_images(run, data, tmp_path):
    run("export", data, "--format", "coco", "--smoke", "--out", tmp_path)
    sets = {s: COCO(tmp_path / "annotations" / f"instances_{s}.json") for s in ("train", "val")}
    assert sum(len(each.imgs) for each in sets.values()) == 40
    assert any(not row["boxes"] for row in manifest(data))
    for row in manifest(data):
        coco = sets[row["split"]]
        image = coco.imgs[int(row["id"])]
        assert (
            tree(tmp_path / "images")[image["file_name"]]
            == (data / "images" / image["file_name"]).read_bytes()
        )
        fires, smoke = (coco.loadAnns(coco.getAnnIds([image["id"]], [n])) for n in (1, 2))
        assert [fire["bbox"] for fire in fires] == row["boxes"]
        numbers = sum(n * coco.annToMask(fire) for n, fire in enumerate(fires, start=1))
        assert (stored(data, "instances", row) == numbers).all()
        assert (stored(data, "smoke", row) == 255 * sum(map(coco.annToMask, smoke))).all()


@pytest.mark.parametrize("kind", ["yolo", "yolo-seg"])
def test_yolo_reads_back(run, data, tmp_path, kind):
    run("export", data, "--format", kind, "--out", tmp_path)
    about = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert about["names"] == {0: "fire"}
    for row in manifest(data):
        assert (tmp_path / about[row["split"]] / f"{row['id']}.jpg").exists()
        lines = (tmp_path / "labels" / row["split"] / f"{row['id']}.txt").read_text().splitlines()
        shapes = [np.array(line.split()[1:], float).reshape(-1, 2) * row["size"] for line in lines]
        if kind == "yolo":
            boxes = [[*(middle - size / 2), *size] for middle, size in shapes]
            assert np.allclose(boxes, row["boxes"], atol=0.01)
        else:
            size = row["size"][::-1]
            masks = (
                coco_masks.decode(coco_masks.frPyObjects([s.ravel().tolist()], *size))[..., 0]
                for s in shapes
            )
            assert (
                stored(data, "instances", row) == sum(n * m for n, m in enumerate(masks, start=1))
            ).mean() > 0.999


@given(st.integers(0, 1000), st.floats(0.02, 0.9))
def test_one_polygon_keeps_holes_tongues_and_specks(seed, density):
    mask = np.random.default_rng(seed).random((12, 15)) < density
    mask[3, 3] = True
    corners = polygon(Instance.of(mask))
    assert len(corners) >= 4  # or a reader would take it for a box
    exact = coco_masks.decode(coco_masks.frPyObjects([corners.ravel().tolist()], 12, 15))[..., 0]
    assert np.array_equal(exact > 0, mask)
    drawn = cv2.fillPoly(np.zeros((12, 15), np.uint8), [corners.astype(np.int32)], 1)
    assert drawn[mask].all()  # a reader that draws outlines also draws the joining lines


def test_torchvision_reads_voc(run, data, tmp_path):
    run("export", data, "--format", "voc", "--out", tmp_path / "VOCdevkit" / "VOC2012")
    for split in ("train", "val"):
        rows = [row for row in manifest(data) if row["split"] == split]
        sets = (kind(tmp_path, image_set=split) for kind in (VOCDetection, VOCSegmentation))
        for row, (image, found), (_, classes) in zip(rows, *sets, strict=True):
            corners = [
                [int(v) for v in each["bndbox"].values()] for each in found["annotation"]["object"]
            ]
            assert corners == [[x + 1, y + 1, x + w, y + h] for x, y, w, h in row["boxes"]]
            assert np.array_equal(255 * np.array(classes), stored(data, "masks", row))
            assert list(image.size) == row["size"]


@pytest.mark.parametrize("kind", ["coco", "yolo-seg"])
def test_an_export_is_a_dataset_with_its_provenance_and_can_be_replaced(
    run, refused, data, tmp_path, kind
):
    run("export", data, "--format", kind, "--out", tmp_path)
    again = Dataset.open(tmp_path)
    assert (again.real_fire, again.synthetic, len(again.examples)) == ("none", True, 40)
    (tmp_path / "images" / "mine.jpg").write_bytes(b"mine")
    assert "different job" in refused("export", data, "--format", "voc", "--out", tmp_path)
    run("export", data, "--format", "voc", "--out", tmp_path, "--overwrite")
    assert [name for name in tree(tmp_path) if name[0].islower()] == ["images/mine.jpg"]
    assert "another --out" in refused(
        "export", data, "--format", "coco", "--out", data, "--overwrite"
    )


def test_foreign_images_come_out_upright_and_equal_stems_apart(run, tmp_path):
    mask, exif = np.zeros((40, 64), bool), Image.Exif()
    mask[4:12, 8:40], mask[38, 62], exif[0x0112] = True, True, 6
    picture = np.dstack([255 * mask.astype(np.uint8)] * 3)
    for name in ("a/x", "b/x"):
        write_mask(tmp_path / "in" / "masks" / f"{name}.png", mask)
        write_image(tmp_path / "in" / "images" / f"{name}.jpg", picture)
    Image.fromarray(np.rot90(picture)).save(tmp_path / "in" / "images" / "a" / "x.jpg", exif=exif)
    run("export", tmp_path / "in", "--format", "coco", "--out", tmp_path / "out")
    coco = COCO(tmp_path / "out" / "annotations" / "instances_train.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["a_x.jpg", "b_x.jpg"]
    assert Image.open(tmp_path / "out" / "images" / "a_x.jpg").size == (64, 40)
    assert all(np.array_equal(coco.annToMask(each) > 0, mask) for each in coco.anns.values())
