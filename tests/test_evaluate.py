"""Scoring other tools' predictions, boxes and videos."""

import csv
import json

import numpy as np
import pytest
from helpers import manifest, write_video

from segmentation.alarms import alarms_an_hour, detection_delay, onsets
from segmentation.predict import Predictor
from synth_backend.compose.site import Site
from synth_backend.compose.video import paste_video
from synth_backend.datasets.images import read_image, resized, write_image, write_mask
from synth_backend.datasets.masks import read_mask


@pytest.fixture
def score(run):
    def score(*arguments):
        report = json.loads(run("evaluate", *arguments, "--json"))
        return {**next(iter(report["datasets"].values()), {}), **report}

    return score


def results(data, shift=0):
    return [
        {
            "image_id": int(row["id"]),
            "category_id": 1,
            "bbox": [x + shift * w, y, w, h],
            "score": 0.9,
        }
        for row in manifest(data)
        for x, y, w, h in row["boxes"]
    ]


def test_coco_results_are_scored_as_boxes(score, cut_data, tmp_path):
    # A shift of a fifth leaves an overlap of 2/3, which passes four of the ten thresholds.
    for shift, expected in ((0, 1), (0.2, 0.4), (0.5, 0)):
        (tmp_path / "found.json").write_text(json.dumps(results(cut_data, shift)))
        scores = score(cut_data, "--predictions", tmp_path / "found.json")
        assert scores["box_map"] == pytest.approx(expected) and scores["false_alarms"] == 0
        assert scores["iou"] is None and scores["mask_map"] is None
    (tmp_path / "found.json").write_text("[]")
    assert score(cut_data, "--predictions", tmp_path / "found.json")["box_map50"] == 0


def test_every_format_serves_as_prediction_and_as_truth(run, score, cut_data, tmp_path):
    for kind in ("yolo", "yolo-seg", "coco"):
        run("export", cut_data, "--format", kind, "--out", tmp_path / kind)
        for truth, found in ((cut_data, tmp_path / kind), (tmp_path / kind, tmp_path / "yolo")):
            assert score(truth, "--predictions", found)["box_map"] == pytest.approx(1)
    assert score(cut_data, "--predictions", tmp_path / "coco")["mask_map"] == pytest.approx(1)
    assert score(cut_data, "--predictions", tmp_path / "yolo-seg")["iou"] > 0.99
    boxed = score(tmp_path / "yolo", "--predictions", cut_data)
    assert boxed["box_map50"] > 0.9 and boxed["iou"] is None


def test_a_doubtful_yolo_box_raises_no_alarm(score, refused, backgrounds, tmp_path):
    (tmp_path / "0.txt").write_text("0 .5 .5 .2 .2 0.9\n")
    (tmp_path / "1.txt").write_text("0 .5 .5 .2 .2 0.1\n")
    assert score("--no-fire", backgrounds, "--predictions", tmp_path)["false_alarms"] == 1 / 8
    for name in "01":
        (tmp_path / f"{name}.txt").rename(tmp_path / f"other{name}.txt")
    assert "names a test image" in refused(
        "evaluate", "--no-fire", backgrounds, "--predictions", tmp_path
    )


def test_alarms_need_to_hold():
    raised = [bool(int(digit)) for digit in "0110111011100011110"]
    assert onsets(raised, 3) == [4, 14] and alarms_an_hour(raised, 7200, 3) == 1
    assert detection_delay(raised, 2, 0.5, 3) == 1.5 and detection_delay(raised, 2, 0.5, 5) is None


def test_the_delay_counts_only_a_detection_on_the_fire(score, library, backgrounds, tmp_path):
    job = {"seconds": 1.2, "ignite_at": 0.2, "growth": 0, "site": Site((0.5, 0.9), 0.5)}
    video = paste_video(library, backgrounds / "1.png", tmp_path / "video", **job)
    for index, row in enumerate(manifest(video)):
        mask = read_mask(video / "masks" / f"{row['id']}.png") & (index in (8, 9) or index >= 15)
        mask[:4, :4] = True  # a lamp in the corner, all along
        write_mask(tmp_path / "found" / "masks" / "video" / f"frame-{index:07d}.png", mask)
    scores = score(video, "--predictions", tmp_path / "found")
    assert scores["delay_seconds"] == pytest.approx(15 / 25 - 0.2)
    assert scores["false_alarms_per_hour"] == pytest.approx(3600 / 0.2)


def test_a_video_gets_a_table_and_alarms_an_hour(
    run, score, trained, cut_data, backgrounds, tmp_path
):
    predictor = Predictor(trained)
    pictures = (resized(read_image(path), (128, 96)) for path in sorted(cut_data.glob("images/*")))
    burning, quiet = (
        max(pictures, key=lambda p: predictor(p).sum()),
        read_image(backgrounds / "1.png"),
    )
    video = write_video(tmp_path / "v.mp4", ([quiet] * 6 + [burning] * 6) * 2, rate=12)
    run("predict", trained, video, "--out", tmp_path / "found")
    with (tmp_path / "found" / "tables" / "v.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["boxes"] != "[]" for row in rows] == ([False] * 6 + [True] * 6) * 2
    mask = read_mask(tmp_path / "found" / "masks" / "v" / "frame-0000006.png")
    assert (int(rows[6]["flame_pixels"]), float(rows[6]["time"])) == (mask.sum(), 0.5)
    for source in (("--run", trained), ("--predictions", tmp_path / "found")):
        assert score("--no-fire", video, *source)["false_alarms_per_hour"] == pytest.approx(3600)


def test_a_large_still_keeps_its_small_flame(trained, cut_data, backgrounds):
    row = next(r for r in manifest(cut_data) if r["boxes"] and 16 < max(r["boxes"][0][2:]) < 26)
    small, truth = (
        read_image(cut_data / "images" / f"{row['id']}.jpg"),
        read_mask(cut_data / "masks" / f"{row['id']}.png"),
    )
    large, window = resized(read_image(backgrounds / "1.png"), (2560, 1920)), np.s_[730:, 1490:]
    large[window][: len(small), : small.shape[1]][truth] = small[truth]
    close, far = (
        Predictor(trained, detail=d)(large)[window][: len(small), : small.shape[1]]
        for d in (None, 0)
    )
    assert close[truth].mean() > 0.5 > far[truth].mean()


def test_inspect_lists_the_background_that_burns(
    run, trained, library, cut_data, backgrounds, tmp_path
):
    for path in backgrounds.iterdir():
        write_image(tmp_path / "photos" / path.name, read_image(path))
    row = max(manifest(cut_data), key=lambda row: sum(w * h for _, _, w, h in row["boxes"]))
    write_image(
        tmp_path / "photos" / "<b>hot.png", read_image(cut_data / "images" / f"{row['id']}.jpg")
    )
    pasting = ("--flames", library, "--backgrounds", tmp_path / "photos", "--workers", 1)
    run("paste", *pasting, "--count", 48, "--out", tmp_path / "data")
    for source in ("photos", "data"):
        listed = run("inspect", tmp_path / source, "--run", trained, "--out", tmp_path / "r.html")
        assert listed.count("May hold") == 1 and "<b>hot.png" in listed
        assert "&lt;b&gt;hot.png" in (tmp_path / "r.html").read_text()
