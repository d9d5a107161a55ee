"""Fire as the first of torchvision's v2 transforms, for a detector that has other classes too."""

import torch
from torchvision import tv_tensors
from torchvision.ops import box_convert
from torchvision.transforms import v2

import flamesynth


class RandomFire(torch.nn.Module):
    """Takes a Pillow image or a uint8 tensor, and a target with XYXY `boxes` and their `labels`."""

    def __init__(self, flames: str, fire_label: int, p: float) -> None:
        super().__init__()
        self.add_fire = flamesynth.AddFire(flames, p, fire_class=fire_label)

    def forward(self, image: torch.Tensor, target: dict) -> tuple[torch.Tensor, dict]:
        image = v2.functional.to_image(image)
        boxes = box_convert(target["boxes"], "xyxy", "xywh")
        sample = self.add_fire(image.permute(1, 2, 0), boxes=boxes, classes=target["labels"])
        boxes = box_convert(torch.from_numpy(sample.boxes), "xywh", "xyxy")
        return tv_tensors.Image(torch.from_numpy(sample.image).permute(2, 0, 1)), {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=image.shape[1:]),
            "labels": torch.tensor(sample.classes, dtype=torch.long),
        }


def transforms(flames: str, fire_label: int, p: float = 0.5) -> v2.Compose:
    return v2.Compose(
        [
            RandomFire(flames, fire_label, p),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
        ]
    )
