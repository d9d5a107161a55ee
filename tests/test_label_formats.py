"""Each tool's labels mean what that tool meant, and a dataset is whole or is refused."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_labels import CORNERS, MASK, PICTURE, POLYGON, coco, masks, save

from synth_backend.datasets.annotation import Instance
from synth_backend.datasets.classes import fire_classes, is_fire, shared
from synth_backend.datasets.example import NoFireClassError
from synth_backend.datasets.export import export_dataset
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.formats.yolo import YoloLabel, result_names
from synth_backend.datasets.labelled import Dataset, is_dataset
from synth_backend.datasets.manifest import manifest_rows
from synth_backend.errors import InputError

BOX, LINE = (16, 8, 32, 16), ".5 .4 .5 .4"
OTHER, OTHER_LINE = (0, 30, 8, 10), ".0625 .875 .125 .25"


def fires(source, *fire_class):
    examples = Dataset.open(source, fire_class).examples
    return {name: example.read()[1].fires for name, example in examples.items()}


def boxes(source, *fire_class):
    return {
        name: [tuple(round(value, 3) for value in fire.box) for fire in found]
        for name, found in fires(source, *fire_class).items()
    }


def splits(source):
    return {e.image.stem: e.split for e in Dataset.open(source).examples.values()}


def xml(*objects, size=(64, 40), extra=""):
    entries = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for name, (x, y, w, h) in objects
    )
    return (
        f"<annotation><filename>old.jpg</filename><size><width>{size[0]}</width>"
        f"<height>{size[1]}</height></size>{entries}</annotation>"
    )


def shape(kind, points, label="fire", **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


def labelme(*shapes, image="a.png"):
    return json.dumps({"shapes": shapes, "imagePath": image, "imageWidth": 64, "imageHeight": 40})


def in_format(format, names):
    """The files of a dataset in which the first class is at BOX, and the second at OTHER."""
    objects = list(zip(names, (BOX, OTHER), strict=False))
    lines = "\n".join([f"0 {LINE}", f"1 {OTHER_LINE}"][: len(names)])
    entries = [{"bbox": box, "category_id": n} for n, (_, box) in enumerate(objects, 1)]
    shapes = [shape("rectangle", [[x + w, y], [x, y + h]], n) for n, (x, y, w, h) in objects]
    return {
        "yolo": {
            "images/val/a.png": PICTURE,
            "labels/val/a.txt": lines,
            "data.yaml": f"val: images/val\nnames: {json.dumps(names)}",
        },
        "darknet": {
            "obj/a.png": PICTURE,
            "obj/a.txt": lines,
            "obj.names": "\r\n".join(names),
            "train.txt": "data/obj/a.png\n",
            "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\n",
        },
        "labelimg": {"a.png": PICTURE, "a.txt": lines, "classes.txt": "\n".join(names)},
        "coco": {"images/a.png": PICTURE, "annotations/x.json": coco(entries, names, ["a.png"])},
        "voc": {
            "JPEGImages/a.png": PICTURE,
            "Annotations/a.xml": xml(*objects),
            "ImageSets/Main/val.txt": "a\n",
        },
        "roboflow voc": {"valid/a.png": PICTURE, "valid/a.xml": xml(*objects)},
        "labelme": {"img/a.png": PICTURE, "json/a.json": labelme(*shapes, image="..\\img\\a.png")},
    }[format]


@pytest.mark.parametrize(
    "format", ["yolo", "darknet", "labelimg", "coco", "voc", "roboflow voc", "labelme"]
)
class TestEveryFormat:
    @pytest.mark.parametrize("spell", [str, str.upper, str.lower, str.title])
    def test_in_any_letter_case(self, tmp_path, monkeypatch, format, spell):
        files = in_format(format, [spell("fire"), spell("smoke")])
        save(tmp_path, {spell(name): content for name, content in files.items()})
        monkeypatch.chdir(tmp_path)
        for source in (tmp_path, tmp_path.relative_to(tmp_path)):
            assert is_dataset(source) and boxes(source) == {spell("a"): [BOX]}

    def test_an_explicit_class_wins_and_must_exist(self, tmp_path, format):
        save(tmp_path, in_format(format, ["fire", "Smoke"]))
        assert boxes(tmp_path, "SMOKE") == {"a": [OTHER]}
        for chosen in (["flmae"], ["fire", "flmae"], ["7"]):
            with pytest.raises(InputError, match=f"`fire_class` {chosen[-1]} is unknown.*Smoke"):
                boxes(tmp_path, *chosen)

    @pytest.mark.parametrize("name", ["forklift", "humo", "no fire"])
    def test_a_lone_class_with_another_name_is_not_fire(self, tmp_path, format, name):
        with pytest.raises(NoFireClassError, match=f"{name}.*`fire_class`"):
            boxes(save(tmp_path, in_format(format, [name])))
        assert boxes(tmp_path, name) == {"a": [BOX]}

    def test_a_second_class_of_fire(self, tmp_path, format):
        for name, found in (("small fire", [BOX, OTHER]), ("fire truck", [BOX])):
            assert boxes(save(tmp_path, in_format(format, ["fire", name]))) == {"a": found}
        with pytest.raises(InputError, match="fire_smoke may or may not be flame"):
            boxes(save(tmp_path, in_format(format, ["fire", "fire_smoke"])))

    def test_a_lost_image_is_refused(self, tmp_path, format):
        files = in_format(format, ["fire"])
        save(tmp_path, {name: c for name, c in files.items() if c is not PICTURE})
        with pytest.raises(InputError):
            Dataset.open(tmp_path)

    def test_masks_as_well_are_refused(self, tmp_path, format):
        files = {"images/a.png": PICTURE, "masks/a.png": MASK}
        with pytest.raises(InputError, match=r"labels as masks .* and .*may disagree"):
            Dataset.open(save(tmp_path, {**in_format(format, ["fire"]), **files}))

    def test_predicted_masks_change_nothing(self, tmp_path, format):
        marker = {"predictions.json": '{"format": "flamesynth-predictions", "version": 1}'}
        files = {"masks/a.png": ~MASK, "masks/val/a.png": ~MASK, "overlays/a.jpg": PICTURE}
        save(tmp_path, {**in_format(format, ["fire"]), **files, **marker})
        assert boxes(tmp_path) == {"a": [BOX]}


@pytest.mark.parametrize(
    ("verdict", "names"),
    [
        (True, ["Fire", "FLAMES", "small fire", "Fire_Large", "wildfire", "candle-flame", "fire2"]),
        (False, ["fire extinguisher", "no fire", "NonFire", "firetruck", "fireworks", "flamingo"]),
        (False, ["fire hydrant", "fire-fighters", "fireman", "fire_alarm", "smoke", "fire-like"]),
        (None, ["fire and smoke", "fire no smoke", "fireplace", "burning", "Feuer"]),
    ],
)
def test_names_of_classes(verdict, names):
    assert [is_fire(name) for name in names] == [verdict] * len(names)


def test_fire_in_another_language_is_doubted(tmp_path):
    with pytest.raises(InputError, match="fuego") as raised:
        boxes(save(tmp_path, in_format("voc", ["fuego"])))
    assert not isinstance(raised.value, NoFireClassError)


def test_one_option_can_serve_several_datasets(tmp_path):
    spanish = save(tmp_path / "es", in_format("coco", ["humo", "fuego"]))
    plain = save(tmp_path / "plain", {"Images/a.png": PICTURE, "MASKS/A_GT.PNG": MASK})
    with shared(["fuego"]) as chosen:
        opened = [Dataset.open(source, chosen) for source in (spanish, plain)]
    assert [each.examples["a"].read()[1].fires[0].box for each in opened] == [OTHER, BOX]
    with pytest.raises(InputError, match="class fuego"), shared(["fuego"]) as chosen:
        Dataset.open(plain, chosen)
    with pytest.raises(InputError, match="fuego is unknown"):
        Dataset.open(plain, ["fuego"])


class TestYolo:
    @pytest.fixture
    def site(self, tmp_path):
        for name in ("one/a", "one/b", "two/c"):
            save(
                tmp_path / "site",
                {f"images/{name}.png": PICTURE, f"labels/{name}.txt": f"0 {LINE}"},
            )
        return tmp_path / "site"

    def test_the_yaml_that_was_named(self, site):
        text = "names: [fire]\ntrain: images/{}\nval: images/{}"
        save(site, {"1.yaml": text.format("one", "two"), "2.yaml": text.format("two", "one")})
        assert splits(site / "2.yaml") == {"a": "val", "b": "val", "c": "train"}
        with pytest.raises(InputError, match=r"1\.yaml and .*2\.yaml"):
            splits(site)
        save(site, {"2.yaml": text.format("one", "two/"), "hyp.yaml": "lr0: 0.01"})
        assert splits(site) == {"a": "train", "b": "train", "c": "val"}

    @pytest.mark.parametrize("path", ["../site", "site", "{}", "..\\SITE"])
    def test_its_path(self, site, monkeypatch, path):
        monkeypatch.chdir(site.parent)
        text = f"path: {path.format(site)}\nvalidation: images/two\nnames: {{0: fire}}"
        decoy = {"images/two/z.png": PICTURE, "labels/two/z.txt": "", "x.yaml": text}
        folder = save(site.parent / "configs", decoy)
        assert splits(folder / "x.yaml") == {"c": "val"}
        assert splits(folder) == {"z": "val"}

    def test_only_listed_images_and_all_of_them(self, site, caplog):
        lists = {"t.txt": "./images/one/a.png\r\n\r\n", "v.txt": "D:\\x\\images\\two\\c.png"}
        save(site, {**lists, "data.yaml": "path: /gone\ntrain: t.txt\nval: v.txt\nnc: 1"})
        assert splits(site / "data.yaml") == {"a": "train", "c": "val"}
        assert "Left out 1 images" in caplog.text
        (site / "images/one/a.png").rename(site / "a.png")
        with pytest.raises(InputError, match=r"t\.txt is missing 1 of its 1 images.*one/a\.png"):
            splits(site)

    @pytest.mark.parametrize(
        ("gone", "message"),
        [
            ("images/two", "`val: images/two`"),
            ("labels/two", "val split.* no labels"),
            ("images/one/b.png", r"1 of its 3 images.*b\.txt"),
        ],
    )
    def test_half_a_copy(self, site, gone, message):
        save(site, {"data.yaml": "path: .\rnames: [fire]\rtrain: images/one\rval: images/two"})
        (site / gone).rename(site.parent / "gone")
        with pytest.raises(InputError, match=message):
            splits(site)

    def test_roboflow_whole_and_one_split_alone(self, tmp_path):
        text = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [cat]"
        for split in ("train", "valid"):
            files = {
                f"{split}/images/{split}.png": PICTURE,
                f"{split}/labels/{split}.txt": f"0 {LINE}",
            }
            save(tmp_path / "set", {**files, "data.yaml": text})
        assert len(boxes(tmp_path / "set" / "data.yaml", "cat")) == 2
        for source in (tmp_path, tmp_path / "set" / "valid"):
            with pytest.raises(NoFireClassError):
                boxes(source)

    @pytest.mark.parametrize(
        ("line", "key"),
        [
            (f"0 {LINE} 0", ""),
            (f"0 {LINE} 12", ""),
            (f"0 {LINE}\n0 {LINE}", ""),
            (f"0 {LINE} .1 .1 2 .9 .9 1", "kpt_shape: [2, 3]"),
        ],
    )
    def test_track_ids_repeats_and_keypoints(self, tmp_path, line, key):
        files = {"images/a.png": PICTURE, "labels/a.txt": line, "x.yaml": f"names: [fire]\n{key}"}
        assert boxes(save(tmp_path, files)) == {"a": [BOX]}

    @pytest.mark.parametrize(
        "line", [f"{LINE} 0.9", f"{LINE} .9 1", f"{LINE} .9 2", f"{POLYGON} .9"]
    )
    def test_results_are_no_truth_but_are_read_as_results(self, tmp_path, line):
        save(tmp_path, {"images/a.png": PICTURE, "labels/a.txt": f"0 {line}"})
        with pytest.raises(InputError, match="detector's output"):
            Dataset.open(tmp_path)
        text = tmp_path / "labels" / "a.txt"
        names = result_names(tmp_path, [text])
        (fire,) = YoloLabel(text, frozenset(names), names).read((64, 40)).fires
        assert fire.box == pytest.approx(BOX) and fire.score == 0.9
        assert not fire_classes(names, ["1"], tmp_path, complete=False)

    def test_captions_are_no_labels(self, tmp_path):
        assert not is_dataset(save(tmp_path, {"a.jpg": PICTURE, "a.txt": "2 dogs in a park"}))


class TestCoco:
    def open(self, folder, entry):
        return save(folder, {"a.png": PICTURE, "x.json": coco([entry], images=["a.png"])})

    @pytest.mark.parametrize("outline", [CORNERS, np.reshape(CORNERS, (4, 2)).tolist()])
    def test_a_polygon_without_its_list(self, tmp_path, outline):
        assert (masks(self.open(tmp_path, {"segmentation": outline}))["a"] == MASK).all()

    def test_a_rotated_box(self, tmp_path):
        entry = {"bbox": [24, 0, 16, 32], "segmentation": [], "attributes": {"rotation": 270}}
        assert boxes(self.open(tmp_path, entry)) == {"a": [BOX]}

    def test_a_crowd_is_flame_but_no_object(self, tmp_path):
        (fire,) = fires(self.open(tmp_path, {"segmentation": [CORNERS], "iscrowd": 1}))["a"]
        assert fire.ignored and fire.box == BOX

    @pytest.mark.parametrize(
        ("entry", "message"),
        [
            ({"bbox": [1, 2, 3]}, "`bbox`"),
            ({"bbox": None}, "`bbox`"),
            ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "`bbox`.*pixels"),
            ({"bbox": [1, 2, 3, 4, 0.5]}, "rotation"),
            ({"segmentation": [CORNERS[:-1]]}, "`segmentation`"),
            ({"segmentation": [["a"] * 6]}, "`segmentation`"),
            ({"bbox": BOX, "score": 0.9}, "`score`.*detector"),
        ],
    )
    def test_messages_name_the_field(self, tmp_path, entry, message):
        with pytest.raises(InputError, match=message):
            boxes(self.open(tmp_path, entry))


@given(st.floats(-720, 720), st.floats(1, 50), st.floats(1, 50))
def test_a_turned_box_is_the_one_around_its_turned_corners(degrees, width, height):
    corners = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    turned = (
        (corners.real * width + 1j * corners.imag * height) / 2 * np.exp(1j * np.radians(degrees))
    )
    around = Instance.around(np.column_stack([turned.real, turned.imag]))
    box = Instance((-width / 2, -height / 2, width, height))
    assert box.turned(degrees).box == pytest.approx(around.box, abs=1e-5)


class TestLabelMe:
    def read(self, folder, *shapes):
        return fires(save(folder, {"a.png": PICTURE, "a.json": labelme(*shapes)}))["a"]

    @pytest.mark.parametrize(
        ("kind", "points", "area"),
        [
            ("polygon", [[16, 8], [48, 8], [48, 24], [16, 24]], 512),
            (None, [[16, 8], [48, 8], [48, 24]], 256),
            ("circle", [[30, 20], [39, 32]], np.pi * 15.5**2),
            ("line", [[10, 20], [50, 20]], 410),
            ("linestrip", [[10, 20], [30, 20], [50, 20]], 410),
            ("point", [[30, 20]], np.pi * 5.5**2),
        ],
    )
    def test_shapes_with_pixels(self, tmp_path, kind, points, area):
        (fire,) = self.read(tmp_path, shape(kind, points))
        assert fire.pixels.sum() == pytest.approx(area, rel=0.04)

    def test_a_painted_mask_and_a_turned_rectangle(self, tmp_path):
        pixels, file = np.tri(16, 32, 16, np.uint8), io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG")
        painted = shape(
            "mask", [[16, 8], [47, 23]], mask=base64.b64encode(file.getvalue()).decode()
        )
        turned = shape("oriented_rectangle", [[16, 16], [32, 8], [48, 16], [32, 24]])
        first, second = self.read(tmp_path, painted, turned)
        assert first.box == second.box == BOX and second.pixels is None
        assert np.array_equal(first.pixels, pixels)

    def test_a_group_is_one_fire(self, tmp_path):
        parts = [
            shape("polygon", [[x, 0], [x + 4, 0], [x + 4, 4], [x, 4]], group_id=group)
            for x, group in ((0, 0), (10, None), (20, None), (30, 0))
        ]
        assert [fire.pixels.sum() for fire in self.read(tmp_path, *parts)] == [32, 16, 16]

    @pytest.mark.parametrize(
        ("wrong", "field"),
        [(shape("cuboid", [[1, 1]]), "shape_type"), (shape("polygon", [[1, 1]]), "points")],
    )
    def test_messages_name_the_field(self, tmp_path, wrong, field):
        with pytest.raises(InputError, match=rf"a\.json.*`{field}`"):
            self.read(tmp_path, wrong)

    def test_renamed_unlabelled_and_cut_files(self, tmp_path, caplog):
        text = labelme(shape("rectangle", [[16, 8], [48, 24]]))
        save(tmp_path, {"a.png": PICTURE, "b.png": PICTURE, "b.json": text})
        assert boxes(tmp_path) == {"b": [BOX]} and "a.png" in caplog.text
        with pytest.raises(InputError, match=r"a\.json is not valid"):
            boxes(save(tmp_path, {"a.json": text[:5]}))


class TestVoc:
    def test_flags_rotations_and_a_size_of_nothing(self, tmp_path):
        turn = "<attribute><name>rotation</name><value>90.0</value></attribute>"
        extra = f"<difficult>1</difficult><attributes>{turn}</attributes>"
        text = xml(("fire", (24, 0, 16, 32)), size=(0, 0), extra=extra)
        (fire,) = fires(save(tmp_path, {"a.png": PICTURE, "a.xml": text}))["a"]
        assert fire.box == BOX and fire.ignored
        with pytest.raises(InputError, match=r"a\.xml.*`xmax`"):
            boxes(save(tmp_path, {"a.xml": text.replace("<xmax>40", "<xmax>4o")}))

    def test_image_sets(self, tmp_path):
        for name in ("a", "b 1", "c", "d"):
            save(tmp_path, {f"JPEGImages/{name}.jpg": PICTURE, f"Annotations/{name}.xml": xml()})
        lists = {"train": "a", "test": "b 1", "trainval": "a\nc", "fire_val": "a -1\nd  1"}
        save(tmp_path, {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
        assert splits(tmp_path) == {"a": "train", "b 1": "test", "c": None}
        for gone, kind in (("Annotations/c.xml", "labels"), ("JPEGImages/c.jpg", "images")):
            (tmp_path / gone).unlink()
            with pytest.raises(InputError, match=f"missing 1 of its 2 {kind}, such as c;"):
                splits(tmp_path)

    def test_cvats_coloured_masks(self, tmp_path):
        painted = np.zeros((40, 64, 3))
        painted[MASK], painted[30:] = (9, 8, 7), (250, 0, 0)
        names = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nsmoke:250,0,0::\nfire:9,8,7::"
        files = {"SegmentationClass/a.png": painted, "labelmap.txt": names}
        assert (masks(save(tmp_path, {"JPEGImages/a.jpg": PICTURE, **files}))["a"] == MASK).all()

    @pytest.mark.parametrize("smoke", [False, True])
    def test_our_export_comes_back_whole_and_as_edited(self, cut_data, tmp_path, smoke):
        cut_data = shutil.copytree(cut_data, tmp_path / "data")
        for path in (cut_data / "masks").iterdir():
            haze = ~read_mask(path)
            haze[5:] = False
            save(cut_data, {f"smoke/{path.name}": 255 * haze})
        out = export_dataset(cut_data, "voc", tmp_path / "voc", smoke=smoke)
        ours, again = Dataset.open(cut_data), Dataset.open(out)
        assert (again.real_fire, again.examples.keys()) == ("none", ours.examples.keys())
        for name, example in again.examples.items():
            found, truth = example.read()[1], ours.examples[name].read()[1]
            assert np.array_equal(found.numbers(), truth.numbers())
            assert example.split == ours.examples[name].split
        name, size = next(
            (row["id"], row["size"]) for row in manifest_rows(cut_data) if row["boxes"]
        )
        save(out, {f"Annotations/{name}.xml": xml(size=size)})
        with pytest.raises(InputError, match="show different fires"):
            masks(out)
        save(out, {f"SegmentationClass/{name}.png": np.zeros(size[::-1])})
        assert not masks(out)[name].any()
        (out / "SegmentationClass" / f"{name}.png").unlink()
        with pytest.raises(InputError, match=f"missing 1 of its .* masks, such as {name}"):
            masks(out)


class TestOurOwn:
    @pytest.fixture
    def data(self, cut_data, tmp_path):
        return shutil.copytree(cut_data, tmp_path / "data")

    @pytest.mark.parametrize("part", ["images", "masks"])
    def test_half_a_copy_is_refused_until_its_rows_are_deleted(self, data, part):
        rows = (data / "manifest.jsonl").read_text().splitlines()
        for path in (data / part).glob("000000[01].*"):
            path.unlink()
        for unmasked in (False, True):
            with pytest.raises(InputError, match=f"2 of its {len(rows)} {part}, such as 0000000"):
                Dataset.open(data, unmasked=unmasked)
        for path in (data / "images").glob("000000[01].*"):
            path.unlink()
        (data / "manifest.jsonl").write_text("\n".join(rows[2:]))
        assert len(Dataset.open(data).examples) == len(rows) - 2

    def test_an_explicit_class_wins(self, data):
        flame = read_mask(data / "masks" / "0000000.png")
        haze = np.zeros_like(flame)
        haze[:5] = True
        save(data, {"smoke/0000000.png": 255 * haze})
        for chosen, mask in (
            (["Fire"], flame),
            (["smoke"], haze),
            (["fire", "smoke"], flame | haze),
        ):
            assert np.array_equal(masks(data, *chosen)["0000000"], mask)
        with pytest.raises(InputError, match="forklift is unknown"):
            masks(data, "forklift")
        save(data, {"masks/0000000.png": np.where(haze, 7, 255)})
        assert np.array_equal(masks(data, "7")["0000000"], haze)

    def test_an_export_kept_inside_is_no_part_of_it(self, data):
        export_dataset(data, "yolo", data / "yolo")
        assert Dataset.open(data).masked and not Dataset.open(data / "yolo").masked


class TestMasks:
    @pytest.mark.parametrize(
        ("extra", "message"),
        [("masks/b.png", "missing 1 of its 2 images"), ("masks/a_gt.png", "two masks")],
    )
    def test_a_mask_too_many(self, tmp_path, extra, message):
        with pytest.raises(InputError, match=message):
            masks(save(tmp_path, {"images/a.png": PICTURE, "masks/a.png": MASK, extra: MASK}))

    @pytest.mark.parametrize("unmasked", [False, True])
    def test_predictions_are_no_truth(self, tmp_path, unmasked):
        files = {"images/a.png": PICTURE, "masks/a.png": MASK}
        save(tmp_path, {**files, "predictions.json": '{"format": "flamesynth-predictions"}'})
        assert not is_dataset(tmp_path)
        with pytest.raises(InputError, match="written by `predict`"):
            Dataset.open(tmp_path, unmasked=unmasked)
