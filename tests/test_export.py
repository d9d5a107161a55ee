"""Each format is read back by a library that did not write it."""

import json
import shutil
from xml.etree import ElementTree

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
from synth_backend.datasets.export import export_dataset
from synth_backend.datasets.exported import EXPORT
from synth_backend.datasets.formats.outlines import polygon
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError
from synth_backend.storage.files import write_bytes
from synth_backend.storage.images import write_image, write_mask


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


def test_coco_polygons_are_lists_that_fill_to_the_masks(run, data, tmp_path):
    run("export", data, "--format", "coco-polygons", "--out", tmp_path)
    sets = {s: COCO(tmp_path / "annotations" / f"instances_{s}.json") for s in ("train", "val")}
    for row in manifest(data):
        coco = sets[row["split"]]
        fires = coco.imgToAnns[int(row["id"])]
        assert [fire["bbox"] for fire in fires] == row["boxes"]
        for fire in fires:  # what Detectron2 and Ultralytics ask of a polygon
            (corners,) = fire["segmentation"]
            assert len(corners) >= 6 and len(corners) % 2 == 0 and not fire["iscrowd"]
        numbers = sum(n * coco.annToMask(fire) for n, fire in enumerate(fires, start=1))
        assert (stored(data, "instances", row) == numbers).all()


def yolo_set(folder, splits, row="0 0.5 0.5 0.25 0.25"):
    for seed, split in enumerate(splits):
        noise = np.random.default_rng(seed).integers(0, 255, (40, 64, 3), np.uint8)
        write_image(folder / "images" / split / f"{split}.jpg", noise)
        write_bytes(folder / "labels" / split / f"{split}.txt", row.encode())
    return folder


@pytest.mark.parametrize(
    ("splits", "train", "val"),
    [
        (["train"], "train", "train"),
        (["train", "test"], "train", "train"),
        (["val", "test"], "val", "val"),
        (["test"], "test", "test"),
        (["train", "val", "test"], "train", "val"),
    ],
)
def test_yolo_always_has_train_and_val_and_says_when_they_are_one(
    tmp_path, caplog, splits, train, val
):
    out = export_dataset(yolo_set(tmp_path / "in", splits), "yolo", tmp_path / "out")
    text = (out / "data.yaml").read_text()
    about = yaml.safe_load(text)
    assert (about["train"], about["val"]) == (f"images/{train}", f"images/{val}")
    assert text.startswith("# There is no") == ("trained on" in caplog.text) == (train == val)
    for source in (out, out / "data.yaml"):
        found = Dataset.open(source).examples.values()
        assert {e.image.stem: e.split for e in found} == {split: split for split in splits}


def test_a_yolo_box_ends_at_the_pictures_edge(tmp_path):
    source = yolo_set(tmp_path / "in", ["train"], "0 1.0 0.5 0.5 1.1")
    out = export_dataset(source, "yolo", tmp_path / "out")
    assert np.loadtxt(out / "labels/train/train.txt").tolist() == [0, 0.875, 0.5, 0.25, 1]


def test_a_jpeg_with_odd_exif_or_no_end_is_exported_as_it_looks(tmp_path):
    source = yolo_set(tmp_path / "in", ["train", "val"])
    odd, cut = (source / "images" / split / f"{split}.jpg" for split in ("train", "val"))
    Image.fromarray(read_image(odd)).save(odd, exif=b"Exif\0\0not a TIFF block")
    write_image(cut, np.full((40, 64, 3), (255, 140, 20), np.uint8))
    cut.write_bytes(cut.read_bytes()[:-2])
    out = export_dataset(source, "coco", tmp_path / "out")
    for path in (odd, cut):
        theirs = np.array(Image.open(out / "images" / path.name), int)
        assert np.abs(theirs - read_image(path)).mean() < 2


@pytest.mark.parametrize(
    ("kind", "part", "lost"),
    [
        ("coco", "annotations/instances_val.json", "annotations/instances_val.json"),
        ("yolo", "data.yaml", "labels/*/0000003.txt"),
        ("yolo-seg", "", "*/*/0000003.*"),
        ("voc", "", "[AJ]*/0000003.*"),
    ],
)
def test_an_export_keeps_its_sources_and_is_whole_or_refused(data, tmp_path, kind, part, lost):
    out, rows = export_dataset(data, kind, tmp_path), {row["id"]: row for row in manifest(data)}
    assert {*EXPORT.matching(out, EXPORT.read(out))} == {n for n in tree(out) if n[0] != "."}
    again = Dataset.open(out / part)
    assert again.real_fire == "none"
    for example in again.examples.values():
        row = rows[example.image.stem]
        assert set(row["sources"]) < set(example.sources) and row["split"] == example.split
    for path in out.glob(lost):
        path.unlink()
    with pytest.raises(InputError, match=r"has lost (1 of its 40|annot)|is missing 1 of"):
        Dataset.open(out)


def test_an_export_whose_record_has_no_sources_still_opens(data, tmp_path):
    marker = export_dataset(data, "yolo", tmp_path) / EXPORT.marker
    record = json.loads(marker.read_text())
    del record["pictures"]
    marker.write_text(json.dumps(record))
    again = Dataset.open(tmp_path)
    assert (again.real_fire, again.synthetic) == ("none", True)
    assert {e.image.stem: e.split for e in again.examples.values()} == {
        row["id"]: row["split"] for row in manifest(data)
    }
    write_image(tmp_path / "images" / "train" / "mine.jpg", np.zeros((9, 9, 3), np.uint8))
    assert Dataset.open(tmp_path).real_fire == "unknown"


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("coco", "data.yaml"),
        ("coco", "images/a.txt"),
        ("yolo", "labels/train/a.png"),
        ("yolo", "images/a.jpg"),
        ("voc", "JPEGImages/a.xml"),
        ("voc", "ImageSets/Mine/val.txt"),
    ],
)
def test_files_that_the_format_lacks_are_not_taken_for_ours(kind, name):
    assert not EXPORT.pattern({"job": {"format": kind}}).fullmatch(name)


def test_a_crowd_stays_a_crowd_and_is_difficult_in_voc(tmp_path):
    write_image(tmp_path / "in" / "a.jpg", np.zeros((40, 64, 3), np.uint8))
    fires = [
        {"image_id": 1, "category_id": 1, "iscrowd": n, "segmentation": [[x, 4, x + 9, 4, x, 20]]}
        for n, x in enumerate((4, 40))
    ]
    about = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "fire"}]}
    (tmp_path / "in" / "all.json").write_text(json.dumps({**about, "annotations": fires}))
    for kind in ("coco", "coco-polygons"):
        out = export_dataset(tmp_path / "in", kind, tmp_path / kind)
        found = COCO(out / "annotations" / "instances_train.json").anns.values()
        assert [fire["iscrowd"] for fire in found] == [0, 1]
    out = export_dataset(tmp_path / "in", "voc", tmp_path / "voc")
    assert [e.text for e in ElementTree.parse(out / "Annotations/a.xml").iter("difficult")] == [
        *"01"
    ]


def test_smoke_masks_that_are_absent_edited_or_lost(data, tmp_path, caplog):
    mine, mask = shutil.copytree(data, tmp_path / "data"), np.eye(20, dtype=bool)
    for part in ("images", "masks"):
        write_mask(mine / part / "added.png", mask)
    out = export_dataset(mine, "yolo", tmp_path / "out", smoke=True)
    assert np.loadtxt(out / "labels/train/added.txt").tolist() == [0, 0.5, 0.5, 1, 1]
    assert "1 pictures, such as added" in caplog.text
    write_mask(mine / "smoke" / "added.png", mask)
    with pytest.raises(InputError, match="other smoke_masks"):
        export_dataset(mine, "yolo", out, smoke=True)
    (mine / "smoke" / "0000003.png").unlink()
    with pytest.raises(InputError, match="0000003"):
        export_dataset(mine, "yolo", tmp_path / "again", smoke=True)
    assert not (tmp_path / "again").exists()
