"""Fire ahead of an Albumentations pipeline, which then moves its boxes and mask with the rest."""

import albumentations
import numpy as np

import flamesynth


class Augment:
    """Takes an (H, W, 3) uint8 RGB image, and COCO `boxes` with their `classes`."""

    def __init__(self, flames: str, p: float = 0.5) -> None:
        self.add_fire = flamesynth.AddFire(flames, p)
        self.pipeline = albumentations.Compose(
            [albumentations.HorizontalFlip(), albumentations.RandomBrightnessContrast()],
            bbox_params=albumentations.BboxParams("coco", label_fields=["classes"]),
        )

    def __call__(self, image: np.ndarray, boxes: list, classes: list) -> dict:
        sample = self.add_fire(image, boxes=boxes, classes=classes)
        mask = sample.mask.astype(np.uint8)
        return self.pipeline(
            image=sample.image, mask=mask, bboxes=sample.boxes, classes=sample.classes
        )
