"""Scoring other tools' predictions, boxes and videos."""

import csv
import json

import numpy as np
import pytest
from helpers import manifest, write_video

from segmentation.alarms import FireFreeTime, false_alarm_rates, spans
from segmentation.predict import Predictor
from synth_backend.compose.site import Site
from synth_backend.compose.video import paste_video
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.resizing import resized
from synth_backend.storage.images import write_image, write_mask
from synth_backend.training.weights import read_tensors, write_tensors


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


def test_an_alarm_needs_to_hold_and_counts_again_each_minute():
    raised = [bool(int(digit)) for digit in "0110111011100011110"]
    assert spans(raised, 3) == [range(4, 11), range(14, 18)] and spans(raised, 5) == []
    assert spans([True, True], 5) == [range(2)]
    rates = false_alarm_rates([FireFreeTime.of(raised, np.full(19, 2.0), 3)])
    assert list(rates.values()) == pytest.approx([2 * 3600 / 38, 12 / 19, 38])
    endless = false_alarm_rates([FireFreeTime.of([True] * 3600, np.ones(3600), 5)])
    assert (endless["false_alarms_per_hour"], endless["time_in_alarm"]) == (60, 1)


@pytest.fixture(scope="module")
def filmed(library, backgrounds, tmp_path_factory):
    """Thirty frames, of which the first five have no fire."""
    job = {"seconds": 1.2, "ignite_at": 0.2, "growth": 0, "site": Site((0.5, 0.9), 0.5)}
    return paste_video(library, backgrounds / "1.png", tmp_path_factory.mktemp("video"), **job)


def test_the_delay_counts_only_a_detection_on_the_fire(score, filmed, tmp_path):
    for index, row in enumerate(manifest(filmed)):
        mask = read_mask(filmed / "masks" / f"{row['id']}.png") & (index in (8, 9) or index >= 15)
        mask[:4, :4] = True  # a lamp in the corner, all along
        write_mask(tmp_path / "found" / "masks" / "video" / f"frame-{index:07d}.png", mask)
    scores = score(filmed, "--predictions", tmp_path / "found")
    assert scores["delay_seconds"] == pytest.approx(15 / 25 - 0.2)
    assert scores["false_alarms_per_hour"] == pytest.approx(3600 / 0.2)


@pytest.mark.parametrize(
    ("frames", "options", "delay", "alarms", "share"),
    [
        (range(30), (), None, 1, 1),
        (range(3, 30), (), None, 1, 0.4),  # it has not yet held when the fire starts
        ([*range(10), *range(20, 30)], (), 0.6, 1, 1),
        ([0, *range(10, 30)], (), 0.2, 0, 0.2),
        ([0, *range(10, 30)], ("--hold", 1), 0.2, 1, 0.2),
        (range(30), ("--min-area", 0.01), None, 0, 0),
        (range(30), ("--threshold", 0.95), None, 0, 0),
    ],
)
def test_a_detection_from_before_ignition_is_no_short_delay(
    score, filmed, tmp_path, frames, options, delay, alarms, share
):
    x, y, width, height = manifest(filmed)[-1]["boxes"][0]
    speck = f"0 {(x + width / 2) / 128} {(y + 0.8 * height) / 96} 0.01 0.01 0.9"
    for frame in frames:
        (tmp_path / f"{frame:07d}.txt").write_text(speck)
    scores = score(filmed, "--predictions", tmp_path, *options)
    assert scores["delay_seconds"] == delay and scores["time_in_alarm"] == pytest.approx(share)
    assert scores["false_alarms_per_hour"] == pytest.approx(alarms * 3600 / 0.2)


def test_a_runs_threshold_moves_its_mask_and_its_alarms_together(score, trained, cut_data):
    usual, strict = (
        score(cut_data, "--run", trained, "--split", "val", "--threshold", p) for p in (0.5, 1)
    )
    assert min(usual["iou"], usual["found"], usual["box_map50"]) > 0.3
    assert strict["iou"] == strict["found"] == 0 and strict["box_map50"] == usual["box_map50"]


def test_a_video_that_was_trained_on_is_noted(score, trained, backgrounds, tmp_path):
    videos = [
        write_video(tmp_path / "clips" / f"{n}.mp4", [read_image(backgrounds / f"{n}.png")] * n)
        for n in (1, 3)
    ]
    tensors, about = read_tensors(trained / "weights.safetensors")
    about["seen"] = Backgrounds.scan(videos[1]).ids[:1]
    write_tensors(tmp_path / "run" / "weights.safetensors", tensors, about)
    (note,) = score("--no-fire", tmp_path / "clips", "--run", tmp_path / "run")["notes"]
    assert "3 of 4 images" in note and "trained on" in note


def test_a_run_lists_its_validation_split(trained):
    _, about = read_tensors(trained / "weights.safetensors")
    assert about["validated"] and {*about["validated"]}.isdisjoint(about["seen"])


@pytest.mark.parametrize(("logit_threshold", "notes"), [(0, 0), (1.5, 1)])
def test_pictures_that_set_the_threshold_are_noted(
    score, trained, backgrounds, tmp_path, logit_threshold, notes
):
    for n in (1, 2, 3):
        write_image(tmp_path / "negatives" / f"{n}.jpg", read_image(backgrounds / f"{n}.png"))
    tensors, about = read_tensors(trained / "weights.safetensors")
    tensors["sure"].fill_(logit_threshold)
    about["validated"] = Backgrounds.scan(tmp_path / "negatives").ids[:2]
    write_tensors(tmp_path / "run" / "weights.safetensors", tensors, about)
    said = score("--no-fire", tmp_path / "negatives", "--run", tmp_path / "run")["notes"]
    assert sum("2 of its images" in note and "run's threshold" in note for note in said) == notes


def test_a_video_gets_a_table_and_alarms_an_hour(
    run, score, trained, cut_data, backgrounds, tmp_path
):
    predictor = Predictor(trained)
    pictures = (resized(read_image(path), (128, 96)) for path in sorted(cut_data.glob("images/*")))
    burning, negatives = (
        max(pictures, key=lambda p: predictor(p).sum()),
        read_image(backgrounds / "1.png"),
    )
    video = write_video(tmp_path / "v.mp4", ([negatives] * 6 + [burning] * 6) * 2, rate=12)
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
    found = [Predictor(trained, detail=detail).find(large) for detail in (None, 0)]
    close, far = (each.mask[window][: len(small), : small.shape[1]] for each in found)
    assert max(fire.score for fire in found[0].fires) > 0.6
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
