"""The scripts in examples/, as their readers would call them."""

import cv2
import numpy as np
import pytest
import torch
from torchvision import tv_tensors

from examples import plain_pytorch, with_torchvision

GREY = np.full((96, 128, 3), 60, np.uint8)
GREY[2:12, 4:20] = (0, 0, 255)  # a blue forklift


def test_the_plain_loop_learns(library, backgrounds):
    torch.manual_seed(0)
    losses = plain_pytorch.train(library, backgrounds, count=96)
    assert len(losses) == 12 and np.mean(losses[-3:]) < 0.8 * losses[0]


def test_torchvision_moves_our_boxes_and_the_callers_with_the_image(library):
    torch.manual_seed(0)
    transform, columns = with_torchvision.transforms(library, fire_label=2, p=1), set()
    boxes = tv_tensors.BoundingBoxes([[4, 2, 20, 12]], format="XYXY", canvas_size=(96, 128))
    for _ in range(8):
        image, target = transform(GREY, {"boxes": boxes, "labels": torch.tensor([1])})
        assert target["labels"][0] == 2 and image.dtype == torch.float32
        for (x, y, right, bottom), label in zip(
            target["boxes"].int(), target["labels"], strict=True
        ):
            assert image[2 if label == 1 else 0, y:bottom, x:right].max() > 0.3
            columns |= {int(x)} if label == 1 else set()
    assert columns == {4, 108}


def test_albumentations_moves_them_too(library, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")  # or it asks the network on import
    from examples.with_albumentations import Augment

    augment, columns = Augment(library, p=1), set()
    augment.pipeline.set_random_seed(0)
    for _ in range(8):
        out = augment(GREY, [[4, 2, 16, 10]], ["forklift"])
        boxes = {name: [] for name in ("fire", "forklift")}
        for name, box in zip(out["classes"], out["bboxes"], strict=True):
            boxes[name].append(box)
        columns |= {round(float(box[0])) for box in boxes["forklift"]}
        corner = np.min(boxes["fire"], axis=0)[:2]
        assert corner == pytest.approx(cv2.boundingRect(out["mask"])[:2], abs=0.01)
    assert columns == {4, 108}
