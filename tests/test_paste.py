import json
import shutil
import sys
from itertools import islice

import numpy as np
import pytest
from helpers import manifest, tree, write_video

from synth_backend.compose.dice import Dice
from synth_backend.compose.video.flame_playback import played
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError
from synth_backend.flames.footage import import_footage
from synth_backend.flames.layers import bounding_box
from synth_backend.flames.library import read_library
from synth_backend.flames.presets import PRESETS
from synth_backend.flames.render import render_library
from synth_backend.storage.images import write_image, write_mask
from synth_backend.storage.videos import Video


@pytest.fixture
def paste(run, library, backgrounds, tmp_path):
    def paste(name, *options, flames=library, backgrounds=backgrounds):
        run(
            "paste",
            "--flames",
            flames,
            "--backgrounds",
            backgrounds,
            "--out",
            tmp_path / name,
            *options,
        )
        return tmp_path / name

    return paste


def masks(folder):
    return [read_mask(path) for path in sorted((folder / "masks").iterdir())]


def test_workers_and_shards_give_the_same_bytes(paste):
    one = paste("one", "--count", 40, "--workers", 1)
    assert tree(one) == tree(paste("two", "--count", 40, "--workers", 2))
    with pytest.raises(InputError, match="unfinished"):
        Dataset.open(paste("shards", "--count", 40, "--shard", "1/2"))
    assert tree(one) == tree(paste("shards", "--count", 40, "--shard", "0/2", "--workers", 1))
    assert tree(one / "images") != tree(
        paste("other", "--count", 40, "--seed", 1, "--workers", 1) / "images"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_file_names_do_not_matter(paste, library, backgrounds, tmp_path):
    for number, path in enumerate(sorted(backgrounds.iterdir(), reverse=True)):
        (tmp_path / "moved" / str(number)).mkdir(parents=True)
        shutil.copy(path, tmp_path / "moved" / str(number) / "ü [x].PNG")
    for number, clip in enumerate(sorted(library.glob("clip-*"), reverse=True)):
        shutil.copytree(clip, tmp_path / "clips" / str(number))
    moved = paste("b", "--count", 8, flames=tmp_path / "clips", backgrounds=tmp_path / "moved")
    assert tree(paste("a", "--count", 8) / "images") == tree(moved / "images")


def test_splits_share_nothing_and_labels_agree(paste):
    out = paste("a", "--count", 96, "--workers", 1)
    rows = manifest(out)
    train, val = (
        {s for r in rows if r["split"] == split for s in r["sources"]} for split in ("train", "val")
    )
    assert train and val and not train & val
    assert {tuple(row["size"]) for row in rows} == {(128, 96), (90, 110)}
    for row, mask in zip(rows, masks(out), strict=True):
        instances = read_image(out / "instances" / f"{row['id']}.png")[..., 0]
        assert ((instances > 0) == mask).all() and instances.max() == len(row["boxes"])
    assert max(len(row["boxes"]) for row in rows) > 1
    assert Dataset.open(out).real_fire == "none"
    for part in ("images", "masks"):
        write_mask(out / part / "mine.png", np.ones((9, 9), bool))
    assert Dataset.open(out).real_fire == "unknown"


def test_too_few_sources_give_no_validation_split(paste, backgrounds, caplog):
    out = paste("a", "--count", 16, backgrounds=backgrounds / "0.png")
    assert {row["split"] for row in manifest(out)} == {"train"}
    assert "no validation split" in caplog.text


@pytest.mark.parametrize("blend", ["physical", "add", "cut"])
def test_negatives_are_all_or_none(paste, blend):
    for share in (0, 1):
        out = paste(str(share), "--count", 12, "--blend", blend, "--negatives", share)
        assert {mask.any() for mask in masks(out)} == {not share}


def test_a_corrupt_background_is_named_and_drawn_again(paste, backgrounds, tmp_path, caplog):
    (tmp_path / "photos").mkdir()
    shutil.copy(backgrounds / "1.png", tmp_path / "photos")
    (tmp_path / "photos" / "cut.png").write_bytes((backgrounds / "3.png").read_bytes()[:200])
    rows = manifest(paste("a", "--count", 10, backgrounds=tmp_path / "photos"))
    assert [row["background"] for row in rows] == ["1.png"] * 10
    assert "cut.png" in caplog.text


def test_at_height_and_occluder_place_the_fire_in_a_kept_scene(paste, backgrounds, tmp_path):
    wall = np.zeros((48, 64), bool)
    wall[:, 32:] = True
    write_mask(tmp_path / "wall.png", wall)
    site = ("--at", "0.5,0.75", "--height", 0.25, "--occluder", tmp_path / "wall.png")
    out = paste(
        "a",
        "--count",
        8,
        "--negatives",
        0,
        "--keep-scene",
        *site,
        backgrounds=backgrounds / "1.png",
    )
    boxes = np.array([bounding_box(mask) for mask in masks(out)])
    assert boxes[:, 2].max() == 64
    assert np.median(boxes[:, [1, 3]], axis=0) == pytest.approx((48, 72), abs=3)
    for path in (out / "images").iterdir():
        changed = (read_image(path) != read_image(backgrounds / "1.png")).any(axis=2)
        assert changed.any() and not changed[:4, :8].any()


def test_bases_stay_in_the_region(paste, tmp_path):
    region = np.zeros((20, 20), bool)
    region[14:18, 2:8] = True
    write_mask(tmp_path / "floor.png", region)
    rows = manifest(paste("a", "--count", 16, "--region", tmp_path / "floor.png"))
    bases = [flame for row in rows for fire in row["recipe"]["fires"] for flame in fire["flames"]]
    assert len(bases) > 10 and all(0.09 < b["x"] < 0.41 and 0.69 < b["y"] < 0.91 for b in bases)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    out = tmp_path_factory.mktemp("pool")
    render_library(out, PRESETS["pool"], frames=40, size=(96, 96), grid=32)
    return out


def test_a_video_ignites_on_time_stays_put_and_resumes(paste, pool, tmp_path):
    frames = [np.full((72, 96, 3), (40 + 3 * n, 90, 120), np.uint8) for n in range(15)]
    footage = write_video(tmp_path / "camera.mp4", frames, rate=10)
    job = (
        "--video",
        "--seconds",
        5,
        "--ignite-at",
        1,
        "--growth",
        1,
        "--at",
        "0.3,0.8",
        "--height",
        0.3,
    )
    out = paste("a", *job, flames=pool, backgrounds=footage)
    found, shown = masks(out), list(Video.open(footage).frames())
    assert [mask.any() for mask in found] == [False] * 10 + [True] * 40
    assert found[10].sum() < 0.5 * found[40].sum()
    for mask in found[30:]:
        rows, columns = np.nonzero(mask)
        assert (columns[rows > rows.max() - 4].mean(), rows.max()) == pytest.approx(
            (28.3, 57), abs=3
        )
    assert len({mask.tobytes() for mask in found[20:]}) == 30
    assert (read_image(out / "images" / "0000007.png") == shown[7]).all()
    assert (read_image(out / "images" / "0000033.png")[:5, -5:] == shown[3][:5, -5:]).all()
    assert Video.open(out / "video.mp4").duration == pytest.approx(5)

    whole, rows = tree(out), manifest(out)
    assert rows[12]["time"] == 1.2
    (out / "chunks").mkdir()
    (out / "chunks" / "0000000.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows[:16]))
    for name in ("manifest.jsonl", "video.mp4", "images/0000020.png"):
        (out / name).unlink()
    assert tree(paste("a", *job, flames=pool, backgrounds=footage)) == whole


def test_footage_burns_on_with_no_period(paste, pool, tmp_path):
    import_footage([pool / "clip-00000" / "video.mp4"], tmp_path / "real", real=True)
    (clip,) = read_library(tmp_path / "real")
    frames = [m.layers.tobytes() for m in islice(played(clip, 25, 0, 50, Dice(0)), 400)]
    for period in range(1, 150):
        assert np.mean([a == b for a, b in zip(frames, frames[period:], strict=False)]) < 0.5
    write_image(tmp_path / "a.png", np.full((40, 40, 3), 70, np.uint8))
    out = paste(
        "a", "--video", "--seconds", 0.2, flames=tmp_path / "real", backgrounds=tmp_path / "a.png"
    )
    assert Dataset.open(out).real_fire == "real" and all(mask.any() for mask in masks(out))
