"""Nothing is validated on that is also trained on, and backgrounds hold no labelled fire."""

import json
import pickle
import shutil
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import manifest, write_video
from hypothesis import given
from hypothesis import strategies as st

from segmentation.mixture import Mixture
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.paste import paste
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.example import Example
from synth_backend.datasets.export import export_dataset
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.splits import fingerprint, joined, near_duplicate_groups
from synth_backend.datasets.splitting import split_up
from synth_backend.errors import InputError
from synth_backend.flames.library import read_library
from synth_backend.storage.files import write_bytes
from synth_backend.storage.hashes import file_hash
from synth_backend.storage.images import write_image, write_mask


def picture(seed, width=64):
    blocks = np.random.default_rng(seed).integers(0, 255, (8, width // 8, 3), np.uint8)
    return cv2.resize(blocks, (width, 64), interpolation=cv2.INTER_CUBIC)


def pan(seed, count=10, step=9):
    wide = picture(seed, 64 + 16 * count)
    return [wide[:, step * n : step * n + 64].copy() for n in range(count)]


def written(folder, pictures):
    for name, each in pictures.items():
        write_image(folder / name, each)
    return [Example(folder / name) for name in pictures]


@pytest.mark.parametrize(
    "name",
    [
        "scene{s:02d}_{n:02d}.jpg",
        "cam{s}-{n}.jpg",
        "video{s}/{n:04d}.jpg",
        "{word}/frame_{n}.jpg",
        "{word}_mp4-{n}_jpg.rf.{hash}.jpg",
        "{word}_jpg.rf.{hash}.jpg",
    ],
)
def test_names_keep_a_scene_whole_however_unlike_its_frames(tmp_path, name):
    names = {
        name.format(s=s, n=n, word="abcdefghij"[s] * 3, hash=f"{977 * (s + 31 * n):032x}"): s
        for s in range(10)
        for n in range(4)
    }
    found = split_up(written(tmp_path, {each: picture(n) for n, each in enumerate(names)}))
    held = Counter(s for s, e in zip(names.values(), found, strict=True) if e.split == "val")
    assert list(held.values()) == [4]


def test_a_pan_stays_whole_though_its_frames_are_no_near_duplicates(tmp_path):
    frames = [frame for seed in range(10) for frame in pan(seed)]
    alike = near_duplicate_groups({str(n): fingerprint(each) for n, each in enumerate(frames)})
    assert len(set(alike.values())) > 50
    found = split_up(written(tmp_path, {f"img{n}.jpg": each for n, each in enumerate(frames)}))
    held = Counter(n // 10 for n, example in enumerate(found) if example.split == "val")
    assert list(held.values()) == [10]


@pytest.mark.parametrize("name", ["IMG_{:04d}", "frame_{}", "scene_{}", "train2014_{:012d}"])
def test_running_numbers_alone_make_no_scene(tmp_path, name):
    found = split_up(written(tmp_path, {f"{name.format(n)}.jpg": picture(n) for n in range(60)}))
    assert sum(example.split == "val" for example in found) == 6


def test_an_added_frame_joins_its_scenes_split(tmp_path):
    frames = [frame for seed in range(6) for frame in pan(seed, 3)]
    examples = written(tmp_path, {f"{n}.jpg": each for n, each in enumerate(frames)})
    given = {0: "val", 3: "test", 6: "train", 7: "val"}
    found = split_up([Example(e.image, None, given.get(n)) for n, e in enumerate(examples)])
    assert [e.split for e in found[:9]] == [*["val"] * 3, *["test"] * 3, "train", "val", "train"]


@given(st.lists(st.tuples(*[st.sampled_from("abcdefgh")] * 2), max_size=8))
def test_groups_are_joined_as_far_as_links_reach(links):
    parts = [{key} for key in "abcdefgh"]
    for link in links:
        touched = [part for part in parts if part & set(link)]
        parts = [part for part in parts if part not in touched] + [set().union(*touched)]
    expected = {key: min(part) for part in parts for key in part}
    assert joined({key: key for key in "abcdefgh"}, links) == expected


def test_a_job_with_other_splits_is_another_job(library, tmp_path):
    photos = tmp_path / "photos"
    examples = written(photos, {f"{n}.png": picture(n) for n in range(20)})
    job = {"out": tmp_path / "out", "count": 1, "workers": 1}
    paste(library, photos, **job)
    # Datasets from before scenes were told by name resume where the splits are the same.
    assert "splits" not in json.loads((tmp_path / "out/dataset.json").read_text())["job"]
    for n, example in enumerate(examples):
        example.image.rename(photos / f"scene{n // 4}_{n}.png")
    with pytest.raises(InputError, match="other splits"):
        paste(library, photos, **job)


def stream(library, backgrounds):
    return Stream.of(
        read_library(library), Backgrounds.scan(backgrounds), PasteOptions(size=(64, 64))
    )


def add(mixture, source):
    if isinstance(source, Stream):
        mixture.add_stream(source, 1)
    elif isinstance(source, Backgrounds):
        mixture.add_backgrounds(source, 1)
    elif isinstance(source, Dataset):
        mixture.add_files(list(source.examples.values()), 1, "none", source)
    else:
        mixture.add_files(source, 1, "none")


def validating(*sources, seen=()):
    """Which of the sources still have a validation split, which no order may change."""
    found = []
    for step in (1, -1):
        mixture = Mixture(64, 64, 0, seen=set(seen))
        for source in sources[::step]:
            add(mixture, source)
        found.append([feed.has("val") for feed, _ in mixture.feeds][::step])
        assert pickle.loads(pickle.dumps(mixture)).record == mixture.record
        assert mixture.has("val") or not list(mixture.negatives())
    assert found[0] == found[1]
    return found[0]


def test_feeds_that_are_split_alike_all_validate(library, backgrounds, cut_data):
    sources = Dataset.open(cut_data), stream(library, backgrounds), Backgrounds.scan(backgrounds)
    assert validating(*sources) == [True] * 3


@pytest.mark.parametrize("kind", [None, "coco", "yolo-seg"])
def test_nothing_validates_on_a_flame_or_background_that_is_trained_on(
    library, backgrounds, cut_data, tmp_path, kind
):
    data = Dataset.open(export_dataset(cut_data, kind, tmp_path / "out") if kind else cut_data)
    burning = {name: e for name, e in data.examples.items() if e.read()[1].fires}
    data, whole = replace(data, examples=burning), stream(library, backgrounds)
    (flame,), ((scene,),) = whole.pools.splits["val"]
    write_image(tmp_path / "other.png", picture(0))
    every_flame = stream(library, tmp_path / "other.png")
    every_scene = Stream.of(whole.pools.splits["train"][0][:1], whole.backgrounds)
    assert validating(data, every_flame) == validating(data, every_scene) == [False, False]
    assert validating(data, whole, seen=[flame.id]) == [False, False]
    assert validating(data, whole, whole.backgrounds, seen=[scene]) == [False] * 3


def test_a_stream_does_not_validate_on_a_datasets_backgrounds(library, backgrounds, tmp_path):
    whole = stream(library, backgrounds)
    (scene,) = whole.pools.splits["val"].backgrounds
    shutil.copytree(whole.pools.splits["train"][0][0].folder, tmp_path / "one" / "clip")
    write_image(tmp_path / "copy.jpg", cv2.resize(whole.backgrounds.read(scene), (200, 150)))
    for n, source in enumerate((whole.backgrounds.places[scene], tmp_path / "copy.jpg")):
        data = paste(tmp_path / "one", source, tmp_path / str(n), count=1, workers=1)
        assert validating(Dataset.open(data), whole) == [False, False]


def test_near_duplicates_are_not_validated_on_across_feeds_or_within_one(tmp_path):
    a, b, mirror = (
        each.image
        for each in written(
            tmp_path, {"a.png": picture(0), "b.png": picture(1), "c.jpg": picture(1)[:, ::-1]}
        )
    )
    split = [Example(a, None, "train"), Example(b, None, "val")]
    assert validating(split) == [True]
    assert validating(split, [Example(mirror, None, "train")]) == [False, False]
    assert validating([*split, Example(mirror, None, "train")]) == [False]


def test_any_frame_of_a_video_stands_for_all(tmp_path):
    a, b = written(tmp_path, {"a.png": picture(0), "b.png": picture(1)})
    split = [Example(a.image, None, "train"), Example(b.image, None, "val", ("abc-0000007",))]
    assert validating(split, seen=["abd-0000007"]) == [True]
    assert validating(split, seen=["abc-0000001"]) == [False]


def test_a_folder_of_videos_and_pictures_is_drawn_and_split_by_file(library, tmp_path):
    photos = tmp_path / "photos"
    written(photos, {f"{n}.png": picture(n) for n in range(4)})
    for seed in range(4, 10):
        write_video(photos / f"{seed}.mp4", pan(seed, 30, 4))
    write_bytes(photos / "broken.mp4", b"no video")
    scanned = Backgrounds.scan(photos)
    assert len(scanned.ids) == 4 + 6 * 30 and len(set(scanned.groups.values())) == 10
    alone = Backgrounds.scan(photos / "4.mp4").ids
    assert alone[7] == f"{file_hash(photos / '4.mp4')}-0000007" and {*alone} < {*scanned.ids}
    assert np.abs(scanned.read(alone[7]) - pan(4, 30, 4)[7].astype(int)).mean() < 8
    rows = manifest(paste(library, photos, tmp_path / "out", count=80, blend="cut", workers=1))
    used = {(row["background"].partition("#")[0], row["split"]) for row in rows}
    assert len(used) == len(dict(used)) == 10
    assert 20 < sum("#" not in row["background"] for row in rows) < 45
    mixture = Mixture(64, 64, 0)
    mixture.add_backgrounds(scanned, 1)
    assert mixture.crop(0)[0].any() and mixture.has("val")


def labelled(folder, kind, name):
    """Two pictures, each with one object of the class `name`."""
    pictures = {"voc": "JPEGImages", "roboflow": "train/images", "labelme": "."}.get(kind, "images")
    written(folder / pictures, {"a.jpg": picture(0), "b.jpg": picture(1)})
    box, files = "<xmin>8</xmin><ymin>8</ymin><xmax>30</xmax><ymax>30</ymax>", {}
    for stem in "ab":
        if kind in ("yolo", "roboflow"):
            files[f"{pictures.replace('images', 'labels')}/{stem}.txt"] = "0 .5 .5 .2 .2"
            files["data.yaml"] = f"train: {pictures}\nnames: [{name}]"
        elif kind == "voc":
            files[f"Annotations/{stem}.xml"] = (
                f"<annotation><filename>{stem}.jpg</filename><object><name>{name}</name>"
                f"<bndbox>{box}</bndbox></object></annotation>"
            )
        elif kind == "labelme":
            shape = {"label": name, "points": [[8, 8], [30, 30]], "shape_type": "rectangle"}
            files[f"{stem}.json"] = json.dumps({"shapes": [shape], "imagePath": f"{stem}.jpg"})
        if part := {"coco": "panoptic", "masks": "masks", "coco+masks": "masks"}.get(kind):
            write_mask(folder / part / f"{stem}.png", EYE)
    if kind.startswith("coco"):
        files["annotations/instances.json"] = json.dumps(
            {
                "images": [{"id": stem, "file_name": f"{stem}.jpg"} for stem in "ab"],
                "categories": [{"id": 1, "name": name}],
                "annotations": [
                    {"image_id": stem, "category_id": 1, "bbox": [8, 8, 9, 9]} for stem in "ab"
                ],
            }
        )
    for file, text in files.items():
        write_bytes(folder / file, text.encode())
    return folder / pictures


EYE = np.eye(64, dtype=bool)
FORMATS = ["yolo", "roboflow", "coco", "voc", "labelme"]


@pytest.mark.parametrize("kind", [*FORMATS, "masks"])
def test_labelled_fire_is_refused_as_backgrounds(tmp_path, kind):
    pictures = labelled(tmp_path / "all" / "set", kind, "fire")
    labelled(tmp_path / "all" / "forklifts", "coco", "forklift")
    written(tmp_path / "all" / "images", {"c.jpg": picture(2)})
    for source in (tmp_path, tmp_path / "all/set", pictures, pictures / "a.jpg"):
        with pytest.raises(InputError, match=r"\.jpg is labelled as fire"):
            Backgrounds.scan(source)
    assert len(Backgrounds.scan(tmp_path / "all" / "images").ids) == 1


@pytest.mark.parametrize("kind", [*FORMATS, "coco+masks"])
def test_other_labels_are_no_obstacle_and_masks_are_no_backgrounds(tmp_path, kind):
    pictures = labelled(tmp_path / "set", kind, "forklift")
    written(tmp_path / "mine", {"c.jpg": picture(2)})
    for source, count in ((tmp_path, 3), (tmp_path / "set", 2), (pictures, 2)):
        places = Backgrounds.scan(source).places.values()
        assert sorted(path.name for path in places) == ["a.jpg", "b.jpg", "c.jpg"][:count]


def test_masks_that_are_empty_or_unreadable(tmp_path):
    labelled(tmp_path, "masks", "")
    for stem in "ab":
        write_mask(tmp_path / "masks" / f"{stem}.png", EYE & False)
    assert {path.suffix for path in Backgrounds.scan(tmp_path).places.values()} == {".jpg"}
    with pytest.raises(InputError, match="only masks"):
        Backgrounds.scan(tmp_path / "masks")
    write_image(tmp_path / "masks" / "a.png", np.diag(np.arange(64) % 3).astype(np.uint8))
    with pytest.raises(InputError, match="may be of fire"):
        Backgrounds.scan(tmp_path / "images")


def test_our_own_fire_is_refused_as_backgrounds(library, cut_data, tmp_path):
    clip = read_library(library)[0].folder
    shutil.copytree(clip, tmp_path / "all" / "clip")
    exported = export_dataset(cut_data, "yolo", tmp_path / "yolo")
    ours = (library, clip / "frames", clip / "video.mp4", cut_data, cut_data / "images")
    for source in (*ours, tmp_path / "all", exported, exported / "images" / "train"):
        with pytest.raises(InputError, match="cannot serve as backgrounds"):
            Backgrounds.scan(source)
    write_image(tmp_path / "all" / "clip" / "mine" / "a.png", picture(0))
    assert read_image(*Backgrounds.scan(tmp_path / "all/clip/mine").places.values()).any()
