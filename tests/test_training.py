import copy
import json

import numpy as np
import pytest
import torch
from helpers import TINY, tree, write_video
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from segmentation.detector import Detector
from segmentation.feeds import Cropper, FileFeed
from segmentation.metrics import Counts, scores
from segmentation.mixture import Mixture
from segmentation.model import Segmenter
from segmentation.networks.interface import Architecture, Prediction
from segmentation.regions import calibrated, score_of
from segmentation.rule import SILENT
from segmentation.task import SegmentationTask
from segmentation.train import train
from synth_backend.datasets.example import Example
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import DivergedError
from synth_backend.storage.images import write_image, write_mask
from synth_backend.storage.videos import Video
from synth_backend.training import harness
from synth_backend.training.budget import Budget, rate_factor
from synth_backend.training.depthwise import speed_up_depthwise
from synth_backend.training.weights import read_tensors


def test_a_run_learns_and_says_what_it_was_scored_on(run, trained, cut_data, backgrounds):
    report = json.loads(
        run("evaluate", cut_data, "--run", trained, "--no-fire", backgrounds, "--json")
    )
    assert report["iou"] > 0.45 and report["false_alarms"] == 0 and report["real_fire"] == "none"
    assert any("synthetic" in note for note in report["notes"])
    assert sum("were trained on" in note for note in report["notes"]) == 2
    pictures = {"curves.png", "samples.jpg", "evaluation/best.jpg", "evaluation/worst.jpg"}
    assert (
        pictures | {"config.json", "metrics.jsonl", "weights.safetensors"} <= tree(trained).keys()
    )
    assert "mean IoU" in run("evaluate", cut_data, "--run", trained)


def test_predict_takes_any_size_and_matches_evaluate(run, trained, cut_data, tmp_path):
    sizes = {"dot": (1, 1), "strip": (3, 700), "sub/odd é": (101, 67)}
    for name, size in sizes.items():
        write_image(tmp_path / "in" / f"{name}.png", np.full((*size, 3), 80, np.uint8))
    run("predict", trained, tmp_path / "in", "--out", tmp_path / "a")
    for name, size in sizes.items():
        assert read_image(tmp_path / "a" / "masks" / f"{name}.png").shape[:2] == size

    run("predict", trained, cut_data / "images", "--out", tmp_path / "b")
    stored, live = (
        json.loads(run("evaluate", cut_data, *source, "--json"))["iou"]
        for source in (("--predictions", tmp_path / "b"), ("--run", trained))
    )
    assert stored == live

    video = write_video(tmp_path / "v.mp4", [read_image(cut_data / "images" / "0000000.jpg")] * 3)
    run("predict", trained, video, "--out", tmp_path / "c")
    assert len(Video.open(tmp_path / "c" / "overlays" / "v.mp4").times) == 3
    assert len(tree(tmp_path / "c" / "masks")) == 3


def test_predict_never_replaces_labels(refused, trained, cut_data):
    before = tree(cut_data)
    assert "pass for true labels" in refused(
        "predict", trained, cut_data / "images", "--out", cut_data, "--overwrite"
    )
    assert tree(cut_data) == before


def test_an_interrupted_stream_run_ends_with_the_same_weights(
    library, backgrounds, tmp_path, monkeypatch
):
    job = {"flames": library, "backgrounds": backgrounds, "steps": 4, **TINY}
    whole = train(out=tmp_path / "whole", **job)
    step, calls = SegmentationTask.step, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(SegmentationTask, "step", interrupted)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(harness, "_CHECKPOINT_SECONDS", 0)
        train(out=tmp_path / "parts", **job)
    for _ in range(2):  # the second finds it finished
        parts = train(out=tmp_path / "parts", **job)
    (a, about), (b, _) = (read_tensors(run / "weights.safetensors") for run in (whole, parts))
    assert len(calls) == 5 and all(torch.equal(a[name], b[name]) for name in a)
    assert (about["real_fire"], about["steps"]) == ("none", 4)


def test_foreign_data_marks_the_weights_and_minutes_end_the_run(cut_data, backgrounds, tmp_path):
    for part in ("images", "masks"):
        write_mask(tmp_path / "mine" / part / "a.png", np.eye(20, dtype=bool))
    out = train(
        [cut_data, tmp_path / "mine"],
        backgrounds=backgrounds,
        out=tmp_path / "r",
        minutes=0.01,
        **TINY,
    )
    about = read_tensors(out / "weights.safetensors")[1]
    assert about["real_fire"] == "unknown" and about["finished"] and about["seconds"] >= 0.6


def test_loader_processes_give_the_batch_that_threads_do(
    library, backgrounds, tmp_path, monkeypatch
):
    job = {"flames": library, "backgrounds": backgrounds, "steps": 1, **TINY}
    threads = train(out=tmp_path / "threads", **job)
    monkeypatch.setattr(
        "synth_backend.training.loading.loader_processes", lambda device: 1
    )  # as on a GPU
    processes = train(out=tmp_path / "processes", **job)
    a, b = (read_tensors(run / "weights.safetensors")[0] for run in (threads, processes))
    assert all(torch.equal(a[name], b[name]) for name in a)


def test_no_feed_validates_on_what_another_trains_on(cut_data, backgrounds):
    files = sorted(backgrounds.iterdir())
    mixture = Mixture(64, 128, 0)
    mixture.add_files(list(Dataset.open(cut_data).examples.values()), 1, "none")
    mixture.add_files([Example(path) for path in files], 1, "none")
    assert all(feed.has("val") for feed, _ in mixture.feeds)
    mixture.add_files([Example(path, None, "train") for path in files], 1, "none")
    assert not any(feed.has("val") for feed, _ in mixture.feeds)


def test_datasets_are_drawn_by_their_weights(tmp_path):
    mixture = Mixture(64, 64, 0)
    for level, weight in ((0, 3), (255, 1)):
        write_image(tmp_path / f"{level}.png", np.full((64, 64, 3), level, np.uint8))
        mixture.add_files([Example(tmp_path / f"{level}.png")], weight, "none")
    assert np.mean([mixture.crop(n)[0].any() for n in range(400)]) == pytest.approx(0.25, abs=0.06)


def test_fine_tuning_starts_from_the_run_and_inherits_its_history(
    run, refused, trained, cut_data, tmp_path
):
    for part in ("images", "masks"):
        write_mask(tmp_path / "mine" / part / "a.png", np.eye(20, dtype=bool))
    job = ("train", tmp_path / "mine", "--init", trained, "--steps", 1, "--out", tmp_path / "run")
    assert "leave out --model" in refused(*job, "--model", "fcn")
    assert "give 1" in refused(*job, "--mix", "1,2")
    run(*job, "--mix", 2)
    report = json.loads(run("evaluate", cut_data, "--run", tmp_path / "run", "--json"))
    assert report["iou"] > 0.3 and report["real_fire"] == "unknown"
    assert any("were trained on" in note for note in report["notes"])


def test_the_default_network_trains_only_its_decoder(cut_data, tmp_path):
    runs = (
        train([cut_data], out=tmp_path / str(n), steps=n, crop=64, view=64, batch=1) for n in (1, 2)
    )
    a, b = (read_tensors(run / "weights.safetensors")[0] for run in runs)
    changed = {name.split(".")[1] for name in a if not a[name].equal(b[name])}
    assert changed == {"detail", "levellers", "decoder", "head"}


class Line:
    """A task whose loss turns into NaN at its fourth step."""

    def __init__(self):
        self.network = torch.nn.Linear(1, 1)
        self.optimizers = [torch.optim.AdamW(self.network.parameters())]

    def item(self, index):
        return (np.array([1 if index < 3 else np.nan], np.float32),)

    def weights(self):
        return self.network.state_dict()

    def step(self, batch, update):
        loss = self.network(*batch).square().sum()
        update(loss, self.optimizers[0])
        return {"loss": loss}

    def review(self, run, final):
        return {}


def test_a_diverged_run_keeps_its_last_good_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(DivergedError, match="step 4"):
        plan = harness.Plan(Budget(steps=9), 1, 0.1, 0)
        run = harness.Run(tmp_path, harness.RunRecord({}, {}, "none"))
        harness.fit(Line(), plan, run, torch.device("cpu"))
    tensors, about = read_tensors(tmp_path / "weights.safetensors")
    assert about["steps"] == 3 and tensors["weight"].isfinite().all()


def test_the_schedule_warms_up_and_ends_at_zero():
    assert 0 < rate_factor(0) < 0.1 and rate_factor(0.2) == 1 and rate_factor(1) == 0
    assert Budget(minutes=2).spent(999, 60) == Budget(steps=10).spent(5, 999) == 0.5


@given(
    st.sampled_from([3, 5, 7]),
    st.sampled_from([1, 2]),
    st.sampled_from([1, 2, 4]),
    st.integers(4, 12),
    st.booleans(),
    st.booleans(),
)
def test_the_depthwise_backward_pass_matches_torch(kernel, stride, dilation, side, bias, reduced):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(
        5, 5, kernel, stride, kernel // 2 * dilation, dilation, groups=5, bias=bias
    )
    fast, x = copy.deepcopy(plain), torch.randn(3, 5, side, side + 1)
    speed_up_depthwise(fast)
    assert type(fast) is not type(plain)

    def gradients(layer, dtype):
        given = x.to(dtype).requires_grad_()
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            loss = layer(given).float().square().sum()
        return torch.autograd.grad(loss, [given, *layer.parameters()])

    ours = gradients(fast, torch.bfloat16 if reduced else torch.float32)
    for found, expected in zip(ours, gradients(plain, torch.float32), strict=True):
        assert (found - expected).abs().max() < (0.03 if reduced else 1e-5) * expected.abs().max()


def test_early_layers_keep_their_pretrained_weights_and_statistics(trained):
    before = Segmenter(Architecture("unet", TINY["encoder"], 128), pretrained=True).state_dict()
    after = read_tensors(trained / "weights.safetensors")[0]
    kept = {name for name in before if torch.equal(before[name], after[name])}
    assert {name for name in before if ".blocks.2." in name and "encoder" in name} <= kept
    assert not any("encoder.model.blocks.4." in name for name in kept)


def test_the_threshold_silences_fire_free_pictures_but_not_at_any_price():
    def levels(*peaks):
        return [score_of(peak, 0) for peak in peaks]

    fire_free = levels(9, 7, 2.3, 1) + [SILENT] * 96  # two in a hundred may alarm
    assert calibrated(fire_free, levels(8) * 60) == np.float32(2.3)
    logit_threshold = calibrated(fire_free, levels(0.5) * 6 + levels(1.5) * 54)
    assert logit_threshold == pytest.approx(1.5) and score_of(1.5, logit_threshold) >= 0.5
    assert calibrated(fire_free[:49], levels(8) * 60) == 0
    assert calibrated([SILENT] * 60, levels(8) * 60) == 0


def test_calibration_silences_a_speck_that_only_a_close_look_sees(tmp_path):
    """The network is a stand-in, whose logit is a pixel's red."""
    for number in range(110):
        burning = number % 2
        image = np.zeros((64, 64, 3) if burning else (256, 256, 3), np.uint8)
        window = np.s_[16:48, 16:48] if burning else np.s_[100, 100]
        image[window] = (250 if burning else 90 + number // 2, 0, 0)
        write_image(tmp_path / "images" / f"{number}.png", image)
        write_mask(tmp_path / "masks" / f"{number}.png", image[..., 0] > 200)
    examples = list(Dataset.open(tmp_path).examples.values())
    data = Mixture(64, 64, 0)
    data.feeds.append(
        (FileFeed({"train": examples, "val": examples}, Cropper(64, 64), 0, False), 1)
    )
    model = Segmenter(Architecture("unet", TINY["encoder"], 64), pretrained=False)
    model.predict = lambda images: [
        Prediction(torch.tensor(i[..., 0] / 20 - 4).float()) for i in images
    ]
    SegmentationTask(model, data, 1e-3).review(tmp_path / "run", final=True)
    pictures = [example.read()[0] for example in examples]
    for logit_threshold, false_alarms in ((0, 55), (float(model.logit_threshold), 1)):
        found = [Detector(model, logit_threshold).find(picture).mask.any() for picture in pictures]
        assert sum(found) == 55 + false_alarms


@given(st.integers(0, 1000))
def test_scores_match_scikit_learn(seed):
    found, truth = np.random.default_rng(seed).random((2, 3, 9, 9)) < 0.4
    ours = scores([Counts.of(*pair) for pair in zip(found, truth, strict=True)])
    each = [
        reference.jaccard_score(t.ravel(), f.ravel()) for f, t in zip(found, truth, strict=True)
    ]
    assert ours["iou"] == pytest.approx(np.mean(each))
    for name, score in {
        "pooled_iou": reference.jaccard_score,
        "dice": reference.f1_score,
        "precision": reference.precision_score,
        "recall": reference.recall_score,
        "pixel_accuracy": reference.accuracy_score,
        "class_mean_accuracy": reference.balanced_accuracy_score,
    }.items():
        assert ours[name] == pytest.approx(score(truth.ravel(), found.ravel()))


def test_a_miss_scores_zero():
    hit, miss = Counts(500, 0, 0, 500), Counts(0, 0, 1, 999)
    result = scores([hit, miss, Counts(0, 1, 0, 999)])
    assert result["iou"] == 0.5
    assert result["recall_by_size"] == {"tiny": 0, "small": None, "medium": None, "large": 1}
