"""The alarm rule, and which picture and class another tool's prediction is for."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import tree, write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_curve

from segmentation.evaluate import evaluate
from segmentation.metrics import found_scores
from segmentation.rule import AlarmRule, on_fire
from synth_backend.storage.images import write_image

PICTURE = np.zeros((40, 80, 3), np.uint8)
FIRE, SMOKE = "0.25 0.5 0.25 0.5", "0.75 0.5 0.25 0.5"
FIRE_BOX, SMOKE_BOX = [10, 10, 20, 20], [50, 10, 20, 20]
SET = {"set/images/a.png": PICTURE, "set/labels/a.txt": f"0 {FIRE}\n1 {SMOKE}"}
SET |= {"set/classes.txt": "fire\nsmoke"}


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write files into the working folder."""
    monkeypatch.chdir(tmp_path)

    def save(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".mp4"):
                write_video(path, [PICTURE] * content, rate=10)
            elif name.endswith(".png"):
                write_image(path, content)
            else:
                path.write_text(content if isinstance(content, str) else json.dumps(content))

    return save


@pytest.fixture
def score(run):
    return lambda words: json.loads(run("evaluate", *words.split(), "--json"))


@pytest.fixture
def refusal(refused):
    return lambda words: refused("evaluate", *words.split())


def result(image, category=1, box=FIRE_BOX, **more):
    return {"image_id": image, "category_id": category, "bbox": box, "score": 0.9, **more}


def test_one_rule_serves_false_alarms_and_fires_found(save, score, run):
    speck = "0 0.25 0.5 0.01 0.01 0.4"
    save({**SET, "negatives/q.png": PICTURE, "found/a.txt": speck, "found/q.txt": speck})
    command = "set --no-fire negatives --predictions found"
    for options, alarm in (
        ("", 0),
        ("--threshold 0.4", 1),
        ("--threshold 0.4 --min-area 0.00009", 1),
        ("--threshold 0.4 --min-area 0.00011", 0),
    ):
        report = score(f"{command} {options}")
        assert report["false_alarms"] == report["found"] == alarm
    assert report["rule"] == {"threshold": 0.4, "min_area": 0.00011}
    assert report["found_at_10_percent"] is None and "too few" in report["notes"][-1]
    assert "scores 0.4 or more" in run("evaluate", *command.split(), "--threshold", 0.4)


def test_a_detection_is_on_a_fire_by_overlap_or_by_lying_inside():
    boxes = [[0, 0, 100, 10], [0, 0, 101, 10], [9, 0, 2, 1], [9.1, 0, 2, 1], [10, 0, 5, 5]]
    assert on_fire(np.array(boxes), np.array([[0, 0, 10, 10]])).tolist() == [1, 0, 1, 0, 0]


@given(st.integers(0, 1000), st.sampled_from([1, 3, 30, 1000]), st.integers(100, 300))
def test_found_at_a_rate_matches_scikit_learns_curve_with_ties(seed, steps, count):
    rng = np.random.default_rng(seed)
    fires, negatives = (rng.beta(a, 2, n) * steps // 1 / steps for a, n in ((5, 40), (1, count)))
    truth = [1] * len(fires) + [0] * count
    false, true, _ = roc_curve(truth, [*fires, *negatives], drop_intermediate=False)
    ours = found_scores(fires.tolist(), negatives.tolist(), AlarmRule())
    for percent in (1, 5, 10):
        assert ours[f"found_at_{percent}_percent"] == true[false <= percent / 100].max()


def test_probability_masks_are_ranked_and_cut_at_the_threshold(save, score):
    ramp = np.tile(np.arange(80, dtype=np.uint8), (40, 1))
    chances = ramp // 4
    chances[10:30, 10:30] = 100
    save({"set/images/a.png": PICTURE, "set/masks/a.png": np.uint8(255 * (chances == 100))})
    save({f"negatives/{n}.png": PICTURE for n in range(10)} | {"found/a.png": chances})
    save({f"found/{n}.png": ramp for n in range(10)})
    usual, low = (
        score(f"set --no-fire negatives --predictions found --threshold {p}") for p in (0.5, 0.3)
    )
    assert (usual["iou"], usual["false_alarms"], usual["found_at_10_percent"]) == (0, 0, 1)
    assert (low["iou"], low["false_alarms"], low["found"]) == (1, 1, 1)


def test_a_faint_fire_ranks_its_picture_beside_a_surer_mistake(save, score):
    ramp = np.tile(np.arange(80, dtype=np.uint8) // 4, (40, 1))
    chances = ramp.copy()
    chances[10:30, 10:30], chances[:4, 70:] = 110, 250
    save({**SET, "found/a.png": chances})
    save({f"{at}/{n}.png": ramp for n in range(10) for at in ("negatives", "found")})
    for threshold, found in ((0.3, 1), (0.5, 0), (0.99, 0)):
        report = score(f"set --no-fire negatives --predictions found --threshold {threshold}")
        assert (report["found"], report["found_at_10_percent"]) == (found, 1)


def test_masks_of_floats_are_probabilities(save, score, tmp_path):
    save({"negatives/a.png": PICTURE, "negatives/b.png": PICTURE})
    (tmp_path / "found").mkdir()
    for name, chance in (("a", 0.8), ("b", 0.3)):
        Image.fromarray(np.eye(40, 80, dtype=np.float32) * chance).save(f"found/{name}.tif")
    assert score("--no-fire negatives --predictions found")["false_alarms"] == 0.5


def test_coco_results_keep_a_confidence_and_a_box_rounded_to_nothing(save, score):
    doubtful = result("a", score=None, confidence=0.1)
    save(
        {**SET, "negatives/q.png": PICTURE, "found.json": [doubtful, result("q", box=[5, 5, 0, 0])]}
    )
    report = score("set --no-fire negatives --predictions found.json --predicted-class 1")
    assert (report["found"], report["false_alarms"]) == (0, 1)


def test_two_lone_numbers_are_not_both_flame(save, refusal):
    save({**SET, "set/classes.txt": "fire", "set/labels/a.txt": f"0 {FIRE}"})
    save({"negatives/q.png": PICTURE, "found/set/a.txt": f"1 {FIRE} 0.9"})
    save({"found/negatives/q.txt": f"0 {FIRE} 0.9"})
    assert "--predicted-class" in refusal("set --no-fire negatives --predictions found")


def test_a_parent_folder_may_hold_notes_and_says_which_set_it_lacks(save, score, refusal):
    save({**SET, "negatives/q.png": PICTURE, "found/README.txt": "Run at 640 pixels."})
    save({"found/set/a.txt": f"0 {FIRE} 0.9", "found/other/a.txt": f"0 {SMOKE} 0.9"})
    assert score("set --predictions found")["found"] == 1
    Path("found/README.txt").unlink()
    command = "set --no-fire negatives --predictions found"
    assert "no folder named negatives" in refusal(command)
    Path("found/negatives").mkdir()
    assert score(command)["false_alarms"] == 0


def test_masks_do_not_pass_for_fire_free_pictures(save, refusal):
    save({"negatives/images/a.png": PICTURE, "negatives/masks/a.png": PICTURE, "found.json": []})
    assert "negatives has masks" in refusal("--no-fire negatives --predictions found.json")


def test_a_folder_of_videos_and_pictures(save, score):
    save({"negatives/dock.mp4": 10, "negatives/more/yard.mp4": 30, "negatives/a.png": PICTURE})
    save({f"found/dock_{n}.txt": f"0 {FIRE} 0.9" for n in range(1, 11)})
    save({"found/yard/frame-0000029.txt": f"0 {FIRE} 0.8"})
    report = score("--no-fire negatives --predictions found")
    assert (report["fire_free_seconds"], report["false_alarms"]) == (4, 11 / 41)
    assert report["false_alarms_per_hour"] == pytest.approx(900)
    assert report["time_in_alarm"] == pytest.approx(11 / 40)


def test_each_set_takes_the_folder_of_its_name(save, score, refusal):
    save({**SET, "negatives/a.png": PICTURE, "negatives/b.png": PICTURE})
    save({f"found/{name}/classes.txt": "smoke\nfire" for name in ("set", "negatives", "other")})
    save({f"found/{name}/a.txt": f"1 {FIRE} 0.9" for name in ("set", "negatives", "other")})
    for given_as in ("found/set --predictions found/negatives", "found"):
        report = score(f"set --no-fire negatives --predictions {given_as}")
        assert (report["found"], report["false_alarms"]) == (1, 0.5)
    assert "other match no set" in report["notes"][0]
    notes = score("set --no-fire negatives --predictions found/set")["notes"]
    assert "no prediction is for negatives" in notes[0]
    assert "could be for" in refusal("set --no-fire negatives --predictions found/other")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"c.txt": ""}, "named by c in"),
        ({"right/b.txt": ""}, "named by right/b in"),
        ({"a.txt": ""}, "a in found could be for"),
        ({"b.txt": "", "again/b.txt": ""}, "are both for"),
        ({"dock_0.txt": ""}, "named by dock_0 in"),
        ({"dock/frame-0000002.txt": ""}, "named by dock/frame-0000002 in"),
        ({"yard/frame-0000000.txt": ""}, "named by yard/frame-0000000 in"),
    ],
)
def test_a_prediction_for_no_picture_or_for_two_is_refused(save, refusal, files, words):
    save({f"negatives/{name}.png": PICTURE for name in ("left/a", "left/b", "right/a")})
    save({"negatives/dock.mp4": 2, "found/left/a.txt": f"0 {FIRE} 0.9"})
    save({f"found/{name}": text for name, text in files.items()})
    assert words in refusal("--no-fire negatives --predictions found")


def test_one_split_is_scored_with_predictions_for_all(save, score):
    for split, box in (("train", SMOKE), ("val", FIRE)):
        save({f"set/images/{split}/a.png": PICTURE, f"set/labels/{split}/a.txt": f"0 {FIRE}"})
        save({f"all/{split}/a.txt": f"0 {box} 0.9", "flat/a.txt": f"0 {FIRE} 0.9"})
    for source, split, found in (("all", "val", 1), ("all", "train", 0), ("flat", "val", 1)):
        assert score(f"set --predictions {source} --split {split}")["found"] == found


def test_results_that_fit_both_ids_and_names_need_a_choice(save, score, refusal):
    images = [{"id": n, "file_name": f"{1 - n}.png", "width": 80, "height": 40} for n in (0, 1)]
    fires = [{"id": 1, "image_id": 0, "category_id": 1, "bbox": FIRE_BOX}]
    truth = {"images": images, "annotations": fires, "categories": [{"id": 1, "name": "fire"}]}
    save({"set/0.png": PICTURE, "set/1.png": PICTURE, "set/t.json": truth})
    save({"found.json": [result(0)], "named.json": [result(1, file_name="1.png")]})
    assert "--match-by" in refusal("set --predictions found.json")
    for way, found in (("id", 1), ("name", 0)):
        assert score(f"set --predictions found.json --match-by {way}")["found"] == found
    assert score("set --predictions named.json")["found"] == 1


def test_a_prediction_of_another_shape_is_refused(save, refusal):
    save({**SET, "square/a.png": np.zeros((80, 80), np.uint8)})
    save({"large.json": [result("a", 0, [100, 100, 200, 200])]})
    assert "a.png is 80x80" in refusal("set --predictions square")
    assert "far outside" in refusal("set --predictions large.json")


@pytest.mark.parametrize(
    ("found", "options", "fires"),
    [
        ({"f.json": [result("a", 1), result("a", 2, SMOKE_BOX)]}, "", 1),
        ({"f.json": [result("a", 0), result("a", 1, SMOKE_BOX)]}, "", 1),
        ({"f.json": [result("a", 1), result("a", 2, SMOKE_BOX)]}, "--fire-class 0", 1),
        ({"f.json": [result("a", 2)]}, "", 0),
        ({"f.json": [result("a", 1)]}, "", None),
        ({"f.json": [result("a", 1)]}, "--predicted-class 1", 1),
        ({"f/a.txt": f"1 {FIRE} 0.9"}, "", 0),
        ({"f/a.txt": f"1 {FIRE} 0.9"}, "--predicted-class 1", 1),
        ({"f/a.txt": f"0 {FIRE} 0.9"}, "--predicted-class 1", 0),
        ({"f/a.txt": f"0 {FIRE} 0.9 7"}, "", 1),
        ({"f/a.txt": f"1 {FIRE} 0.9", "f/classes.txt": "smoke\nfire"}, "--fire-class 0", 1),
        ({"f/a.txt": f"0 {FIRE} 0.9\n5 {SMOKE} 0.9"}, "--fire-class 0", None),
    ],
)
def test_predictions_classes_are_never_taken_for_the_truths(
    save, score, refusal, found, options, fires
):
    save(SET | found)
    command = f"set --predictions {next(iter(found)).partition('/')[0]} {options}"
    if fires is None:
        assert "--predicted-class" in refusal(command)
    else:
        assert score(command)["datasets"]["set"]["box_map50"] == pytest.approx(fires)


def test_a_chosen_class_wins_over_a_lone_one(save, score):
    save({"negatives/a.png": PICTURE, "found/a.txt": f"0 {FIRE} 0.9"})
    for chosen, alarms in (("", 1), ("--fire-class 1", 0), ("--predicted-class 1", 0)):
        assert score(f"--no-fire negatives --predictions found {chosen}")["false_alarms"] == alarms


@pytest.mark.parametrize(
    "options",
    [
        "set --predictions found --detail 0",
        "set --predictions found --device cpu",
        "set --predictions found --hold 5",
        "set --predictions found --match-by id",
        "set --predictions found --threshold 25",
        "set --predictions found --min-area 16",
        "set --run found --predicted-class 0",
        "--no-fire set/images --run found --fire-class 0",
        "--no-fire set/images --predictions found --split val",
    ],
)
def test_an_option_that_does_not_apply_is_refused(save, refusal, options):
    save({**SET, "found/a.txt": ""})
    assert refusal(options).startswith(f"Error: {options.split()[-2]} ")


def test_sheets_go_in_no_input_and_among_no_other_files(save, refusal, tmp_path):
    save({**SET, "negatives/q.png": PICTURE, "mine/notes.md": "mine"})
    save({f"found/{name}.png": PICTURE for name in "aq"})
    before = tree(tmp_path)
    for out in ("mine", "negatives/sheets", "set/images/sheets", "found/sheets"):
        message = refusal(f"set --no-fire negatives --predictions found --out {out}")
        assert out in message and "--overwrite" not in message
    assert tree(tmp_path) == before
    for threshold in (0.5, 0.6):
        evaluate(
            ["set"], no_fire="negatives", predictions="found", threshold=threshold, out="sheets"
        )
    assert json.loads((tmp_path / "sheets" / "scores.json").read_text())["rule"]["threshold"] == 0.6
