"""Reading labels as other tools write them."""

import json

import numpy as np
import pytest
from helpers import iou
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks

from segmentation.evaluate import evaluate
from synth_backend.datasets.annotation import Annotation, grouped
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError

MASK = np.zeros((40, 64), bool)
MASK[8:24, 16:48] = True
CORNERS = [16, 8, 48, 8, 48, 24, 16, 24]
POLYGON = "0.25 0.2 0.75 0.2 0.75 0.6 0.25 0.6"


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_bytes(content.encode())
        else:
            Image.fromarray(np.asarray(content, np.uint8)).save(folder / name)
    return folder


def masks(source, *fire_class):
    examples = Dataset.open(source, fire_class).examples
    return {name: example.read()[1].mask for name, example in examples.items()}


def coco(annotations, names=("fire",), images=("a.png", "b.png")):
    return json.dumps(
        {
            "images": [
                {"id": n, "file_name": name, "width": 64, "height": 40}
                for n, name in enumerate(images)
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(names, start=1)],
            "annotations": [{"image_id": 0, "category_id": 1, **each} for each in annotations],
        }
    )


def runs():
    changes = np.flatnonzero(np.diff(MASK.ravel("F"), prepend=False, append=True))
    return np.diff(changes, prepend=0).tolist()


@pytest.mark.parametrize(
    "shape",
    [
        [CORNERS],
        {"size": [40, 64], "counts": runs()},
        {"size": [40, 64], "counts": coco_masks.encode(np.asfortranarray(MASK))["counts"].decode()},
    ],
)
@pytest.mark.parametrize(
    ("file", "folder", "split"),
    [
        ("annotations/instances_val2017.json", "val2017", "val"),
        ("train/_annotations.coco.json", "train", "train"),
        ("labels.json", "images", None),
    ],
)
def test_coco_in_its_usual_shapes_and_layouts(tmp_path, shape, file, folder, split):
    text = "\ufeff" + coco([{"segmentation": shape}])
    save(tmp_path, {file: text, f"{folder}/a.png": MASK, f"{folder}/b.png": MASK})
    for source in (tmp_path, tmp_path / file):
        found = masks(source)
        assert np.array_equal(found["a"], MASK) and not found["b"].any()
    assert Dataset.open(tmp_path).examples["a"].split == split


def test_coco_classes_are_chosen_by_name_or_else_by_the_user(tmp_path):
    both = [{"segmentation": [[0, 0, 9, 0, 9, 9]]}, {"segmentation": [CORNERS], "category_id": 2}]
    save(tmp_path, {"a.png": MASK, "b.png": MASK, "x.json": coco(both, ("smoke", "Fire"))})
    assert np.array_equal(masks(tmp_path)["a"], MASK)
    save(tmp_path, {"x.json": coco(both, ("rauch", "feuer"))})
    with pytest.raises(InputError, match=r"1 rauch, 2 feuer.*`fire_class`"):
        masks(tmp_path)
    assert np.array_equal(masks(tmp_path, "feuer")["a"], MASK)
    save(tmp_path, {"x.json": coco(both[:1], ("smoke",))})
    with pytest.raises(InputError, match="`fire_class`"):
        masks(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco([], images=["gone.png"]), "gone.png"),
        (coco([{"image_id": 7, "bbox": [0, 0, 1, 1]}]), "image 7"),
        (coco([{"category_id": 9, "bbox": [0, 0, 1, 1]}]), "category 9"),
        (coco([{"segmentation": {"size": [64, 40], "counts": runs()}}]), "size"),
        (coco([{}]), "bbox"),
        (coco([])[:-9] + '"annotations"', "not valid COCO"),
    ],
)
def test_damaged_coco_is_named(tmp_path, text, message):
    save(tmp_path, {"a.png": MASK, "b.png": MASK, "x.json": text})
    with pytest.raises(InputError, match=message):
        masks(tmp_path)


@pytest.mark.parametrize("layout", ["{}/val", "valid/{}"])
def test_yolo_polygons_with_a_smoke_class_and_a_bare_image(tmp_path, layout):
    images, labels = layout.format("images"), layout.format("labels")
    text = f"\ufeff1  {POLYGON}\r\n\r\n0 0 0 1 0 1 1\r\n"
    files = {f"{images}/a.b.png": MASK, f"{images}/c.png": MASK, f"{labels}/a.b.txt": text}
    save(tmp_path, {**files, "data.yaml": "names: [smoke, fire]"})
    for source in (tmp_path, tmp_path / "data.yaml"):
        found = masks(source)
        assert np.array_equal(found["a.b"], MASK) and not found["c"].any()
    assert Dataset.open(tmp_path).examples["c"].split == "val"
    (tmp_path / "data.yaml").unlink()
    with pytest.raises(InputError, match=r"classes 0, 1.*`fire_class`"):
        masks(tmp_path)
    assert np.array_equal(masks(tmp_path, "1")["a.b"], MASK)


@pytest.mark.parametrize(
    ("line", "message"),
    [("0 32 16 32 16", "fractions"), ("0 0,5 0,4 0,5 0,4", "point"), ("fire .5 .5 .1 .1", "class")],
)
def test_damaged_yolo_is_named(tmp_path, line, message):
    save(tmp_path, {"images/a.png": MASK, "labels/a.txt": line})
    with pytest.raises(InputError, match=rf"line 1 of .*a\.txt.*{message}"):
        masks(tmp_path)


def test_boxes_cannot_train_a_segmenter(tmp_path, refused):
    save(tmp_path / "in", {"images/a.png": MASK, "labels/a.txt": "0 .5 .4 .5 .4"})
    assert "only boxes" in refused("train", tmp_path / "in", "--out", tmp_path / "run")


@pytest.mark.parametrize(
    ("fire", "smoke", "suffix", "name"),
    [
        (2, 1, "png", "2"),
        ((255, 0, 0), (0, 0, 255), "png", "255,0,0"),
        ((255, 0, 0), (0, 255, 0), "jpg", "255,0,0"),
    ],
)
def test_a_mask_of_two_classes_names_them_and_the_option(tmp_path, fire, smoke, suffix, name):
    mask = np.zeros((40, 64, *np.shape(fire)))
    mask[MASK], mask[30:] = fire, smoke
    save(tmp_path, {"images/a.png": MASK, f"masks/a_gt.{suffix}": mask})
    with pytest.raises(InputError, match=rf"a_gt.*{name}.*`fire_class`"):
        masks(tmp_path)
    assert iou(masks(tmp_path, name)["a"], MASK) > 0.95
    with pytest.raises(InputError, match="no mask holds"):
        masks(tmp_path, "7")


def test_classes_that_never_share_a_mask_are_noticed_too(tmp_path):
    images = {"images/a.png": MASK, "images/b.png": MASK}
    save(tmp_path, {**images, "masks/a.png": MASK, "masks/b.png": 255 * MASK})
    assert all(np.array_equal(mask, MASK) for mask in masks(tmp_path).values())
    save(tmp_path, {"masks/b.png": 2 * MASK})
    with pytest.raises(InputError, match=r"1 and 2.*`fire_class`"):
        masks(tmp_path)
    assert [mask.any() for mask in masks(tmp_path, "2").values()] == [False, True]


def test_tongues_join_their_fire_and_specks_are_no_fire():
    mask = np.zeros((200, 200), bool)
    mask[60:120, 20:60] = mask[45:52, 35:40] = mask[100:140, 150:180] = mask[5, 190] = True
    assert [fire.box for fire in grouped(mask)] == [(20, 45, 40, 75), (150, 100, 30, 40)]
    assert len(grouped(mask[:10])) == 1  # alone, a speck is all the fire that there is


@given(st.integers(0, 1000), st.floats(0, 0.6))
def test_grouping_invents_and_loses_no_pixel(seed, density):
    mask = np.random.default_rng(seed).random((30, 40)) < density
    found = Annotation.of_mask(mask)
    assert not (found.numbers() > 0)[~mask].any()
    assert sum(fire.pixels.sum() for fire in found.whole().fires) == mask.sum()


PICTURE = np.zeros((40, 64, 3))


def test_two_files_that_label_one_image_are_refused(tmp_path):
    files = {"a.png": PICTURE, "b.png": PICTURE, "truth.json": coco([{"bbox": [1, 1, 5, 5]}])}
    with pytest.raises(InputError, match=r"found\.json and .*truth\.json"):
        Dataset.open(save(tmp_path, {**files, "found.json": coco([])}))


def test_roboflows_parent_category_is_no_class(tmp_path):
    stored = json.loads(coco([{"segmentation": [CORNERS]}], names=["0"]))
    stored["categories"][0]["supercategory"] = "fire"
    stored["categories"].append({"id": 0, "name": "fire", "supercategory": "none"})
    save(tmp_path, {"a.png": PICTURE, "b.png": PICTURE, "all.json": json.dumps(stored)})
    assert (masks(tmp_path)["a"] == MASK).all()


def test_a_class_that_is_unused_in_one_file_still_counts(tmp_path):
    stored = coco([{"segmentation": [CORNERS]}], names=["humo", "fuego"])
    with pytest.raises(InputError, match="`fire_class`"):
        Dataset.open(save(tmp_path, {"a.png": PICTURE, "b.png": PICTURE, "all.json": stored}))


@pytest.mark.parametrize(
    "files",
    [
        {"images/{s}/{n}.png": PICTURE, "masks/{s}/{n}.png": MASK},
        {"{s}/images/{n}.png": PICTURE, "{s}/masks/{n}_gt.png": MASK},
        {"{s}/{n}.jpg": PICTURE, "{s}/{n}_mask.png": MASK},
        {"images/{s}/{n}.png": PICTURE, "labels/{s}/{n}.txt": f"0 {POLYGON}"},
        {
            "images/{n}.png": PICTURE,
            "labels/{n}.txt": f"0 {POLYGON}",
            "{s}.txt": "/elsewhere/images/{n}.png\r\n",
            "data.yaml": "names: [fire]\ntrain: train.txt\nval: Validation.txt\ntest: ./test.txt",
        },
        {
            "{n}/images/x.png": PICTURE,
            "{n}/labels/x.txt": f"0 {POLYGON}",
            "data.yaml": "names: [fire]\ntrain: ../a/images\nval: [b/images]\ntest: c",
        },
    ],
)
def test_a_users_splits_are_kept(tmp_path, files):
    for words in ({"n": "a", "s": "train"}, {"n": "b", "s": "Validation"}, {"n": "c", "s": "test"}):
        filled = {k: v.format(**words) if isinstance(v, str) else v for k, v in files.items()}
        save(tmp_path, {name.format(**words): content for name, content in filled.items()})
    examples = sorted(
        Dataset.open(tmp_path).examples.values(), key=lambda e: (e.image.stem, e.image)
    )
    assert [example.split for example in examples] == ["train", "val", "test"]
    assert all((example.read()[1].mask == MASK).all() for example in examples)


def test_a_fire_class_for_another_dataset_leaves_plain_masks_whole(tmp_path):
    save(tmp_path, {"images/a.png": PICTURE, "masks/a.png": MASK * 255})
    assert (masks(tmp_path, "fire")["a"] == MASK).all()


class TestPredictions:
    def scores(self, truth, found, *fire_class):
        report = evaluate([truth], predictions=found, fire_class=fire_class)
        return report["datasets"][str(truth)]

    @pytest.mark.parametrize(("stems", "number"), [("75", 0), ("75", 7)])
    def test_results_go_by_id_or_by_stem_whichever_fits(self, tmp_path, stems, number):
        names, box = [f"{stem}.png" for stem in stems], {"bbox": [16, 8, 32, 16]}
        found = json.dumps([{"image_id": number, "category_id": 1, "score": 0.9, **box}])
        save(
            tmp_path / "set", {**dict.fromkeys(names, PICTURE), "t.json": coco([box], images=names)}
        )
        save(tmp_path, {"found.json": found})
        assert self.scores(tmp_path / "set", tmp_path / "found.json")["box_map50"] > 0.99

    @pytest.mark.parametrize(("lines", "score"), [("0", 0), ("1", 1), ("01", 1), ("", 0)])
    def test_they_share_the_truths_classes_and_may_be_none(self, tmp_path, lines, score):
        files = {"images/a.png": PICTURE, "labels/a.txt": f"1 {POLYGON}"}
        truth = save(tmp_path / "set", {**files, "classes.txt": "smoke\nfire"})
        found = save(tmp_path / "found", {"a.jpg": PICTURE})
        (found / "labels").mkdir()
        if lines:
            save(found, {"labels/a.txt": "".join(f"{kind} {POLYGON} 0.9\n" for kind in lines)})
        assert self.scores(truth, found)["iou"] == score

    def test_masks_may_have_classes_or_be_probabilities(self, tmp_path):
        truth = save(tmp_path / "set", {"images/a.png": PICTURE, "masks/a.png": MASK})
        classes = save(tmp_path / "classes", {"a_mask.png": 2 - MASK})
        assert self.scores(truth, classes, "1")["iou"] == 1
        noise = np.random.default_rng(0).integers(0, 40, MASK.shape)
        for level in (0, 200):
            chances = save(tmp_path / "chances", {"a.png": noise + level * MASK})
            assert self.scores(truth, chances)["iou"] == (level > 0)


@pytest.mark.parametrize("command", ["export DATA --format coco", "pairs --photos DATA"])
def test_no_command_writes_among_its_inputs(refused, tmp_path, command):
    save(tmp_path, {"images/a.JPG": PICTURE, "masks/a.png": MASK[::-1] & MASK})
    words = [tmp_path if word == "DATA" else word for word in command.split()]
    assert "the input" in refused(*words, "--out", tmp_path, "--overwrite")
