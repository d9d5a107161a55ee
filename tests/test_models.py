"""One set of checks over all four architectures."""

import json

import numpy as np
import pytest
import torch
from helpers import iou

from segmentation.detector import Detector
from segmentation.evaluate import evaluate
from segmentation.model import Segmenter, load_segmenter
from segmentation.networks import network_class
from segmentation.networks.deeplabv3 import DeepLabV3
from segmentation.networks.interface import Architecture
from segmentation.predict import Predictor
from segmentation.rule import AlarmRule
from synth_backend.defaults import MODELS
from synth_backend.resizing import resized
from synth_backend.storage.images import write_image, write_mask
from synth_backend.training.device import autocast
from synth_backend.training.weights import write_tensors

CPU = torch.device("cpu")


def toy_batch():
    """Four dark pictures; three hold orange boxes, and the second holds two."""
    images = np.random.default_rng(0).integers(0, 70, (4, 64, 64, 3), np.uint8)
    instances = np.zeros((4, 64, 64), np.uint8)
    instances[0, 8:40, 16:40] = instances[1, 4:28, 4:28] = instances[2, 24:56, 30:60] = 1
    instances[1, 36:60, 36:60] = 2
    images[instances > 0] = (255, 140, 20)
    return images, instances


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, tmp_path_factory):
    """A network that has overfitted the toy batch, and its weights file."""
    torch.manual_seed(0)
    widths = (32, 32, 16, 16) if request.param == "unet" else (32,)
    shape = Architecture(request.param, "mobilenetv3_large_100.ra_in1k", 64, widths, 2)
    model = Segmenter(shape, pretrained=True)
    model.freeze_encoder(whole=True)
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(70):
        optimizer.zero_grad()
        sum(model.train().losses(*map(torch.from_numpy, toy_batch())).values()).backward()
        optimizer.step()
    path = tmp_path_factory.mktemp("model") / "weights.safetensors"
    model.logit_threshold.fill_(0.5)
    write_tensors(path, model.state_dict(), {**model.describe(), "real_fire": "none"})
    return model.eval(), path


class TestEveryModel:
    def test_it_overfits_and_tells_fires_apart(self, fitted):
        images, instances = toy_batch()
        found = [Predictor(fitted[1], "cpu").find(image) for image in images]
        assert iou(np.array([each.mask for each in found]), instances > 0) > 0.75
        assert [sum(fire.score > 0.5 for fire in each.fires) for each in found] == [1, 2, 1, 0]

    def test_its_mask_and_its_fires_agree_at_any_threshold(self, fitted):
        image = resized(toy_batch()[0][1], (200, 200))  # large enough for a close look
        best = max(fire.score for fire in Detector(fitted[0], 0).find(image).fires)
        peak = 2 * np.log(best / (1 - best))
        for logit_threshold in (0, peak - 0.01, peak + 0.01):
            found = Detector(fitted[0], logit_threshold).find(image)
            assert found.fires and found.mask.any() == (logit_threshold < peak)
            assert bool(AlarmRule().alarms(found)) == (logit_threshold < peak)

    def test_it_takes_a_reversed_view_of_a_bgr_picture(self, fitted):
        predictor = Predictor(fitted[1], "cpu")
        for side in (64, 200):  # neither is resized, for the first look and for a close one
            image = resized(toy_batch()[0][0], (side, side))
            assert (predictor(image[..., ::-1].copy()[..., ::-1]) == predictor(image)).all()

    def test_map_tells_it_from_a_model_that_finds_nothing(self, fitted, tmp_path):
        for number, (image, instances) in enumerate(zip(*toy_batch(), strict=True)):
            write_image(tmp_path / "set" / "images" / f"{number}.png", image)
            write_mask(tmp_path / "set" / "masks" / f"{number}.png", instances > 0)
        (seeing,) = evaluate([tmp_path / "set"], run=fitted[1], device="cpu")["datasets"].values()
        assert min(seeing["box_map50"], seeing["mask_map50"]) > 0.9 and seeing["mask_map"] > 0.4
        for number in range(4):  # the same labels, but no flame to be seen
            write_image(tmp_path / "set" / "images" / f"{number}.png", toy_batch()[0][3])
        (blind,) = evaluate([tmp_path / "set"], run=fitted[1], device="cpu")["datasets"].values()
        assert blind["box_map50"] == blind["mask_map50"] == 0

    @pytest.mark.parametrize("size", [(1, 1), (33, 97), (200, 3)])
    def test_it_takes_odd_sizes(self, fitted, size):
        (prediction,) = fitted[0].predict(np.zeros((1, *size, 3), np.uint8))
        assert prediction.logits.shape == size and prediction.logits.isfinite().all()

    @pytest.mark.parametrize("flame", [np.s_[:0], np.s_[:, 5, 5], np.s_[:, :, 66], np.s_[:]])
    def test_it_learns_from_one_picture_with_no_flame_or_a_degenerate_one(self, fitted, flame):
        model, _ = load_segmenter(fitted[1], CPU)
        instances = torch.zeros(1, 70, 67, dtype=torch.uint8)
        instances[flame] = 3
        with autocast(CPU):
            loss = sum(model.train().losses(torch.zeros(1, 70, 67, 3).byte(), instances).values())
        loss.backward()
        gradients = [w.grad for w in model.parameters() if w.grad is not None]
        assert loss.isfinite() and gradients and all(g.isfinite().all() for g in gradients)

    def test_it_loads_as_it_was_saved(self, fitted):
        images, _ = toy_batch()
        loaded, _ = load_segmenter(fitted[1], CPU)
        for before, after in zip(fitted[0].predict(images), loaded.predict(images), strict=True):
            assert torch.equal(before.logits, after.logits)

    def test_onnx_gives_torchs_masks_at_any_size(self, fitted, run, refused, tmp_path, monkeypatch):
        command = ("export", fitted[1], "--format", "onnx", "--out", tmp_path / "fire.onnx")
        if fitted[0].architecture.model == "maskrcnn":
            assert "only unet, fcn and deeplabv3" in refused(*command)
            return
        runtime = pytest.importorskip("onnxruntime")
        run(*command)
        monkeypatch.setattr("synth_backend.training.device.reduced_precision", lambda device: None)
        # OpenCV's 8-bit resizing is off by up to a level, which is much to an overfitted network.
        monkeypatch.setattr(
            "segmentation.model.resized",
            lambda image, size: np.rint(resized(np.float32(image), size)).astype(np.uint8),
        )
        session, predictor = runtime.InferenceSession(command[-1]), Predictor(fitted[1], "cpu", 0)
        for size in ((64, 64), (41, 30), (301, 275)):
            images = np.stack([resized(image, size) for image in toy_batch()[0]])
            masks, chances = session.run(["mask", "probability"], {"image": images})
            assert iou(masks > 0, np.array([predictor(image) for image in images])) > 0.98
            assert ((chances > 0.5) == masks).mean() > 0.999
        assert b"site-packages" not in command[-1].read_bytes()


@pytest.mark.parametrize("model", MODELS)
def test_the_command_trains_it_and_scores_one_split(model, run, cut_data, tmp_path):
    small = ("--encoder", "mobilenetv3_large_100.ra_in1k", "--crop", 64, "--view", 64, "--batch", 2)
    run("train", cut_data, "--model", model, "--steps", 2, *small, "--out", tmp_path / "run")
    report = json.loads(
        run("evaluate", cut_data, "--run", tmp_path / "run", "--split", "val", "--json")
    )
    (scores,) = report["datasets"].values()
    assert scores["mask_map"] is not None and 0 < scores["images"] < 48
    assert Predictor(tmp_path / "run").about["architecture"]["model"] == model


@pytest.mark.parametrize("model", MODELS)
def test_a_gpu_gets_a_larger_encoder_and_crop(model):
    cpu, gpu = network_class(model).cpu_defaults, network_class(model).gpu_defaults
    assert gpu.crop > cpu.crop and gpu.encoder != cpu.encoder
    assert 3 * DeepLabV3.atrous_rate(cpu.crop) < cpu.crop / 8
