"""Labels of other things than fire: reading them, and keeping them through `paste` and `export`."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from helpers import manifest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from synth_backend.compose.config import PasteConfig
from synth_backend.compose.paste import paste
from synth_backend.compose.site import Site
from synth_backend.datasets.annotation import FIRE, SMOKE
from synth_backend.datasets.class_list import ClassList
from synth_backend.datasets.export import export_dataset
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.record import DatasetRecord, Kind
from synth_backend.errors import InputError
from synth_backend.storage.files import write_bytes
from synth_backend.storage.images import write_image

SIZE = WIDTH, HEIGHT = 128, 96
PALLET, FORKLIFT = (8, 48, 48, 36), (80, 12, 40, 60)  # a box, and the box of a polygon
CORNERS = [(80, 12), (120, 12), (120, 72), (100, 72), (100, 40), (80, 40)]
SPLITS = {"a": "train", "b": "train", "c": "train", "d": "val", "e": "test"}
SIDES = "xmin", "ymin", "xmax", "ymax"


def picture(stem):
    """The pallet is blue and the forklift green, on ground that differs."""
    blocks = np.random.default_rng(ord(stem)).integers(0, 90, (6, 8, 3), np.uint8)
    image = blocks.repeat(16, axis=0).repeat(16, axis=1)
    image[48:84, 8:56] = 0, 0, 255
    image[12:40, 80:120] = image[12:72, 100:120] = 0, 255, 0
    return image


def warehouse(root, kind, names=("pallet", "forklift")):
    """A dataset with splits. It is returned with the file that describes it, if there is one."""
    files, described = {}, root
    for stem, split in SPLITS.items():
        folder = {"yolo": f"images/{split}", "voc": "JPEGImages", "coco": "images"}.get(kind, split)
        write_image(root / folder / f"{stem}.png", picture(stem))
        if kind == "yolo":
            outline = " ".join(map(str, (np.array(CORNERS) / SIZE).ravel()))
            files[f"labels/{split}/{stem}.txt"] = f"0 .25 .6875 .375 .375\n1 {outline}"
            files["data.yaml"] = yaml.dump(
                {"names": [*names], **{s: f"images/{s}" for s in SPLITS.values()}}
            )
            described = root / "data.yaml"
        elif kind == "voc":
            objects = (
                f"<object><name>{name}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
                f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
                for name, (x, y, w, h) in zip(names, (PALLET, FORKLIFT), strict=True)
            )
            files[f"Annotations/{stem}.xml"] = f"<annotation>{''.join(objects)}</annotation>"
            listed = f"ImageSets/Main/{split}.txt"
            files[listed] = files.get(listed, "") + f"{stem}\n"
        elif kind == "labelme":
            shapes = [
                {"label": names[0], "shape_type": "rectangle", "points": [[8, 48], [56, 84]]},
                {"label": names[1], "points": CORNERS},
            ]
            files[f"{split}/{stem}.json"] = json.dumps({"shapes": shapes, "imagePath": "x.png"})
    for split in {*SPLITS.values()} if kind in ("coco", "roboflow") else ():
        stems = [stem for stem in SPLITS if SPLITS[stem] == split]
        shapes = {3: {"bbox": PALLET}, 7: {"segmentation": [np.ravel(CORNERS).tolist()]}}
        name = f"annotations/instances_{split}" if kind == "coco" else f"{split}/_annotations.coco"
        files[f"{name}.json"] = json.dumps(
            {
                "categories": [{"id": 7, "name": names[1]}, {"id": 3, "name": names[0]}],
                "images": [{"id": stem, "file_name": f"{stem}.png"} for stem in stems],
                "annotations": [
                    {"image_id": stem, "category_id": number, **shape}
                    for stem in stems
                    for number, shape in shapes.items()
                ],
            }
        )
    for name, text in files.items():
        write_bytes(root / name, text.encode())
    return described


def pasted(library, source, out, count=5, **options):
    """With no fire, so that every object is left."""
    config = PasteConfig().updated({"fire": {"negatives": 1}})
    return paste(
        library, source, out, count=count, blend="cut", config=config, workers=1, **options
    )


def stem_of(row):
    return row["background"][-5]


@pytest.mark.parametrize("kind", ["yolo", "coco", "voc", "labelme"])
def test_a_reader_gives_every_class_and_knows_which_are_labelled(tmp_path, kind):
    warehouse(tmp_path, kind, ("Flames", "Smoke"))
    dataset = Dataset.open(tmp_path)
    found = next(iter(dataset.examples.values())).read()[1]
    assert dataset.classes == found.classes == (FIRE, SMOKE)
    assert [(i.class_name, i.box) for i in found.instances] == [(FIRE, PALLET), (SMOKE, FORKLIFT)]
    assert [fire.box for fire in found.fires] == [PALLET] and found.mask.sum() == 48 * 36
    assert found.mask_of(SMOKE).sum() == (40 * 60 if kind == "voc" else 40 * 60 - 20 * 32)
    assert found.at_size((64, 48)).instances_of(SMOKE)[0].box == (40, 6, 20, 30)
    assert found.mask_of("forklift") is found.instances_of("forklift") is None
    out = export_dataset(tmp_path, "yolo", tmp_path / "out", smoke=True)
    assert np.loadtxt(out / "labels/val/d.txt")[:, 0].tolist() == [0, 1]


def test_masks_label_smoke_only_where_it_has_a_mask(tmp_path, cut_data):
    assert Dataset.open(cut_data).classes == (FIRE, SMOKE)
    values = np.zeros((HEIGHT, WIDTH), np.uint8)
    values[:8, :8], values[40:50, 40:60] = 1, 2
    for name in ("images/a", "images/b", "masks/a", "masks/b"):
        write_image(tmp_path / f"{name}.png", values)
    write_image(tmp_path / "smoke/a.png", values & 0)
    a, b = (each.read()[1] for each in Dataset.open(tmp_path, ["1"]).examples.values())
    assert a.instances_of(SMOKE) == [] and b.instances_of(SMOKE) is None
    assert [(each.class_name, each.box) for each in b.others] == [("2", (40, 40, 20, 10))]


@pytest.mark.parametrize("kind", ["yolo", "data.yaml", "coco", "roboflow", "voc", "labelme"])
def test_paste_keeps_labels_and_splits_and_takes_backgrounds_in_turn(tmp_path, library, kind):
    described = warehouse(tmp_path / "in", kind.replace("data.yaml", "yolo"))
    source = described if kind == "data.yaml" else tmp_path / "in"
    data = pasted(library, source, tmp_path / "data", 10, size=(64, 48))
    rows = manifest(data)
    assert sorted(map(stem_of, rows[:5])) == sorted(map(stem_of, rows[5:])) == [*SPLITS]
    out = export_dataset(data, "coco", tmp_path / "out")
    sets = {split: COCO(out / f"annotations/instances_{split}.json") for split in SPLITS.values()}
    expected = {
        "yolo": {1: "pallet", 2: "forklift", 3: FIRE},
        "coco": {3: "pallet", 7: "forklift", 8: FIRE},
        "voc": {1: "forklift", 2: "pallet", 3: FIRE},  # which has no numbers to keep
    }[{"data.yaml": "yolo", "roboflow": "coco", "labelme": "voc"}.get(kind, kind)]
    for row in rows:
        coco = sets[SPLITS[stem_of(row)]]
        assert {number: each["name"] for number, each in coco.cats.items()} == expected
        found = {expected[each["category_id"]]: each for each in coco.imgToAnns[int(row["id"])]}
        mirrored = row["recipe"]["framing"]["mirrored"]
        for name, (x, *rest) in (("pallet", PALLET), ("forklift", FORKLIFT)):
            box = np.divide([WIDTH - x - rest[1] if mirrored else x, *rest], 2)
            assert found[name]["bbox"] == pytest.approx(box)
        if kind != "voc":
            green = np.array(Image.open(out / "images" / f"{row['id']}.jpg"))[..., 1] > 170
            assert (coco.annToMask(found["forklift"]) != green).sum() < 10


@pytest.fixture(scope="module")
def burning(tmp_path_factory, library):
    root = tmp_path_factory.mktemp("burning")
    source = warehouse(root / "in", "yolo")
    return paste(
        library, source, root / "data", count=10, keep_scene=True, site=Site(height=0.3), workers=1
    )


@pytest.mark.parametrize("format", ["coco", "coco-polygons", "yolo", "yolo-seg", "voc"])
def test_every_export_reads_back_with_every_label(burning, tmp_path, caplog, format):
    out = export_dataset(burning, format, tmp_path / "out", smoke=True)
    assert ("no outline" in caplog.text) == (format not in ("coco", "yolo"))
    again = export_dataset(out, "coco", tmp_path / "again")
    rows = manifest(burning)
    assert any(row["boxes"] for row in rows) and all(row["objects"] for row in rows)
    for dataset in map(Dataset.open, (out, again)):
        assert dataset.classes == ("pallet", "forklift", FIRE, SMOKE)
        examples = {each.image.stem: each for each in dataset.examples.values()}
        for row in rows:
            found = examples[row["id"]].read()[1]
            assert examples[row["id"]].split == SPLITS[stem_of(row)]
            assert np.allclose([fire.box for fire in found.fires], row["boxes"], atol=0.01)
            kept = [each for each in found.others if each.class_name != SMOKE]
            assert [each.class_name for each in kept] == [each["class"] for each in row["objects"]]
            boxes = [{"pallet": PALLET, "forklift": FORKLIFT}[each.class_name] for each in kept]
            # A mask in VOC has one class for each pixel, so flame and smoke may cover an edge.
            if format != "voc" or not row["boxes"]:
                assert np.allclose([each.box for each in kept], boxes, atol=0.01)
            if format != "yolo":
                assert (found.mask == read_mask(burning / "masks" / f"{row['id']}.png")).all()


def test_a_box_is_a_rectangle_among_polygons_and_void_in_a_mask(tmp_path, library):
    data = pasted(library, warehouse(tmp_path / "in", "yolo"), tmp_path / "data", keep_scene=True)
    out = export_dataset(data, "yolo-seg", tmp_path / "seg")
    names = yaml.safe_load((out / "data.yaml").read_text())["names"]
    assert names == {0: "pallet", 1: "forklift", 2: FIRE}
    number, *corners = next((out / "labels/val").iterdir()).read_text().splitlines()[0].split()
    assert number == "0"
    corners = np.array(corners, float).reshape(-1, 2) * SIZE
    assert np.allclose(corners, [(8, 48), (56, 48), (56, 84), (8, 84)], atol=0.01)
    out = export_dataset(data, "voc", tmp_path / "voc")
    classes = np.array(Image.open(out / "SegmentationClass/0000000.png"))
    image = picture("a")
    assert (classes == 255 * (image[..., 2] == 255) + 2 * (image[..., 1] == 255)).all()
    entry = ElementTree.parse(out / "Annotations/0000000.xml").find("object")
    assert [entry.findtext(f"bndbox/{side}") for side in SIDES] == ["9", "49", "56", "84"]


def test_refine_carries_the_labels(burning, tmp_path):
    from synth_backend.refine.refine import refine

    out = refine(burning, tmp_path / "out", method="lgc")
    assert manifest(out) == manifest(burning)
    record = DatasetRecord.read(out)
    assert (record.kind, record.refined) == (Kind.STILLS, True)
    assert Dataset.open(out).classes == ("pallet", "forklift", FIRE, SMOKE)


def test_plain_backgrounds_add_nothing_to_the_record_or_the_rows(cut_data):
    assert "objects" not in DatasetRecord.read(cut_data).job
    assert not any("objects" in row for row in manifest(cut_data))


def test_an_edited_label_is_another_job(tmp_path, library):
    source = warehouse(tmp_path / "in", "yolo")
    pasted(library, source, tmp_path / "data", 1)
    (tmp_path / "in/labels/val/d.txt").write_text("1 .5 .5 .2 .2")
    with pytest.raises(InputError, match="other objects"):
        pasted(library, source, tmp_path / "data", 1)


def test_held_out_pictures_stay_so_with_one_flame_or_one_split(tmp_path, library, caplog):
    warehouse(tmp_path / "in", "coco")
    clip = shutil.copytree(min(library.glob("clip-*")), tmp_path / "clip")
    rows = manifest(pasted(clip, tmp_path / "in", tmp_path / "all"))
    assert {stem_of(row): row["split"] for row in rows} == SPLITS
    assert "share their flames" in caplog.text
    only = pasted(library, tmp_path / "in/annotations/instances_val.json", tmp_path / "val", 2)
    assert [(stem_of(row), row["split"]) for row in manifest(only)] == [("d", "val")] * 2


def test_pictures_with_unknown_labels_are_left_out_and_lost_ones_refused(tmp_path, library, caplog):
    root = tmp_path / "in"
    warehouse(root, "yolo")
    write_image(root / "runs/detect/predict/z.png", picture("z"))
    write_bytes(root / "runs/detect/predict/labels/z.txt", b"0 .5 .5 .2 .2 .9")
    assert sorted(map(stem_of, manifest(pasted(library, root, tmp_path / "a")))) == [*SPLITS]
    assert "1 backgrounds, such as" in caplog.text
    (root / "images/train/a.png").unlink()
    with pytest.raises(InputError, match="missing 1 of its 5 images"):
        pasted(library, root, tmp_path / "b")


NAMES = st.lists(st.sampled_from(["a", "b", "c", FIRE, SMOKE]), min_size=1, unique=True)


@given(NAMES, NAMES, st.booleans())
def test_added_classes_never_renumber_the_others(names, added, coco):
    own = ClassList(tuple(names), tuple(range(0, 3 * len(names), 3)) if coco else ())
    longer = own.including(*added)
    assert ClassList.parse(json.loads(json.dumps(longer.record()))) == longer
    assert longer.names[: len(names)] == own.names and {*longer.names} == {*names, *added}
    assert longer.category_ids[: len(names)] == own.category_ids
    assert len({*longer.category_ids}) == len(longer.names)
