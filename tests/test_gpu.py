"""What only a GPU can show. `benchmarks/gpu.sh` runs these; they need one small encoder."""

import json
import os

import numpy as np
import pytest
import torch
from helpers import TINY, iou

from segmentation.predict import Predictor
from segmentation.train import train
from synth_backend.datasets.labelled import Dataset
from synth_backend.defaults import METHODS, MODELS
from synth_backend.refine.pairs.make import make_pairs
from synth_backend.refine.relighter import Relighter
from synth_backend.refine.train import train_refiner

DEVICE = os.environ.get("FLAMESYNTH_TEST_DEVICE", "cuda" if torch.cuda.is_available() else None)
pytestmark = pytest.mark.skipif(not DEVICE, reason="needs a GPU")
# To rehearse with FLAMESYNTH_TEST_DEVICE=cpu, the paper's refiner is narrowed.
SMALL = {"width": 8, "critic_width": 8, "local_side": 64, "global_side": 64}


def burning(dataset):
    read = (example.read() for example in Dataset.open(dataset).examples.values())
    return [(image, label.mask) for image, label in read if label.mask.any()]


@pytest.mark.parametrize("model", MODELS)
def test_a_model_learns_on_the_gpu_and_predicts_alike_on_the_cpu(model, cut_data, tmp_path):
    run = train([cut_data], out=tmp_path, model=model, steps=120, **{**TINY, "device": DEVICE})
    predictors, cases = [Predictor(run, device) for device in (DEVICE, "cpu")], burning(cut_data)
    there, here = (np.concatenate([each(i).ravel() for i, _ in cases]) for each in predictors)
    assert iou(there, here) > 0.9 and iou(here, np.concatenate([m.ravel() for _, m in cases])) > 0.3


@pytest.mark.parametrize("method", METHODS)
def test_a_refiner_trains_on_the_gpu_and_lights_alike_on_the_cpu(method, cut_data, tmp_path):
    pairs = make_pairs(tmp_path / "pairs", photos=cut_data, workers=1)
    job = {"preset": "paper", "settings": SMALL if DEVICE == "cpu" else {}, "steps": 12}
    run = train_refiner([pairs], method=method, out=tmp_path / "run", device=DEVICE, **job)
    assert all(
        np.isfinite([*json.loads(row).values()]).all() for row in (run / "metrics.jsonl").open()
    )
    image, mask = burning(cut_data)[0]
    relighters = [Relighter(method, run, device=device) for device in (DEVICE, "cpu")]
    assert all(each.about["steps"] == job["steps"] for each in relighters)
    there, here = (each(image, mask).astype(int) for each in relighters)
    light = np.abs(here - image).mean()
    assert light > 0.2 and np.abs(there - here).mean() < max(0.1, light / 4)
